//! Telling a broken host from a broken change. Only the second is a verdict.

use super::baseline;
use crate::envelope::{Contract, Expect, Observed};
use crate::error::Context;
use crate::proof::{Bench, Ran, Room, red};
use crate::{Error, Result, Silent, process};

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

/// Whatever the proof gives: one such as `test -z "$(lint)"` passes when its tool is missing.
pub fn require_tools(contract: &Contract, bench: Bench<'_>, room: &Room<'_>) -> Result<()> {
    let path = bench.origins.path_for(&room.root());
    let mut needed = contract.baseline().into_iter().flat_map(|baseline| &baseline.tools);
    match needed.find(|tool| process::which(tool, &path).is_none()) {
        Some(tool) => {
            Err(Error::new(format!("`{tool}` was on PATH at lock, and is not installed here"))
                .hint(format!("install `{tool}`, and try again")))
        }
        None => Ok(()),
    }
}

/// Whether a failure is of a kind that a missing tool or package would also give.
pub fn may_be_at_fault(ran: &Ran, had_report: bool) -> bool {
    let unreported = had_report && ran.report.results.is_none() && ran.ended.exit_code != 0;
    !ran.ended.timed_out
        && (unreported || ran.report.absence.is_some() || red::fault("", ran).is_some())
}

/// Runs the sealed tree, which must still get as far as it did at lock.
pub fn confirm(contract: &Contract, bench: Bench<'_>, room: &mut Room<'_>) -> Result<()> {
    bench.progress.step("running the sealed tree, to tell a broken change from a broken host");
    let scratch = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let lacking = |error: Error| match process::interrupt::requested() {
        true => error,
        false => error.during("this host cannot run the exam"),
    };
    let quiet = Bench { progress: &Silent, log: scratch.path(), ..bench };
    let control = baseline::control(quiet, room, true).map_err(lacking)?;
    let Some(baseline) = contract.baseline() else { return Ok(()) };
    let no_longer_green = baseline.expect == Expect::Green && !control.proof.is_green();
    if !no_longer_green && !falls_short(&baseline.proof, &control.proof) {
        return Ok(());
    }
    let cause = control.absence.map(|line| format!(" ({line})")).unwrap_or_default();
    let error = Error::new(format!(
        "the sealed tree gave {} at lock, and gives {} here{cause}",
        baseline.proof, control.proof
    ));
    Err(lacking(error.hint("install what the tests need, or declare it under [setup]")))
}

fn falls_short(then: &Observed, now: &Observed) -> bool {
    match (&then.results, &now.results) {
        (Some(then), Some(now)) => {
            (then.unloaded.is_empty() && !now.unloaded.is_empty())
                || now.counts().passed < then.counts().passed
        }
        (then, _) => then.is_some(),
    }
}
