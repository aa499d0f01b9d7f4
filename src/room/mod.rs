//! Rooms, the clean copies in which proofs run, and the one way to run a command in a tree.

mod budget;
mod environment;
mod folder;
mod loans;
mod pool;
mod shell;
mod slot;
mod temporary;
mod trial;

pub use environment::{Origins, proof_env};
pub use folder::Room;
pub use pool::Pool;
pub use shell::{ShellPlan, TreeShell};
pub(crate) use slot::Slot;
pub use trial::{Trial, TrialContext};
