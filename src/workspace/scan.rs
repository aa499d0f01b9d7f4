//! From a folder on disk to a candidate tree. Committed, staged and untracked are all just files.

use std::path::Path;

use super::blind::Disguise;
use super::{IgnoreRule, Snapshot, is_cache};
use crate::envelope::SealedTree;
use crate::git::{Edits, Filters, Id, Ingest};
use crate::path::MAX_DEPTH;
use crate::process::interrupt;
use crate::rules::{Change, ChangeKind, Oddity};
use crate::{RepoPath, Result, files};

/// Well short of the system's limit, so that the path also fits below a room.
const MAX_PATH_BYTES: usize = 3072;

pub struct Scan<'a> {
    pub sealed: SealedTree<'a>,
    pub root: &'a Path,
    pub snapshot: &'a Snapshot,
    pub ignore: &'a IgnoreRule<'a>,
    pub filters: &'a Filters,
    pub autocrlf: bool,
    pub disguise: &'a Disguise,
}

/// A candidate, and what it could not hold.
#[derive(Debug, Clone)]
pub struct Scanned {
    pub tree: Id,
    /// Things on disk that no tree can hold.
    pub oddities: Vec<Change>,
    /// New paths that the ignore rule left out, caches aside.
    pub ignored: Vec<RepoPath>,
}

impl Scanned {
    /// A candidate that is already a tree, less the new files that the ignore rule leaves out.
    pub fn of_tree(sealed: SealedTree<'_>, tree: Id, ignore: &IgnoreRule<'_>) -> Result<Self> {
        let mut left_out = Edits::new();
        for delta in sealed.objects.diff(sealed.id, tree)? {
            if delta.old.is_none() && ignore.leaves_out(&delta.path, false)? {
                left_out.insert(delta.path, None);
            }
        }
        Ok(Self {
            tree: sealed.objects.edit(tree, &left_out)?,
            oddities: Vec::new(),
            ignored: left_out.into_keys().collect(),
        })
    }
}

/// What lies at paths that a snapshot does not know.
#[derive(Debug, Default)]
pub struct Unlisted {
    pub files: Vec<RepoPath>,
    pub oddities: Vec<Change>,
    /// Files and whole folders.
    pub ignored: Vec<RepoPath>,
}

impl Unlisted {
    pub fn find(root: &Path, new: &[RepoPath], ignore: &IgnoreRule<'_>) -> Result<Self> {
        let mut found = Self::default();
        let mut pending = new.to_vec();
        while let Some(path) = pending.pop() {
            interrupt::check()?;
            let kind = match files::if_present(path.under(root).symlink_metadata()) {
                Ok(None) => continue,
                other => other.ok().flatten().map(|found| found.file_type()),
            };
            if ignore.leaves_out(&path, kind.is_some_and(|kind| kind.is_dir()))? {
                found.ignored.push(path);
            } else if path.names().count() > MAX_DEPTH || path.as_bytes().len() > MAX_PATH_BYTES {
                found.odd(path, ChangeKind::Added, Oddity::TooDeep);
            } else if kind.is_some_and(|kind| kind.is_dir()) {
                match files::list(&path.under(root)) {
                    Ok(children) => pending
                        .extend(children.iter().filter_map(|child| RepoPath::below(root, child))),
                    Err(_) => found.odd(path, ChangeKind::Added, Oddity::Unreadable),
                }
            } else {
                found.add_file(root, path, ChangeKind::Added);
            }
        }
        found.ignored.sort();
        Ok(found)
    }

    fn add_file(&mut self, root: &Path, path: RepoPath, kind: ChangeKind) {
        let file = path.under(root);
        match file.symlink_metadata() {
            Ok(found)
                if found.is_symlink()
                    || (found.is_file() && files::open_unlinked(&file).is_ok()) =>
            {
                self.files.push(path)
            }
            Ok(found) if !found.is_file() => self.odd(path, kind, Oddity::NotAFile),
            _ => self.odd(path, kind, Oddity::Unreadable),
        }
    }

    fn odd(&mut self, path: RepoPath, kind: ChangeKind, oddity: Oddity) {
        self.oddities.push(Change { oddity: Some(oddity), ..Change::new(path, kind) });
    }
}

/// The paths that may have changed, before any is read.
struct Suspects {
    new: Unlisted,
    moved: Unlisted,
    gone: Vec<RepoPath>,
}

impl Scan<'_> {
    /// Stores the folder as a candidate tree.
    pub fn candidate(&self) -> Result<Scanned> {
        let Suspects { new, moved, gone } = self.suspects()?;
        let edits = self.edits(&[new.files, moved.files].concat(), gone, true)?;
        let worth_naming = |path: &RepoPath| {
            !is_cache(path.name()) && path.as_bytes() != b".git" && !self.ignore.is_borrowed(path)
        };
        Ok(Scanned {
            tree: self.sealed.objects.edit(self.sealed.id, &edits)?,
            oddities: [new.oddities, moved.oddities].concat(),
            ignored: new.ignored.into_iter().filter(worth_naming).collect(),
        })
    }

    /// The changed paths, without storing anything, reading new files or counting lines.
    pub fn glance(&self) -> Result<Vec<Change>> {
        let Suspects { new, moved, gone } = self.suspects()?;
        let mut changes = [new.oddities, moved.oddities].concat();
        changes.extend(new.files.into_iter().map(|path| Change::new(path, ChangeKind::Added)));
        for (path, entry) in self.edits(&moved.files, gone, false)? {
            if self.sealed.objects.entry(self.sealed.id, &path)? != entry {
                changes.push(Change::new(
                    path,
                    if entry.is_some() { ChangeKind::Modified } else { ChangeKind::Deleted },
                ));
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    fn suspects(&self) -> Result<Suspects> {
        let found = self.snapshot.compare(self.root)?;
        let mut moved = Unlisted::default();
        found
            .moved
            .into_iter()
            .for_each(|path| moved.add_file(self.root, path, ChangeKind::Modified));
        found
            .unreadable
            .into_iter()
            .for_each(|path| moved.odd(path, ChangeKind::Modified, Oddity::Unreadable));
        Ok(Suspects {
            new: Unlisted::find(self.root, &found.new, self.ignore)?,
            moved,
            gone: found.gone,
        })
    }

    fn edits(&self, present: &[RepoPath], gone: Vec<RepoPath>, store: bool) -> Result<Edits> {
        let Self { sealed, root, filters, autocrlf, .. } = *self;
        let mut edits: Edits = gone.into_iter().map(|path| (path, None)).collect();
        edits.extend(
            Ingest { objects: sealed.objects, root, base: sealed.id, filters, autocrlf, store }
                .entries(present)?,
        );
        self.disguise.unmask(root, edits)
    }
}
