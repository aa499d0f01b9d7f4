//! What a replay found, as `--json` prints it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize, Serializer};

use crate::format::{self, Version};
use crate::rules::replay::{Objection, ReplayOutcome, Signers};
use crate::rules::{Ruling, Verdict, VerdictAddenda};

/// The result of one replay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    pub schema: Version<1>,
    /// As it was typed.
    pub target: String,
    pub verdict: ReplayOutcome,
    /// 1 if there is any finding, and 0 if not.
    pub exit_code: u8,
    /// From the sealed commit.
    pub claim: String,
    /// About the replay. Those about the candidate are in the two verdicts.
    pub findings: Vec<Objection>,
    pub warnings: Vec<String>,
    /// `None` for a spike that was killed without a verdict.
    pub recorded: Option<Verdict>,
    /// `None` if only the proof could give it, and the proof was not run.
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

/// All that `replay --json` prints: a [`Replayed`], and the newer fields of its two verdicts.
pub(crate) struct FullReplayed {
    pub base: Replayed,
    pub addenda: ReplayAddenda,
    /// The ruling on the replay itself, which gives its exit code.
    pub ruling: Ruling,
}

#[derive(Serialize)]
pub(crate) struct ReplayAddenda {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<VerdictAddenda>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed: Option<VerdictAddenda>,
}

impl Serialize for FullReplayed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = format::merged(&self.base, &self.addenda);
        json.map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// One thing that differs between the host that recorded a verdict and the one that replayed it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// `system`, `spike-seal`, or the name of a tool.
    pub what: String,
    pub recorded: Option<String>,
    pub replayed: Option<String>,
}

impl Difference {
    /// Lists what differs between the hosts of two verdicts.
    pub(super) fn between(then: &Verdict, now: &Verdict) -> Vec<Self> {
        // Tools are asked for their versions only where the proof runs.
        let both_ran = then.proof.is_some() && now.proof.is_some();
        let (recorded, replayed) = (&then.host, &now.host);
        let tools: BTreeSet<&String> = recorded.tools.keys().chain(replayed.tools.keys()).collect();
        let tools = tools
            .into_iter()
            .map(|tool| (&**tool, recorded.tools.get(tool), replayed.tools.get(tool)));
        let fixed = [
            ("system", Some(&recorded.system), Some(&replayed.system)),
            ("spike-seal", Some(&recorded.version), Some(&replayed.version)),
        ];
        let differing = fixed.into_iter().chain(tools).filter(|(_, then, now)| {
            then != now && (both_ran || (then.is_some() && now.is_some()))
        });
        differing
            .map(|(what, then, now)| Self {
                what: what.to_owned(),
                recorded: then.cloned(),
                replayed: now.cloned(),
            })
            .collect()
    }
}
