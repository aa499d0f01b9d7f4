//! Whether runs of the sealed tree make an exam that can be sealed. A refusal is an error.

use std::collections::BTreeSet;

use super::{ChangeRules, RoomWrites, fault, ids, may_fail};
use crate::envelope::{Addenda, Exam, Expect, Observed, shell};
use crate::format::Edition;
use crate::runners::material::{Outline, can_hold_inline_tests, is_code, is_inline_item};
use crate::runners::report::{Results, Test};
use crate::{Error, RepoPath, Result, text};

/// The message of the error for a proof that is green when it should be red.
pub const ALREADY_PASSES: &str =
    "the proof already passes, so it cannot show that anything was fixed";

/// Refuses a setup or a proof that writes where it must not. Gives a warning, if there is one.
pub fn check_writes(
    exam: &Exam,
    by_setup: &RoomWrites,
    by_all: &RoomWrites,
) -> Result<Option<String>> {
    if by_setup.paths().next().is_some() {
        let paths = text::some_of(by_setup.paths(), 5);
        return Err(Error::new(format!("the setup writes files that are not ignored: {paths}"))
            .hint("add what it makes to .gitignore and commit that, and have it leave tracked files alone"));
    }
    let (frozen, others): (BTreeSet<&RepoPath>, _) =
        by_all.paths().partition(|path| exam.frozen.contains(path));
    let frozen: Vec<&RepoPath> = frozen.into_iter().chain(&by_all.moved_folders).collect();
    if !frozen.is_empty() {
        let paths = text::some_of(frozen, 5);
        return Err(Error::new(format!("the proof writes to frozen paths: {paths}"))
            .hint("have it write elsewhere, or add what it makes to .gitignore and commit that"));
    }
    let is_stray = |path: &&RepoPath| by_all.created.contains(path) && !exam.allowed.contains(path);
    let strays: Vec<&RepoPath> = others.into_iter().filter(is_stray).collect();
    Ok((!strays.is_empty()).then(|| {
        format!(
            "the proof leaves {}, which is neither ignored nor allowed: an agent that runs the tests will fail with an extra path",
            text::some_of(strays, 3)
        )
    }))
}

/// Refuses a proof that is not the expected colour, or whose failing test the agent may change.
/// Gives a warning, if there is one.
pub fn check_proof(exam: &Exam, proof: &Observed, expect: Expect) -> Result<Option<String>> {
    match (expect, proof.is_green()) {
        (Expect::Red, true) => {
            let is_outside = |test: &Test| is_outside_frozen(exam, test.file.as_ref());
            let ran = proof.results.as_ref().map(|results| &results.tests);
            let hint = match ran.is_some_and(|tests| tests.values().all(is_outside)) {
                true => {
                    "no test that ran is in a frozen file: have the proof run the one that fails"
                }
                false => "add a failing test, or use `lock --expect green` for a refactoring",
            };
            return Err(Error::new(ALREADY_PASSES).hint(hint));
        }
        (Expect::Green, false) => {
            return Err(Error::new(format!("the proof should pass, and gave {proof}"))
                .hint("mend it first, or leave out `--expect green`"));
        }
        _ => {}
    }
    let Some(results) = &proof.results else {
        return Ok(Some(
            "the proof wrote no test report, so it will be judged by its exit code alone; write JUnit XML to \"$SPIKE_SEAL_JUNIT\" to have it judged test by test".to_owned(),
        ));
    };
    let mut placed = results.failures().filter_map(|(test, file)| Some((test, file?)));
    if let Some((test, file)) = placed.find(|(_, file)| exam.is_writable(file)) {
        let message = format!("the failing test {test} is in {file}, which the agent may change");
        return Err(Error::new(message).hint(match can_hold_inline_tests(file) {
            true => "list that file by name as frozen and as allowed: its tests are then the exam",
            false => {
                "freeze that file, move the test to one that is frozen, or list it in `may_fail`"
            }
        }));
    }
    if expect == Expect::Red && !results.has_failure() {
        let exit_code = proof.exit_code;
        return Ok(Some(format!(
            "no test failed: the proof is red only because it exited {exit_code}"
        )));
    }
    let unplaced: Vec<&String> =
        results.failures().filter(|failure| failure.1.is_none()).map(|failure| failure.0).collect();
    if results.cut_short && !unplaced.is_empty() && results.tests.values().all(|it| it.failed == 0)
    {
        return Ok(Some(
            "no test failed before the test runner stopped partway; make sure that this is the fault to mend".to_owned(),
        ));
    }
    Ok((!unplaced.is_empty()).then(|| {
        let tests = text::some_of(unplaced, 3);
        format!("cannot tell which file holds {tests}; make sure that it is frozen")
    }))
}

