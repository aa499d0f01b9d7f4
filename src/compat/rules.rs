//! `rules`, as it judged before seals had editions.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::RepoPath;
use crate::envelope::{Changes, Exam, PathSet};
use crate::format::Edition;
use crate::rules::green::Allowances;
use crate::rules::{Change, ChangeRules, Finding};

/// Where changes may land.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PathRules {
    pub frozen: PathSet,
    pub allowed: PathSet,
    /// Scripts that steer the proof, beyond the usual files.
    pub runners: BTreeSet<RepoPath>,
}

impl PathRules {
    pub fn of(exam: &Exam) -> Self {
        Self {
            frozen: exam.frozen.clone(),
            allowed: exam.allowed.clone(),
            runners: exam.runners.clone(),
        }
    }

    /// What is wrong with one change, apart from its size.
    pub fn check(&self, change: &Change) -> Option<Finding> {
        self.first_edition().check(change)
    }

    /// Whether this is a file that steers the proof and is not allowed by name.
    pub fn steers(&self, path: &RepoPath) -> bool {
        self.first_edition().steers(path)
    }

    fn first_edition(&self) -> ChangeRules {
        let Self { frozen, allowed, runners } = self.clone();
        ChangeRules { frozen, allowed, runners, edition: Edition::FIRST }
    }
}

/// Changes that broke no rule. Only [`admit`] makes one.
#[derive(Debug)]
pub struct Admitted<'a>(&'a [Change]);

impl Admitted<'_> {
    pub fn changes(&self) -> &[Change] {
        self.0
    }
}

/// Applies every change rule, and gives all the findings at once.
pub fn admit<'a>(
    rules: &PathRules,
    limits: &Changes,
    changes: &'a [Change],
) -> Result<Admitted<'a>, Vec<Finding>> {
    let findings = rules.first_edition().findings(limits, changes);
    if findings.is_empty() { Ok(Admitted(changes)) } else { Err(findings) }
}

impl<'a> Allowances<'a> {
    pub fn new(admitted: &'a Admitted<'_>, may_skip: &'a [String]) -> Self {
        Self::of(admitted.changes(), may_skip, None)
    }
}

pub mod steering {
    use crate::RepoPath;
    use crate::format::Edition;
    use crate::runners::files;
    pub use crate::runners::files::shadowed_module;

    pub fn steers_a_runner(path: &RepoPath) -> bool {
        files::steers_a_runner(path, Edition::FIRST)
    }
}
