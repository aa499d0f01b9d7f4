//! One path at which a candidate differs from the sealed tree.

use serde::{Deserialize, Serialize};

use crate::RepoPath;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RepoPath,
    pub kind: ChangeKind,
    pub added: u64,
    pub deleted: u64,
    /// Its lines cannot be counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub binary: bool,
    /// Only white space differs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub formatting_only: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oddity: Option<Oddity>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Something that no allowlist can admit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Oddity {
    /// A symlink that leads out of the tree.
    EscapingLink,
    /// An edit inside a submodule, which this repository cannot commit.
    InSubmodule,
    /// A pipe, a socket or a device.
    NotAFile,
    Unreadable,
    /// A folder past the limit of depth.
    TooDeep,
}

impl Oddity {
    /// Whether it was seen only on disk, and so cannot be found again from the candidate tree.
    pub fn is_outside_tree(self) -> bool {
        matches!(self, Self::NotAFile | Self::Unreadable | Self::TooDeep)
    }
}

impl Change {
    /// A change whose lines have not been counted.
    pub fn new(path: RepoPath, kind: ChangeKind) -> Self {
        Self {
            path,
            kind,
            added: 0,
            deleted: 0,
            binary: false,
            formatting_only: false,
            oddity: None,
        }
    }
}

impl std::fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Added => "added",
            Self::Modified => "changed",
            Self::Deleted => "removed",
        })
    }
}

/// Lines added plus lines deleted.
pub fn lines_changed(changes: &[Change]) -> u64 {
    changes
        .iter()
        .fold(0, |sum, change| change.added.saturating_add(change.deleted).saturating_add(sum))
}
