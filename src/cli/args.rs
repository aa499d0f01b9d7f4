//! Flags that several commands share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::agent::RunOptionsAddenda;
use crate::agent::preset::Preset;
use crate::envelope::NetworkMode;
use crate::sandbox::ExtraPaths;
use crate::store::{Project, Selector};
use crate::{Error, RepoPath, Result, files};

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub struct Global {
    /// Work as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub directory: Option<PathBuf>,
    /// The envelope's folder [default: spike_seal]
    #[arg(long, value_name = "DIR", global = true)]
    pub envelope: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Leave out progress and children's output
    #[arg(short, long, global = true)]
    pub quiet: bool,
}

impl Global {
    pub fn project(&self) -> Result<Project> {
        Project::find(Path::new("."))
    }

    pub fn envelope(&self, project: &Project) -> Result<RepoPath> {
        project.envelope(self.envelope.as_deref())
    }

    /// Writes the --envelope flag as it was given, for commands that we suggest.
    pub fn envelope_flag(&self) -> String {
        self.envelope
            .as_ref()
            .map(|dir| format!(" --envelope {}", crate::text::shell_word(&dir.to_string_lossy())))
            .unwrap_or_default()
    }

    pub fn selector(&self, id: Option<String>) -> Selector {
        Selector { envelope: self.envelope.clone(), id }
    }
}

#[derive(clap::Args)]
pub struct Which {
    /// The spike, where several are open
    #[arg(long, value_name = "ID")]
    pub id: Option<String>,
}

#[derive(clap::Args)]
pub struct WhichVerdict {
    /// A verdict, or a spike for its latest [default: the latest here]
    #[arg(value_name = "ID")]
    verdict: Option<String>,
    #[arg(long, hide = true, conflicts_with = "verdict")]
    id: Option<String>,
}

impl WhichVerdict {
    pub fn id(self) -> Option<String> {
        self.verdict.or(self.id)
    }
}

#[derive(clap::Args)]
pub struct WhichAgent {
    /// Start claude, codex, gemini or aider, with all the flags that it needs
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// With `model`, the agent reaches only its model, and the proof nothing; it can only tighten the policy
    #[arg(long, value_name = "MODE")]
    network: Option<NetworkMode>,
    /// The agent's command or, with --agent, further arguments for it
    #[arg(last = true, value_name = "AGENT")]
    command: Vec<OsString>,
}

impl WhichAgent {
    /// Gives the preset and the network, and the program with the user's own arguments.
    pub fn resolved(self) -> Result<(RunOptionsAddenda, Vec<OsString>)> {
        let preset = self.agent.as_deref().map(Preset::named).transpose()?;
        if preset.is_none() && self.command.is_empty() {
            return Err(Error::new("no agent was named").hint(
                "add `--agent NAME`, such as `--agent claude`, or put a command after `--`",
            ));
        }
        preset.map_or(Ok(()), Preset::require_installed)?;
        let program = preset.map(|preset| OsString::from(&preset.program));
        Ok((
            RunOptionsAddenda { preset, network: self.network },
            program.into_iter().chain(self.command).collect(),
        ))
    }
}

/// Paths that belong to this machine, and so not in the sealed policy.
#[derive(clap::Args)]
pub struct Grants {
    /// Let the sandbox read PATH
    #[arg(long, value_name = "PATH")]
    pub read: Vec<PathBuf>,
    /// Let the sandbox write PATH
    #[arg(long, value_name = "PATH")]
    pub write: Vec<PathBuf>,
    /// Copy PATH from your home folder into the private one
    #[arg(long, value_name = "PATH")]
    pub home: Vec<PathBuf>,
}

impl Grants {
    pub fn resolved(&self) -> ExtraPaths {
        let absolute = |paths: &[PathBuf]| {
            paths
                .iter()
                .map(|path| files::resolve(&crate::sandbox::expand(&path.to_string_lossy(), None)))
                .collect()
        };
        ExtraPaths {
            read: absolute(&self.read),
            write: absolute(&self.write),
            home: self.home.clone(),
        }
    }
}

#[derive(clap::Args)]
pub struct Confine {
    /// Run without Landlock; the verdict records it
    #[arg(long, conflicts_with_all = ["read", "write", "home"])]
    pub no_confine: bool,
    #[command(flatten)]
    pub grants: Grants,
}

impl Confine {
    /// Gives the paths for the sandbox, or `None` for --no-confine.
    pub fn wanted(&self) -> Option<ExtraPaths> {
        (!self.no_confine).then(|| self.grants.resolved())
    }
}
