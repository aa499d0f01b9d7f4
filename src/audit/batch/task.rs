//! One target of a batch, and the files in which its result is kept.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Digest;

/// One target to replay.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub target: PathBuf,
    /// The bundle's hash or the commit's name, if answers are kept and there is one.
    pub content: Option<String>,
    /// A digest of the target, its content and the options, which names its answer.
    pub key: Digest,
}

impl Task {
    pub fn answer_file(&self, folder: &Path) -> PathBuf {
        folder.join("answers").join(format!("{}.json", self.key))
    }

    pub fn log_file(&self, folder: &Path) -> PathBuf {
        folder.join("logs").join(format!("{}.log", self.key))
    }
}
