//! Starting an agent: its preset, its task card, its hooks, its turns, and the checks before it runs.

pub mod card;
pub mod editable;
pub mod feedback;
mod held_out;
pub mod hook;
pub mod hook_settings;
mod launch;
pub mod network;
mod options;
pub mod preflight;
pub mod preset;
mod redact;
mod script;
pub mod shared_memory;
pub mod turn_end;
pub mod turns;

pub use launch::{Agent, Launch};
pub use options::{RunOptions, RunOptionsAddenda};
pub use redact::names_this_tool;
