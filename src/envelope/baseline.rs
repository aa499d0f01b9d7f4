//! `baseline.json`: what the proof did on the sealed tree.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::compact;
use crate::error::Context;
use crate::format::{self, Edition};
use crate::git::Id;
use crate::runners::report::{CommandRun, Results};
use crate::{Error, RepoPath, Result};

/// The fields of the first edition's baseline, which every later one has too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    pub schema: format::Version<1>,
    pub expect: Expect,
    pub proof: Observed,
    pub guard: Option<Observed>,
    /// Programs that the commands name and that were on PATH.
    pub tools: BTreeSet<String>,
    /// Those of `pass_env` that were set.
    pub variables: BTreeSet<String>,
    /// The git filters that were set up.
    pub filters: BTreeSet<String>,
    /// Files that steer a runner and that the proof itself writes.
    pub generated: BTreeSet<RepoPath>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expect {
    #[default]
    Red,
    Green,
}

/// One command's exit code and, where there was a report, its tests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub exit_code: i32,
    pub results: Option<Results>,
}

/// The fields that later editions have added to the baseline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Addenda {
    #[serde(rename = "schema")]
    pub edition: Edition,
    /// The names among the proof's `unloaded` that are a failed hook or teardown, and hid no test.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failed_hooks: BTreeSet<String>,
    /// Whether some result of the proof stands for a whole file or program.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_file: bool,
    /// How many of the proof's tests must pass, where more are known to exist than it lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_passed: Option<u64>,
    /// The tree that the proof ran on: the sealed one, less the baseline and the seal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Id>,
    /// The policy's entries for tests that count for nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_fail: Vec<String>,
    /// The ids of further such tests, which `lock` found.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub left_out: BTreeSet<String>,
    /// Tests that could not run at lock, and that an earlier commit or a known solution skips.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub known_skips: BTreeSet<String>,
    /// Red tests whose ids differed between the runs at lock.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub shifting: BTreeSet<String>,
    /// The policy's entries for test material whose edited form judges.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_edit_tests: Vec<String>,
    /// Source files that are both frozen and allowed: their test items are the exam.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub inline: BTreeSet<RepoPath>,
    /// The names of the new tests in those files, where the build failed and so listed none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unbuilt: BTreeMap<RepoPath, Vec<String>>,
    /// The suggested guard that `lock` chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard_command: Option<String>,
    /// The tag that `git describe` gave, which the sealed commit has in a room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// Whether a canary failed in the proof, as it must.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_canary: bool,
    /// The canaries that the sealed tree itself lets pass. They show nothing about a candidate.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub false_canaries: BTreeSet<String>,
}

impl Addenda {
    /// For a baseline of this edition that needs none of them.
    pub fn none(edition: Edition) -> Self {
        Self {
            edition,
            failed_hooks: BTreeSet::new(),
            by_file: false,
            min_passed: None,
            tree: None,
            may_fail: Vec::new(),
            left_out: BTreeSet::new(),
            known_skips: BTreeSet::new(),
            shifting: BTreeSet::new(),
            may_edit_tests: Vec::new(),
            inline: BTreeSet::new(),
            unbuilt: BTreeMap::new(),
            guard_command: None,
            tag: None,
            has_canary: false,
            false_canaries: BTreeSet::new(),
        }
    }
}

/// All of `baseline.json`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FullBaseline {
    pub base: Baseline,
    pub addenda: Addenda,
}

impl FullBaseline {
    /// Reads a baseline of any edition up to this release's.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let failed = format!("cannot read {file}");
        let addenda: Addenda = serde_json::from_slice(bytes).context(&failed)?;
        let (edition, current) = (addenda.edition, Edition::CURRENT);
        if !(Edition::FIRST..=current).contains(&edition) {
            let why =
                format!("it has format version {edition}, and this release reads up to {current}");
            return Err(Error::caused(failed, why).hint("upgrade spike-seal"));
        }
        let mut fields: serde_json::Map<_, _> = serde_json::from_slice(bytes).context(&failed)?;
        fields.insert("schema".to_owned(), 1.into());
        let mut json = Value::Object(fields);
        compact::unfold(&mut json).map_err(|error| error.during(&failed))?;
        Ok(Self { base: serde_json::from_value(json).context(&failed)?, addenda })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut json =
            format::merged(&self.base, &self.addenda).context("cannot write the baseline")?;
        compact::fold(&mut json);
        Ok(compact::to_text(&json).into_bytes())
    }
}

impl Observed {
    pub(crate) fn of(run: &CommandRun) -> Self {
        Self { exit_code: run.ended.exit_code, results: run.report.results.clone() }
    }

    /// Whether it exited 0 and reported no failure.
    pub fn is_green(&self) -> bool {
        !self.results.as_ref().is_some_and(Results::has_failure) && self.exit_code == 0
    }

    /// The tests on which two runs disagree; `None` if the runs are alike.
    ///
    /// Which of several broken files a compiler reaches first is chance, so only that some did counts.
    pub fn disagreement(&self, other: &Self) -> Option<Vec<String>> {
        let nothing = Results::default();
        let [one, two] = [self, other].map(|run| run.results.as_ref().unwrap_or(&nothing));
        let outcome = |results: &Results, id: &String| {
            results.tests.get(id).map(|test| (test.passed, test.failed, test.skipped))
        };
        let ids: BTreeSet<&String> = one
            .tests
            .keys()
            .chain(two.tests.keys())
            .filter(|id| outcome(one, id) != outcome(two, id))
            .collect();
        let alike = ids.is_empty()
            && self.exit_code == other.exit_code
            && one.unloaded.is_empty() == two.unloaded.is_empty();
        (!alike).then(|| ids.into_iter().cloned().collect())
    }
}

impl std::fmt::Display for Observed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.results {
            Some(results) => write!(f, "{} (exit {})", results.counts(), self.exit_code),
            None => write!(f, "exit {}, with no test report", self.exit_code),
        }
    }
}
