//! Presets: how each known agent is started. All that differs between them is in `presets.toml`.

mod home;
mod invocation;
mod listed;
mod table;

pub(crate) use invocation::Invocation;
pub(crate) use table::Preset;
