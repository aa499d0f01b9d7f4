//! The ruling of `replay`: whether a recorded verdict is signed as required, and is given again.

mod compare;
mod decide;
mod outcome;
#[cfg(test)]
mod tests;

pub use compare::{Contents, disagreement, same_tests_failed};
pub use decide::{
    MergeFacts, ReplayDecision, ReplayFacts, SignatureCheck, batch_ruling, require_signers,
};
pub use outcome::{Objection, Reason, ReplayOutcome, Signers};
