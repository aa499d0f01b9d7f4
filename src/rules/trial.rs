//! The ruling on an admitted candidate, from what happened in the room. No other code makes a seal's pass.

use std::collections::BTreeSet;

use super::green::{Allowances, judge_guard, judge_proof};
use super::{
    AdmittedCandidate, ChangeRules, Code, Decision, Finding, JudgedBy, ProofReport, Ruling, canary,
    fault,
};
use crate::envelope::{Contract, Observed};
use crate::format::Edition;
use crate::process::Ended;
use crate::runners::report::{CommandRun, Results, Unloaded};
use crate::{Error, RepoPath, Result, format, text};

/// What commands did to the room, ignored files aside.
#[derive(Debug, Default)]
pub struct RoomWrites {
    /// Files that were written to or removed, even if they were put back.
    pub touched: BTreeSet<RepoPath>,
    pub created: BTreeSet<RepoPath>,
    /// Folders above frozen files that were moved, even if they were moved back.
    pub moved_folders: Vec<RepoPath>,
}

impl RoomWrites {
    /// The files that were touched or created.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.touched.union(&self.created)
    }
}

/// What happened when a candidate was tried.
pub enum TrialFacts<'a> {
    /// The setup failed, so nothing else was run.
    SetupFailed(Ended),
    Ran {
        proof: &'a CommandRun,
        guard: Option<&'a CommandRun>,
        writes: &'a RoomWrites,
    },
}

/// What follows from one trial.
pub enum Step<'a> {
    Decided(Box<Decision>),
    /// The candidate's own tree has passed, and its sealed form must be tried.
    Next(AdmittedCandidate<'a>),
}

