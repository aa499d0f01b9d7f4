//! Running the sealed tree itself, to learn or to confirm what its proof gives.

use std::collections::BTreeSet;

use crate::envelope::{Baseline, Expect, Observed};
use crate::format::Version;
use crate::git::Filters;
use crate::proof::{Aftermath, Bench, Room, red, tools};
use crate::rules::PathRules;
use crate::{Error, Progress, RepoPath, Result, Silent, text};

/// One run of the sealed tree.
pub struct Control {
    pub proof: Observed,
    pub guard: Option<Observed>,
    pub after_setup: Aftermath,
    pub aftermath: Aftermath,
    /// A line of output about a package, program or file that could not be found.
    pub absence: Option<String>,
}

/// Runs the sealed tree. Anything that is neither red nor green is an error.
pub fn control(bench: Bench<'_>, room: &mut Room<'_>, with_guard: bool) -> Result<Control> {
    let mut trial = bench.baseline(room)?;
    if let Some(ended) = trial.failed_setup {
        let how = if ended.timed_out {
            "ran out of time".to_owned()
        } else {
            format!("exited {}", ended.exit_code)
        };
        return Err(Error::new(format!("the setup {how} on the sealed tree"))
            .hint("mend `run` under [setup], or install what it needs"));
    }
    let after_setup = trial.written()?;
    let mut absence = None;
    let mut observe = |what: &str, command: &str| {
        let ran = trial.run(room, what, command)?;
        absence = absence.take().or(ran.report.absence.clone());
        red::fault(&format!("the {what}"), &ran).map_or_else(|| Ok(ran.observed()), Err)
    };
    let proof = observe("proof", &bench.exam.hypothesis.proof)?;
    let guard = bench
        .exam
        .policy
        .proof
        .guard
        .as_ref()
        .filter(|_| with_guard)
        .map(|guard| observe("guard", guard))
        .transpose()?;
    Ok(Control { proof, guard, after_setup, absence, aftermath: trial.finish()? })
}

/// Runs the proof as often as the policy asks. The runs must agree, and be as expected.
pub fn establish(
    bench: Bench<'_>,
    room: &mut Room<'_>,
    expect: Expect,
    filters: &Filters,
) -> Result<Baseline> {
    let (exam, repeat) = (bench.exam, bench.exam.policy.proof.repeat);
    let mut first = control(bench, room, true)?;
    vet_writes(bench, &first)?;
    vet_colour(bench, &first.proof, expect)?;
    room.keep_output(bench.ignore)?;
    for number in 2..=repeat {
        bench
            .progress
            .step(&format!("running it again, to see that it agrees ({number} of {repeat})"));
        let again = control(Bench { progress: &Silent, ..bench }, room, true)?;
        if let Some(tests) = first.proof.disagreement(&again.proof) {
            let which = if tests.is_empty() {
                String::new()
            } else {
                format!("; they differ on {}", text::some_of(tests, 5))
            };
            return Err(Error::new(format!(
                "the proof is flaky: run 1 gave {}, and run {number} gave {}{which}",
                first.proof, again.proof
            ))
            .hint("make it give the same result each time; a coin cannot judge a fix"));
        }
        keep_steady(&mut first.guard, again.guard, bench.progress);
    }
    if first.guard.as_ref().is_some_and(|guard| {
        guard.results.as_ref().is_none_or(|results| results.cut_short) && !guard.is_green()
    }) {
        bench.progress.warn(
            "the guard failed without listing all its tests, so after the fix it must exit 0",
        );
    }
    let rules = PathRules::of(exam);
    Ok(Baseline {
        schema: Version,
        expect,
        proof: first.proof,
        guard: first.guard,
        tools: tools::named_by(exam),
        variables: exam
            .policy
            .proof
            .pass_env
            .iter()
            .filter(|name| std::env::var_os(name).is_some())
            .cloned()
            .collect(),
        filters: filters.names().cloned().collect(),
        generated: first.aftermath.paths().filter(|path| rules.steers(path)).cloned().collect(),
    })
}

