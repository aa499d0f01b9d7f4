//! A verdict with the fields that were added after [`Verdict`] was released.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::network::NetworkReport;
use super::signs::{Sign, caveat};
use super::{Canary, Ruling, Verdict};
use crate::format;

/// How finely a proof or a guard was compared with its baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum JudgedBy {
    /// Each test by its name.
    Test,
    /// At least in part by whole files or programs, in which a test can go missing unseen.
    File,
    /// By the exit code alone.
    ExitCode,
}

impl JudgedBy {
    /// `has_report` is whether the baseline lists results.
    pub(crate) fn of(has_report: bool, by_file: bool) -> Self {
        match (has_report, by_file) {
            (false, _) => Self::ExitCode,
            (true, true) => Self::File,
            (true, false) => Self::Test,
        }
    }
}

impl std::fmt::Display for JudgedBy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Test => "test by test",
            Self::File => "by whole files or programs",
            Self::ExitCode => "by the exit code alone",
        })
    }
}

/// All of `verdict.json`. In JSON its two parts are one object.
#[derive(Debug, Clone, PartialEq)]
pub struct FullVerdict {
    pub base: Verdict,
    pub addenda: VerdictAddenda,
}

/// The newer fields, in the shape of the verdict. Each is absent from a verdict of the first release.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VerdictAddenda {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<RunAddenda>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<RunAddenda>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signs: Option<Vec<Sign>>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "agent_addenda")]
    pub agent: Option<AgentAddenda>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkReport>,
}

/// The newer fields of `agent`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentAddenda {
    /// The preset or the program.
    pub name: String,
    /// Its turn in the spike, from 1.
    pub attempt: u32,
    /// Its reason for giving up, in its own words. They are not trusted.
    pub gave_up: Option<String>,
}

/// Reads `agent`, which in an older verdict has none of the newer fields.
fn agent_addenda<'de, D: Deserializer<'de>>(from: D) -> Result<Option<AgentAddenda>, D::Error> {
    let json = serde_json::Value::deserialize(from)?;
    let read = json.get("attempt").map(|_| AgentAddenda::deserialize(&json));
    read.transpose().map_err(serde::de::Error::custom)
}

impl VerdictAddenda {
    pub fn signs(&self) -> &[Sign] {
        self.signs.as_deref().unwrap_or_default()
    }
}

/// The newer fields of `proof` and `guard`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RunAddenda {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judged_by: Option<JudgedBy>,
    /// For the proof alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
}

impl FullVerdict {
    pub fn signs(&self) -> &[Sign] {
        self.addenda.signs()
    }

    /// The agent's reason for giving up, if it did.
    pub fn gave_up(&self) -> Option<&str> {
        self.addenda.agent.as_ref()?.gave_up.as_deref()
    }

    /// The ruling and, beside a pass, how many signs there are.
    pub fn headline(&self) -> String {
        let signs = if self.verdict == Ruling::Pass { self.signs() } else { &[] };
        format!("{}{}", self.verdict, caveat(signs))
    }

    /// What became of the proof's canary, if the proof ran and the verdict says.
    pub fn canary(&self) -> Option<Canary> {
        self.addenda.proof?.canary
    }

    /// How the proof was judged, if it ran and the verdict says.
    pub fn judged_by(&self) -> Option<JudgedBy> {
        self.addenda.proof?.judged_by
    }
}

impl From<Verdict> for FullVerdict {
    fn from(base: Verdict) -> Self {
        Self { base, addenda: VerdictAddenda::default() }
    }
}

impl std::ops::Deref for FullVerdict {
    type Target = Verdict;

    fn deref(&self) -> &Verdict {
        &self.base
    }
}

impl Serialize for FullVerdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = format::merged(&self.base, &self.addenda);
        json.map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FullVerdict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = serde_json::Value::deserialize(deserializer)?;
        let read = || {
            Ok(Self {
                base: Verdict::deserialize(&json)?,
                addenda: VerdictAddenda::deserialize(&json)?,
            })
        };
        read().map_err(|error: serde_json::Error| serde::de::Error::custom(error))
    }
}
