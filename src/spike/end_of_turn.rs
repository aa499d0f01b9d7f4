//! The end of a turn of an agent that a person started: a verdict, and feedback within the attempts.

use std::collections::BTreeSet;

use super::verify::Submission;
use crate::agent::feedback::feedback;
use crate::agent::turn_end::{self, TurnEnd};
use crate::agent::{card, hook, turns};
use crate::format::{self, Moment};
use crate::rules::{AgentReport, Change, FullVerdict, Ruling};
use crate::store::{Layout, Project, Record, State, Store};
use crate::{Error, Progress, RepoPath, Result};

/// What came of a turn.
pub(crate) enum TurnOutcome {
    /// No spike is open there, `run` will judge, or the turn was only talk.
    NothingToJudge,
    /// The agent was sent back, and changed nothing. This verdict still stands.
    Unchanged(FullVerdict),
    Judged {
        verdict: FullVerdict,
        /// The sealed number of attempts.
        attempts: u32,
        next: Next,
    },
}

/// What follows a verdict.
pub(crate) enum Next {
    /// Another attempt, for which the agent is told this.
    Retry(String),
    Passed,
    GaveUp,
    NoAttemptsLeft,
    NoTimeLeft,
}

/// Judges the work of the agent `name`, if it is in a spike and has changed since the last verdict.
pub(crate) fn judge_turn(
    end: &TurnEnd,
    name: &str,
    progress: &dyn Progress,
) -> Result<TurnOutcome> {
    let folder = end.folder();
    let is_open = |(_, record): (Store, Record)| record.state == State::Open;
    if hook::is_under_run(&folder)? || !Store::around(&folder)?.is_some_and(is_open) {
        return Ok(TurnOutcome::NothingToJudge);
    }
    let project = Project::find(&folder)?;
    project.mending(progress, || judge_in(&project, end, name, progress))
}

fn judge_in(
    project: &Project,
    end: &TurnEnd,
    name: &str,
    progress: &dyn Progress,
) -> Result<TurnOutcome> {
    let Some(Record { id, .. }) = &project.here else { return Ok(TurnOutcome::NothingToJudge) };
    let mut submission = Submission::of_spike(project.clone(), project.hold(id, true)?, None)?;
    let last = project.store.full_verdicts(id)?.pop();
    let had_given_up = last.as_ref().is_some_and(|last| last.gave_up().is_some());
    let gave_up = end.gave_up();
    if !has_changed(&submission, last.as_ref()) && (gave_up.is_none() || had_given_up) {
        let standing = last.filter(|last| end.was_sent_back && last.verdict != Ruling::Pass);
        return Ok(standing.map_or(TurnOutcome::NothingToJudge, TurnOutcome::Unchanged));
    }
    let record = &mut submission.spike.as_mut().ok_or_else(not_held)?.record;
    let attempt = count(&project.store, record, name, last.as_ref(), gave_up)?;
    let verdict = submission.judge_here(progress)?;
    let next = next_after(&submission, &verdict, attempt)?;
    Ok(TurnOutcome::Judged { verdict, attempts: submission.sealed.valid()?.attempts(), next })
}

/// Whether the candidate differs from that of the last verdict or, with none, from the seal.
fn has_changed(submission: &Submission, last: Option<&FullVerdict>) -> bool {
    fn outside_tree(changes: &[Change]) -> BTreeSet<&RepoPath> {
        let is_outside = |change: &&Change| change.oddity.is_some_and(|it| it.is_outside_tree());
        changes.iter().filter(is_outside).map(|change| &change.path).collect()
    }
    let (tree, changes) = last
        .map_or((submission.sealed.tree, &[][..]), |last| (last.candidate.tree, &last.changes[..]));
    let now = &submission.candidate;
    now.tree != tree || outside_tree(&now.oddities) != outside_tree(changes)
}

/// Records the turn, and returns its number. It takes the place of a turn that could not be judged.
fn count(
    store: &Store,
    record: &mut Record,
    name: &str,
    last: Option<&FullVerdict>,
    gave_up: Option<String>,
) -> Result<u32> {
    let judged = last.and_then(|last| last.addenda.agent.as_ref()).map_or(0, |it| it.attempt);
    let attempt = match turns::latest(store, &record.id)? {
        Some(turn) if turn.attempt > judged && turn.name == name && turn.gave_up.is_none() => {
            turn.attempt
        }
        _ => turns::begin(store, record, name)?,
    };
    let began = last.map_or(record.opened_at, |last| last.judged_at);
    let report = AgentReport {
        exit_code: 0,
        stopped: false,
        confined: false,
        blind: record.layout == Layout::Blind,
        seconds: format::seconds(Moment::now().since(began)),
    };
    turns::end(store, record, report, gave_up).map(|()| attempt)
}

fn next_after(submission: &Submission, verdict: &FullVerdict, attempt: u32) -> Result<Next> {
    let (sealed, record) = (&submission.sealed, submission.record().ok_or_else(not_held)?);
    let contract = sealed.valid()?;
    Ok(if verdict.gave_up().is_some() {
        Next::GaveUp
    } else if verdict.verdict == Ruling::Pass {
        Next::Passed
    } else if !turns::has_time(&contract.policy.clock, turns::time_used(record)) {
        Next::NoTimeLeft
    } else if attempt >= contract.attempts() {
        Next::NoAttemptsLeft
    } else {
        let (card, told) = (card::card(sealed, record, None)?, feedback(sealed, record, verdict)?);
        Next::Retry(format!("{card}\n{told}{}", turn_end::way_out()))
    })
}

fn not_held() -> Error {
    Error::new("the spike is no longer held")
}