impl<'a> AdmittedCandidate<'a> {
    /// The guard's command, if there is one and the proof has left it anything to decide.
    pub fn guard_after(&self, proof: &CommandRun) -> Option<&'a str> {
        let guard = self.contract().policy.proof.guard.as_deref()?;
        self.proof_findings(proof).is_empty().then_some(guard)
    }

    /// Weighs a trial of [`Self::tree`]. It is an error if the guard was due and has not been run.
    pub fn weigh(&self, facts: TrialFacts<'_>) -> Result<Weighed> {
        let (proof, guard, writes) = match facts {
            TrialFacts::SetupFailed(ended) => return Ok(Weighed(setup_failed(ended))),
            TrialFacts::Ran { proof, guard, writes } => (proof, guard, writes),
        };
        let (contract, baseline) = (self.contract(), self.contract().baseline());
        let proof_before = baseline.map(|baseline| &baseline.proof);
        let guard_before = baseline.and_then(|baseline| baseline.guard.as_ref());
        let (mut findings, mut last) = (self.proof_findings(proof), (proof, proof_before));
        let mut blame = self.blame(proof);
        if findings.is_empty() && contract.policy.proof.guard.is_some() {
            let guard = guard.ok_or_else(|| Error::new("the guard has not been run"))?;
            let allowances = self.allowances();
            let (before, now) = allowances.comparable(guard_before, Observed::of(guard), false);
            findings = unfinished("the guard", guard).map_or_else(
                || judge_guard(before.as_ref(), &now, &allowances),
                |finding| vec![finding],
            );
            (last, blame) = ((guard, guard_before), Blame { neighbour: true, target: false });
        }
        let canary = canary::check(contract.addenda(), &proof.report);
        let mut tampering = tampering(contract, writes);
        tampering.extend(canary.finding);
        let is_open = tampering.is_empty() && !findings.is_empty();
        let blames_neighbour = is_open
            && blame.neighbour
            && contract.edition() >= Edition::SECOND
            && !last.0.ended.timed_out;
        let mut decision = Decision::new([tampering, findings].concat(), Ruling::Pass);
        let by_file = contract.addenda().is_some_and(|addenda| addenda.by_file);
        let (report, judged_by) = summarise(proof, proof_before, by_file);
        decision.warnings.extend(coarseness(judged_by, baseline.is_some()));
        decision.warnings.extend(canary.warning);
        (decision.proof, decision.canary) = (Some((report, judged_by)), canary.outcome);
        decision.guard = guard.map(|guard| summarise(guard, guard_before, false));
        decision.doubts_host =
            blames_neighbour || (is_open && fault::may_be_the_hosts(last.0, last.1));
        decision.may_be_flaky = blames_neighbour && !blame.target;
        Ok(Weighed(decision))
    }

    /// Decides, unless the sealed form has yet to pass.
    pub fn decide(mut self, Weighed(mut decision): Weighed) -> Result<Step<'a>> {
        let form = self.sealed_form();
        let decision = match (self.own_pass.take(), decision.ruling()) {
            (None, Ruling::Pass) => {
                form.unreadable.clone().map_or(Ok(()), Err)?;
                if form.tree.is_some() {
                    self.own_pass = Some(decision.into());
                    return Ok(Step::Next(self));
                }
                decision
            }
            (Some(own), Ruling::Pass) => *own,
            (Some(_), _) => {
                decision.findings = decision
                    .findings
                    .drain(..)
                    .map(|it| form.explain(self.contract(), it))
                    .collect();
                decision
            }
            (None, _) => decision,
        };
        Ok(Step::Decided(decision.into()))
    }

    fn allowances(&self) -> Allowances<'a> {
        let contract = self.contract();
        Allowances::of(self.changes(), &contract.policy.proof.may_skip, contract.addenda())
            .pinning(&self.sealed_form().pinned)
    }

    fn comparable_proof(&self, proof: &CommandRun) -> (Option<Observed>, Observed) {
        let before = self.contract().baseline().map(|baseline| &baseline.proof);
        self.allowances().comparable(before, Observed::of(proof), true)
    }

    fn proof_findings(&self, proof: &CommandRun) -> Vec<Finding> {
        let (before, now) = self.comparable_proof(proof);
        let findings = unfinished("the proof", proof).map_or_else(
            || judge_proof(before.as_ref(), &now, &self.allowances()),
            |finding| vec![finding],
        );
        match self.contract().addenda().and_then(|addenda| addenda.min_passed) {
            Some(wanted) if findings.is_empty() => too_few(proof, wanted).into_iter().collect(),
            _ => findings,
        }
    }

    /// Which kinds of test went wrong in the proof.
    fn blame(&self, proof: &CommandRun) -> Blame {
        let (before, now) = self.comparable_proof(proof);
        let Some((before, then)) = before.as_ref().and_then(|it| Some((it, it.results.as_ref()?)))
        else {
            return Blame { neighbour: false, target: true };
        };
        let results = now.results.clone().unwrap_or_default();
        let passed =
            |results: &Results, id: &String| results.tests.get(id).is_some_and(|it| it.failed == 0);
        let is_new = |it: &Unloaded| !then.unloaded.contains(it);
        let is_target = |(id, _): (&String, _)| !passed(then, id);
        Blame {
            neighbour: !self.allowances().lost_passes(before, &now).is_empty()
                || results.unloaded.iter().any(is_new),
            target: results.failures().any(is_target)
                || then.tests.iter().any(|(id, test)| test.failed > 0 && !passed(&results, id)),
        }
    }
}

struct Blame {
    /// A test that passed at lock, or a file that loaded then.
    neighbour: bool,
    /// Any other test.
    target: bool,
}

/// The outcome of one trial, which is no decision until [`AdmittedCandidate::decide`] makes it one.
pub struct Weighed(Decision);

impl Weighed {
    /// Whether this is a fail that a changed host would also give. It stands only if the sealed tree
    /// still gives its baseline here.
    pub fn doubts_host(&self) -> bool {
        self.0.doubts_host
    }

    /// Whether this is a fail for neighbours alone. It stands only if one of them fails again.
    pub fn may_be_flaky(&self) -> bool {
        self.0.may_be_flaky
    }

