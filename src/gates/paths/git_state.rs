//! Where git's view of a checkout differs from the files on disk.

use std::collections::BTreeSet;

use crate::envelope::PathSet;
use crate::git::{Id, Repo};
use crate::rules::{Change, ChangeKind};
use crate::workspace::is_cache;
use crate::{RepoPath, Result};

/// Lists the paths that are committed or staged since `base`, and are not among the changes on disk.
pub fn changed_only_in_git(
    repo: &Repo,
    base: Id,
    on_disk: &[Change],
    exempt: &[RepoPath],
) -> Result<Vec<RepoPath>> {
    let mut paths: BTreeSet<RepoPath> = repo.staged_since(base)?.into_iter().collect();
    if let Some(head) = repo.find_commit("HEAD")? {
        paths.extend(repo.paths_between(base, head)?);
    }
    // With their folders, since git names a submodule where the scan names the files in it.
    let seen =
        on_disk.iter().flat_map(|change| change.path.ancestors().chain([change.path.clone()]));
    seen.chain(exempt.iter().cloned()).for_each(|path| _ = paths.remove(&path));
    Ok(paths.into_iter().filter(|path| !path.names().any(is_cache)).collect())
}

/// Lists the new files off the allowlist that `git status` does not show.
pub fn locally_ignored(
    repo: &Repo,
    changes: &[Change],
    allowed: &PathSet,
) -> Result<BTreeSet<RepoPath>> {
    let new = changes.iter().filter(|it| it.kind == ChangeKind::Added && it.oddity.is_none());
    let mut hidden: BTreeSet<RepoPath> =
        new.map(|change| change.path.clone()).filter(|path| !allowed.contains(path)).collect();
    if !hidden.is_empty() {
        let shown: BTreeSet<RepoPath> =
            repo.tracked_paths()?.into_iter().chain(repo.untracked_paths()?).collect();
        hidden.retain(|path| !path.ancestors().chain([path.clone()]).any(|it| shown.contains(&it)));
    }
    Ok(hidden)
}