/// Holds the guard only to the tests that passed every time.
fn keep_steady(guard: &mut Option<Observed>, again: Option<Observed>, progress: &dyn Progress) {
    let (Some(guard), Some(again)) = (guard, again) else { return };
    let Some(flaky) = guard.disagreement(&again).filter(|tests| !tests.is_empty()) else { return };
    progress.warn(&format!(
        "these tests of the guard are flaky, and will not count: {}",
        text::some_of(&flaky, 5)
    ));
    for id in flaky {
        let test = guard.results.get_or_insert_default().tests.entry(id).or_default();
        (test.passed, test.failed) = (0, 1);
    }
}

fn vet_writes(bench: Bench<'_>, run: &Control) -> Result<()> {
    if run.after_setup.paths().next().is_some() {
        return Err(Error::new(format!("the setup writes files that are not ignored: {}", text::some_of(run.after_setup.paths(), 5)))
            .hint("add what it makes to .gitignore and commit that, and have it leave tracked files alone"));
    }
    let (frozen, others): (BTreeSet<&RepoPath>, _) =
        run.aftermath.paths().partition(|path| bench.exam.frozen.contains(path));
    let frozen: Vec<&RepoPath> = frozen.into_iter().chain(&run.aftermath.moved_folders).collect();
    if !frozen.is_empty() {
        return Err(Error::new(format!(
            "the proof writes to frozen paths: {}",
            text::some_of(frozen, 5)
        ))
        .hint("have it write elsewhere, or add what it makes to .gitignore and commit that"));
    }
    let strays: Vec<&RepoPath> = others
        .into_iter()
        .filter(|path| run.aftermath.created.contains(path) && !bench.exam.allowed.contains(path))
        .collect();
    if !strays.is_empty() {
        bench.progress.warn(&format!(
            "the proof leaves {}, which is neither ignored nor allowed: an agent that runs the tests will fail with an extra path",
            text::some_of(strays, 3)
        ));
    }
    Ok(())
}

/// The message of the error for a proof that is green when it should be red.
pub const ALREADY_PASSES: &str =
    "the proof already passes, so it cannot show that anything was fixed";

fn vet_colour(bench: Bench<'_>, proof: &Observed, expect: Expect) -> Result<()> {
    match (expect, proof.is_green()) {
        (Expect::Red, true) => {
            return Err(Error::new(ALREADY_PASSES)
                .hint("add a failing test, or use `lock --expect green` for a refactoring"));
        }
        (Expect::Green, false) => {
            return Err(Error::new(format!("the proof should pass, and gave {proof}"))
                .hint("mend it first, or leave out `--expect green`"));
        }
        _ => {}
    }
    let Some(results) = &proof.results else {
        bench.progress.warn("the proof wrote no test report, so it will be judged by its exit code alone; write JUnit XML to \"$SPIKE_SEAL_JUNIT\" to have it judged test by test");
        return Ok(());
    };
    if let Some((test, file)) = results
        .failures()
        .find_map(|(test, file)| Some((test, file.filter(|file| bench.exam.is_writable(file))?)))
    {
        return Err(Error::new(format!(
            "the failing test {test} is in {file}, which the agent may change"
        ))
        .hint("freeze that file, or move the test to one that is frozen"));
    }
    let unplaced: Vec<&String> =
        results.failures().filter(|failure| failure.1.is_none()).map(|failure| failure.0).collect();
    if !unplaced.is_empty() {
        bench.progress.warn(&format!(
            "cannot tell which file holds {}; make sure that it is frozen",
            text::some_of(unplaced, 3)
        ));
    }
    if expect == Expect::Red && !results.has_failure() {
        bench.progress.warn(&format!(
            "no test failed: the proof is red only because it exited {}",
            proof.exit_code
        ));
    }
    Ok(())
}
