//! `spike::run`

pub use crate::agent::RunOptions as Request;
use crate::rules::Verdict;
use crate::spike::run::run_agent;
use crate::store::{Project, Sealed};
use crate::{Progress, Result};

pub fn run(
    project: &Project,
    sealed: &Sealed,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Verdict> {
    run_agent(project, sealed, request, progress).map(|full| full.base)
}
