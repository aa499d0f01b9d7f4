//! The verdict, as it is printed by `--json` and kept in `verdict.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Change, Code, Finding};
use crate::format::{Moment, Version};
use crate::git::Id;
use crate::{Digest, RepoPath, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub schema: Version<1>,
    pub id: String,
    pub verdict: Ruling,
    pub exit_code: u8,
    pub claim: String,
    pub envelope: RepoPath,
    /// The spike whose workspace or clock was used, if any.
    pub spike: Option<String>,
    pub judged_at: Moment,
    /// How many verdicts this store had already given on the same seal.
    pub earlier_verdicts: usize,
    pub seal: SealInfo,
    pub candidate: Candidate,
    pub changes: Vec<Change>,
    /// New paths that the ignore rule left out of the candidate; at most 100.
    pub ignored: Vec<RepoPath>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<String>,
    pub clock: Option<ClockReport>,
    pub agent: Option<AgentReport>,
    /// `None` where an earlier check failed.
    pub proof: Option<ProofReport>,
    pub guard: Option<ProofReport>,
    /// How the proof was confined, if it was.
    pub sandbox: Option<Confined>,
    pub host: Host,
    pub evidence_dir: PathBuf,
}

impl Verdict {
    /// Without where things were on this machine, which is no business of a repository's.
    #[must_use]
    pub fn public(&self) -> Self {
        let sandbox = self.sandbox.clone().map(|given| Confined {
            read: Vec::new(),
            write: Vec::new(),
            home: Vec::new(),
            ..given
        });
        let host = Host { remote: None, ..self.host.clone() };
        Self { evidence_dir: PathBuf::new(), ignored: Vec::new(), sandbox, host, ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Pass,
    Fail,
    NoChange,
}

impl Ruling {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::NoChange => 3,
        }
    }
}

impl std::fmt::Display for Ruling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::NoChange => "NO CHANGE",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealInfo {
    pub commit: Id,
    /// Of the seal file.
    pub sha256: Digest,
    /// Lines 1 and 2 of the seal; empty if it cannot be parsed.
    pub head: String,
    pub sealed_at: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub tree: Id,
    /// The commit that `--candidate` named.
    pub commit: Option<Id>,
}

/// In seconds from `open`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ClockReport {
    /// When this candidate tree was first handed in.
    pub handed_in: f64,
    /// When it was handed in this time.
    pub elapsed: f64,
    pub total: Option<f64>,
}

impl ClockReport {
    /// The finding for a candidate that came too late.
    pub fn finding(&self) -> Option<Finding> {
        let total = self.total.filter(|total| self.handed_in > *total)?;
        let message = format!(
            "first handed in after {}, and the clock allowed {}",
            text::seconds(self.handed_in),
            text::seconds(total)
        );
        Some(Finding::new(
            Code::Deadline,
            message,
            "the kill rule applies: kill this spike, and open another",
        ))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentReport {
    pub exit_code: i32,
    /// By the agent clock.
    pub stopped: bool,
    pub confined: bool,
    pub blind: bool,
    pub seconds: f64,
}

/// The counts are `None` where only an exit code was available.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProofReport {
    pub exit_code: i32,
    pub passed: Option<u64>,
    pub failed: Option<u64>,
    pub skipped: Option<u64>,
    /// Whether each test was compared with a baseline, rather than the exit code alone.
    pub test_by_test: bool,
    pub timed_out: bool,
    pub seconds: f64,
}

/// The kernel's Landlock ABI, and the paths given beyond the system and the toolchains.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confined {
    pub landlock_abi: u32,
    pub network: bool,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub home: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// Kernel, release and architecture.
    pub system: String,
    /// The version of spike-seal.
    pub version: String,
    /// The first line of `--version`, for the toolchains that the proof names.
    pub tools: BTreeMap<String, String>,
    /// What `verify --host` was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
}