    /// Returns an error unless a second trial of the same tree blames one of the same tests.
    pub fn require_agreement(&self, again: &Self) -> Result<()> {
        let blamed = |trial: &Self| -> BTreeSet<String> {
            trial.0.findings.iter().flat_map(|finding| finding.tests.clone()).collect()
        };
        let (first, second) = (blamed(self), blamed(again));
        let is_unnamed = first.is_empty() || second.is_empty();
        if again.0.ruling() == Ruling::Fail && (is_unnamed || !first.is_disjoint(&second)) {
            return Ok(());
        }
        let which = if first.is_empty() { "the guard".to_owned() } else { text::some_of(first, 5) };
        Err(Error::new(format!("{which} failed on the candidate once, and not a second time"))
            .hint(
                "verify again; if it is flaky, list it in `may_fail` under [proof] and lock again",
            ))
    }
}

/// The sealed tree's setup worked at lock, so this is the candidate's fault unless the host has changed.
fn setup_failed(ended: Ended) -> Decision {
    let setup = CommandRun { ended, report: Default::default() };
    let finding = unfinished("the setup", &setup).unwrap_or_else(|| {
        let exit_code = ended.exit_code;
        Finding::new(
            Code::ProofFailed,
            format!("the setup exited {exit_code} on the candidate, and works on the sealed tree"),
            "read the log, mend the change and verify again",
        )
    });
    let mut decision = Decision::new(vec![finding], Ruling::Fail);
    (decision.proof, decision.doubts_host) = (Some(summarise(&setup, None, false)), true);
    decision
}

/// The finding for a proof in which fewer tests passed than are known to exist.
fn too_few(proof: &CommandRun, wanted: u64) -> Option<Finding> {
    let now = match proof.report.results.as_ref().map(|results| results.counts().passed) {
        Some(passed) if passed >= wanted => return None,
        Some(passed) => format!("{passed} did"),
        None => "there is no report".to_owned(),
    };
    let before = text::count(wanted.saturating_sub(1), "test");
    let message = format!("{before} passed without the new test, and with it {now}");
    Some(Finding::new(Code::TestsMissing, message, "every earlier test must still run"))
}

/// `by_file` is whether the baseline has results for whole files.
fn summarise(
    run: &CommandRun,
    before: Option<&Observed>,
    by_file: bool,
) -> (ProofReport, JudgedBy) {
    let counts = run.report.results.as_ref().map(|results| results.counts());
    let has_report = before.is_some_and(|before| before.results.is_some());
    let report = ProofReport {
        exit_code: run.ended.exit_code,
        passed: counts.map(|counts| counts.passed),
        failed: counts.map(|counts| counts.failed),
        skipped: counts.map(|counts| counts.skipped),
        test_by_test: has_report,
        timed_out: run.ended.timed_out,
        seconds: format::seconds(run.ended.elapsed),
    };
    (report, JudgedBy::of(has_report, by_file || run.report.by_file))
}

/// The warning for a proof that was not judged test by test.
fn coarseness(judged_by: JudgedBy, has_baseline: bool) -> Option<String> {
    let why = match judged_by {
        JudgedBy::Test => return None,
        JudgedBy::File => {
            "the runner does not name the tests in them: one that exits 0 early passes"
        }
        JudgedBy::ExitCode if has_baseline => "the proof wrote no test report at lock",
        JudgedBy::ExitCode => "the seal has no baseline",
    };
    Some(format!("judged {judged_by}, since {why}"))
}

/// The finding for a command whose results cannot even be compared.
fn unfinished(what: &str, run: &CommandRun) -> Option<Finding> {
    if run.ended.timed_out {
        let message = format!("{what} was stopped after {}", text::duration(run.ended.elapsed));
        return Some(Finding::new(
            Code::ProofTimeout,
            message,
            "look for a hang in the change; the log shows how far it got",
        ));
    }
    let code = if run.ended.exit_code == 0 { Code::TestsMissing } else { Code::ProofFailed };
    run.report
        .malformed
        .as_ref()
        .map(|why| Finding::new(code, why, "the change must let the runner finish its report"))
}

