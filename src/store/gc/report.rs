//! What `gc` freed, and what it left and why.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// What something in the state folder is, and so why it goes or stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GcKind {
    Room,
    /// What a killed command left.
    Leftover,
    /// The store of a repository that is gone.
    Store,
    /// The workspace of an open spike.
    Workspace,
    /// The store of a repository that is there.
    History,
    /// The store of a repository that is gone, with an open spike.
    GoneWithSpike,
    /// The store of a repository that is gone, with verdicts or saved work.
    GoneWithHistory,
    /// The store of a repository that may be there, but cannot be seen.
    Unreachable,
    /// A store that does not say whose it is.
    Unnamed,
    InUse,
    /// What is not known to be ours.
    Foreign,
    /// What could not be read or removed.
    Failed,
}

#[derive(Debug, Serialize)]
pub(crate) struct GcItem {
    pub kind: GcKind,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub repository: Option<String>,
    pub bytes: u64,
    pub error: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct GcReport {
    pub dry_run: bool,
    #[serde(serialize_with = "lossy")]
    pub home: PathBuf,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
    pub freed: Vec<GcItem>,
    pub kept: Vec<GcItem>,
}

impl GcReport {
    pub fn has_failed(&self) -> bool {
        self.kept.iter().any(|item| item.kind == GcKind::Failed)
    }
}

/// A stranger's file may have any name.
fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
