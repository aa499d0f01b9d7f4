//! Decides what goes from one repository's store.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::GcKind;
use super::ledger::Ledger;
use crate::error::Context;
use crate::room::Slot;
use crate::store::Store;
use crate::store::whereabouts::{NOTE, Presence};
use crate::{Result, disk, files};

/// The parts of a store that cannot be made again.
const WORK: [&str; 4] = ["spikes", "series", "closed", "evidence"];
/// Its other parts. With [`WORK`] first, this is an order of removal that leaves a sound store at each step.
const REST: [&str; 9] = [
    "seals",
    "git-sha1",
    "git-sha256",
    "drafts",
    "rooms",
    "tokens",
    "objects.lock",
    "checkout.lock",
    NOTE,
];
/// The prefix of a part that is being removed.
const DISCARDED: &str = ".discarded-";
/// A partial file in the git folder has no lock of its own, and counts as abandoned at this age.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);

/// Frees what can go from `store`, and returns the workspaces of its open spikes.
///
/// `presence` is `None` if the store does not say whose it is.
pub(super) fn collect_store(
    store: &Store,
    presence: Option<Presence>,
    purge: bool,
    ledger: &mut Ledger,
) -> Result<Vec<PathBuf>> {
    let mut collector = Collector { store, ledger, counted: Vec::new() };
    let is_idle = collector.free_rooms()?;
    collector.free_leftovers()?;
    let foreign = collector.keep_foreign()?;
    let (workspaces, has_damaged_spike) = open_workspaces(store)?;
    let is_open = has_damaged_spike || !workspaces.is_empty();
    let reason = reason_to_keep(presence, is_open, has_work(store)?, purge);
    match reason.or((!is_idle).then_some(GcKind::InUse)) {
        Some(reason) => collector.keep_store(reason)?,
        None => collector.free_store(&foreign)?,
    }
    // Any other workspace is not in the state folder, and may be the user's own checkout.
    let inside = workspaces.iter().filter(|it| it.starts_with(store.home())).cloned();
    ledger.keep_each(GcKind::Workspace, inside);
    Ok(workspaces)
}

/// Says why a store stays, or `None` if it may go.
fn reason_to_keep(
    presence: Option<Presence>,
    is_open: bool,
    has_work: bool,
    purge: bool,
) -> Option<GcKind> {
    match presence {
        Some(Presence::Here) => Some(GcKind::History),
        Some(Presence::Unreachable) => Some(GcKind::Unreachable),
        Some(Presence::Gone) if is_open => Some(GcKind::GoneWithSpike),
        Some(Presence::Gone) => (has_work && !purge).then_some(GcKind::GoneWithHistory),
        None => (has_work || !purge).then_some(GcKind::Unnamed),
    }
}

/// The workspaces that may still exist, and whether a record that cannot be read may have another.
fn open_workspaces(store: &Store) -> Result<(Vec<PathBuf>, bool)> {
    let (mut workspaces, mut has_damaged) = (Vec::new(), false);
    for id in store.spike_ids()? {
        match store.record(&id) {
            Ok(record) => workspaces.push(record.workspace),
            Err(_) => {
                has_damaged = true;
                workspaces.extend(store.workspace_of_damaged(&id)?);
            }
        }
    }
    workspaces.retain(|it| !matches!(files::if_present(it.symlink_metadata()), Ok(None)));
    Ok((workspaces, has_damaged))
}

fn has_work(store: &Store) -> Result<bool> {
    let lists: Result<Vec<_>> =
        WORK.iter().map(|name| files::list(&store.dir().join(name))).collect();
    Ok(lists?.iter().any(|entries| !entries.is_empty()))
}

struct Collector<'a> {
    store: &'a Store,
    ledger: &'a mut Ledger,
    /// What is in the ledger already. After a dry run, even what was freed is still there.
    counted: Vec<PathBuf>,
}