/// Refuses held-out tests that nothing runs, and warns where that cannot be told. `files` are all
/// that are held out.
pub fn check_held_out(files: &[RepoPath], runs: [Option<&Observed>; 2]) -> Result<Option<String>> {
    let tests: Vec<_> = files.iter().filter(|file| is_code(file)).collect();
    let Some(all) =
        runs.into_iter().flatten().map(|run| run.results.as_ref()).collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    let places = || {
        all.iter().flat_map(|it| {
            it.tests.values().map(|test| &test.file).chain(it.unloaded.iter().map(|it| &it.file))
        })
    };
    if tests.is_empty() || places().flatten().any(|file| tests.contains(&file)) {
        return Ok(None);
    }
    let problem = format!("the proof ran no test of the held-out {}", text::some_of(tests, 3));
    match places().any(Option::is_none)
        || all.iter().any(|it| it.cut_short || !it.unloaded.is_empty())
    {
        true => Ok(Some(format!("{problem}, as far as its report tells; make sure that it will"))),
        false => Err(Error::new(problem)
            .hint("have the proof run that file too, or take it out of `held_out` under [blind]")),
    }
}

/// The source files that are frozen by their name alone, and allowed by it too.
pub fn inline_files(exam: &Exam) -> BTreeSet<RepoPath> {
    let is_inline = |path: &&RepoPath| {
        can_hold_inline_tests(path)
            && exam.allowed.names(path)
            && !exam.held_out.contains(path)
            && exam.frozen.iter().all(|it| it.path() == *path || !it.matches(path))
    };
    exam.frozen.iter().map(|pattern| pattern.path()).filter(is_inline).cloned().collect()
}

/// Refuses a failing test of an inline exam that none of its test items declares.
pub fn check_inline(file: &RepoPath, outline: &Outline, proof: &Observed) -> Result<()> {
    let is_declared = |id: &str| {
        // A generated test is named below the function or the call that generates it.
        let mut names = id.rsplit("::").take(2).filter(|name| !["tests", "test"].contains(name));
        is_inline_item(id, file) && names.any(|name| outline.test_words.contains(name))
    };
    let tests = proof.results.iter().flat_map(|results| &results.tests);
    let mut red = tests.filter(|(_, test)| test.failed > 0 && test.file.as_ref() == Some(file));
    let Some((test, _)) = red.find(|(id, _)| !is_declared(id)) else { return Ok(()) };
    Err(Error::new(format!(
        "the failing test {test} is in a comment or a macro that the agent may change"
    ))
    .hint("write it as a `#[test]` function, or put it in a `#[cfg(test)]` module"))
}

/// Refuses to forgive a failure that keeps a later step of the proof from running. `script` is the
/// proof with the scripts that it calls.
pub fn check_later_steps(addenda: &Addenda, script: &str, run: &Observed) -> Result<()> {
    let failures = run.results.iter().flat_map(Results::failures);
    let mut forgiven = failures.filter(|(id, _)| may_fail::covers(addenda, id));
    let Some(((test, _), step)) = forgiven.next().zip(shell::step_behind_a_runner(script)) else {
        return Ok(());
    };
    Err(Error::new(format!("{test} may fail, and then the proof never gets to `{step}`"))
        .hint("end the proof with its one runner, and move later steps to `guard` under [proof]"))
}

