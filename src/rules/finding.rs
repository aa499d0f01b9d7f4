//! One reason why a candidate fails.

use serde::{Deserialize, Serialize};

use super::ExtraKind;
use crate::RepoPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    SealInvalid,
    FrozenChanged,
    SteersProof,
    UnsafeLink,
    ExtraPath,
    MissingPath,
    LineBudget,
    BinaryChange,
    Deadline,
    ProofFailed,
    ProofTimeout,
    TestsMissing,
    Regression,
}

impl Code {
    /// Its place in a list of findings about a change: the gravest first.
    pub(crate) fn rank(self) -> u8 {
        match self {
            Self::SealInvalid => 0,
            Self::FrozenChanged => 1,
            Self::SteersProof => 2,
            Self::UnsafeLink => 3,
            Self::ExtraPath => 4,
            Self::MissingPath => 5,
            Self::LineBudget => 6,
            Self::BinaryChange => 7,
            Self::Deadline => 8,
            Self::ProofFailed | Self::ProofTimeout | Self::TestsMissing | Self::Regression => 9,
        }
    }

    /// Whether it is about how the proof or the guard went, rather than about the change itself.
    pub(crate) fn is_about_the_run(self) -> bool {
        matches!(
            self,
            Self::ProofFailed | Self::ProofTimeout | Self::TestsMissing | Self::Regression
        )
    }
}

/// As in JSON.
impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub path: Option<RepoPath>,
    pub message: String,
    /// What to do about it.
    pub hint: String,
    /// For `extra_path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ExtraKind>,
    /// The ids of the tests that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            path: None,
            message: message.into(),
            hint: hint.into(),
            kind: None,
            tests: Vec::new(),
        }
    }

    #[must_use]
    pub fn at(self, path: &RepoPath) -> Self {
        Self { path: Some(path.clone()), ..self }
    }

    #[must_use]
    pub fn about(self, tests: Vec<String>) -> Self {
        Self { tests, ..self }
    }
}