impl Collector<'_> {
    /// Frees the idle rooms, and returns whether all were idle.
    fn free_rooms(&mut self) -> Result<bool> {
        let (pool, mut is_idle) = (self.store.rooms(), true);
        for slot in if disk::is_folder(&pool) { Slot::all_in(&pool)? } else { Vec::new() } {
            match self.ledger.claim([slot.lock_file()])? {
                Some(_lock) => {
                    self.ledger.free(GcKind::Room, &slot.dir, &slot.folders(), || slot.clear())?;
                }
                None => {
                    is_idle = false;
                    self.ledger.keep_each(GcKind::InUse, [slot.dir.clone()]);
                }
            }
            self.counted.push(slot.dir);
        }
        Ok(is_idle)
    }

    fn free_leftovers(&mut self) -> Result<()> {
        let (store, mut found) = (self.store, files::list(self.store.dir())?);
        found.retain(|path| name_of(path).starts_with(DISCARDED));
        found.extend(store.stale_drafts()?);
        for (dir, _) in store.git_folders() {
            let entries = [files::list(&dir)?, files::list(&dir.join("objects/pack"))?].concat();
            let is_old = |path: &PathBuf| files::age(path).is_some_and(|age| age > ABANDONED_AFTER);
            found.extend(entries.into_iter().filter(|it| files::is_partial(it) && is_old(it)));
        }
        // What lies behind a link is not in the state folder.
        let inside = files::resolve(store.dir());
        found
            .retain(|path| path.parent().is_some_and(|it| files::resolve(it).starts_with(&inside)));
        for path in found {
            let parts = [path.clone()];
            self.ledger.free(GcKind::Leftover, &path, &parts, || files::remove(&path))?;
            self.counted.push(path);
        }
        Ok(())
    }

    /// Counts and returns what stands among the store's parts or its rooms, and is neither.
    fn keep_foreign(&mut self) -> Result<Vec<PathBuf>> {
        let (mut found, pool) = (files::list(self.store.dir())?, self.store.rooms());
        found.retain(|it| it.is_symlink() || !self.parts().any(|part| part == *it));
        if disk::is_folder(&pool) {
            let is_lock = |path: &PathBuf| name_of(path).ends_with(".lock");
            found.extend(files::list(&pool)?.into_iter().filter(|path| !is_lock(path)));
        }
        found.retain(|path| !self.counted.contains(path));
        self.counted.extend(found.clone());
        self.ledger.keep_each(GcKind::Foreign, found.clone());
        Ok(found)
    }

    fn parts(&self) -> impl Iterator<Item = PathBuf> {
        WORK.iter().chain(&REST).map(|name| self.store.dir().join(name))
    }

    /// The outermost paths in the store that hold nothing that has been counted.
    fn uncounted(&self) -> Result<Vec<PathBuf>> {
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(self.parts()));
        while let Some(path) = pending.pop() {
            if !self.counted.iter().any(|counted| counted.starts_with(&path)) {
                found.push(path);
            } else if !self.counted.contains(&path) {
                pending.extend(files::list(&path)?);
            }
        }
        Ok(found)
    }

    fn keep_store(&mut self, reason: GcKind) -> Result<()> {
        self.uncounted().map(|parts| self.ledger.keep(reason, self.store.dir(), &parts))
    }

    /// Frees each part that holds nothing `foreign`, unless a command is using the store.
    fn free_store(&mut self, foreign: &[PathBuf]) -> Result<()> {
        let (store, dir) = (self.store, self.store.dir());
        let inner = [files::list(&dir.join("spikes"))?, files::list(&dir.join("series"))?].concat();
        let own = ["objects.lock", "checkout.lock"].map(|name| dir.join(name));
        let locks = inner.iter().map(|folder| folder.join("lock")).chain(own);
        let Some(_locks) = self.ledger.claim(locks.filter(|file| file.exists()))? else {
            return self.keep_store(GcKind::InUse);
        };
        let is_all_ours = |part: &PathBuf| !foreign.iter().any(|path| path.starts_with(part));
        let parts: Vec<PathBuf> = self.parts().filter(is_all_ours).collect();
        let uncounted = self.uncounted()?;
        self.ledger.free(GcKind::Store, dir, &uncounted, || {
            store.spike_ids()?.iter().try_for_each(|id| store.unregister_by_id(id))?;
            parts.iter().filter(|part| files::exists(part)).try_for_each(|part| discard(part))?;
            // This fails, as it should, if something that is not ours is left.
            _ = std::fs::remove_dir(dir);
            Ok(())
        })
    }
}

/// Removes a part of a store. It loses its name first, so that it is there whole or not at all.
fn discard(part: &Path) -> Result<()> {
    let aside = part.with_file_name(format!("{DISCARDED}{}", name_of(part)));
    std::fs::rename(part, &aside).cannot("remove", part)?;
    files::remove(&aside)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use GcKind::*;

    use super::*;

    #[test]
    fn a_store_goes_only_with_its_repository_and_its_work_only_when_asked() {
        let [here, gone, away] = [Presence::Here, Presence::Gone, Presence::Unreachable].map(Some);
        for (presence, is_open, has_work, plain, purged) in [
            (here, false, false, Some(History), Some(History)),
            (away, false, false, Some(Unreachable), Some(Unreachable)),
            (gone, true, true, Some(GoneWithSpike), Some(GoneWithSpike)),
            (gone, false, true, Some(GoneWithHistory), None),
            (gone, false, false, None, None),
            (None, false, true, Some(Unnamed), Some(Unnamed)),
            (None, false, false, Some(Unnamed), None),
        ] {
            let reasons = [false, true].map(|it| reason_to_keep(presence, is_open, has_work, it));
            assert_eq!(reasons, [plain, purged]);
        }
    }
}
