//! What a `packs` command reports when it refuses.

use serde::Serialize;

use crate::RepoPath;

/// One reason to refuse. The JSON output lists these as `findings`.
#[derive(Debug, Clone, Serialize)]
pub struct Objection {
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RepoPath>,
    pub message: String,
}

impl Objection {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, path: None, message: message.into() }
    }

    pub(super) fn about(self, path: &RepoPath) -> Self {
        Self { path: Some(path.clone()), ..self }
    }
}
