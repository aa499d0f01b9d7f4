//! Telling a broken host from a broken change. Only the second is a verdict.

use std::path::Path;
use std::time::Duration;

use super::sealed_run::run_sealed;
use super::{context, recheck};
use crate::envelope::{Contract, Exam};
use crate::error::Context;
use crate::process::{self, interrupt};
use crate::room::{Origins, Room, TrialContext, proof_env};
use crate::rules::fault;
use crate::sandbox::{self, Sandbox};
use crate::store::{Project, Sealed};
use crate::{Digest, Error, Progress, Result, Silent, files};

/// Returns an error if a variable that the proof was given at lock is not set.
pub fn require_variables(contract: &Contract) -> Result<()> {
    let mut needed = contract.baseline().into_iter().flat_map(|baseline| &baseline.variables);
    match needed.find(|name| std::env::var_os(name).is_none()) {
        Some(name) => {
            Err(Error::new(format!("the variable {name} was set at lock, and is not set here"))
                .hint(format!("export {name}, and try again")))
        }
        None => Ok(()),
    }
}

/// Returns an error if a tool that the proof used at lock is missing.
///
/// This is checked even for a green proof, since `test -z "$(lint)"` passes without `lint`.
pub fn require_tools(contract: &Contract, origins: Origins<'_>, room: &Room<'_>) -> Result<()> {
    let path = origins.path_for(&room.root());
    let mut needed = contract.baseline().into_iter().flat_map(|baseline| &baseline.tools);
    match needed.find(|tool| process::which(tool, &path).is_none()) {
        Some(tool) => {
            Err(Error::new(format!("`{tool}` was on PATH at lock, and is not installed here"))
                .hint(format!("install `{tool}`, and try again")))
        }
        None => Ok(()),
    }
}

/// Runs the sealed tree, and returns an error unless it gives its baseline.
fn require_baseline(
    contract: &Contract,
    context: TrialContext<'_>,
    room: &mut Room<'_>,
) -> Result<()> {
    let run = run_sealed(TrialContext { progress: &Silent, ..context }, room)?;
    let ((proof, guard), then) = (run.observed(), contract.baseline().zip(contract.addenda()));
    let has_moved = recheck::has_moved(contract, context.sealed)? == Some(true);
    let Some(drift) = then.and_then(|then| fault::drift(then, proof, guard, has_moved)) else {
        return Ok(());
    };
    let absence = run.proof.report.absence.or(run.guard.and_then(|guard| guard.report.absence));
    let cause = absence.map(|line| format!(" ({line})")).unwrap_or_default();
    Err(Error::new(drift + &cause).hint("install or start what the tests need, or declare it under [setup]; list a flaky test in `may_fail`"))
}

/// After a fail that a missing tool or package could explain: returns an error if the sealed tree
/// no longer gives its baseline on this host.
pub fn confirm_host(
    contract: &Contract,
    context: TrialContext<'_>,
    room: &mut Room<'_>,
) -> Result<()> {
    context.progress.step("running the sealed tree, to tell a broken change from a broken host");
    let confirmed =
        with_own_log(|log| require_baseline(contract, TrialContext { log, ..context }, room));
    interrupt::check()?;
    confirmed.map_err(|error| {
        let network = context.sandbox.and_then(Sandbox::explain_network);
        network.into_iter().fold(error.during("this host cannot run the exam"), Error::hint)
    })
}

/// Calls `run` with a log that is no part of the evidence.
pub fn with_own_log<T>(run: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    run(tempfile::NamedTempFile::new().context("cannot make a temporary file")?.path())
}

/// How long a confined run of the sealed tree stands for the one before an agent.
const PROVED_FOR: Duration = Duration::from_secs(24 * 3600);

/// A digest of all that a confined proof is given: its paths and its variables.
pub fn sandbox_digest(exam: &Exam, sandbox: &Sandbox) -> Digest {
    let toolchains: Vec<_> = sandbox.toolchains.iter().map(|toolchain| &toolchain.paths).collect();
    let env = proof_env(&exam.policy.proof, Origins::default(), Path::new("/"));
    let Sandbox { given, system, borrowed, .. } = sandbox;
    Digest::of(format!("{:?}", (given, system, borrowed, toolchains, env)))
}

/// Before an agent starts: returns an error if the sandbox hides something that the proof needs,
/// which would fail every honest fix.
pub fn confirm_sandbox(
    project: &Project,
    sealed: &Sealed,
    global_excludes: &str,
    sandbox: &Sandbox,
    progress: &dyn Progress,
) -> Result<()> {
    let contract = sealed.valid()?;
    let proved =
        project.store.proved_sandbox(sealed.info.commit, sandbox_digest(contract, sandbox));
    if contract.baseline().is_none() || files::age(&proved).is_some_and(|age| age < PROVED_FOR) {
        return Ok(());
    }
    progress.step("checking that the proof gives its baseline inside the sandbox");
    let _writing = project.store.writing_objects()?;
    let (ignore, draft) = (sealed.ignore_rule(global_excludes)?, project.store.draft()?);
    let (origins, log) =
        (Origins { checkout: Some(&project.repo.root), workspace: None }, draft.proof_log());
    let context = context::of_sealed(sealed, &ignore, origins, Some(sandbox), &log, progress)?;
    let mut room = project.pool().take(sealed.tree(), &sealed.folder, &sealed.filters)?;
    let Err(error) = require_baseline(contract, context, &mut room) else {
        return room.keep_output(&ignore).and_then(|()| files::replace(&proved, ""));
    };
    interrupt::check()?;
    progress.output(&files::tail(&log, 4000)?);
    let output = files::tail(&log, 64 << 10)?;
    let hint = sandbox::explain_denial(&room.root(), &String::from_utf8_lossy(&output));
    let hint = hint.unwrap_or_else(|| {
        let network = sandbox.explain_network().map(|it| it + ". If it lacks a file, ").unwrap_or_default();
        format!("{network}give it what it needs with --read or `read` under [sandbox]; `spike-seal doctor` lists what it has. It can write to $TMPDIR, but not to /tmp")
    });
    Err(error.during("the proof's baseline has changed inside the sandbox").hint(hint))
}
