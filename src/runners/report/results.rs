//! What a test runner reported, in a form that is the same for every runner.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::RepoPath;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results {
    /// By an id that does not shift between runs or hosts.
    pub tests: BTreeMap<String, Test>,
    /// Failures that are no test's own: a file that could not be imported or compiled, or a hook.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unloaded: BTreeSet<Unloaded>,
    /// Whether a runner stopped before it had tried every test.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut_short: bool,
}

/// One id can be reported more than once, so each outcome is counted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Test {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<RepoPath>,
    #[serde(skip_serializing_if = "is_default")]
    pub passed: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: u32,
    /// Skipped by a mark in its own source, which the code under test cannot bring about.
    #[serde(skip_serializing_if = "is_default")]
    pub ignored: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unloaded {
    pub name: String,
    pub file: Option<RepoPath>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
    /// See [`Test::ignored`].
    Ignored,
}

/// A file that could not be loaded counts as one failure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Results {
    pub fn record(&mut self, id: String, file: Option<RepoPath>, outcome: Outcome) {
        let test = self.tests.entry(id).or_default();
        test.file = test.file.take().or(file);
        test.ignored |= outcome == Outcome::Ignored;
        match outcome {
            Outcome::Passed => test.passed += 1,
            Outcome::Failed => test.failed += 1,
            Outcome::Skipped | Outcome::Ignored => test.skipped += 1,
        }
    }

    pub fn counts(&self) -> Counts {
        let sum = |pick: fn(&Test) -> u32| {
            self.tests.values().map(|test| u64::from(pick(test))).sum::<u64>()
        };
        Counts {
            passed: sum(|test| test.passed),
            failed: sum(|test| test.failed) + self.unloaded.len() as u64,
            skipped: sum(|test| test.skipped),
        }
    }

    /// Each file that could not be loaded and each failed test, with its file where that is known.
    pub fn failures(&self) -> impl Iterator<Item = (&String, Option<&RepoPath>)> {
        let tests = self
            .tests
            .iter()
            .filter(|(_, test)| test.failed > 0)
            .map(|(id, test)| (id, test.file.as_ref()));
        self.unloaded.iter().map(|entry| (&entry.name, entry.file.as_ref())).chain(tests)
    }

    pub fn has_failure(&self) -> bool {
        self.failures().next().is_some()
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [(self.failed, "failed"), (self.passed, "passed"), (self.skipped, "skipped")];
        let parts: Vec<String> =
            parts.iter().filter(|part| part.0 > 0).map(|(n, what)| format!("{n} {what}")).collect();
        f.write_str(&if parts.is_empty() { "no tests".to_owned() } else { parts.join(", ") })
    }
}
