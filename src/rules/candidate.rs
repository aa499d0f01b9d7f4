//! The checks before anything runs: the seal, the change rules, the signs and the clock.

use super::material::SealedForm;
use super::signs::{Search, Sign};
use super::{Change, ChangeRules, ClockReport, Code, Decision, Finding, Ruling};
use crate::envelope::{Contract, Mismatch, SignPolicy};
use crate::git::Id;

/// A candidate as it was handed in.
#[derive(Clone, Copy)]
pub struct HandIn<'a> {
    pub tree: Id,
    /// How `tree` differs from the sealed one.
    pub changes: &'a [Change],
    pub sealed_form: &'a SealedForm,
    pub search: &'a Search,
    pub clock: Option<ClockReport>,
}

/// A candidate that broke no rule, with the contract that it was checked against.
///
/// Only [`admit_candidate`] makes one. A room takes the tree to run from it, and only it can pass.
pub struct AdmittedCandidate<'a> {
    contract: &'a Contract,
    hand_in: HandIn<'a>,
    /// The pass of its own tree, once the sealed form is what is being tried.
    pub(super) own_pass: Option<Box<Decision>>,
}

impl<'a> AdmittedCandidate<'a> {
    pub fn contract(&self) -> &'a Contract {
        self.contract
    }

    /// The tree to run next: the candidate's own, and then its sealed form.
    pub fn tree(&self) -> Id {
        self.sealed_form().tree.filter(|_| self.own_pass.is_some()).unwrap_or(self.hand_in.tree)
    }

    /// The changes whose tests are the candidate's own in that tree.
    pub fn changes(&self) -> impl Iterator<Item = &'a Change> {
        let restored = self.own_pass.is_some().then_some(&self.sealed_form().restored);
        let is_own = move |it: &&Change| restored.is_none_or(|paths| !paths.contains(&it.path));
        self.hand_in.changes.iter().filter(is_own)
    }

    pub(super) fn sealed_form(&self) -> &'a SealedForm {
        self.hand_in.sealed_form
    }
}

pub enum Admission<'a> {
    /// The proof must decide.
    Admitted(AdmittedCandidate<'a>),
    /// A fail, or no change. Nothing is to be run.
    Decided(Box<Decision>),
}

/// Checks a candidate against a contract, or against a seal that did not match its commit.
pub fn admit_candidate<'a>(
    contract: &'a Result<Contract, Vec<Mismatch>>,
    hand_in: HandIn<'a>,
) -> Admission<'a> {
    let decided =
        |findings, otherwise| Admission::Decided(Decision::new(findings, otherwise).into());
    let contract = match contract {
        Ok(contract) => contract,
        Err(mismatches) => return decided(mismatches.iter().map(invalid).collect(), Ruling::Fail),
    };
    if hand_in.changes.is_empty() {
        return decided(Vec::new(), Ruling::NoChange);
    }
    let rules = ChangeRules::of(contract, contract.edition());
    let mut findings: Vec<Finding> = hand_in.sealed_form.findings(contract).collect();
    findings.extend(rules.findings(&contract.policy.changes, hand_in.changes));
    if contract.signs() == SignPolicy::Fail {
        findings.extend(hand_in.search.review().signs.iter().map(Sign::finding));
    }
    findings.extend(hand_in.clock.and_then(|clock| clock.finding()));
    match findings.is_empty() {
        true => Admission::Admitted(AdmittedCandidate { contract, hand_in, own_pass: None }),
        false => decided(findings, Ruling::Fail),
    }
}

fn invalid(mismatch: &Mismatch) -> Finding {
    let hint = "judge from the commit that `lock` made, or review the exam and lock again";
    Finding::new(Code::SealInvalid, &mismatch.why, hint).at(&mismatch.path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RepoPath;
    use crate::rules::samples::{changes, hand_in, summary};

    #[test]
    fn only_a_timely_change_within_the_rules_is_admitted() {
        let valid = Ok(Contract::sample("changes.max_lines = 2", None));
        let broken = Err(vec![Mismatch { path: RepoPath::root(), why: String::new() }]);
        for (contract, paths, handed_in, expected) in [
            (&valid, "src/a.py", 59.0, "admitted"),
            (&valid, "", 61.0, "NO CHANGE"),
            (&valid, "src/a.py", 61.0, "FAIL deadline"),
            (&valid, "tests/a.py README", 61.0, "FAIL frozen_changed extra_path deadline"),
            (&valid, "src/conftest.py", 0.0, "FAIL steers_proof"),
            (&valid, "src/a src/b src/c", 0.0, "FAIL line_budget"),
            (&broken, "src/a.py", 0.0, "FAIL seal_invalid"),
            (&broken, "", 0.0, "FAIL seal_invalid"),
            (&Err(Vec::new()), "src/a.py", 0.0, "FAIL"),
        ] {
            let clock = Some(ClockReport { handed_in, elapsed: handed_in, total: Some(60.0) });
            let changes = changes(paths);
            let found = match admit_candidate(contract, HandIn { clock, ..hand_in(&changes) }) {
                Admission::Admitted(_) => "admitted".to_owned(),
                Admission::Decided(decision) => summary(&decision),
            };
            assert_eq!(found, expected, "{paths}");
        }
    }
}
