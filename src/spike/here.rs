//! `open --here`: a spike whose workspace is the checkout. Nothing in it is written or removed.

use super::open::new_record;
use crate::store::{Layout, Project, Record, Sealed, Selector, State};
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
            .hint("use `spike-seal run -- AGENT`"));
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
