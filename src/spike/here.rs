//! `open --here`: a spike whose workspace is the checkout. Nothing in it is written or removed.

use super::open::new_record;
use crate::rules::{Code, Ruling, Verdict};
use crate::store::{Layout, Project, Record, Sealed, Selector, State, Store};
use crate::{Error, Progress, RepoPath, Result, judge, text};

/// Starts the clock on the checkout as it is now.
pub(crate) fn open_here(
    project: &Project,
    folder: &RepoPath,
    progress: &dyn Progress,
) -> Result<(Record, Sealed)> {
    let Project { repo, store, .. } = project;
    if project.here.as_ref().is_some_and(|record| !record.is_in_place()) {
        return Err(Error::new("this is a spike's workspace, and not your checkout")
            .hint(format!("run this in {}", repo.root.display())));
    }
    let sealed = Sealed::latest(project, folder, progress)?;
    if sealed.valid()?.policy.blind.is_some() {
        return Err(Error::new("this exam is blind, and your checkout shows all of it")
            .hint("use `spike-seal run`, or take [blind] out of the policy and lock again"));
    }
    project.recover_aloud(progress)?;
    judge::confirm_red_before_work(project, &sealed, None, progress)?;
    let _changing = store.changing_checkout()?;
    let (open, _damaged) = project.spikes(&Selector::default())?;
    if let Some(other) = open.iter().find(|record| record.workspace == repo.root) {
        return Err(Error::new(format!("the spike {} is already open in this checkout", other.id))
            .hint("go on with it, or end it with `spike-seal ship` or `spike-seal kill`"));
    }
    let place = (repo.root.clone(), Vec::new());
    let record = new_record(project, &sealed, store.unused_id(), Layout::Worktree, place)?;
    let record = Record { state: State::Open, ..record };
    let mut set_aside = store.note_checkout(&record, &sealed)?;
    set_aside.retain(|path| !path.is_within(folder));
    if !set_aside.is_empty() {
        progress.warn(&format!(
            "the checkout differs from the seal in {}; only what changes from now on is judged and shipped",
            text::some_of(set_aside, 5)
        ));
    }
    store.tag(repo);
    store.save(&record)?;
    store.register(&record).map(|()| (record, sealed))
}

/// For a spike in the checkout, a warning of edits from before `open` that are in the candidate,
/// or that may be the fix which it lacks.
pub(super) fn earlier_edits(
    store: &Store,
    record: &Record,
    sealed: &Sealed,
    verdict: &Verdict,
) -> Result<Option<String>> {
    let Some(contract) = sealed.contract.as_ref().ok().filter(|_| record.is_in_place()) else {
        return Ok(None);
    };
    let mut edits = store.edits_before_open(record, sealed, verdict.candidate.tree)?;
    let is_empty = verdict.verdict == Ruling::NoChange;
    edits.retain(|(path, is_taken)| *is_taken || (is_empty && contract.is_writable(path)));
    let paths = text::some_of(edits.iter().map(|edit| &edit.0), 5);
    Ok((!edits.is_empty()).then(|| match is_empty {
        true => format!(
            "the edits to {paths} were made before `open`, so they do not count; to hand them in, kill this spike, `git stash` them, open it again, and `git stash pop`"
        ),
        false => format!(
            "the change to {paths} overlaps your edits from before `open`, so it includes some of those; `spike-seal show --diff` shows them"
        ),
    }))
}

/// Rewrites the advice on a stray change, which in the checkout may be the user's own work.
pub(super) fn spare_own_work(verdict: &mut Verdict) {
    for finding in verdict.findings.iter_mut().filter(|it| it.code == Code::ExtraPath) {
        finding.hint =
            "undo it if it is the agent's; if it is yours, stash it until you have shipped".into();
    }
}
