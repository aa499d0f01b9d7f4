//! Ending a spike: its work is stored first, and only then does its workspace go.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::process::interrupt;
use crate::store::{Ending, Project, Record, Selector, Spike, State, Store, UNVERIFIED};
use crate::{Error, Progress, Result, files};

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

/// What else became of a closed spike's workspace.
#[derive(Debug, Serialize)]
pub(crate) struct Remains {
    /// Commits, stashes and staged changes that were nowhere else.
    pub saved: Vec<PathBuf>,
    /// Whether something that is not provably ours was left at the workspace's path.
    pub left_in_place: bool,
    /// Whether the repository's hooks, which the workspace shared, have changed since `open`.
    pub hooks_changed: bool,
}

impl Remains {
    pub fn of(store: &Store, closed: &Closed) -> Result<Self> {
        let left_in_place = closed.workspace != closed.checkout && files::exists(&closed.workspace);
        Ok(Self {
            saved: store.saved_work(&closed.id)?,
            left_in_place,
            hooks_changed: store.hooks_changed(&closed.id),
        })
    }
}

/// Ends a spike without shipping it. With `purge`, the stored candidates go too, even those of a
/// spike that is already closed, or whose record is damaged.
pub fn kill(project: &Project, selector: &Selector, purge: bool) -> Result<Closed> {
    let store = &project.store;
    if let Some(id) = purge.then(|| project.damaged_spike(selector)).transpose()?.flatten() {
        return purge_damaged(project, &id);
    }
    // One that is still opening is in no list, and is purged only by name.
    let named = selector
        .id
        .as_deref()
        .filter(|id| purge && store.spike_ids().is_ok_and(|ids| ids.iter().any(|it| it == id)));
    let Some(record) =
        named.map_or_else(|| project.choose(selector), |id| store.record(id).map(Some))?
    else {
        let id = selector.id.as_deref().and_then(|id| id.split('-').next()).filter(|id| {
            purge && store.closed_ids().is_ok_and(|ids| ids.iter().any(|closed| closed == id))
        });
        let id = id.ok_or_else(|| selector.none_open())?;
        let Ok(record) = store.record(id) else { return purge_damaged(project, id) };
        store.purge(id)?;
        return Ok(closed(store, record, Ending::Purged));
    };
    let mut spike = project.hold(&record.id, true)?;
    if !purge && spike.record.state != State::Closing(Ending::Purged) {
        store.save_work(&mut spike.record)?;
    }
    close(project, spike, if purge { Ending::Purged } else { Ending::Killed })
}

/// What `kill --all` did.
#[derive(Default)]
pub(crate) struct KilledAll {
    pub killed: Vec<(Closed, Remains)>,
    /// Each spike that is still there, and why.
    pub left: Vec<(String, Error)>,
}

/// Ends every open spike, or every one of the selector's envelope. One that fails stops no other.
pub(crate) fn kill_all(
    project: &Project,
    selector: &Selector,
    purge: bool,
    progress: &dyn Progress,
) -> Result<KilledAll> {
    let (store, mut done) = (&project.store, KilledAll::default());
    project.recover_aloud(progress)?;
    let open = project.spikes(&Selector { id: None, ..selector.clone() })?.0;
    // A damaged record does not say which envelope it is of.
    let is_damaged = |id: &String| selector.envelope.is_none() && store.record(id).is_err();
    let damaged: Vec<String> = store.spike_ids()?.into_iter().filter(is_damaged).collect();
    for id in open.into_iter().map(|record| record.id).chain(damaged) {
        let one = Selector { envelope: None, id: Some(id.clone()) };
        let killed = interrupt::check()
            .and_then(|()| require_free(store, &id))
            .and_then(|()| project.mending(progress, || kill(project, &one, purge)))
            .and_then(|closed| Remains::of(store, &closed).map(|remains| (closed, remains)));
        match killed {
            Ok(killed) => done.killed.push(killed),
            Err(error) => done.left.push((id, error)),
        }
    }
    Ok(done)
}

/// Refuses, without waiting, a spike that another command is using.
pub(super) fn require_free(store: &Store, id: &str) -> Result<()> {
    store.spike_dir(id).exists().then(|| lock_at_once(store, id)).transpose().map(drop)
}

fn lock_at_once(store: &Store, id: &str) -> Result<files::Lock> {
    files::Lock::if_free(&store.spike_dir(id).join("lock"))?.ok_or_else(|| {
        Error::new(format!("the spike {id} is in use by another command"))
            .hint("wait for it to end, or stop it")
    })
}

/// Finds the project at `dir` for a purge, which must work in the workspace of a damaged spike too.
pub(crate) fn project_to_purge(dir: &Path, selector: &mut Selector) -> Result<Project> {
    Project::find(dir).or_else(|error| {
        let (project, id) = Project::of_damaged_workspace(dir).ok_or(error)?;
        selector.id.get_or_insert(id);
        Ok(project)
    })
}

fn purge_damaged(project: &Project, id: &str) -> Result<Closed> {
    let store = &project.store;
    let _alone = lock_at_once(store, id)?;
    Ok(Closed {
        workspace: store.purge_damaged(id, &project.repo)?.unwrap_or_default(),
        id: id.to_owned(),
        claim: "(its record was damaged)".to_owned(),
        ending: Ending::Purged,
        checkout: project.repo.root.clone(),
        unverified: None,
    })
}

/// Closes a spike whose workspace has had its last verdict, without looking at it again.
pub fn retire(project: &Project, id: &str, ending: Ending) -> Result<Closed> {
    close(project, project.hold(id, true)?, ending)
}

pub(super) fn close(project: &Project, spike: Spike, ending: Ending) -> Result<Closed> {
    let (Spike { mut record, lock: _lock }, store) = (spike, &project.store);
    let ending = match record.state {
        State::Closing(begun) | State::Closed(begun) if ending != Ending::Purged => begun,
        _ => ending,
    };
    let ours = store.belongings(&record)?;
    record.state = State::Closing(ending);
    // With the disk full, purging is how the user gets room back, so it must not need any.
    store
        .save(&record)
        .or_else(|error| if ending == Ending::Purged { Ok(()) } else { Err(error) })?;
    store.finish_closing(record.clone(), &ours)?;
    Ok(closed(store, record, ending))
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
