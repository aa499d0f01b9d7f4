//! The one judge. A sealed commit and a candidate tree go in, here, on another host, or in an audit.

use std::path::Path;

use super::{Sealed, host};
use crate::envelope::Contract;
use crate::format::{Moment, Version};
use crate::git::Id;
use crate::proof::environment::Origins;
use crate::proof::sandbox::Sandbox;
use crate::proof::{Aftermath, Bench, Pool, Ran, tools};
use crate::rules::green::{Leeway, judge_guard, judge_proof};
use crate::rules::{
    self, Admitted, Candidate, Change, ClockReport, Code, Finding, Oddity, PathRules, ProofReport,
    Ruling, Verdict,
};
use crate::workspace::{self, Scanned};
use crate::{Error, Progress, Result, text};

const MAX_IGNORED: usize = 100;

pub struct Case<'a> {
    pub sealed: &'a Sealed,
    /// The ignore rule has already been applied to it.
    pub candidate: &'a Scanned,
    pub candidate_commit: Option<Id>,
    /// The one input that is a recorded fact, and not derived from the two trees.
    pub clock: Option<ClockReport>,
    pub global_excludes: &'a str,
    pub origins: Origins<'a>,
    pub sandbox: Option<&'a Sandbox>,
    pub pool: &'a Pool,
    /// The proof's output is appended here.
    pub log: &'a Path,
}

impl Case<'_> {
    /// The verdict. It has no id, spike, agent or evidence folder until a store files it.
    pub fn judge(&self, progress: &dyn Progress) -> Result<Verdict> {
        let changes = self.changes()?;
        let (mut verdict, admitted) = self.admit(&changes);
        let Some((contract, admitted)) = admitted else { return Ok(verdict) };
        let named = contract
            .baseline()
            .map_or_else(|| tools::named_by(contract), |baseline| baseline.tools.clone());
        std::thread::scope(|scope| {
            let host = scope.spawn(|| tools::host(&named));
            self.prove(contract, &admitted, &mut verdict, progress)?;
            verdict.host =
                host.join().map_err(|_| Error::new("cannot ask the tools for their versions"))?;
            Ok::<_, Error>(())
        })?;
        verdict.judged_at = Moment::now();
        Ok(ruled(verdict, Ruling::Pass))
    }

    /// Every check short of running anything: the verdict, if these settle it, or `None` if the proof must.
    pub fn judge_without_running(&self) -> Result<Option<Verdict>> {
        let changes = self.changes()?;
        let (verdict, admitted) = self.admit(&changes);
        Ok(admitted.is_none().then_some(verdict))
    }

    fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = workspace::describe(self.sealed.tree(), self.candidate)?;
        let borrowed =
            self.sealed.contract.iter().flat_map(|contract| &contract.policy.setup.borrow);
        for lent in borrowed {
            // A link into a borrowed path leaves the tree as surely as any other.
            for change in changes.iter_mut().filter(|change| change.oddity.is_none()) {
                let target = workspace::follow_link(
                    &self.sealed.objects,
                    self.candidate.tree,
                    &change.path,
                )?;
                change.oddity =
                    target.filter(|target| target.is_within(lent)).map(|_| Oddity::EscapingLink);
            }
        }
        Ok(changes)
    }

    fn admit<'c>(&self, changes: &'c [Change]) -> (Verdict, Option<(&Contract, Admitted<'c>)>) {
        let sealed = self.sealed;
        let mut verdict = Verdict {
            schema: Version,
            id: String::new(),
            verdict: Ruling::Fail,
            exit_code: Ruling::Fail.exit_code(),
            claim: sealed.claim(),
            envelope: sealed.folder.clone(),
            spike: None,
            judged_at: Moment::now(),
            earlier_verdicts: 0,
            seal: sealed.info.clone(),
            candidate: Candidate { tree: self.candidate.tree, commit: self.candidate_commit },
            changes: changes.to_vec(),
            ignored: self.candidate.ignored.iter().take(MAX_IGNORED).cloned().collect(),
            findings: Vec::new(),
            warnings: Vec::new(),
            clock: self.clock,
            agent: None,
            proof: None,
            guard: None,
            sandbox: self.sandbox.map(|sandbox| sandbox.given.clone()),
            host: tools::host(&Default::default()),
            evidence_dir: Default::default(),
        };
        let contract = match &sealed.contract {
            Ok(contract) => contract,
            Err(wrong) => {
                let hint =
                    "judge from the commit that `lock` made, or review the exam and lock again";
                verdict.findings.extend(wrong.iter().map(|wrong| {
                    Finding::new(Code::SealInvalid, &wrong.why, hint).at(&wrong.path)
                }));
                return (verdict, None);
            }
        };
        if verdict.changes.is_empty() {
            return (ruled(verdict, Ruling::NoChange), None);
        }
        let late = self.clock.and_then(|clock| clock.finding());
        match rules::admit(&PathRules::of(contract), &contract.policy.changes, changes) {
            Ok(admitted) if late.is_none() => return (verdict, Some((contract, admitted))),
            Ok(_) => {}
            Err(findings) => verdict.findings = findings,
        }
        verdict.findings.extend(late);
        (verdict, None)
    }

    fn prove(
        &self,
        contract: &Contract,
        admitted: &Admitted<'_>,
        verdict: &mut Verdict,
        progress: &dyn Progress,
    ) -> Result<()> {
        let (sealed, baseline) = (self.sealed, contract.baseline());
        host::require_variables(contract)?;
        let ignore = sealed.ignore_rule(self.global_excludes)?;
        let bench = Bench {
            exam: contract,
            sealed: sealed.tree(),
            commit: sealed.info.commit,
            ignore: &ignore,
            origins: self.origins,
            sandbox: self.sandbox,
            log: self.log,
            progress,
        };
        let mut room = self.pool.take(sealed.tree(), &sealed.folder, &sealed.filters)?;
        let mut trial = bench.candidate(&mut room, self.candidate.tree, admitted)?;
        host::require_tools(contract, bench, &room)?;
        if let Some(ended) = trial.failed_setup {
            host::confirm(contract, bench, &mut room)?;
            let setup = Ran { ended, report: Default::default() };
            verdict.proof = Some(report(&setup, false));
            let message = format!(
                "the setup exited {} on the candidate, and works on the sealed tree",
                ended.exit_code
            );
            verdict.findings.push(unfinished("the setup", &setup).unwrap_or_else(|| {
                Finding::new(
                    Code::ProofFailed,
                    message,
                    "read the log, mend the change and verify again",
                )
            }));
            return Ok(());
        }
        let leeway = Leeway::new(admitted, &contract.policy.proof.may_skip);
        let before = baseline.map(|baseline| &baseline.proof);
        let test_by_test = before.is_some_and(|before| before.results.is_some());
        let proof = trial.run(&room, "proof", &contract.hypothesis.proof)?;
        verdict.proof = Some(report(&proof, test_by_test));
        verdict.findings = unfinished("the proof", &proof).map_or_else(
            || judge_proof(before, &proof.observed(), &leeway),
            |finding| vec![finding],
        );
        let mut suspect = host::may_be_at_fault(&proof, test_by_test);
        if let Some(command) =
            contract.policy.proof.guard.as_ref().filter(|_| verdict.findings.is_empty())
        {
            let before = baseline.and_then(|baseline| baseline.guard.as_ref());
            let (guard, test_by_test) = (
                trial.run(&room, "guard", command)?,
                before.is_some_and(|before| before.results.is_some()),
            );
            verdict.guard = Some(report(&guard, test_by_test));
            verdict.findings = unfinished("the guard", &guard).map_or_else(
                || judge_guard(before, &guard.observed(), &leeway),
                |finding| vec![finding],
            );
            suspect = host::may_be_at_fault(&guard, test_by_test);
        }
        let tampering = tampering(contract, &trial.finish()?);
        if suspect && !verdict.findings.is_empty() && tampering.is_empty() {
            host::confirm(contract, bench, &mut room)?;
        }
        verdict.findings.splice(0..0, tampering);
        if !test_by_test {
            let why = if baseline.is_some() {
                "the proof wrote no test report at lock"
            } else {
                "the seal has no baseline"
            };
            verdict.warnings.push(format!("judged by the exit code alone, since {why}"));
        }
        Ok(())
    }
}

