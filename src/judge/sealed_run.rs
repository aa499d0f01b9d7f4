//! Running the sealed tree itself, to learn or to confirm what its proof gives.

use crate::envelope::Observed;
use crate::git::Id;
use crate::room::{Room, TrialContext};
use crate::rules::{RoomWrites, fault};
use crate::runners::report::CommandRun;
use crate::{Error, Result};

/// One run of a tree that is the user's own.
pub struct SealedRun {
    pub proof: CommandRun,
    pub guard: Option<CommandRun>,
    pub written_by_setup: RoomWrites,
    pub written: RoomWrites,
}

impl SealedRun {
    /// Runs the setup, the proof and, if that could run, the guard.
    pub fn of(context: TrialContext<'_>, room: &mut Room<'_>, tree: Id) -> Result<Self> {
        let mut trial = context.begin_trusted(room, tree)?;
        if let Some(ended) = trial.failed_setup {
            let how = if ended.timed_out {
                "ran out of time".to_owned()
            } else {
                format!("exited {}", ended.exit_code)
            };
            let network = context.sandbox.and_then(|sandbox| sandbox.explain_network());
            let mend = || "mend `run` under [setup], or install what it needs".into();
            return Err(Error::new(format!("the setup {how} on the sealed tree"))
                .hint(network.unwrap_or_else(mend)));
        }
        let written_by_setup = trial.altered()?;
        let proof = trial.run_tests(room, "proof", &context.exam.hypothesis.proof)?;
        let guard = context.exam.policy.proof.guard.as_ref();
        let guard = guard.filter(|_| fault::of_run("", &proof).is_none());
        let guard = guard.map(|guard| trial.run_tests(room, "guard", guard)).transpose()?;
        Ok(Self { proof, guard, written_by_setup, written: trial.finish()? })
    }

    /// Returns an error if the proof or the guard was neither red nor green.
    pub fn require_colour(&self) -> Result<()> {
        let guard = || fault::of_run("the guard", self.guard.as_ref()?);
        fault::of_run("the proof", &self.proof).or_else(guard).map_or(Ok(()), Err)
    }

    pub fn observed(&self) -> (Observed, Option<Observed>) {
        (Observed::of(&self.proof), self.guard.as_ref().map(Observed::of))
    }
}

/// Runs the sealed tree. Anything that is neither red nor green is an error.
pub fn run_sealed(context: TrialContext<'_>, room: &mut Room<'_>) -> Result<SealedRun> {
    let run = SealedRun::of(context, room, context.sealed.id)?;
    run.require_colour().map(|()| run)
}
