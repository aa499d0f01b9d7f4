//! The judge. It opens no file and reads no clock: facts go in, and findings come out.

mod admit;
mod change;
mod classify;
mod finding;
pub mod green;
pub mod note;
pub mod steering;
mod verdict;

pub use admit::{Admitted, PathRules, admit};
pub use change::{Change, ChangeKind, Oddity, lines_changed};
pub use classify::ExtraKind;
pub use finding::{Code, Finding};
pub use verdict::{
    AgentReport, Candidate, ClockReport, Confined, Host, ProofReport, Ruling, SealInfo, Verdict,
};
