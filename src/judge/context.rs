//! What the trials of a sealed commit need, from the commit and the place where they run.

use std::path::Path;

use crate::room::{Origins, TrialContext};
use crate::sandbox::Sandbox;
use crate::store::Sealed;
use crate::workspace::IgnoreRule;
use crate::{Progress, Result};

/// The context for trials of `sealed`. It is an error if its seal is broken.
pub fn of_sealed<'a>(
    sealed: &'a Sealed,
    ignore: &'a IgnoreRule<'a>,
    origins: Origins<'a>,
    sandbox: Option<&'a Sandbox>,
    log: &'a Path,
    progress: &'a dyn Progress,
) -> Result<TrialContext<'a>> {
    let contract = sealed.valid()?;
    Ok(TrialContext {
        exam: contract,
        edition: contract.edition(),
        sealed: sealed.tree(),
        commit: sealed.info.commit,
        ignore,
        origins,
        sandbox,
        log,
        progress,
    })
}
