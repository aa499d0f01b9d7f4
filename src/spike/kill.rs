//! Ending a spike: its unverified edits are stored first, and only then does its workspace go.

use std::fs::File;
use std::path::PathBuf;

use serde::Serialize;

use crate::error::Context;
use crate::rules::Oddity;
use crate::store::{Ending, Project, Record, Sealed, Selector, Spike, State, Store, candidates_of};
use crate::{Error, Result, files};

const UNVERIFIED: &str = "unverified.patch";

#[derive(Debug, Serialize)]
pub struct Closed {
    pub id: String,
    pub claim: String,
    pub ending: Ending,
    pub workspace: PathBuf,
    pub checkout: PathBuf,
    /// A patch of the edits that no verdict covers, if there were any.
    pub unverified: Option<PathBuf>,
}

/// Ends a spike without shipping it. With `purge`, the stored candidates go too, even those of a spike that is already closed.
pub fn kill(project: &Project, selector: &Selector, purge: bool) -> Result<Closed> {
    let store = &project.store;
    let Some(record) = project.choose(selector)? else {
        let id = selector.id.as_deref().and_then(|id| id.split('-').next()).filter(|id| {
            purge && store.closed_ids().is_ok_and(|ids| ids.iter().any(|closed| closed == id))
        });
        let record = store.record(id.ok_or_else(|| selector.none_open())?)?;
        files::remove(&store.closed_dir(&record.id).join(UNVERIFIED))?;
        store.purge_candidates(&record)?;
        return Ok(closed(store, record, Ending::Purged));
    };
    let mut spike = project.hold(&record.id, true)?;
    if !purge {
        save_unverified(project, &mut spike)?;
    }
    close(project, spike, if purge { Ending::Purged } else { Ending::Killed })
}

/// Closes a spike whose workspace has had its last verdict, without looking at it again.
pub fn retire(project: &Project, id: &str, ending: Ending) -> Result<Closed> {
    close(project, project.hold(id, true)?, ending)
}

/// Stores whatever is in the workspace and was never judged.
pub(super) fn save_unverified(project: &Project, spike: &mut Spike) -> Result<()> {
    let (store, record) = (&project.store, &mut spike.record);
    if record.state != State::Open || !record.workspace.is_dir() {
        return Ok(());
    }
    let sealed = Sealed::import(store, &record.repo, record.seal, &record.envelope)?;
    let _writing = store.writing_objects()?;
    let found = store.with_scan(record, &sealed, |scan| scan.candidate())?;
    if let Some(odd) = found.oddities.iter().find(|odd| odd.oddity == Some(Oddity::Unreadable)) {
        return Err(Error::new(format!("{} cannot be read, so it cannot be saved", odd.path))
            .hint("make it readable, or drop it with `spike-seal kill --purge`"));
    }
    let patch = store.spike_dir(&record.id).join(UNVERIFIED);
    record.unverified = None;
    if found.tree == sealed.tree
        || store.verdicts(&record.id)?.iter().any(|verdict| verdict.candidate.tree == found.tree)
    {
        return files::remove(&patch);
    }
    sealed.objects.keep(&candidates_of(&record.id), found.tree)?;
    record.unverified = Some(found.tree);
    sealed.objects.write_patch(
        sealed.tree,
        found.tree,
        File::create(&patch).cannot("write", &patch)?,
    )
}

pub(super) fn close(project: &Project, spike: Spike, ending: Ending) -> Result<Closed> {
    let Spike { mut record, lock: _lock } = spike;
    let ending = match record.state {
        State::Closing(begun) | State::Closed(begun) if ending != Ending::Purged => begun,
        _ => ending,
    };
    record.state = State::Closing(ending);
    // With the disk full, purging is how the user gets room back, so it must not need any.
    project
        .store
        .save(&record)
        .or_else(|error| if ending == Ending::Purged { Ok(()) } else { Err(error) })?;
    project.store.finish_closing(record.clone())?;
    Ok(closed(&project.store, record, ending))
}

fn closed(store: &Store, record: Record, ending: Ending) -> Closed {
    let unverified =
        Some(store.closed_dir(&record.id).join(UNVERIFIED)).filter(|patch| patch.exists());
    Closed {
        id: record.id,
        claim: record.claim,
        ending,
        workspace: record.workspace,
        checkout: record.repo.root,
        unverified,
    }
}
