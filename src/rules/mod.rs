//! Every finding and every ruling. It opens no file and reads no clock: facts go in, and a decision comes out.

mod admit;
pub(crate) mod already_red;
mod canary;
mod candidate;
mod change;
mod classify;
mod decision;
pub(crate) mod fault;
mod finding;
pub(crate) mod full_verdict;
pub(crate) mod gate;
pub mod green;
pub(crate) mod ids;
pub(crate) mod lock;
pub(crate) mod material;
pub(crate) mod may_fail;
mod network;
pub mod note;
pub(crate) mod replay;
#[cfg(test)]
pub(crate) mod samples;
pub(crate) mod series;
pub(crate) mod signs;
pub(crate) mod solution;
mod trial;
mod verdict;

pub(crate) use admit::ChangeRules;
pub(crate) use canary::Canary;
pub(crate) use candidate::{Admission, AdmittedCandidate, HandIn, admit_candidate};
pub use change::{Change, ChangeKind, Oddity, lines_changed};
pub use classify::ExtraKind;
pub(crate) use decision::{Decision, MAX_IGNORED, Subject};
pub use finding::{Code, Finding};
pub(crate) use full_verdict::{AgentAddenda, FullVerdict, JudgedBy, VerdictAddenda};
pub(crate) use network::{Enforcement, NetworkReport, Traffic};
pub use trial::RoomWrites;
pub(crate) use trial::{Step, TrialFacts, Weighed};
pub use verdict::{
    AgentReport, Candidate, ClockReport, Confined, Host, ProofReport, Ruling, SealInfo, Verdict,
};

pub use crate::compat::rules::*;
