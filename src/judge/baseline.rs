//! Running the sealed tree itself, to learn or to confirm what its proof gives.

use crate::envelope::{Addenda, Baseline, Expect, FullBaseline, Observed};
use crate::format::Version;
use crate::git::Filters;
use crate::room::{Room, TrialContext};
use crate::rules::{ChangeRules, RoomWrites, fault, lock};
use crate::runners::report::CommandRun;
use crate::sandbox::named_programs;
use crate::{Error, Result, Silent};

/// One run of the sealed tree.
pub struct SealedRun {
    pub proof: CommandRun,
    pub guard: Option<CommandRun>,
    written_by_setup: RoomWrites,
    written: RoomWrites,
}

/// Runs the sealed tree's setup, proof and guard. Anything that is neither red nor green is an error.
pub fn run_sealed(context: TrialContext<'_>, room: &mut Room<'_>) -> Result<SealedRun> {
    let mut trial = context.begin_sealed(room)?;
    if let Some(ended) = trial.failed_setup {
        let how = if ended.timed_out {
            "ran out of time".to_owned()
        } else {
            format!("exited {}", ended.exit_code)
        };
        return Err(Error::new(format!("the setup {how} on the sealed tree"))
            .hint("mend `run` under [setup], or install what it needs"));
    }
    let written_by_setup = trial.altered()?;
    let mut run = |what: &str, command: &str| {
        let run = trial.run_tests(room, what, command)?;
        fault::of_run(&format!("the {what}"), &run).map_or(Ok(run), Err)
    };
    let proof = run("proof", &context.exam.hypothesis.proof)?;
    let guard =
        context.exam.policy.proof.guard.as_ref().map(|guard| run("guard", guard)).transpose()?;
    Ok(SealedRun { proof, guard, written_by_setup, written: trial.finish()? })
}

/// Runs the proof as often as the policy asks, and makes the baseline if the rules accept the runs.
///
/// With no `expect`, either colour will do.
pub fn establish(
    context: TrialContext<'_>,
    room: &mut Room<'_>,
    expect: Option<Expect>,
    filters: &Filters,
) -> Result<FullBaseline> {
    let TrialContext { exam, edition, progress, .. } = context;
    let warn = |warning: Option<String>| warning.iter().for_each(|warning| progress.warn(warning));
    let first = run_sealed(context, room)?;
    let (proof, mut guard) = (Observed::of(&first.proof), first.guard.as_ref().map(Observed::of));
    let expect = expect.unwrap_or(if proof.is_green() { Expect::Green } else { Expect::Red });
    warn(lock::check_writes(exam, &first.written_by_setup, &first.written)?);
    warn(lock::check_proof(exam, &proof, expect)?);
    room.keep_output(context.ignore)?;
    let repeat = exam.policy.proof.repeat;
    for number in 2..=repeat {
        progress.step(&format!("running it again, to see that it agrees ({number} of {repeat})"));
        let again = run_sealed(TrialContext { progress: &Silent, ..context }, room)?;
        lock::check_repeat(&proof, &Observed::of(&again.proof), number)?;
        let guards = guard.as_mut().zip(again.guard);
        warn(guards.and_then(|(guard, again)| lock::drop_flaky(guard, &Observed::of(&again))));
    }
    warn(guard.as_ref().and_then(lock::check_guard));
    let rules = ChangeRules::of(exam, edition);
    let is_set = |name: &&String| std::env::var_os(name).is_some();
    let base = Baseline {
        schema: Version,
        expect,
        proof,
        guard,
        tools: named_programs(exam),
        variables: exam.policy.proof.pass_env.iter().filter(is_set).cloned().collect(),
        filters: filters.names().cloned().collect(),
        generated: first.written.paths().filter(|path| rules.steers(path)).cloned().collect(),
    };
    let (failed_hooks, by_file) = (first.proof.report.failed_hooks, first.proof.report.by_file);
    let tree = Some(context.sealed.id);
    Ok(FullBaseline {
        base,
        addenda: Addenda { failed_hooks, by_file, tree, ..Addenda::none(edition) },
    })
}
