//! Starting an agent: its task card, its environment, its hook, and the checks before it runs.

pub mod card;
pub mod editable;
pub mod hook;
mod launch;
mod options;
pub mod preflight;
mod script;
pub mod shared_memory;

pub use launch::{Agent, names_this_tool};
pub use options::RunOptions;
