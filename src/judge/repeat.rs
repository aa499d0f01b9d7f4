//! The further runs at lock: trying a suggested guard, and seeing that the proof agrees with itself.

use std::time::Duration;

use super::context::Sealing;
use super::host::{sandbox_digest, with_own_log};
use super::sealed_run::SealedRun;
use crate::envelope::{Addenda, Exam, Observed};
use crate::process::interrupt;
use crate::room::{Room, TrialContext};
use crate::rules::{fault, ids, lock, may_fail};
use crate::runners::report::{CommandRun, Outcome};
use crate::sandbox::{ExtraPaths, Sandbox};
use crate::{Digest, Result, Silent, files, text};

/// How long a suggested guard may take.
const GUARD_LIMIT: Duration = Duration::from_secs(60);

/// A baseline that further runs may still change.
#[derive(Clone)]
pub struct Draft {
    pub exam: Exam,
    pub proof: Observed,
    pub guard: Option<Observed>,
    pub addenda: Addenda,
}

/// The same exam, with each command given no longer than `limit`.
fn within(exam: &Exam, limit: Duration) -> Exam {
    let mut exam = exam.clone();
    exam.policy.clock.proof = Some(exam.policy.clock.proof.map_or(limit, |own| own.min(limit)));
    exam
}

/// Why a suggested guard cannot serve, if it cannot.
fn unfit(guard: &CommandRun) -> Option<String> {
    let fault = fault::of_run("it", guard).map(|error| error.message);
    fault.or_else(|| lock::unfit_guard(&Observed::of(guard)))
}

impl Draft {
    /// Takes the first suggested guard that runs in time, unless the policy sets one.
    pub fn choose_guard(&mut self, sealing: Sealing<'_>, room: &mut Room<'_>) -> Result<()> {
        let Sealing { context, policy, .. } = sealing;
        let suggested = if self.guard.is_some() { &[][..] } else { &policy.suggested_guards };
        for (number, command) in (1..).zip(suggested) {
            context.progress.step(&format!("trying the suggested guard: {command}"));
            let exam = self.exam.with_guard(Some(command), context.sealed)?;
            let mut trial =
                TrialContext { exam: &exam, progress: &Silent, ..context }.begin_sealed(room)?;
            trial.limit_time(GUARD_LIMIT);
            let run = trial.run_tests(room, "guard", command)?;
            let written = trial.finish()?;
            let wrote = || match lock::check_writes(&exam, &Default::default(), &written) {
                Ok(_) if !lock::steering_writes(&exam, &written) => None,
                _ => Some(format!("it writes to {}", text::some_of(written.paths(), 3))),
            };
            let Some(why) = unfit(&run).or_else(wrote) else {
                self.addenda.guard_command = Some(command.clone());
                (self.exam, self.guard) = (exam, Some(Observed::of(&run)));
                return room.keep_output(context.ignore);
            };
            let done = if number < suggested.len() { "narrowed" } else { "dropped" };
            context.progress.warn(&format!(
                "the suggested guard `{command}` is {done}: {why}; set `guard` under [proof] to choose one yourself"
            ));
        }
        Ok(())
    }

    /// Runs the sealed tree again, as often as the policy asks. The first of those runs is confined
    /// if it can be, which spares `run` one of its own. Returns that sandbox's digest if it agreed.
    ///
    /// `first` is how long the first run took.
    pub fn repeat(
        &mut self,
        sealing: Sealing<'_>,
        room: &mut Room<'_>,
        first: Duration,
    ) -> Result<Option<Digest>> {
        let Sealing { project, context, .. } = sealing;
        let (repeat, root) = (self.exam.policy.proof.repeat, &project.repo.root);
        let announce = |number: u64| {
            let step = format!("running it again, to see that it agrees ({number} of {repeat})");
            context.progress.step(&step);
        };
        // Where there can be no sandbox, `run` says why.
        let sandbox = (repeat > 1 && context.sandbox.is_none())
            .then(|| project.sandbox(&self.exam, &ExtraPaths::default(), root).ok());
        let sandbox = sandbox.flatten();
        let (mut proved, mut differed, mut done) = (None, None, 1);
        if let Some(sandbox) = &sandbox {
            announce(2);
            let (run, was_denied) = self.run_confined(sealing, room, sandbox, first)?;
            let mut agreed = self.clone();
            match run.as_ref().map(|run| agreed.absorb(sealing, run, 2, true)) {
                Some(Ok(warnings)) => {
                    warnings.iter().for_each(|warning| context.progress.warn(warning));
                    room.keep_output(context.ignore)?;
                    // Without the guard, another sandbox may be planned. Then `run` checks for itself.
                    proved = Some(sandbox_digest(&agreed.exam, sandbox));
                    *self = agreed;
                    // A proof that keeps state outside its room shows that only where it can.
                    done += u64::from(!was_denied && !room.has_state_in_home());
                }
                _ => differed = run.map(|run| Observed::of(&run.proof)),
            }
        }
        for number in done + 1..=repeat {
            if number > 2 || sandbox.is_none() {
                announce(number);
            }
            let quiet = TrialContext { exam: &self.exam, progress: &Silent, ..context };
            let run = SealedRun::of(quiet, room, context.sealed.id)?;
            let warnings = self.absorb(sealing, &run, number, false)?;
            warnings.iter().for_each(|warning| context.progress.warn(warning));
        }
        // The sandbox explains a difference only if it gives that difference again.
        if let Some((sandbox, confined)) = sandbox.as_ref().zip(differed)
            && let (Some(again), _) = self.run_confined(sealing, room, sandbox, first)?
        {
            let mut again = Observed::of(&again.proof);
            ids::align_repeat(&confined, &mut again);
            let [confined, again] =
                [confined, again].map(|it| may_fail::discount(&self.addenda, it));
            lock::check_repeat(&confined, &again, 2)?;
        }
        Ok(proved)
    }

