//! A preset, applied to one turn: the agent's arguments, variables and home.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::table::{Condition, Part, Preset};
use super::{home, listed};
use crate::agent::hook_settings::Hooks;
use crate::agent::options::RunOptions;
use crate::process::Env;
use crate::sandbox::Relay;
use crate::store::{Layout, Record, Sealed};
use crate::{Error, Progress, Result, files};

/// The longest task that is given as an argument. Linux takes 128 KiB in one.
const MAX_TASK_ARGUMENT: usize = 100_000;

/// One turn of an agent that has a preset.
pub(crate) struct Invocation<'a> {
    pub preset: &'a Preset,
    pub sealed: &'a Sealed,
    pub record: &'a Record,
    /// Its command is the preset's program, and then the user's own arguments.
    pub options: &'a RunOptions,
    pub relay: Option<&'a Relay>,
    pub task: &'a [u8],
    pub task_file: &'a Path,
    pub give_up_file: &'a Path,
}

impl Invocation<'_> {
    /// Returns the agent's arguments, the user's among them.
    pub fn arguments(&self) -> Result<Vec<OsString>> {
        let mut arguments = Vec::new();
        for word in self.parts()?.into_iter().flat_map(|part| &part.args) {
            arguments.extend(self.expand(word)?);
        }
        Ok(arguments)
    }

    /// The word, once for each value of the placeholder that it may end with.
    fn expand(&self, word: &str) -> Result<Vec<OsString>> {
        let Some((start, placeholder)) = split_placeholder(word) else {
            return Ok(vec![word.into()]);
        };
        let values = self.values(placeholder)?.into_iter();
        Ok(values.map(|value| OsString::from_iter([start.as_ref(), &*value])).collect())
    }

    /// Sets the preset's variables. A confined agent loses the one that would lead it out of its home.
    pub fn adjust(&self, env: &mut Env) -> Result<()> {
        for (name, word) in self.parts()?.into_iter().flat_map(|part| &part.env) {
            env.extend(self.expand(word)?.into_iter().map(|value| (name.into(), value)));
        }
        if let Some(variable) = &self.preset.home_variable
            && self.is(Condition::Confined)?
        {
            env.remove(OsStr::new(&variable.name));
        }
        Ok(())
    }

    /// Puts the user's settings and login, and then our hook, in a confined agent's home.
    pub fn furnish(
        &self,
        home: &Path,
        sentinels: &[PathBuf],
        progress: &dyn Progress,
    ) -> Result<()> {
        let blind = self.is(Condition::Blind)?;
        // Behind the relay none is copied: each may hold a key, or lead the agent past the relay.
        let parts = self.parts()?.into_iter().filter(|_| self.relay.is_none());
        let wanted = parts.flat_map(|part| &part.copy);
        home::copy_from_user(self.preset, wanted, home, blind, sentinels, progress)?;
        for (inner, text) in self.parts()?.into_iter().flat_map(|part| &part.write) {
            if !files::exists(&home.join(inner)) {
                files::write(&home.join(inner), text)?;
            }
        }
        match &self.preset.hooks {
            Some(format) if !blind => home::add_hook(format, home, progress),
            _ => Ok(()),
        }
    }

    /// The preset's parts that apply to this turn.
    fn parts(&self) -> Result<Vec<&Part>> {
        let is_given = |flag: &String| {
            let mut words = self.users_arguments().iter().filter_map(|word| word.to_str());
            words.any(|word| word.split('=').next() == Some(flag))
        };
        let mut parts = Vec::new();
        for part in &self.preset.parts {
            let met: Vec<bool> = part.when.iter().map(|it| self.is(*it)).collect::<Result<_>>()?;
            parts.extend(
                (!met.contains(&false) && !part.unless.iter().any(is_given)).then_some(part),
            );
        }
        Ok(parts)
    }

    fn is(&self, condition: Condition) -> Result<bool> {
        Ok(match condition {
            Condition::Confined => self.options.confinement.is_some(),
            Condition::Unconfined => self.options.confinement.is_none(),
            Condition::Headless => !self.options.interactive,
            Condition::Interactive => self.options.interactive,
            Condition::Blind => self.record.layout == Layout::Blind,
            Condition::Sighted => self.record.layout != Layout::Blind,
            Condition::Relayed => self.relay.is_some(),
            Condition::FewFiles => listed::allowed(self.sealed, self.record)?.is_complete,
        })
    }

    fn users_arguments(&self) -> &[OsString] {
        self.options.command.get(1..).unwrap_or_default()
    }

    fn values(&self, placeholder: &str) -> Result<Vec<OsString>> {
        Ok(match placeholder {
            "args" => self.users_arguments().to_vec(),
            "task" if self.task.len() > MAX_TASK_ARGUMENT || self.task.contains(&0) => {
                vec![format!("Your task is in {}.", self.task_file.display()).into()]
            }
            "task" => vec![OsStr::from_bytes(self.task).into()],
            "task_file" => vec![self.task_file.into()],
            "give_up_folder" => self.give_up_file.parent().map(Into::into).into_iter().collect(),
            "hook_settings" => {
                vec![self.preset.hook_format()?.settings(Hooks::BeforeWrite)?.to_string().into()]
            }
            "openai_url" => self.relay.iter().map(|it| format!("{}/v1", it.url()).into()).collect(),
            "stand_in" => self.relay.iter().map(|relay| relay.stand_in().into()).collect(),
            "allowed_files" => listed::allowed(self.sealed, self.record)?.files,
            "frozen_files" => listed::frozen(self.sealed, self.record)?,
            _ => return Err(Error::new(format!("a preset has no placeholder `{placeholder}`"))),
        })
    }
}

/// Splits `--flag={name}` into `--flag=` and `name`.
fn split_placeholder(word: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    word.strip_suffix('}')?.rsplit_once('{').filter(|(_, name)| is_name(name))
}
