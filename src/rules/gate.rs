//! The ruling of `paths`: the change rules, with an allowlist in place of a seal.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Change, ChangeKind, ChangeRules, Code, Decision, Finding, Ruling};
use crate::RepoPath;
use crate::envelope::{Changes, PathSet, Pattern};
use crate::format::Edition;

/// What `paths` found in a checkout.
pub struct GateFacts<'a> {
    pub allowed: &'a PathSet,
    /// Each path of the repository that leads to the allowlist. These are frozen.
    pub allowlist_paths: &'a [RepoPath],
    pub limits: &'a Changes,
    /// How the files on disk differ from the base.
    pub changes: &'a [Change],
    /// Paths that are changed in a commit or the index, and not on disk.
    pub changed_only_in_git: &'a [RepoPath],
    /// New files that `git status` does not show.
    pub locally_ignored: &'a BTreeSet<RepoPath>,
    /// The file that names the base, if it is tracked and differs from HEAD.
    pub edited_base_file: Option<&'a RepoPath>,
    /// The allowlist, if its bytes changed while the wrapped command ran.
    pub edited_allowlist: Option<&'a Path>,
}

impl GateFacts<'_> {
    /// Gives the ruling and its findings.
    pub fn decide(&self) -> (Ruling, Vec<Finding>) {
        let rules = ChangeRules {
            frozen: self.allowlist_paths.iter().cloned().map(Pattern::literal).collect(),
            allowed: self.allowed.clone(),
            runners: BTreeSet::new(),
            // New rules bind only new seals, and there is no seal here.
            edition: Edition::FIRST,
        };
        let (on_disk, otherwise) = match self.changes {
            [] => (Vec::new(), Ruling::NoChange),
            changes => (rules.findings(self.limits, changes), Ruling::Pass),
        };
        let mut findings: Vec<Finding> =
            on_disk.into_iter().map(|finding| self.reword(finding)).collect();
        findings.extend(self.changed_only_in_git.iter().filter_map(|path| in_git(&rules, path)));
        findings.extend(self.edited_base_file.map(|path| {
            let message = format!("the base file {path} is not as it is in HEAD");
            Finding::new(Code::FrozenChanged, message, "restore it, or give the base as a revision")
                .at(path)
        }));
        // A tracked allowlist already has its finding.
        if let Some(file) = self.edited_allowlist
            && !findings.iter().any(|finding| finding.code == Code::FrozenChanged)
        {
            let message = format!("the allowlist {} was changed", file.display());
            findings.push(Finding::new(Code::FrozenChanged, message, "restore it"));
        }
        findings.sort_by_key(|finding| finding.code.rank());
        (Decision::rule(&findings, otherwise), findings)
    }

    /// Replaces the words about a seal and a policy file with those about the gate's own flags.
    fn reword(&self, mut finding: Finding) -> Finding {
        let is_hidden = finding.path.iter().any(|path| self.locally_ignored.contains(path));
        let hint = match finding.code {
            Code::FrozenChanged => {
                finding.message = "the allowlist is not as it was at the base".to_owned();
                "restore it; to change it, commit it before the work starts, or keep it outside the repository"
            }
            Code::ExtraPath if is_hidden => {
                "git ignores it by a rule that the base lacks, as in .git/info/exclude; \
                delete it, or put the rule in the base's .gitignore or your global excludes"
            }
            Code::BinaryChange => "undo it, or pass --allow-binary",
            Code::MissingPath => "make that change too, or drop --require-all and REQUIRE_ALL",
            Code::LineBudget => "make a smaller change, or raise --max-lines",
            _ => return finding,
        };
        Finding { hint: hint.to_owned(), ..finding }
    }
}

/// Checks a path whose change was undone on disk. A push would still take that change along.
fn in_git(rules: &ChangeRules, path: &RepoPath) -> Option<Finding> {
    let finding = rules.check(&Change::new(path.clone(), ChangeKind::Modified))?;
    Some(Finding {
        message: format!("in a commit or the index, though not on disk: {}", finding.message),
        hint: "undo it there too".to_owned(),
        ..finding
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::Contract;
    use crate::rules::samples::changes;

    #[test]
    fn only_a_listed_change_within_the_limits_passes() {
        let paths =
            |words| changes(words).into_iter().map(|change| change.path).collect::<Vec<_>>();
        let (budget, every) = ("changes.max_lines = 2", "changes.require_all = true");
        for (policy, on_disk, in_git, edited, expected) in [
            (budget, "src/a", "", "", "PASS"),
            (budget, "src/a", "src/b", "", "PASS"),
            (budget, "", "src/b", "", "NO CHANGE"),
            (every, "", "", "", "NO CHANGE"),
            (every, "src/a", "", "", "FAIL missing_path"),
            (budget, "src/a src/b README", "", "", "FAIL extra_path line_budget"),
            (budget, "src/conftest.py", "", "", "FAIL steers_proof"),
            (budget, "", "README", "", "FAIL extra_path"),
            (budget, "src/a", "src/allow", "", "FAIL frozen_changed"),
            (budget, "src/allow", "", "list", "FAIL frozen_changed"),
            (budget, "", "", "list", "FAIL frozen_changed"),
            (budget, "README", "", "base", "FAIL frozen_changed extra_path"),
        ] {
            let (exam, base_file) = (Contract::sample(policy, None), RepoPath::root().join("base"));
            let facts = GateFacts {
                allowed: &exam.allowed,
                allowlist_paths: &paths("src/allow"),
                limits: &exam.policy.changes,
                changes: &changes(on_disk),
                changed_only_in_git: &paths(in_git),
                locally_ignored: &BTreeSet::new(),
                edited_base_file: (edited == "base").then_some(&base_file),
                edited_allowlist: (edited == "list").then_some(Path::new("src/allow")),
            };
            let (ruling, findings) = facts.decide();
            let codes: String = findings.iter().map(|found| format!(" {}", found.code)).collect();
            assert_eq!(format!("{ruling}{codes}"), expected, "{on_disk} / {in_git} / {edited}");
        }
    }
}
