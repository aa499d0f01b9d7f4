//! A seal that was squashed with its fix, or rebased onto one, is green, and would pass anything.

use super::context;
use super::sealed_run::run_sealed;
use crate::envelope::{BASELINE, Contract, Expect, Observed, SEAL, SealedTree};
use crate::error::Context;
use crate::room::{Origins, Room, TrialContext};
use crate::rules::lock;
use crate::sandbox::Sandbox;
use crate::store::{Project, Sealed};
use crate::{Progress, Result, Silent};

/// The group of refs for the sealed trees that have been found red here.
const RED: &str = "red";

/// Whether the sealed tree is another than `lock` proved. `None` if the seal does not say.
pub fn has_moved(contract: &Contract, sealed: SealedTree<'_>) -> Result<Option<bool>> {
    let Some(proved) = contract.addenda().and_then(|addenda| addenda.tree) else { return Ok(None) };
    let written_by_lock = [SEAL, BASELINE].map(|name| (contract.folder.join(name), None));
    Ok(Some(proved != sealed.objects.edit(sealed.id, &written_by_lock.into())?))
}

/// Whether the seal should be red, and nothing yet shows that this tree is.
fn is_in_doubt(contract: &Contract, sealed: SealedTree<'_>) -> Result<bool> {
    let is_red = contract.baseline().is_some_and(|baseline| baseline.expect == Expect::Red);
    Ok(is_red
        && !sealed.objects.is_kept(RED, sealed.id)
        && has_moved(contract, sealed)? != Some(false))
}

/// Returns an error if the sealed tree is not the one that `lock` proved, and is not red either.
pub fn confirm_red(
    contract: &Contract,
    context: TrialContext<'_>,
    room: &mut Room<'_>,
) -> Result<()> {
    let sealed = context.sealed;
    let Some((then, addenda)) = contract.baseline().zip(contract.addenda()) else { return Ok(()) };
    if !is_in_doubt(contract, sealed)? {
        return Ok(());
    }
    context.progress.step("running the sealed tree, to see that it is still red");
    let log = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let run = run_sealed(TrialContext { log: log.path(), progress: &Silent, ..context }, room);
    let run = run.map_err(|error| error.during("cannot tell whether the seal is still red"))?;
    lock::check_still_red(addenda, then.proof.clone(), Observed::of(&run.proof))?;
    sealed.objects.keep(RED, sealed.id)
}

/// The same before a workspace is made, so that no work is spent on such a seal.
///
/// A seal that does not say which tree was proved is checked only once a candidate passes.
pub fn confirm_red_before_work(
    project: &Project,
    sealed: &Sealed,
    sandbox: Option<&Sandbox>,
    progress: &dyn Progress,
) -> Result<()> {
    let contract = sealed.valid()?;
    let _writing = project.store.writing_objects()?;
    if has_moved(contract, sealed.tree())? != Some(true) || !is_in_doubt(contract, sealed.tree())? {
        return Ok(());
    }
    let ignore = sealed.ignore_rule(&project.repo.global_excludes()?)?;
    let origins = Origins { checkout: Some(&project.repo.root), workspace: None };
    // The run gets a log of its own.
    let context = context::of_sealed(sealed, &ignore, origins, sandbox, "".as_ref(), progress)?;
    let mut room = project.pool().take(sealed.tree(), &sealed.folder, &sealed.filters)?;
    confirm_red(contract, context, &mut room)
}
