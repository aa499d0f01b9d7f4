//! The change rules: which candidates may go on to the proof.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Change, ChangeKind, Code, ExtraKind, Finding, Oddity, lines_changed};
use crate::envelope::{Changes, Exam, PathSet};
use crate::format::Edition;
use crate::runners::files::{runs_before_folder, shadowed_module, steers_a_runner};
use crate::{RepoPath, text};

/// Where changes may land.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChangeRules {
    pub frozen: PathSet,
    pub allowed: PathSet,
    /// Scripts that steer the proof, beyond the usual files.
    pub runners: BTreeSet<RepoPath>,
    /// Says which the usual files are.
    pub edition: Edition,
}

impl ChangeRules {
    pub fn of(exam: &Exam, edition: Edition) -> Self {
        Self {
            frozen: exam.frozen.clone(),
            allowed: exam.allowed.clone(),
            runners: exam.runners.clone(),
            edition,
        }
    }

    /// What is wrong with one change, apart from its size.
    pub fn check(&self, change: &Change) -> Option<Finding> {
        let Change { path, kind, .. } = change;
        let undo = if *kind == ChangeKind::Added { "delete it" } else { "restore it" };
        let finding = if self.frozen.contains(path) {
            Finding::new(
                Code::FrozenChanged,
                format!("a frozen path was {kind}"),
                format!("{undo}; if the exam is wrong, mend it in the checkout and lock again"),
            )
        } else if let Some(what) = change.oddity.and_then(unfit) {
            Finding { kind: Some(ExtraKind::Other), ..Finding::new(Code::ExtraPath, what, undo) }
        } else if !self.allowed.contains(path) {
            let extra = ExtraKind::of(change);
            let message = format!("{kind}, but not on the allowlist ({extra})");
            Finding {
                kind: Some(extra),
                ..Finding::new(
                    Code::ExtraPath,
                    message,
                    format!("{undo}, or add it to the allowed paths and start again"),
                )
            }
        } else if self.steers(path) && !self.is_empty_marker(change) {
            let message = format!(
                "{kind}, and it steers the test runner; a folder or glob does not allow that"
            );
            Finding::new(
                Code::SteersProof,
                message,
                format!("{undo}, or allow it by name and start again"),
            )
        } else {
            return None;
        };
        Some(finding.at(path))
    }

    /// Whether this is a file that steers the proof and is not allowed by name.
    pub fn steers(&self, path: &RepoPath) -> bool {
        let steers = steers_a_runner(path, self.edition)
            || self.runners.contains(path)
            || self.shadows_frozen(path)
            || self.opens_frozen_package(path);
        steers && !self.allowed.names(path)
    }

    /// Whether it would be loaded in place of a frozen file.
    fn shadows_frozen(&self, path: &RepoPath) -> bool {
        shadowed_module(path).is_some_and(|module| self.frozen.contains(&module))
    }

    /// Whether it would run before the frozen tests beside or below it, as `tests/__init__.py` does.
    fn opens_frozen_package(&self, path: &RepoPath) -> bool {
        runs_before_folder(path)
            && self.frozen.iter().any(|pattern| pattern.base().is_within(&path.parent()))
    }

    /// Whether it is such a file, but new and empty, and so runs nothing.
    fn is_empty_marker(&self, change: &Change) -> bool {
        let empty = change.kind == ChangeKind::Added && change.added == 0 && !change.binary;
        empty && self.opens_frozen_package(&change.path) && !self.shadows_frozen(&change.path)
    }

    /// Applies every change rule, and gives all the findings at once, the gravest first.
    pub fn findings(&self, limits: &Changes, changes: &[Change]) -> Vec<Finding> {
        let mut findings: Vec<Finding> =
            changes.iter().filter_map(|change| self.check(change)).collect();
        for link in changes.iter().filter(|change| change.oddity == Some(Oddity::EscapingLink)) {
            findings.push(
                Finding::new(
                    Code::UnsafeLink,
                    "this symlink leads out of the tree",
                    "put the content in the tree instead",
                )
                .at(&link.path),
            );
        }
        let untouched = self.allowed.iter().filter(|entry| {
            limits.require_all && !changes.iter().any(|change| entry.matches(&change.path))
        });
        findings.extend(untouched.map(|entry| {
            Finding::new(
                Code::MissingPath,
                "every allowed entry must change, and this one did not",
                "make that change too, or turn `require_all` off",
            )
            .at(entry.path())
        }));
        findings.extend(over_budget(limits, changes));
        findings.sort_by_key(|finding| finding.code.rank());
        findings
    }
}

/// Why no allowlist can admit this. A link that escapes has a finding of its own.
fn unfit(oddity: Oddity) -> Option<&'static str> {
    match oddity {
        Oddity::EscapingLink => None,
        Oddity::InSubmodule => {
            Some("an edit inside a submodule, which this repository cannot commit")
        }
        Oddity::NotAFile => Some("a pipe, socket or device, which a commit cannot hold"),
        Oddity::Unreadable => Some("it cannot be read, so what it holds is unknown"),
        Oddity::TooDeep => Some("a folder nested past the limit"),
    }
}

fn over_budget(limits: &Changes, changes: &[Change]) -> Vec<Finding> {
    let Some(budget) = limits.max_lines else { return Vec::new() };
    let binary =
        changes.iter().filter(|change| change.binary && !limits.allow_binary).map(|change| {
            Finding::new(
                Code::BinaryChange,
                "a binary change cannot be counted against the line budget",
                "undo it, or set `allow_binary`",
            )
            .at(&change.path)
        });
    let lines = lines_changed(changes);
    let message = format!("{} changed, and the budget is {budget}", text::count(lines, "line"));
    binary
        .chain((lines > budget).then(|| {
            Finding::new(
                Code::LineBudget,
                message,
                "make a smaller change, or raise `max_lines` under [changes] and lock again",
            )
        }))
        .collect()
}
