//! `status`: the open spikes, with their time left and the paths that would fail them.

use std::cell::Cell;
use std::path::PathBuf;

use serde::Serialize;

use crate::agent::turns;
use crate::format::Moment;
use crate::git::Id;
use crate::rules::signs::Sign;
use crate::rules::{
    AgentAddenda, Change, ChangeRules, Finding, FullVerdict, Ruling, lines_changed,
};
use crate::store::{Project, Record, Sealed, Selector, State};
use crate::{Error, Progress, RepoPath, Result};

#[derive(Debug, Serialize)]
pub struct Status {
    pub id: String,
    pub claim: String,
    pub envelope: RepoPath,
    pub seal: Id,
    pub workspace: PathBuf,
    pub opened_at: Moment,
    /// Negative once the clock has run out; `None` if it is off.
    pub seconds_left: Option<f64>,
    /// Their lines are not counted.
    pub changes: Vec<Change>,
    /// For the paths that are frozen or off the list.
    pub findings: Vec<Finding>,
    pub last_verdict: Option<Ruling>,
    /// Why the workspace could not be scanned.
    pub problem: Option<String>,
}

/// A [`Status`] with the fields that were added after it was released.
#[derive(Serialize)]
pub(crate) struct FullStatus {
    #[serde(flatten)]
    pub base: Status,
    #[serde(flatten)]
    pub summary: Summary,
}

/// What spikes on one seal are compared by. All but the agent is of the last verdict.
#[derive(Default, Serialize)]
pub(crate) struct Summary {
    pub agent: Option<AgentAddenda>,
    pub verdict_id: Option<String>,
    pub signs: Vec<Sign>,
    /// Added plus deleted.
    pub lines: Option<u64>,
    /// From `open` until that work was first handed in.
    pub seconds: Option<f64>,
}

impl Summary {
    pub fn of(verdict: &FullVerdict) -> Self {
        Self {
            agent: verdict.addenda.agent.clone(),
            verdict_id: Some(verdict.id.clone()),
            signs: verdict.signs().to_vec(),
            lines: Some(lines_changed(&verdict.changes)),
            seconds: verdict.clock.map(|clock| clock.handed_in),
        }
    }
}

/// Describes each open spike or, from a workspace, that spike alone.
pub fn status(
    project: &Project,
    selector: &Selector,
    progress: &dyn Progress,
) -> Result<Vec<Status>> {
    Ok(full_status(project, selector, progress)?.into_iter().map(|full| full.base).collect())
}

/// The same, with the fields that later releases added.
pub(crate) fn full_status(
    project: &Project,
    selector: &Selector,
    progress: &dyn Progress,
) -> Result<Vec<FullStatus>> {
    let warn = |error: &Error| match &error.hint {
        Some(hint) => progress.warn(&format!("{error}; {hint}")),
        None => progress.warn(&error.message),
    };
    let records = match project.here.clone().filter(|record| {
        record.state == State::Open && !record.is_in_place() && selector.id.is_none()
    }) {
        Some(record) => vec![record],
        None => {
            project.recover_aloud(progress).unwrap_or_else(|error| warn(&error));
            let (records, damaged) = project.spikes(selector)?;
            damaged.iter().for_each(warn);
            records
        }
    };
    if records.is_empty() && selector.id.is_some() {
        return Err(selector.none_open());
    }
    records
        .into_iter()
        .filter(|record| record.state == State::Open)
        .map(|record| one(project, record, progress))
        .collect()
}

fn one(project: &Project, record: Record, progress: &dyn Progress) -> Result<FullStatus> {
    let store = &project.store;
    let seconds_left = Cell::new(None);
    let looked = project.mending(progress, || {
        let sealed = Sealed::import(store, &record.repo, record.seal, &record.envelope)?;
        let (contract, used) = (sealed.valid()?, Moment::now().since(record.opened_at));
        let total = contract.policy.clock.total;
        seconds_left.set(total.map(|total| (total.as_secs_f64() - used.as_secs_f64()).floor()));
        let changes = store.glance(&record, &sealed)?;
        let rules = ChangeRules::of(contract, contract.edition());
        Ok((changes.iter().filter_map(|change| rules.check(change)).collect(), changes))
    });
    // An agent that is still at work is in no verdict yet.
    let (last, agent) = (store.full_verdicts(&record.id)?.pop(), turns::latest(store, &record.id));
    let problem = looked.as_ref().err().or(agent.as_ref().err()).map(ToString::to_string);
    let summary = last.as_ref().map(Summary::of).unwrap_or_default();
    let (findings, changes) = looked.unwrap_or_default();
    let base = Status {
        seconds_left: seconds_left.get(),
        findings,
        changes,
        last_verdict: last.map(|verdict| verdict.verdict),
        problem,
        id: record.id,
        claim: record.claim,
        envelope: record.envelope,
        seal: record.seal,
        workspace: record.workspace,
        opened_at: record.opened_at,
    };
    Ok(FullStatus { base, summary: Summary { agent: agent.unwrap_or_default(), ..summary } })
}
