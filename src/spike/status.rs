//! `status`: the open spikes, with their time left and the paths that would fail them.

use std::cell::Cell;
use std::path::PathBuf;

use serde::Serialize;

use crate::format::Moment;
use crate::git::Id;
use crate::rules::{Change, ChangeRules, Finding, Ruling};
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

/// Describes each open spike or, from a workspace, that spike alone.
pub fn status(
    project: &Project,
    selector: &Selector,
    progress: &dyn Progress,
) -> Result<Vec<Status>> {
    let warn = |error: &Error| match &error.hint {
        Some(hint) => progress.warn(&format!("{error}; {hint}")),
        None => progress.warn(&error.message),
    };
    let records = match project
        .here
        .clone()
        .filter(|record| record.state == State::Open && selector.id.is_none())
    {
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

fn one(project: &Project, record: Record, progress: &dyn Progress) -> Result<Status> {
    let store = &project.store;
    let seconds_left = Cell::new(None);
    let looked = project.mending(progress, || {
        let sealed = Sealed::import(store, &record.repo, record.seal, &record.envelope)?;
        let (contract, used) = (sealed.valid()?, Moment::now().since(record.opened_at));
        let total = contract.policy.clock.total;
        seconds_left.set(total.map(|total| (total.as_secs_f64() - used.as_secs_f64()).floor()));
        let changes = store.with_scan(&record, &sealed, |scan| scan.glance())?;
        let rules = ChangeRules::of(contract, contract.edition());
        Ok((changes.iter().filter_map(|change| rules.check(change)).collect(), changes))
    });
    let problem = looked.as_ref().err().map(ToString::to_string);
    let (findings, changes) = looked.unwrap_or_default();
    Ok(Status {
        seconds_left: seconds_left.get(),
        findings,
        changes,
        last_verdict: project.store.verdicts(&record.id)?.pop().map(|verdict| verdict.verdict),
        problem,
        id: record.id,
        claim: record.claim,
        envelope: record.envelope,
        seal: record.seal,
        workspace: record.workspace,
        opened_at: record.opened_at,
    })
}
