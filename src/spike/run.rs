//! `run`: open, then give the agent its turns on the clock, and verify whatever each one left.

use std::ffi::OsString;
use std::path::PathBuf;

use super::open::NewWorkspace;
use super::resume;
use super::turn::Runner;
use super::verify::Submission;
use crate::agent::{Agent, RunOptions, RunOptionsAddenda, turns};
pub use crate::compat::run::*;
use crate::rules::{FullVerdict, Ruling};
use crate::store::{Layout, Project, Sealed, Selector, Spike};
use crate::{Error, Progress, Result, text};

/// How a run ended.
pub(crate) struct RunOutcome {
    /// That of the last attempt.
    pub verdict: FullVerdict,
    /// Whether the clock allows another turn.
    pub has_time: bool,
}

/// Refuses a command that names no program, for a caller with much to do before the run.
pub fn locate_agent(command: &[OsString]) -> Result<PathBuf> {
    Agent::locate(command)
}

/// Opens a spike, and gives the agent the sealed number of attempts. Each gets a verdict.
pub(crate) fn start(
    project: &Project,
    sealed: &Sealed,
    options: &RunOptions,
    addenda: &RunOptionsAddenda,
    progress: &dyn Progress,
) -> Result<RunOutcome> {
    let (contract, runner) =
        (sealed.valid()?, Runner::new(project, sealed, options, addenda, progress)?);
    let layout = match (options.blind || contract.policy.blind.is_some(), runner.sandbox()) {
        (true, _) => Layout::Blind,
        (false, Some(_)) => Layout::Private,
        (false, None) => Layout::Worktree,
    };
    let setup_in = runner.sandbox().filter(|_| options.confine_setup);
    let mut new = NewWorkspace::begin(project, sealed, layout, None, setup_in, progress)?;
    new.record.confinement = options.confinement.clone();
    resume::keep_task(&project.store, &new.record.id, options)?;
    let mut turn = runner.prepare(&mut new.record, None)?;
    let mut spike = new.start()?;
    loop {
        let id = spike.record.id.clone();
        runner.take(turn, &mut spike.record).map_err(|error| kept(error, &id))?;
        let outcome;
        (spike, outcome) = judge(project, sealed, spike, progress)?;
        if !goes_on(&outcome, contract.attempts(), progress) {
            return Ok(outcome);
        }
        let next = runner.prepare(&mut spike.record, Some(&outcome.verdict));
        turn = next.map_err(|error| kept(error, &id))?;
    }
}

/// Gives an agent one more turn in an open spike, on its clock and in its sandbox.
pub(crate) fn another_turn(
    project: &Project,
    selector: &Selector,
    options: &RunOptions,
    addenda: &RunOptionsAddenda,
    progress: &dyn Progress,
) -> Result<RunOutcome> {
    let mut spike = resume::take_over(project, selector)?;
    let (id, record) = (spike.record.id.clone(), &mut spike.record);
    let project = &Project { repo: record.repo.clone(), ..project.clone() };
    let sealed = &Sealed::import(&project.store, &record.repo, record.seal, &record.envelope)?;
    let options = &resume::options_for(&project.store, sealed, record, options)?;
    let network = resume::network_for(&project.store, record, addenda.network)?;
    let addenda = &RunOptionsAddenda { network, ..addenda.clone() };
    let runner = Runner::new(project, sealed, options, addenda, progress)?;
    let last = project.store.full_verdicts(&id)?.pop();
    let turn = runner.prepare(record, last.as_deref())?;
    resume::keep_task(&project.store, &id, options)?;
    runner.take(turn, record).map_err(|error| kept(error, &id))?;
    judge(project, sealed, spike, progress).map(|(_, outcome)| outcome)
}

/// Files the verdict on a spike's workspace, and gives the spike back, still held.
fn judge(
    project: &Project,
    sealed: &Sealed,
    spike: Spike,
    progress: &dyn Progress,
) -> Result<(Spike, RunOutcome)> {
    let submission = Submission::of_spike(project.clone(), spike, None)?;
    let verdict = submission.judge_here(progress)?;
    let spike = submission.spike.ok_or_else(|| Error::new("the spike is no longer held"))?;
    let has_time = turns::has_time(&sealed.valid()?.policy.clock, turns::time_used(&spike.record));
    Ok((spike, RunOutcome { verdict, has_time }))
}

/// Whether another attempt follows this one. Says how this one went, or that time ran out.
fn goes_on(outcome: &RunOutcome, attempts: u32, progress: &dyn Progress) -> bool {
    let verdict = &outcome.verdict;
    let attempt = verdict.addenda.agent.as_ref().map_or(attempts, |agent| agent.attempt);
    if verdict.verdict == Ruling::Pass || verdict.gave_up().is_some() || attempt >= attempts {
        return false;
    }
    if !outcome.has_time {
        progress.warn(&format!("no time is left for attempt {} of {attempts}", attempt + 1));
        return false;
    }
    let codes: std::collections::BTreeSet<_> = verdict.findings.iter().map(|it| it.code).collect();
    let why =
        if codes.is_empty() { String::new() } else { format!(", {}", text::some_of(codes, 4)) };
    progress.step(&format!("attempt {attempt}: {}{why} (verdict {})", verdict.verdict, verdict.id));
    true
}

/// Says what can be done with a spike whose turn ended in an error.
fn kept(error: Error, id: &str) -> Error {
    error.hint(format!(
        "the workspace is kept: `spike-seal verify --id {id}` judges it, `spike-seal run --id {id}` gives an agent another turn, and `spike-seal kill --id {id}` removes it"
    ))
}