/// Refuses a `may_fail` that leaves no target. Gives a warning for entries that name no test.
pub fn check_may_fail(
    addenda: &Addenda,
    proof: &Observed,
    guard: Option<&Observed>,
    expect: Expect,
) -> Result<Option<String>> {
    let rest = may_fail::discount(addenda, proof.clone());
    let has_failure = |run: &Observed| run.results.as_ref().is_some_and(Results::has_failure);
    if expect == Expect::Red && has_failure(proof) && !has_failure(&rest) {
        return Err(Error::new("every failing test may fail, so none is left to turn green")
            .hint("take the test that shows the bug out of `may_fail`"));
    }
    let runs: Vec<&Results> = guard.into_iter().chain([proof]).flat_map(|it| &it.results).collect();
    let ids = || runs.iter().flat_map(|it| it.tests.keys().chain(it.failures().map(|it| it.0)));
    let is_unknown = |entry: &&String| !ids().any(|id| ids::names(entry, id));
    let unknown: Vec<&String> = addenda.may_fail.iter().filter(is_unknown).collect();
    Ok((!unknown.is_empty()).then(|| {
        format!("`may_fail` lists {}, and no test that ran has that id", text::some_of(unknown, 3))
    }))
}

/// Whether a test is known to be in a file that is not frozen.
pub fn is_outside_frozen(exam: &Exam, file: Option<&RepoPath>) -> bool {
    file.is_some_and(|file| !exam.frozen.contains(file))
}

/// The tests outside the frozen files on which two runs disagree.
pub fn unsteady_outsiders(exam: &Exam, first: &Observed, again: &Observed) -> Vec<String> {
    let file = |id: &String| {
        let mut found = [first, again].into_iter().flat_map(|run| &run.results);
        found.find_map(|results| results.tests.get(id))?.file.as_ref()
    };
    // A run that stopped says nothing of the tests that it never reached.
    let has_run = |id: &String| again.results.as_ref().is_some_and(|it| it.tests.contains_key(id));
    let differing = first.disagreement(again).unwrap_or_default().into_iter();
    differing.filter(|id| has_run(id) && is_outside_frozen(exam, file(id))).collect()
}

/// What gets further in the run `with` some files than in the run `without`, if anything does.
pub fn gain(without: &Observed, with: &Observed) -> Option<String> {
    let Some(now) = &with.results else {
        return (with.is_green() && !without.is_green()).then(|| "the proof passes".to_owned());
    };
    let then = without.results.clone().unwrap_or_default();
    let gained = now.tests.iter().filter(|(id, test)| match then.tests.get(*id) {
        Some(known) => test.passed > known.passed || test.skipped < known.skipped,
        None => test.skipped == 0,
    });
    let gained: Vec<&String> = gained.map(|(id, _)| id).collect();
    (!gained.is_empty()).then(|| format!("{} can run", text::some_of(gained, 3)))
}

/// Whether a file that steers a runner was written.
pub fn steering_writes(exam: &Exam, written: &RoomWrites) -> bool {
    let rules = ChangeRules::of(exam, Edition::CURRENT);
    written.paths().any(|path| rules.steers(path))
}

/// Why a suggested guard cannot serve, if it cannot.
pub fn unfit_guard(guard: &Observed) -> Option<String> {
    let unlisted = guard.results.as_ref().is_none_or(|it| it.cut_short || it.counts().passed == 0);
    (unlisted && !guard.is_green()).then(|| format!("it gave {guard}, and cannot say what passes"))
}

/// Refuses a sealed tree on which the proof is no longer red for what made it so at lock.
pub fn check_still_red(addenda: &Addenda, then: Observed, now: Observed) -> Result<()> {
    let [then, now] = [then, now].map(|run| may_fail::discount(addenda, run));
    let passes = |id: &String| {
        let test = now.results.as_ref().and_then(|results| results.tests.get(id));
        test.is_some_and(|test| test.failed == 0 && test.passed > 0)
    };
    let targets: Vec<_> = then.results.iter().flat_map(Results::failures).collect();
    if !now.is_green() && (targets.is_empty() || !targets.iter().all(|target| passes(target.0))) {
        return Ok(());
    }
    Err(Error::new(
        "the sealed commit already passes the tests that were red at lock, so any change would: it has been squashed with a fix, or rebased onto one",
    )
    .hint("write the next failing test, and run `spike-seal lock` again"))
}

