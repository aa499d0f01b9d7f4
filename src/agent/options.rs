//! What the caller says about one run of an agent.

use std::ffi::OsString;

use super::preset::Preset;
use crate::envelope::NetworkMode;
use crate::sandbox::ExtraPaths;

/// The agent's command, its task, and how it is confined.
#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    pub command: Vec<OsString>,
    /// The task, in place of the card.
    pub task: Option<Vec<u8>>,
    pub blind: bool,
    /// `None` to run without confinement.
    pub confinement: Option<ExtraPaths>,
    /// Sentinels beyond those of the policy.
    pub sentinels: Vec<std::path::PathBuf>,
    /// Give the agent the terminal.
    pub interactive: bool,
    /// What the card asks for in place of the claim, which is only one line.
    pub brief: Option<String>,
    /// Variables of the caller's that the agent must not have.
    pub withheld: Vec<OsString>,
    /// The sealed tree holds an agent's unreviewed work, so the workspace's setup is confined too.
    pub confine_setup: bool,
}

/// The options that were added after [`RunOptions`] was released.
#[derive(Debug, Clone, Default)]
pub struct RunOptionsAddenda {
    /// With one, the command is its program and then only the user's own arguments.
    pub(crate) preset: Option<&'static Preset>,
    /// What `--network` asks for.
    pub(crate) network: Option<NetworkMode>,
}
