//! Goes over the whole state folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use super::store::collect_store;
use super::{GcKind, GcReport};
use crate::files::{self, Lock};
use crate::process::interrupt;
use crate::store::{Store, home};
use crate::{Result, disk};

/// What the state folder holds.
const PARTS: [&str; 5] = ["repos", "work", "workspaces", "batch", "moving.lock"];

#[derive(Clone, Copy)]
pub(crate) struct GcOptions {
    pub dry_run: bool,
    /// Remove the verdicts and saved work of repositories that are gone, too.
    pub purge: bool,
}

/// Frees what can go from the state folder, and accounts for the rest.
pub(crate) fn collect_garbage(GcOptions { dry_run, purge }: GcOptions) -> Result<GcReport> {
    let (home, mut ledger) = (home()?, Ledger::default());
    ledger.report = GcReport { dry_run, home: home.clone(), ..GcReport::default() };
    let has_stores = home.join("repos").exists();
    // No moved repository may claim its store while that is being removed.
    let lock = || Lock::exclusive(&home.join("moving.lock"));
    let _alone = (has_stores && !dry_run).then(lock).transpose()?;
    let stores = Store::all()?;
    let mut known: BTreeSet<PathBuf> = PARTS.iter().map(|name| home.join(name)).collect();
    for store in &stores {
        let whereabouts = store.whereabouts();
        ledger.repository = whereabouts.as_ref().map(|it| it.path().display().to_string());
        let presence = whereabouts.map(|it| it.presence());
        match collect_store(store, presence, purge, &mut ledger) {
            Ok(workspaces) => known.extend(workspaces),
            Err(error) => ledger.fail(store.dir(), &[], &error),
        }
        interrupt::check()?;
        known.insert(store.dir().to_owned());
    }
    ledger.repository = None;
    for folder in [home.clone(), home.join("repos"), home.join("work")] {
        for path in files::list(&folder)?.into_iter().filter(|path| !known.contains(path)) {
            if has_stores && folder == home && is_half_moved_store(&path) {
                let parts = [path.clone()];
                ledger.free(GcKind::Leftover, &path, &parts, || files::remove(&path))?;
            } else {
                ledger.keep_each(GcKind::Foreign, [path]);
            }
        }
    }
    Ok(ledger.report)
}

/// Whether this is the copy that a moved repository was making of a store that it shared.
fn is_half_moved_store(path: &Path) -> bool {
    files::is_partial(path) && disk::is_folder(path) && path.join("checkout.lock").exists()
}
