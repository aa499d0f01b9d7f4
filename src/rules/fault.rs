//! Failures that say nothing about the code: a runner that could not run, or a host that has changed.

use super::green::Allowances;
use super::{ids, may_fail};
use crate::envelope::{Addenda, Baseline, Observed};
use crate::format::Edition;
use crate::runners::report::CommandRun;
use crate::{Error, text};

/// Why this run says nothing about the code, if that is so. `what` names the command.
pub fn of_run(what: &str, run: &CommandRun) -> Option<Error> {
    let code = run.ended.exit_code;
    let because = run.report.symptom.as_ref().map(|line| format!(": {line}")).unwrap_or_default();
    let results = run.report.results.as_ref();
    let (problem, hint) = if run.ended.timed_out {
        (
            format!("ran out of time after {}", text::duration(run.ended.elapsed)),
            "make it finish, or raise `proof` under [clock]",
        )
    } else if let Some(why) = &run.report.malformed {
        (
            format!("wrote a report that cannot be used: {why}"),
            "have it write well-formed JUnit XML",
        )
    } else if matches!(code, 126 | 127) {
        (
            format!("could not run a program (exit {code}){because}"),
            "mend the command, install the program, or borrow the ignored folder that holds it under [setup]",
        )
    } else if results.is_some_and(|results| results.has_failure()) {
        return None;
    } else if results.is_some_and(|results| results.counts().passed == 0) {
        (
            format!("ran no test (exit {code}){because}"),
            "check the file names, test ids and filters in it",
        )
    } else if code != 0 && run.report.symptom.is_some() {
        (
            format!("could not run its tests (exit {code}){because}"),
            "install what it needs, or mend the command",
        )
    } else {
        return None;
    };
    Some(Error::new(format!("{what} {problem}")).hint(hint))
}

/// Whether a failure is of a kind that a missing tool or package would also give.
pub fn may_be_the_hosts(run: &CommandRun, before: Option<&Observed>) -> bool {
    let had_report = before.is_some_and(|before| before.results.is_some());
    let unreported = had_report && run.report.results.is_none() && run.ended.exit_code != 0;
    !run.ended.timed_out
        && (unreported || run.report.absence.is_some() || of_run("", run).is_some())
}

/// How two runs of one proof on the same tree differ, as the end of a sentence. `None` if they agree.
pub fn difference(first: &Observed, second: &Observed) -> Option<String> {
    let tests = first.disagreement(second)?;
    Some(match tests.is_empty() {
        true => String::new(),
        false => format!("; they differ on {}", text::some_of(tests, 5)),
    })
}

/// Leaves out the tests that a rebase has brought in, of which the baseline can say nothing.
fn drop_new_tests(then: &Observed, now: &mut Observed) {
    if let Some((then, now)) = then.results.as_ref().zip(now.results.as_mut()) {
        now.tests.retain(|id, _| then.tests.contains_key(id));
    }
}

/// How a run of the sealed tree departs from its baseline, if it does.
///
/// The proof must give just what it gave. The guard may be flaky, and must only keep its passes.
pub fn drift(
    (baseline, addenda): (&Baseline, &Addenda),
    mut proof: Observed,
    guard: Option<Observed>,
    has_moved: bool,
) -> Option<String> {
    if addenda.edition >= Edition::SECOND {
        ids::align_repeat(&baseline.proof, &mut proof);
    }
    if has_moved {
        drop_new_tests(&baseline.proof, &mut proof);
    }
    let [then, proof] = [baseline.proof.clone(), proof].map(|it| may_fail::discount(addenda, it));
    if let Some(which) = difference(&then, &proof) {
        return Some(format!("the sealed tree gave {then} at lock, and gives {proof} here{which}"));
    }
    let allowances = Allowances::of([], &[], Some(addenda));
    let (then, now) = allowances.comparable(baseline.guard.as_ref(), guard?, false);
    let then = then?;
    let lost = allowances.lost_passes(&then, &now);
    (!lost.is_empty() || (then.is_green() && !now.is_green())).then(|| {
        format!("the guard gave {then} at lock, and gives {now} here: {}", text::some_of(lost, 5))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::samples::{baseline, observed, run};

    #[test]
    fn a_run_that_tested_nothing_is_not_red() {
        let mut unstarted = run(1, "");
        unstarted.report.symptom = Some("no such flag".to_owned());
        for (run, expected) in [
            (run(1, "a::x=F"), None),
            (run(1, "a=U"), None),
            (run(1, ""), None),
            (run(127, "a::x=F"), Some("it could not run a program (exit 127)")),
            (run(1, "a::x=S"), Some("it ran no test (exit 1)")),
            (unstarted, Some("it could not run its tests (exit 1): no such flag")),
        ] {
            assert_eq!(of_run("it", &run).map(|error| error.message).as_deref(), expected);
        }
    }

    #[test]
    fn the_sealed_tree_must_give_its_baseline() {
        let red = || observed(1, "a::x=F b::y=P");
        for (guard_then, proof, guard, drifts) in [
            (red(), observed(1, "a::x=F"), red(), false),
            (red(), observed(0, "a::x=P"), red(), true),
            (red(), observed(1, "a=U"), red(), true),
            (red(), observed(1, ""), red(), true),
            (red(), observed(1, "a::x=F"), observed(1, "a::x=F b::y=F"), true),
            (red(), observed(1, "a::x=F"), observed(0, "a::x=P b::y=P"), false),
            (observed(1, "a=U a=C"), observed(1, "a::x=F"), observed(1, "a=U a=C"), false),
            (observed(1, ""), observed(1, "a::x=F"), observed(1, ""), false),
            (observed(0, ""), observed(1, "a::x=F"), observed(1, ""), true),
        ] {
            let sealed = baseline("a::x=F", Some(guard_then));
            let found = drift((&sealed.base, &sealed.addenda), proof, Some(guard), false);
            assert_eq!(found.is_some(), drifts, "{found:?}");
        }
    }
}