    /// The run, unless its setup failed or it ran out of time; and whether it was denied something.
    fn run_confined(
        &self,
        sealing: Sealing<'_>,
        room: &mut Room<'_>,
        sandbox: &Sandbox,
        first: Duration,
    ) -> Result<(Option<SealedRun>, bool)> {
        // A test that waits for what the sandbox hides must not hold up the lock.
        let exam = &within(&self.exam, first.saturating_mul(3) + GUARD_LIMIT * 2);
        let (sandbox, progress) = (Some(sandbox), &Silent);
        with_own_log(|log| {
            let context = TrialContext { exam, sandbox, log, progress, ..sealing.context };
            let run = SealedRun::of(context, room, context.sealed.id);
            interrupt::check()?;
            let output = files::tail(log, 1 << 20)?.to_ascii_lowercase();
            let was_denied = memchr::memmem::find(&output, b"permission denied").is_some();
            Ok((run.ok().filter(|run| !run.proof.ended.timed_out), was_denied))
        })
    }

    /// Takes in run `number`, or refuses it if it disagrees with the first. Returns warnings.
    fn absorb(
        &mut self,
        sealing: Sealing<'_>,
        run: &SealedRun,
        number: u64,
        is_confined: bool,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let (mut proof, mut guard) = run.observed();
        let is_suggested = self.addenda.guard_command.is_some();
        match run.guard.as_ref().filter(|_| is_suggested).and_then(unfit) {
            Some(why) => {
                warnings.push(format!("the suggested guard is dropped: on a further run {why}"));
                self.exam = self.exam.with_guard(None, sealing.context.sealed)?;
                (self.guard, self.addenda.guard_command, guard) = (None, None, None);
            }
            None => run.require_colour()?,
        }
        let is_red = |id: &String| {
            let test = self.proof.results.as_ref().and_then(|results| results.tests.get(id));
            test.is_some_and(|test| ids::outcome(test) == Outcome::Failed)
        };
        let shifted = ids::align_repeat(&self.proof, &mut proof);
        self.addenda.shifting.extend(shifted.into_iter().filter(is_red));
        let counted = |addenda: &Addenda| {
            [self.proof.clone(), proof.clone()].map(|run| may_fail::discount(addenda, run))
        };
        let [first, again] = counted(&self.addenda);
        let unsteady = lock::unsteady_outsiders(&self.exam, &first, &again);
        if sealing.policy.frozen_targets_only && !unsteady.is_empty() {
            let tests = text::some_of(&unsteady, 5);
            warnings.push(format!("these tests differ between runs, and will not count: {tests}"));
            self.addenda.left_out.extend(unsteady);
        }
        let [first, again] = counted(&self.addenda);
        lock::check_repeat(&first, &again, number)?;
        if let Some((first, mut again)) = self.guard.as_mut().zip(guard) {
            ids::align_repeat(first, &mut again);
            // The user's own guard is not thinned for the sandbox's sake: `run` will say what it lacks.
            if is_confined && !is_suggested {
                lock::check_repeat(first, &again, number)?;
            }
            warnings.extend(lock::drop_flaky(first, &again));
        }
        Ok(warnings)
    }
}
