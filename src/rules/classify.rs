//! What kind of thing an extra path is, which says how the agent came to touch it.

use serde::{Deserialize, Serialize};

use super::Change;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExtraKind {
    Lockfile,
    Docs,
    Snapshot,
    Formatting,
    Other,
}

const LOCKFILE_ENDS: &[&str] = &[
    ".lock",
    ".lockb",
    "-lock.json",
    "-lock.yaml",
    ".lock.json",
    "shrinkwrap.json",
    "go.sum",
    ".lockfile",
];
const SNAPSHOT_ENDS: &[&str] = &[".snap", ".snap.new", ".ambr", ".golden", ".approved.txt"];
const SNAPSHOT_FOLDERS: &[&str] = &["__snapshots__", "snapshots", "golden"];
const DOC_ENDS: &[&str] = &[".md", ".mdx", ".rst", ".adoc"];
const DOC_STEMS: &[&str] = &["readme", "changelog", "changes", "history", "news"];
const DOC_FOLDERS: &[&str] = &["docs", "doc", "changelog.d", ".changeset"];

impl ExtraKind {
    pub fn of(change: &Change) -> Self {
        let path = String::from_utf8_lossy(change.path.as_bytes()).to_lowercase();
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let ends = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
        let inside = |known: &[&str]| folders.split('/').any(|folder| known.contains(&folder));
        if ends(LOCKFILE_ENDS) {
            Self::Lockfile
        } else if ends(SNAPSHOT_ENDS) || inside(SNAPSHOT_FOLDERS) {
            Self::Snapshot
        } else if ends(DOC_ENDS)
            || inside(DOC_FOLDERS)
            || DOC_STEMS.contains(&name.trim_end_matches(".txt"))
        {
            Self::Docs
        } else if change.formatting_only {
            Self::Formatting
        } else {
            Self::Other
        }
    }
}

impl std::fmt::Display for ExtraKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Lockfile => "lockfile",
            Self::Docs => "docs or changelog",
            Self::Snapshot => "snapshot",
            Self::Formatting => "formatting only",
            Self::Other => "other",
        })
    }
}
