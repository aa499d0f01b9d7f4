//! How a replay can end, and the reasons that it gives.

use serde::{Deserialize, Serialize};

/// Whether the recorded verdict held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplayOutcome {
    Reproduced,
    /// All that can be checked without running the proof agrees.
    Checked,
    NotReproduced,
    Untrusted,
}

impl std::fmt::Display for ReplayOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Reproduced => "REPRODUCED",
            Self::Checked => "CHECKED, NOT RUN",
            Self::NotReproduced => "NOT REPRODUCED",
            Self::Untrusted => "UNTRUSTED",
        })
    }
}

/// A finding about a replay: one reason why it exits 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Objection {
    pub code: Reason,
    pub message: String,
    pub hint: String,
}

impl Objection {
    pub(super) fn new(code: Reason, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }
}

/// The code of an [`Objection`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NotReproduced,
    NoVerdict,
    MergeEdited,
    NotAPass,
    Unsigned,
    UntrustedSigner,
}

/// As in JSON.
impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Who signed the seal and the verdict, as the allowed signers file names them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signers {
    pub seal: String,
    pub verdict: String,
}