/// Findings for what the candidate's code did to the exam while it ran.
fn tampering(contract: &Contract, writes: &RoomWrites) -> Vec<Finding> {
    let rules = ChangeRules::of(contract, contract.edition());
    let hint = "the code under test must leave the exam alone";
    let expected =
        |path| contract.baseline().is_none_or(|baseline| baseline.generated.contains(path));
    let is_frozen = |path| contract.frozen.contains(path) || contract.has_inline_exam(path);
    let written = writes.paths().filter_map(|path| match is_frozen(path) {
        true => Some(
            Finding::new(
                Code::FrozenChanged,
                "a frozen path was written to while the proof ran",
                hint,
            )
            .at(path),
        ),
        false => (rules.steers(path) && !expected(path)).then(|| {
            Finding::new(
                Code::SteersProof,
                "a file that steers the test runner was written while the proof ran",
                hint,
            )
            .at(path)
        }),
    });
    let moved = writes.moved_folders.iter().map(|folder| {
        Finding::new(
            Code::FrozenChanged,
            "a folder of frozen files was moved while the proof ran",
            hint,
        )
        .at(folder)
    });
    written.chain(moved).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::FullBaseline;
    use crate::rules::samples::{baseline, changes, hand_in, observed, run, summary};
    use crate::rules::{Admission, admit_candidate};

    const GUARDED: &str = "proof.guard = 'all'";

    fn decide(
        policy: &str,
        sealed: Option<FullBaseline>,
        facts: TrialFacts<'_>,
    ) -> Result<Decision> {
        let (contract, changes) = (Ok(Contract::sample(policy, sealed)), changes("src/a.py"));
        let Admission::Admitted(candidate) = admit_candidate(&contract, hand_in(&changes)) else {
            panic!("the sample is admitted");
        };
        candidate.weigh(facts).map(|weighed| weighed.0)
    }

    fn proved(sealed: Option<FullBaseline>, proof: &CommandRun) -> Decision {
        decide("", sealed, TrialFacts::Ran { proof, guard: None, writes: &RoomWrites::default() })
            .unwrap()
    }

    #[test]
    fn the_proof_decides_and_says_how_finely() {
        use JudgedBy::{ExitCode, File, Test};
        for (before, now, expected, judged_by) in [
            (Some("a::x=F"), run(0, "a::x=P"), "PASS", Test),
            (Some("a::x=F"), run(1, "a::x=P"), "FAIL proof_failed", Test),
            (Some("a::x=F"), run(0, ""), "FAIL tests_missing", Test),
            (Some("a::x=F"), run(0, "a::x=P a=C"), "FAIL tests_missing", Test),
            (Some("a::x=P a=H"), run(0, "a::x=P"), "PASS", Test),
            (Some("a::x=P a=H"), run(0, "a::x=P a=H"), "FAIL proof_failed", Test),
            (Some("a::x=P a=U"), run(0, "a::x=P"), "FAIL tests_missing", Test),
            (Some("a=U"), run(0, "a=W"), "PASS", File),
            (Some("a=W b::x=F"), run(0, "a=P b::x=P"), "PASS", File),
            (Some(""), run(0, ""), "PASS", ExitCode),
            (None, run(0, "a::x=P"), "PASS", ExitCode),
            (None, run(0, "a::x=F"), "FAIL proof_failed", ExitCode),
        ] {
            let decision = proved(before.map(|before| baseline(before, None)), &now);
            assert_eq!(summary(&decision), expected, "{before:?} -> {now:?}");
            assert_eq!(decision.proof.unwrap().1, judged_by, "{before:?} -> {now:?}");
            assert_eq!(decision.warnings.is_empty(), judged_by == Test);
        }
    }

    #[test]
    fn a_run_that_cannot_be_compared_fails() {
        let (mut stopped, mut damaged) = (run(0, "a::x=P"), run(0, "a::x=P"));
        stopped.ended.timed_out = true;
        damaged.report.malformed = Some("cut short".to_owned());
        for (now, expected) in [(stopped, "FAIL proof_timeout"), (damaged, "FAIL tests_missing")] {
            assert_eq!(summary(&proved(Some(baseline("a::x=F", None)), &now)), expected);
        }
    }

    #[test]
    fn tests_that_the_baseline_could_not_list_are_held_to_by_count() {
        let mut sealed = baseline("b=U", None);
        sealed.addenda.min_passed = Some(2);
        for (now, expected) in [("a::x=P b::y=P", "PASS"), ("b::y=P", "FAIL tests_missing")] {
            assert_eq!(summary(&proved(Some(sealed.clone()), &run(0, now))), expected);
        }
    }

    #[test]
    fn a_guard_that_is_due_must_run_and_hold() {
        let sealed = baseline("a::x=F", Some(observed(1, "a::x=F b::y=P")));
        for (proof, guard, expected) in [
            ("a::x=P", Some(run(0, "a::x=P b::y=P")), Some("PASS")),
            ("a::x=P", Some(run(0, "a::x=P")), Some("FAIL regression")),
            ("a::x=P", None, None),
            ("a::x=F", None, Some("FAIL proof_failed")),
        ] {
            let (proof, writes) = (&run(0, proof), &RoomWrites::default());
            let facts = TrialFacts::Ran { proof, guard: guard.as_ref(), writes };
            let decision = decide(GUARDED, Some(sealed.clone()), facts);
            assert_eq!(decision.ok().as_ref().map(summary).as_deref(), expected);
        }
    }

    #[test]
    fn a_green_proof_that_wrote_to_the_exam_fails() {
        let path = |path: &str| RepoPath::new(path).unwrap();
        let none = RoomWrites::default;
        for (writes, expected) in [
            (RoomWrites { touched: [path("tests/a.py")].into(), ..none() }, "FAIL frozen_changed"),
            (RoomWrites { moved_folders: vec![path("tests")], ..none() }, "FAIL frozen_changed"),
            (RoomWrites { created: [path("conftest.py")].into(), ..none() }, "FAIL steers_proof"),
            (RoomWrites { created: [path("out.log")].into(), ..none() }, "PASS"),
        ] {
            let facts = TrialFacts::Ran { proof: &run(0, "a::x=P"), guard: None, writes: &writes };
            assert_eq!(
                summary(&decide("", Some(baseline("a::x=F", None)), facts).unwrap()),
                expected
            );
        }
    }

    #[test]
    fn a_neighbour_is_tried_again_and_a_target_is_not() {
        for (now, doubts_host, may_be_flaky) in [
            ("a::x=F a::y=P", false, false),
            ("a::x=P a::y=F", true, true),
            ("a::x=F a::y=F", true, false),
            ("a::x=P a::y=F a::new=F", true, false),
            ("a=U", true, false),
        ] {
            let decision = proved(Some(baseline("a::x=F a::y=P", None)), &run(1, now));
            assert_eq!((decision.doubts_host, decision.may_be_flaky), (doubts_host, may_be_flaky));
        }
    }

    #[test]
    fn only_an_id_that_shifted_at_lock_frees_a_target_from_its_own() {
        for (before, now, expected) in [
            ("a.py::x=F a.py::t[1]=P", "a.py::x=P a.py::t[2]=P", "PASS"),
            ("a.py::x=F a.py::t[1]=S", "a.py::x=P a.py::t[2]=S", "PASS"),
            (
                "a.py::x=F a.py::t[1]=P",
                "a.py::x=P a.py::t[2]=S",
                "FAIL tests_missing tests_missing",
            ),
            ("a.py::t[1]=F", "a.py::t[2]=P", "FAIL tests_missing"),
            ("a.py::t[noon]=F", "a.py::t[one]=P", "PASS"),
        ] {
            let mut sealed = baseline(before, None);
            sealed.addenda.shifting.insert("a.py::t[noon]".to_owned());
            assert_eq!(summary(&proved(Some(sealed.clone()), &run(0, now))), expected, "{now}");
            sealed.addenda.edition = Edition::FIRST;
            assert_eq!(proved(Some(sealed), &run(0, now)).ruling(), Ruling::Fail, "{now}");
        }
    }

    #[test]
    fn the_host_is_doubted_only_for_a_failure_that_it_could_cause() {
        let sealed = || Some(baseline("a::x=F", None));
        for (now, expected) in [(run(1, "a::x=F"), false), (run(1, ""), true), (run(127, ""), true)]
        {
            assert_eq!(proved(sealed(), &now).doubts_host, expected, "{now:?}");
        }
        let setup = decide("", sealed(), TrialFacts::SetupFailed(run(1, "").ended)).unwrap();
        assert_eq!((summary(&setup).as_str(), setup.doubts_host), ("FAIL proof_failed", true));
    }
}
