//! `baseline.json`: what the proof did on the sealed tree.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Results;
use crate::error::Context;
use crate::{RepoPath, Result, format};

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

impl Baseline {
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        serde_json::from_slice(bytes).context(format_args!("cannot read {file}"))
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok((serde_json::to_string_pretty(self).context("cannot write the baseline")? + "\n")
            .into_bytes())
    }
}

impl Observed {
    /// The report is read first, and then the exit code.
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
