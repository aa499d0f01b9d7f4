//! What a replay found, as `--json` prints it.

use serde::{Deserialize, Serialize};

use crate::format::Version;
use crate::rules::Verdict;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    pub schema: Version<1>,
    /// As it was typed.
    pub target: String,
    pub verdict: Outcome,
    /// 1 if there is any finding, and 0 if not.
    pub exit_code: u8,
    /// From the sealed commit.
    pub claim: String,
    /// About the replay. Those about the candidate are in the two verdicts.
    pub findings: Vec<Objection>,
    pub warnings: Vec<String>,
    /// `None` for a spike that was killed without a verdict.
    pub recorded: Option<Verdict>,
    /// `None` where it would take the proof, and that was not run.
    pub replayed: Option<Verdict>,
    /// What differs between the host that recorded it and this one.
    pub hosts: Vec<Difference>,
    /// `None` unless `--trust` found both.
    pub signers: Option<Signers>,
    /// False for a merge, whose own tree was never proved. Absent for any other target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<bool>,
    /// The last lines of the proof's output here, if it ran and the verdict was not reproduced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log_tail: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Reproduced,
    /// All that can be checked without running the proof agrees.
    Checked,
    NotReproduced,
    Untrusted,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Reproduced => "REPRODUCED",
            Self::Checked => "CHECKED, NOT RUN",
            Self::NotReproduced => "NOT REPRODUCED",
            Self::Untrusted => "UNTRUSTED",
        })
    }
}

/// One reason why a replay exits 1.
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// `system`, `spike-seal`, or the name of a tool.
    pub what: String,
    pub recorded: Option<String>,
    pub replayed: Option<String>,
}

/// Principals from the allowed signers file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signers {
    pub seal: String,
    pub verdict: String,
}
