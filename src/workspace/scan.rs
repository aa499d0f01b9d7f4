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

/// A folder on disk, and all that is needed to compare it with the sealed tree.
pub struct Scan<'a> {
    pub sealed: SealedTree<'a>,
    pub root: &'a Path,
    pub snapshot: &'a Snapshot,
    pub ignore: &'a IgnoreRule<'a>,
    pub filters: &'a Filters,
    pub autocrlf: bool,
    pub disguise: &'a Disguise,
}

/// A candidate tree, and what was left out of it.
#[derive(Debug, Clone)]
pub struct Scanned {
    pub tree: Id,
    /// Things on disk that no tree can hold.
    pub oddities: Vec<Change>,
    /// New paths that the ignore rule left out, caches aside.
    pub ignored: Vec<RepoPath>,
}

impl Scanned {
    /// Makes a candidate of a tree, by dropping the new files that the ignore rule leaves out.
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

/// The files that a snapshot does not list, sorted by whether a candidate can hold them.
#[derive(Debug, Default)]
pub struct Unlisted {
    pub files: Vec<RepoPath>,
    pub oddities: Vec<Change>,
    /// Files and whole folders.
    pub ignored: Vec<RepoPath>,
}

impl Unlisted {
    /// Walks the `new` paths below `root`, without entering ignored folders.
    pub fn find(root: &Path, new: &[RepoPath], ignore: &IgnoreRule<'_>) -> Result<Self> {
        let mut found = Self::default();
        let mut pending = new.to_vec();
        while let Some(path) = pending.pop() {
            interrupt::check()?;
            let is_dir = match files::if_present(path.under(root).symlink_metadata()) {
                Ok(None) => continue,
                Ok(Some(about)) => about.is_dir(),
                // It may be a folder, which a rule that ignores files need not ignore.
                Err(_) => !ignore.leaves_out(&path, true)?,
            };
            if ignore.leaves_out(&path, is_dir)? {
                found.ignored.push(path);
            } else if path.names().count() > MAX_DEPTH || path.as_bytes().len() > MAX_PATH_BYTES {
                found.add_oddity(path, ChangeKind::Added, Oddity::TooDeep);
            } else if is_dir {
                match files::list(&path.under(root)) {
                    Ok(children) => pending
                        .extend(children.iter().filter_map(|child| RepoPath::below(root, child))),
                    Err(_) => found.add_oddity(path, ChangeKind::Added, Oddity::Unreadable),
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
            Ok(found) if !found.is_file() => self.add_oddity(path, kind, Oddity::NotAFile),
            _ => self.add_oddity(path, kind, Oddity::Unreadable),
        }
    }

    fn add_oddity(&mut self, path: RepoPath, kind: ChangeKind, oddity: Oddity) {
        self.oddities.push(Change { oddity: Some(oddity), ..Change::new(path, kind) });
    }
}

/// The paths that may have changed, before any is read.
struct PossibleChanges {
    new: Unlisted,
    moved: Unlisted,
    gone: Vec<RepoPath>,
}

impl Scan<'_> {
    /// Stores the folder as a candidate tree.
    pub fn candidate(&self) -> Result<Scanned> {
        let PossibleChanges { new, moved, gone } = self.possible_changes()?;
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

    /// Lists the changed paths, without storing anything, reading new files or counting lines.
    pub fn glance(&self) -> Result<Vec<Change>> {
        let PossibleChanges { new, moved, gone } = self.possible_changes()?;
        let mut changes = [new.oddities, moved.oddities].concat();
        changes.extend(new.files.into_iter().map(|path| Change::new(path, ChangeKind::Added)));
        for (path, entry) in self.edits(&moved.files, gone, false)? {
            let kind = if entry.is_some() { ChangeKind::Modified } else { ChangeKind::Deleted };
            changes.push(Change::new(path, kind));
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    fn possible_changes(&self) -> Result<PossibleChanges> {
        let found = self.snapshot.compare(self.root)?;
        let mut moved = Unlisted::default();
        found
            .moved
            .into_iter()
            .for_each(|path| moved.add_file(self.root, path, ChangeKind::Modified));
        found
            .unreadable
            .into_iter()
            .for_each(|path| moved.add_oddity(path, ChangeKind::Modified, Oddity::Unreadable));
        Ok(PossibleChanges {
            new: Unlisted::find(self.root, &found.new, self.ignore)?,
            moved,
            gone: found.gone,
        })
    }

    /// The edits to the sealed tree. The `present` files are hashed, and stored too if `store` is set.
    fn edits(&self, present: &[RepoPath], gone: Vec<RepoPath>, store: bool) -> Result<Edits> {
        let Self { sealed, root, filters, autocrlf, .. } = *self;
        let mut edits: Edits = gone.into_iter().map(|path| (path, None)).collect();
        edits.extend(
            Ingest { objects: sealed.objects, root, base: sealed.id, filters, autocrlf, store }
                .entries(present)?,
        );
        let mut changed = Edits::new();
        // Storing a file again as it was would turn the submodule that holds it into a folder.
        for (path, entry) in self.disguise.unmask(root, edits)? {
            if sealed.objects.entry(sealed.id, &path)? != entry {
                changed.insert(path, entry);
            }
        }
        Ok(changed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::PathSet;

    #[test]
    fn a_path_of_unknown_type_is_ignored_only_if_any_type_would_be() {
        let (root, allowed) = (tempfile::tempdir().unwrap(), PathSet::default());
        // No user can read the type of a name this long.
        let new = [RepoPath::root().join("n".repeat(300))];
        for (rules, is_ignored) in [("", false), ("*\n!*/", false), ("*/", false), ("*", true)] {
            let ignore = IgnoreRule::reading(|_| Ok(None), &allowed, &[], rules).unwrap();
            let found = Unlisted::find(root.path(), &new, &ignore).unwrap();
            let oddities: Vec<_> = found.oddities.iter().filter_map(|it| it.oddity).collect();
            let expected = Vec::from_iter((!is_ignored).then_some(Oddity::Unreadable));
            assert_eq!(
                (found.ignored.len(), oddities),
                (usize::from(is_ignored), expected),
                "{rules}"
            );
        }
    }
}
