//! The scan of a user's checkout, for which no snapshot was taken. Nothing in it is written.

use std::collections::BTreeSet;

use super::blind::Disguise;
use super::{IgnoreRule, Scan, Scanned, Snapshot, is_cache};
use crate::envelope::SealedTree;
use crate::git::{Delta, Entry, Filters, Id, Repo};
use crate::rules::{Change, ChangeKind};
use crate::{RepoPath, Result, files};

/// A checkout, with the git settings that say how to read its files.
///
/// They are read once, so that a command that runs between two scans cannot hide its work with them.
pub struct Checkout<'a> {
    repo: &'a Repo,
    autocrlf: bool,
    /// `core.fileMode`: whether the executable bits on disk mean anything.
    file_mode: bool,
    /// The tracked paths that a sparse checkout leaves out.
    sparse: BTreeSet<RepoPath>,
}

impl<'a> Checkout<'a> {
    pub fn of(repo: &'a Repo) -> Result<Self> {
        Ok(Self {
            repo,
            autocrlf: repo.converts_line_ends()?,
            file_mode: repo.flag("core.fileMode")?.unwrap_or(true),
            sparse: repo.sparse_paths()?.into_iter().collect(),
        })
    }

    /// Stores the files on disk as a tree in `base`'s objects.
    ///
    /// The paths in `staged` count even where they are ignored, or outside the sparse cone. With
    /// none, the candidate is what [`Scanned::of_tree`] derives from its tree, as a replay requires.
    pub fn scan(
        &self,
        base: SealedTree<'_>,
        ignore: &IgnoreRule<'_>,
        filters: &Filters,
        staged: &[RepoPath],
    ) -> Result<Scanned> {
        let tracked = base.objects.files(base.id, &RepoPath::root())?.into_iter();
        let mut expected: Vec<RepoPath> =
            tracked.map(|(path, _)| path).filter(|path| !self.sparse.contains(path)).collect();
        let mut outside_cone = Vec::new();
        for path in staged {
            let on_disk = self.may_have_file(path);
            if !on_disk && self.sparse.contains(path) {
                // Marked as binary, since its lines cannot be counted.
                let change = Change::new(path.clone(), ChangeKind::Modified);
                outside_cone.push(Change { binary: true, ..change });
            } else if on_disk && !path.names().any(is_cache) && ignore.leaves_out(path, false)? {
                expected.push(path.clone());
            }
        }
        let scan = Scan {
            sealed: base,
            root: &self.repo.root,
            snapshot: &Snapshot::of_names(&expected),
            ignore,
            filters,
            autocrlf: self.autocrlf,
            disguise: &Disguise::default(),
        };
        let mut scanned = scan.candidate()?;
        scanned.oddities.extend(outside_cone);
        if !self.file_mode {
            scanned.tree = with_modes_of(base, scanned.tree)?;
        }
        Ok(scanned)
    }

    /// Whether a file is at `path`. If that cannot be told it may be, and the scan will say why.
    fn may_have_file(&self, path: &RepoPath) -> bool {
        match files::if_present(path.under(&self.repo.root).symlink_metadata()) {
            Ok(found) => found.is_some_and(|found| !found.is_dir()),
            Err(_) => true,
        }
    }
}

/// Gives each file of `tree` the executable bit that it has in `base`.
fn with_modes_of(base: SealedTree<'_>, tree: Id) -> Result<Id> {
    let restore = |Delta { path, old, new }| {
        let (old, new): (Entry, Entry) = old.zip(new)?;
        (old.mode.is_file() && new.mode.is_file())
            .then_some((path, Some(Entry { mode: old.mode, ..new })))
    };
    let edits = base.objects.diff(base.id, tree)?.into_iter().filter_map(restore).collect();
    base.objects.edit(tree, &edits)
}
