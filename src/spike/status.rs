//! `status`: the open spikes, with their time left and the paths that would fail them.

use std::path::PathBuf;

use serde::Serialize;

use crate::format::Moment;
use crate::git::Id;
use crate::rules::{Change, ChangeRules, Finding, Ruling};
use crate::store::{Project, Record, Sealed, Selector, State};
use crate::{Progress, RepoPath, Result};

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
    let records = match project
        .here
        .clone()
        .filter(|record| record.state == State::Open && selector.id.is_none())
    {
        Some(record) => vec![record],
        None => {
            project.recover().unwrap_or_else(|error| progress.warn(&error.message));
            let (records, damaged) = project.spikes(selector)?;
            damaged.iter().for_each(|error| progress.warn(&error.message));
            records
        }
    };
    if records.is_empty() && selector.id.is_some() {
        return Err(selector.none_open());
    }
    records
        .into_iter()
        .filter(|record| record.state == State::Open)
        .map(|record| one(project, record))
        .collect()
}

fn one(project: &Project, record: Record) -> Result<Status> {
    let sealed = Sealed::import(&project.store, &record.repo, record.seal, &record.envelope)?;
    let contract = sealed.valid()?;
    let scanned = project.store.with_scan(&record, &sealed, |scan| scan.glance());
    let (problem, changes) =
        (scanned.as_ref().err().map(ToString::to_string), scanned.unwrap_or_default());
    let (rules, used) =
        (ChangeRules::of(contract, contract.edition()), Moment::now().since(record.opened_at));
    Ok(Status {
        seconds_left: contract
            .policy
            .clock
            .total
            .map(|total| (total.as_secs_f64() - used.as_secs_f64()).floor()),
        findings: changes.iter().filter_map(|change| rules.check(change)).collect(),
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