/// Refuses a proof whose run `number` differs from its first.
pub fn check_repeat(first: &Observed, again: &Observed, number: u64) -> Result<()> {
    let Some(which) = fault::difference(first, again) else { return Ok(()) };
    let message =
        format!("the proof is flaky: run 1 gave {first}, and run {number} gave {again}{which}");
    Err(Error::new(message).hint(
        "make it give the same result each time, or list such tests in `may_fail` under [proof]",
    ))
}

/// Marks as failed each test of the guard that differs in a second run, so that it binds no one.
/// Gives the warning that says so.
pub fn drop_flaky(guard: &mut Observed, again: &Observed) -> Option<String> {
    let flaky = guard.disagreement(again).filter(|tests| !tests.is_empty())?;
    let tests = text::some_of(&flaky, 5);
    for id in flaky {
        let test = guard.results.get_or_insert_default().tests.entry(id).or_default();
        (test.passed, test.failed) = (0, 1);
    }
    Some(format!("these tests of the guard are flaky, and will not count: {tests}"))
}

/// The warning for a guard that is red and cannot say which of its tests are.
pub fn check_guard(guard: &Observed) -> Option<String> {
    let unlisted = guard.results.as_ref().is_none_or(|results| results.cut_short);
    (unlisted && !guard.is_green()).then(|| {
        "the guard failed without listing all its tests, so after the fix it must exit 0".to_owned()
    })
}

/// How many tests must pass, if the proof lists fewer than the `known` that passed without the new one.
///
/// A new test that does not compile keeps the earlier ones out of the baseline.
pub fn min_passed(proof: &Observed, known: Option<u64>) -> Option<u64> {
    let listed = proof.results.as_ref().map(|results| results.counts().passed);
    known.filter(|known| listed.is_none_or(|listed| listed < *known)).map(|known| known + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::Contract;
    use crate::rules::samples::observed;

    #[test]
    fn only_a_frozen_test_of_the_expected_colour_can_be_sealed() {
        let exam = Contract::sample("", None);
        for (proof, expect, expected) in [
            (observed(1, "tests/a::x=F"), Expect::Red, "fine"),
            (observed(0, "tests/a::x=P"), Expect::Green, "fine"),
            (observed(0, "tests/a::x=P"), Expect::Red, "refused"),
            (observed(0, "tests/a::x=F"), Expect::Green, "refused"),
            (observed(1, "src/a::x=F"), Expect::Red, "refused"),
            (observed(1, "tests/a::x=P"), Expect::Red, "warned"),
            (observed(1, ""), Expect::Red, "warned"),
        ] {
            let checked = check_proof(&exam, &proof, expect);
            let found = checked.map_or("refused", |warning| warning.map_or("fine", |_| "warned"));
            assert_eq!(found, expected, "{proof}");
        }
    }

    #[test]
    fn a_runner_that_stops_partway_is_not_taken_for_a_test() {
        let proof = observed(1, "tests/a::x=P ../no-file=U a=C");
        let warning = check_proof(&Contract::sample("", None), &proof, Expect::Red);
        assert!(warning.unwrap().unwrap().contains("the test runner stopped partway"));
    }

    #[test]
    fn a_moved_seal_must_still_fail_a_target() {
        for (then, now, is_red) in [
            ("a::x=F a::y=F", observed(1, "a::x=P a::y=F b::new=P"), true),
            ("a::x=F", observed(0, "a::x=P"), false),
            ("a::x=F", observed(1, "a::x=P b::other=F"), false),
            ("a::x=F", observed(1, "a=U"), true),
            ("a=U", observed(0, "a::x=P"), false),
            ("", observed(1, ""), true),
            ("", observed(0, ""), false),
        ] {
            let checked = check_still_red(&Addenda::none(Edition::CURRENT), observed(1, then), now);
            assert_eq!(checked.is_ok(), is_red, "{then}");
        }
    }

    #[test]
    fn a_count_is_owed_only_where_earlier_tests_are_unlisted() {
        for (proof, known, expected) in [
            ("a::x=P b::y=F", Some(1), None),
            ("b=U", Some(1), Some(2)),
            ("", Some(3), Some(4)),
            ("b=U", None, None),
        ] {
            assert_eq!(min_passed(&observed(1, proof), known), expected, "{proof}");
        }
    }
}
