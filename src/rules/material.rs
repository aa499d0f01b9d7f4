//! The sealed form of a candidate: its own code, with the test material as it was sealed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, ChangeKind, Code, Finding};
use crate::envelope::{Contract, PathSet};
use crate::git::Id;
use crate::runners::material::{Material, is_code, material};
use crate::{Error, RepoPath, text};

/// What was found when a candidate's test material was compared with the seal's.
#[derive(Debug, Default)]
pub struct SealedForm {
    /// The tree that must pass too. `None` if the candidate changed no material that matters.
    pub tree: Option<Id>,
    /// The paths at which that tree has the sealed material in place of the candidate's.
    pub restored: BTreeSet<RepoPath>,
    /// Changed source files whose inline tests are as sealed, and so must keep their ids. Each has
    /// the file that holds them now, which is another if it was moved.
    pub pinned: BTreeMap<RepoPath, RepoPath>,
    /// The inline tests that were changed or removed, by file.
    pub altered: BTreeMap<RepoPath, Vec<String>>,
    /// Why the tree could not be made. Then the candidate can fail, and cannot pass.
    pub unreadable: Option<Error>,
}

impl SealedForm {
    /// Findings for changes to inline tests that are the exam.
    pub(super) fn findings<'a>(&'a self, contract: &'a Contract) -> impl Iterator<Item = Finding> {
        self.altered.iter().filter(|(path, _)| contract.has_inline_exam(path)).map(
            |(path, names)| {
                let message = format!("frozen test code was changed: {}", text::some_of(names, 5));
                let hint = "restore it; the rest of this file may change, and tests may be added";
                Finding::new(Code::FrozenChanged, message, hint).at(path)
            },
        )
    }

    /// Says of a finding that it comes from the sealed form.
    pub(super) fn explain(&self, contract: &Contract, finding: Finding) -> Finding {
        let hint = match self.restored.iter().all(|path| contract.has_inline_exam(path)) {
            true => "leave the test module as it is, but for new tests",
            false => {
                "mend the code, not the tests; if the edit is right, list the file in `may_edit_tests` under [changes] and lock again"
            }
        };
        let edited = text::some_of(&self.restored, 3);
        Finding {
            message: format!(
                "{} with the test material as it was sealed; the candidate had edited {edited}",
                finding.message
            ),
            hint: hint.to_owned(),
            ..finding
        }
    }
}

/// What the sealed form does with one changed path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// The candidate's version judges.
    Keep,
    /// The path goes back to what was sealed, and that calls for a run.
    Restore,
    /// A new test. It calls for no run, and is left out of one, since it may need what is restored.
    LeaveOut,
    /// Source, in which any inline tests go back to what was sealed.
    RestoreInline,
}

/// Says which changed paths are test material under one contract.
pub struct MaterialRules<'a> {
    contract: &'a Contract,
    may_edit: PathSet,
    /// The files that the baseline lists tests in or that are frozen, and the folders above them.
    test_places: BTreeSet<RepoPath>,
}

impl<'a> MaterialRules<'a> {
    pub fn new(contract: &'a Contract, may_edit: PathSet) -> Self {
        let runs =
            contract.baseline().into_iter().flat_map(|it| it.guard.iter().chain([&it.proof]));
        let tests = runs.flat_map(|run| &run.results).flat_map(|results| results.tests.values());
        let files = tests.filter_map(|test| test.file.as_ref());
        let files: BTreeSet<_> = files.chain(contract.frozen.iter().map(|it| it.path())).collect();
        let places = files.into_iter().flat_map(|file| file.ancestors().chain([file.clone()]));
        Self { contract, may_edit, test_places: places.collect() }
    }

    pub fn is_material(&self, path: &RepoPath) -> bool {
        !self.contract.has_inline_exam(path) && self.kind(path).is_some()
    }

    fn kind(&self, path: &RepoPath) -> Option<Material> {
        material(path, &|place| self.test_places.contains(place))
    }

    pub fn treatment(&self, Change { path, kind, .. }: &Change) -> Treatment {
        if self.contract.has_inline_exam(path) {
            return Treatment::RestoreInline;
        }
        match (self.kind(path), kind) {
            _ if self.may_edit.contains(path) => Treatment::Keep,
            (None, _) => Treatment::RestoreInline,
            _ if self.contract.allowed.names(path) => Treatment::Keep,
            // New code beside the tests could be imported in place of the project's.
            (Some(Material::Data), ChangeKind::Added) if !is_code(path) => Treatment::Keep,
            (Some(Material::Test), ChangeKind::Added) => Treatment::LeaveOut,
            (Some(_), _) => Treatment::Restore,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::Pattern;
    use crate::rules::samples::baseline;

    #[test]
    fn only_test_material_goes_back_to_its_sealed_form() {
        use ChangeKind::{Added, Deleted, Modified};
        use Treatment::{Keep, LeaveOut, Restore, RestoreInline};
        let path = |path: &str| RepoPath::new(path).unwrap();
        let contract = Contract::sample(
            "",
            Some(baseline("src/a/spec/x.js::x=F src/b_test.js::y=P src/c.js::z=P", None)),
        );
        let may_edit = [Pattern::literal(path("src/old.test.js"))].into_iter().collect();
        let rules = MaterialRules::new(&contract, may_edit);
        for (changed, kind, expected) in [
            ("src/a.test.js", Modified, Restore),
            ("src/a.test.js", Deleted, Restore),
            ("src/a.test.js", Added, LeaveOut),
            ("src/old.test.js", Modified, Keep),
            ("src/a_test.go", Added, Restore),
            ("src/__mocks__/fs.js", Added, Restore),
            ("src/__snapshots__/a.test.js.snap", Added, Restore),
            ("src/testdata/in.txt", Modified, Restore),
            ("src/testdata/in.txt", Added, Keep),
            ("src/pkg/tests/helper.py", Modified, Restore),
            ("src/fixtures/rows.json", Modified, Restore),
            ("src/a/spec/helper.js", Modified, Restore),
            ("src/b/spec/parser.js", Modified, RestoreInline),
            ("src/django/test/client.py", Modified, RestoreInline),
            ("src/test/java/Helper.java", Modified, Restore),
            ("src/_pytest/fixtures.py", Modified, RestoreInline),
            ("src/lib.rs", Modified, RestoreInline),
            ("src/b_test.js", Modified, Restore),
            ("src/c.js", Modified, RestoreInline),
            ("src/test.js", Modified, RestoreInline),
            ("src/calc_test.c", Modified, Restore),
            ("src/testUtils.js", Modified, Restore),
            ("src/internal/testutil/eq.go", Modified, Restore),
            ("src/two.expected.txt", Modified, Restore),
            ("src/pkg/tests/calc.py", Added, Restore),
            ("src/spec/limits.json", Modified, RestoreInline),
        ] {
            assert_eq!(rules.treatment(&Change::new(path(changed), kind)), expected, "{changed}");
        }
    }
}
