//! Which spike, and which of its verdicts, `ship` means.

use super::messages::attestation;
use crate::rules::{FullVerdict, Ruling};
use crate::store::{Project, Record, Selector};
use crate::{Error, Progress, Result};

/// Finds the spike that is meant: where several are open and none is named, the only one that passed.
pub(super) fn spike(project: &Project, selector: &Selector) -> Result<Record> {
    let has_passed = |record: &Record| passing_verdict(project, record, selector).is_ok();
    let otherwise = match project.choose(selector) {
        // The checkout is where the others are shipped from, too.
        Ok(Some(record)) if record.is_in_place() && !has_passed(&record) => Ok(record),
        Ok(record) => return record.ok_or_else(|| selector.none_open()),
        Err(error) => Err(error),
    };
    let (mut passed, damaged) = project.spikes(selector)?;
    passed.retain(has_passed);
    let is_clear = passed.len() == 1 && damaged.is_empty() && selector.id.is_none();
    passed.pop().filter(|_| is_clear).map_or(otherwise, Ok)
}

/// Finds the pass to ship.
pub(super) fn verdict(
    project: &Project,
    record: &Record,
    selector: &Selector,
    progress: &dyn Progress,
) -> Result<FullVerdict> {
    prefer_signed(project, passing_verdict(project, record, selector)?, record, selector, progress)
}

/// Prefers a signed pass on the same tree, so that verifying again does not lose the signature.
fn prefer_signed(
    project: &Project,
    chosen: FullVerdict,
    record: &Record,
    selector: &Selector,
    progress: &dyn Progress,
) -> Result<FullVerdict> {
    let is_signed = |verdict: &FullVerdict| matches!(attestation(verdict), Ok(Some(_)));
    let signed = project.store.full_verdicts(&record.id)?.into_iter().rfind(|other| {
        other.candidate.tree == chosen.candidate.tree
            && other.verdict == Ruling::Pass
            && is_signed(other)
    });
    let Some(signed) = signed.filter(|_| !is_signed(&chosen)) else { return Ok(chosen) };
    if selector.id.as_ref() == Some(&chosen.id) {
        progress.warn(&format!(
            "{} is not signed, though {} on the same tree is",
            chosen.id, signed.id
        ));
        return Ok(chosen);
    }
    Ok(signed)
}

/// Finds the spike's latest verdict, or the one that was named, if it is a pass.
fn passing_verdict(project: &Project, record: &Record, selector: &Selector) -> Result<FullVerdict> {
    let (verdicts, unreadable) = project.store.read_verdicts(&record.id)?;
    // A verdict that is lost may have been a later fail.
    if let Some(lost) =
        unreadable.into_iter().find(|it| verdicts.last().is_none_or(|last| it.is_after(last)))
    {
        return Err(lost
            .error
            .hint(format!("judge it again: spike-seal verify --id {}", record.id)));
    }
    let named = selector.id.as_ref().filter(|id| id.contains('-'));
    let Some(chosen) = verdicts.iter().rfind(|verdict| named.is_none_or(|id| verdict.id == *id))
    else {
        return Err(Error::new(format!("the spike {} has no such verdict to ship", record.id))
            .hint("run `spike-seal verify` first"));
    };
    // A tree that passed once and failed later has not been shown to pass.
    let latest_ruling = |verdict: &FullVerdict| {
        verdicts
            .iter()
            .rfind(|later| later.candidate.tree == verdict.candidate.tree)
            .map(|later| later.verdict)
    };
    let still_passes = |verdict: &&FullVerdict| {
        verdict.verdict == Ruling::Pass && latest_ruling(verdict) == Some(Ruling::Pass)
    };
    if still_passes(&chosen) {
        return Ok(chosen.clone());
    }
    let hint = match verdicts.iter().rfind(still_passes) {
        Some(earlier) => format!(
            "to ship the earlier candidate that passed: spike-seal ship --id {}",
            earlier.id
        ),
        None => "mend the change and verify again, or `spike-seal kill` it".to_owned(),
    };
    Err(Error::new(format!(
        "only a pass can ship, and the last verdict on that candidate is {}",
        latest_ruling(chosen).unwrap_or(chosen.verdict)
    ))
    .hint(hint))
}
