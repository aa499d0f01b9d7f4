//! `spike::run`

pub use crate::agent::RunOptions as Request;
use crate::rules::Verdict;
use crate::spike::run::start;
use crate::store::{Project, Sealed};
use crate::{Progress, Result};

pub fn run(
    project: &Project,
    sealed: &Sealed,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Verdict> {
    start(project, sealed, request, &Default::default(), progress).map(|it| it.verdict.base)
}
