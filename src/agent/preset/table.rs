//! The presets, as `presets.toml` gives them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::agent::hook_settings::HookFormat;
use crate::{Error, Result, process, text};

static PRESETS: LazyLock<Presets> = LazyLock::new(|| {
    toml::from_str(include_str!("presets.toml")).expect("the tests read the embedded presets")
});

#[derive(Deserialize)]
struct Presets {
    preset: Vec<Preset>,
}

/// A known agent.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Preset {
    pub name: String,
    pub program: String,
    /// A command that installs the program.
    install: String,
    pub(super) home_variable: Option<HomeVariable>,
    pub(super) hooks: Option<HookFormat>,
    /// Those that apply to a run make its command, in this order.
    #[serde(rename = "part")]
    pub(super) parts: Vec<Part>,
}

/// A variable with which users move the agent's settings out of their home folder.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct HomeVariable {
    pub name: String,
    /// The folder that it stands for, relative to the home folder.
    pub replaces: PathBuf,
}

/// Arguments, variables and files that an agent gets in some kinds of run.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Part {
    /// It applies if the run is all of these,
    pub when: Vec<Condition>,
    /// and the user gave the agent none of these flags.
    pub unless: Vec<String>,
    /// A word that ends in a `{placeholder}` is given once for each of its values.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Files that are copied from the user's home into the private one, if they exist.
    pub copy: Vec<PathBuf>,
    /// Files that are written there with this text, unless `--home` has given them.
    pub write: BTreeMap<PathBuf, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Condition {
    Confined,
    Unconfined,
    Headless,
    Interactive,
    Blind,
    /// Not blind, so the agent may be told of this tool.
    Sighted,
    /// Under `network = "model"`.
    Relayed,
    /// `{allowed_files}` has room for every file that may change.
    FewFiles,
}

impl Preset {
    fn all() -> impl Iterator<Item = &'static Self> {
        PRESETS.preset.iter()
    }

    pub fn named(name: &str) -> Result<&'static Self> {
        Self::all().find(|preset| preset.name == name).ok_or_else(|| {
            let known = text::some_of(Self::all().map(|preset| &preset.name), usize::MAX);
            Error::new(format!("`{name}` is not a known agent")).hint(format!(
                "name one of {known}; start any other with `spike-seal run -- COMMAND`"
            ))
        })
    }

    /// Whether `event` is some agent's name for the end of a turn.
    pub fn any_ends_turn_with(event: &str) -> bool {
        Self::all().flat_map(|preset| &preset.hooks).any(|format| format.end_of_turn == event)
    }

    /// Refuses, with the command that installs it, if the program is not on `PATH`.
    pub fn require_installed(&self) -> Result<()> {
        process::on_path(&self.program).map(drop).ok_or_else(|| {
            Error::new(format!("the agent `{}` is not on PATH", self.program))
                .hint(format!("install it: {}", self.install))
        })
    }

    /// The form of the agent's hooks. It is an error if it has none.
    pub fn hook_format(&self) -> Result<&HookFormat> {
        self.hooks.as_ref().ok_or_else(|| {
            Error::new(format!("{} has no hooks for a write or the end of a turn", self.name)).hint(
                format!(
                    "use `spike-seal run --agent {}`, or work with it as usual and then run `spike-seal verify`",
                    self.name
                ),
            )
        })
    }
}
