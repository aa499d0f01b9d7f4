//! The user's checkout, scanned against a commit. Nothing in the repository is written.

use std::collections::BTreeSet;

use crate::envelope::{PathSet, SealedTree};
use crate::error::Context;
use crate::git::{Delta, Entry, Filters, Id, Objects, Repo};
use crate::rules::{Change, ChangeKind};
use crate::workspace::blind::Disguise;
use crate::workspace::{IgnoreRule, Scan, Scanned, Snapshot, describe, is_cache};
use crate::{RepoPath, Result};

/// The settings are read once, so that a wrapped command cannot hide its work by changing them.
pub struct Checkout<'a> {
    repo: &'a Repo,
    base: Id,
    tree: Id,
    objects: Objects,
    filters: Filters,
    autocrlf: bool,
    /// `core.fileMode`: whether the executable bits on disk mean anything.
    file_mode: bool,
    global_excludes: String,
    /// Outside the cone of a sparse checkout.
    absent: BTreeSet<RepoPath>,
    _scratch: tempfile::TempDir,
}

impl<'a> Checkout<'a> {
    pub fn new(repo: &'a Repo, base: Id) -> Result<Self> {
        let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
        // Named so, the scan leaves it out even if the temporary folder is in the checkout.
        let objects = Objects::over(&scratch.path().join(".git"), repo, base)?;
        let tree = objects.tree_of(base)?;
        Ok(Self {
            repo,
            base,
            tree,
            filters: Filters::capture(repo, &objects, tree)?,
            objects,
            autocrlf: repo.converts_line_ends()?,
            file_mode: repo.flag("core.fileMode")?.unwrap_or(true),
            global_excludes: repo.global_excludes()?,
            absent: repo.sparse_paths()?.into_iter().collect(),
            _scratch: scratch,
        })
    }

    pub fn base(&self) -> SealedTree<'_> {
        SealedTree { objects: &self.objects, id: self.tree }
    }

    /// The files on disk, and also what git would commit from where a scan does not look: an
    /// ignored file added by force, or a change outside the sparse cone.
    pub fn scan(&self, allowed: &PathSet) -> Result<Scanned> {
        let (sealed, root) = (self.base(), &self.repo.root);
        let ignore = &IgnoreRule::new(sealed, allowed, &[], &self.global_excludes)?;
        let known =
            self.objects.files(self.tree, &RepoPath::root())?.into_iter().map(|file| file.0);
        let mut expected: Vec<RepoPath> =
            known.filter(|path| !self.absent.contains(path)).collect();
        let mut unseen = Vec::new();
        for path in self.repo.staged_since(self.base)? {
            let on_disk = path.under(root).symlink_metadata().is_ok_and(|found| !found.is_dir());
            if !on_disk && self.absent.contains(&path) {
                // Its lines cannot be counted.
                unseen.push(Change { binary: true, ..Change::new(path, ChangeKind::Modified) });
            } else if on_disk && !path.names().any(is_cache) && ignore.leaves_out(&path, false)? {
                expected.push(path);
            }
        }
        let (snapshot, disguise) = (&Snapshot::of_names(&expected), &Disguise::default());
        let scan = Scan {
            sealed,
            root,
            snapshot,
            ignore,
            filters: &self.filters,
            autocrlf: self.autocrlf,
            disguise,
        };
        let mut scanned = scan.candidate()?;
        scanned.oddities.extend(unseen);
        if !self.file_mode {
            scanned.tree = self.with_base_modes(scanned.tree)?;
        }
        Ok(scanned)
    }

    fn with_base_modes(&self, tree: Id) -> Result<Id> {
        let restore = |Delta { path, old, new }| {
            let (old, new): (Entry, Entry) = old.zip(new)?;
            (old.mode.is_file() && new.mode.is_file())
                .then_some((path, Some(Entry { mode: old.mode, ..new })))
        };
        let edits = self.objects.diff(self.tree, tree)?.into_iter().filter_map(restore).collect();
        self.objects.edit(tree, &edits)
    }

    pub fn changes(&self, since: Id, now: &Scanned) -> Result<Vec<Change>> {
        describe(SealedTree { objects: &self.objects, id: since }, now)
    }
}
