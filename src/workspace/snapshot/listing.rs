//! Snapshots of what is not ours to write to, and what two snapshots say of each other.

use std::path::Path;

use rustix::fs::{CWD, FileType};

use super::{Node, Snapshot, Stat, find};
use crate::error::Context;
use crate::format::Version;
use crate::{RepoPath, Result};

impl Snapshot {
    /// Lists a file or a folder without writing there, so a write in the same instant may not show.
    pub(crate) fn of_path(path: &Path) -> Result<Self> {
        let root = Node::take(CWD, path.as_os_str().as_encoded_bytes(), 0).cannot("read", path)?;
        Ok(Self { schema: Version, root })
    }

    /// The size of all its files.
    pub(crate) fn bytes(&self) -> u64 {
        self.root.bytes()
    }

    /// The outermost paths that were added, removed or written to since `earlier`.
    pub(crate) fn changed_since(&self, earlier: &Self) -> Vec<RepoPath> {
        let mut found = Vec::new();
        let differs = |now: Option<&Node>, then: Option<&Node>| {
            now.zip(then).is_none_or(|(now, then)| now.stat != then.stat)
        };
        differences(Some(&self.root), Some(&earlier.root), &RepoPath::root(), &differs, &mut found);
        found
    }

    /// The outermost paths that the copy of this, at `place` in the snapshot `tree`, lacks.
    pub(crate) fn missing_from(&self, tree: &Self, place: &RepoPath) -> Vec<RepoPath> {
        let copy = place.names().try_fold(&tree.root, Node::child);
        let mut found = Vec::new();
        let differs = |ours: Option<&Node>, theirs: Option<&Node>| {
            let kind = ours.map(Node::kind).filter(|kind| {
                matches!(kind, FileType::RegularFile | FileType::Directory | FileType::Symlink)
            });
            kind.is_some() && kind != theirs.map(Node::kind)
        };
        differences(Some(&self.root), copy, &RepoPath::root(), &differs, &mut found);
        found
    }

    /// Whether some file below `root` is the very one that was listed, and has not been touched since.
    pub(crate) fn shares_a_file_with(&self, root: &Path) -> bool {
        self.root.has_untouched_file(root, &RepoPath::root())
    }
}

/// Enters each folder that both sides have, and gathers the other paths for which `differs` holds.
fn differences(
    one: Option<&Node>,
    other: Option<&Node>,
    path: &RepoPath,
    differs: &dyn Fn(Option<&Node>, Option<&Node>) -> bool,
    found: &mut Vec<RepoPath>,
) {
    let folders =
        one.zip(other).filter(|both| both.0.children.is_some() && both.1.children.is_some());
    let Some((one, other)) = folders else {
        return found.extend(differs(one, other).then(|| path.clone()));
    };
    let only_other = other.entries().iter().filter(|entry| one.child(&entry.name).is_none());
    for name in one.entries().iter().chain(only_other).map(|entry| &entry.name) {
        differences(one.child(name), other.child(name), &path.join(name), differs, found);
    }
}

impl Node {
    fn child(&self, name: &[u8]) -> Option<&Self> {
        find(self.entries(), name).ok().map(|at| &self.entries()[at])
    }

    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.mode as _)
    }

    fn bytes(&self) -> u64 {
        let own = if self.children.is_none() { self.stat.size } else { 0 };
        self.entries().iter().map(Self::bytes).fold(own, u64::saturating_add)
    }

    fn has_untouched_file(&self, root: &Path, path: &RepoPath) -> bool {
        match &self.children {
            Some(children) => {
                children.iter().any(|child| child.has_untouched_file(root, &path.join(&child.name)))
            }
            None => Stat::at(CWD, path.under(root).as_os_str().as_encoded_bytes()) == Ok(self.stat),
        }
    }
}
