//! Starting an agent: its task card, its environment, its hook, its turns, and the checks before it runs.

pub mod card;
pub mod editable;
pub mod feedback;
mod held_out;
pub mod hook;
mod launch;
mod options;
pub mod preflight;
mod redact;
mod script;
pub mod shared_memory;
pub mod turns;

pub use launch::{Agent, Launch};
pub use options::{RunOptions, RunOptionsAddenda};
pub use redact::names_this_tool;
