//! Trying an admitted candidate in a room, until the rules have decided.

use super::host;
use crate::room::{Room, TrialContext};
use crate::rules::{AdmittedCandidate, Decision, Step, TrialFacts, Weighed};
use crate::{Result, Silent};

/// Runs the candidate's own tree and, if that passes, its sealed form. A fail that is not the
/// candidate's is an error.
pub fn try_candidate<'a>(
    context: TrialContext<'a>,
    room: &mut Room<'_>,
    mut candidate: AdmittedCandidate<'a>,
) -> Result<Decision> {
    loop {
        let weighed = try_once(context, room, &candidate)?;
        if weighed.doubts_host() {
            host::confirm_host(candidate.contract(), context, room)?;
        }
        if weighed.may_be_flaky() {
            context.progress.step("running the candidate again, to see that it fails the same way");
            let again = host::with_own_log(|log| {
                try_once(TrialContext { log, progress: &Silent, ..context }, room, &candidate)
            });
            weighed.require_agreement(&again?)?;
        }
        candidate = match candidate.decide(weighed)? {
            Step::Decided(decision) => return Ok(*decision),
            Step::Next(candidate) => candidate,
        };
        context
            .progress
            .step("the change edits test material, so running it with that as it was sealed");
    }
}

/// Runs the setup, the proof and the guard.
fn try_once(
    context: TrialContext<'_>,
    room: &mut Room<'_>,
    candidate: &AdmittedCandidate<'_>,
) -> Result<Weighed> {
    let contract = candidate.contract();
    let mut trial = context.begin_candidate(room, candidate)?;
    host::require_tools(contract, context.origins, room)?;
    if let Some(ended) = trial.failed_setup {
        return candidate.weigh(TrialFacts::SetupFailed(ended));
    }
    let proof = &trial.run_tests(room, "proof", &contract.hypothesis.proof)?;
    let guard = candidate.guard_after(proof).map(|it| trial.run_tests(room, "guard", it));
    let (guard, writes) = (guard.transpose()?, &trial.finish()?);
    candidate.weigh(TrialFacts::Ran { proof, guard: guard.as_ref(), writes })
}