/// Sets the ruling: a fail if there is any finding, and `otherwise` if not.
fn ruled(verdict: Verdict, otherwise: Ruling) -> Verdict {
    let ruling = if verdict.findings.is_empty() { otherwise } else { Ruling::Fail };
    Verdict { verdict: ruling, exit_code: ruling.exit_code(), ..verdict }
}

fn report(ran: &Ran, test_by_test: bool) -> ProofReport {
    let counts = ran.report.results.as_ref().map(|results| results.counts());
    ProofReport {
        exit_code: ran.ended.exit_code,
        passed: counts.map(|counts| counts.passed),
        failed: counts.map(|counts| counts.failed),
        skipped: counts.map(|counts| counts.skipped),
        test_by_test,
        timed_out: ran.ended.timed_out,
        seconds: ran.ended.elapsed.as_millis() as f64 / 1000.0,
    }
}

/// The finding for a command whose results cannot even be compared.
fn unfinished(what: &str, ran: &Ran) -> Option<Finding> {
    if ran.ended.timed_out {
        let message = format!("{what} was stopped after {}", text::duration(ran.ended.elapsed));
        return Some(Finding::new(
            Code::ProofTimeout,
            message,
            "look for a hang in the change; the log shows how far it got",
        ));
    }
    let code = if ran.ended.exit_code == 0 { Code::TestsMissing } else { Code::ProofFailed };
    ran.report
        .malformed
        .as_ref()
        .map(|why| Finding::new(code, why, "the change must let the runner finish its report"))
}

/// What the candidate's code did to the exam while it ran.
fn tampering(contract: &Contract, aftermath: &Aftermath) -> Vec<Finding> {
    let rules = PathRules::of(contract);
    let hint = "the code under test must leave the exam alone";
    let expected =
        |path| contract.baseline().is_none_or(|baseline| baseline.generated.contains(path));
    let written = aftermath.paths().filter_map(|path| match contract.frozen.contains(path) {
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
    let moved = aftermath.moved_folders.iter().map(|folder| {
        Finding::new(
            Code::FrozenChanged,
            "a folder of frozen files was moved while the proof ran",
            hint,
        )
        .at(folder)
    });
    written.chain(moved).collect()
}
