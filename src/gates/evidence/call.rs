//! Runs one model call within its bounds, and checks its output.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::{Evidence, MAX_OUTPUT_BYTES, usage};
use crate::error::Context;
use crate::process::{Ended, Env, Job};
use crate::{Error, Progress, Result, files, text};

#[derive(Debug, Serialize)]
pub struct Spent {
    pub exit_code: i32,
    pub seconds: f64,
    /// `None` where they were not measured.
    pub tokens: Option<u64>,
    pub rolled_back: bool,
}

/// A call that was made, and whether its output may be used.
pub struct Call {
    pub spent: Spent,
    pub outcome: Result<()>,
}

impl Evidence {
    /// Runs `argv` once. It must write `output`.
    pub fn call(&self, argv: &[OsString], output: &Path, progress: &dyn Progress) -> Result<Call> {
        if self.files.iter().any(|file| files::resolve(&file.path) == files::resolve(output)) {
            return Err(Error::new(format!(
                "the output {} is part of the evidence",
                output.display()
            )));
        }
        let earlier = set_aside(output)?;
        let call = self.supervise(argv, output, progress);
        let wrote = call.as_ref().map_or_else(|_| files::exists(output), |(_, wrote)| *wrote);
        match earlier {
            Some(kept) if wrote || files::exists(output) => files::remove(&kept)?,
            Some(kept) => {
                files::if_present(fs::rename(&kept, output)).cannot("put back", &kept)?;
            }
            None => {}
        }
        call.map(|(call, _)| call)
    }

    /// Runs the call and, if it overran, the rollback. Also returns whether it wrote the output.
    fn supervise(
        &self,
        argv: &[OsString],
        output: &Path,
        progress: &dyn Progress,
    ) -> Result<(Call, bool)> {
        let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
        let usage_file = scratch.path().join("usage");
        let mut env: Env = std::env::vars_os().collect();
        env.insert("SPIKE_SEAL_MAX_TOKENS".into(), self.bound.tokens.to_string().into());
        env.insert(
            "SPIKE_SEAL_MAX_SECONDS".into(),
            self.bound.time.as_secs_f64().to_string().into(),
        );
        env.insert("SPIKE_SEAL_USAGE".into(), usage_file.clone().into());
        env.insert("SPIKE_SEAL_OUTPUT".into(), files::resolve(output).into());
        let job = Job::new(argv, Path::new(".")).env(env.clone()).timeout(Some(self.bound.time));
        let ended = job.input(crate::gates::piped_input()?).run(&mut std::io::sink(), progress)?;

        let wrote = files::exists(output);
        let reported = usage::read(&usage_file).map_err(|error| error.during("unreadable usage"));
        let tokens = reported.clone().unwrap_or(None);
        let (outcome, rolled_back) = match self.overrun(&ended, tokens) {
            None => (self.check_result(&ended, output).and(reported.map(drop)), false),
            Some(over) => match self.rollback.run(env, progress) {
                Ok(()) => (Err(Error::new(format!("{over}; ran rollback.sh"))), true),
                Err(error) => {
                    (Err(error.during(format_args!("{over}; rollback.sh FAILED"))), false)
                }
            },
        };
        let seconds = ended.elapsed.as_millis() as f64 / 1000.0;
        let spent = Spent { exit_code: ended.exit_code, seconds, tokens, rolled_back };
        Ok((Call { spent, outcome }, wrote))
    }

    fn overrun(&self, ended: &Ended, tokens: Option<u64>) -> Option<String> {
        if ended.timed_out || ended.elapsed > self.bound.time {
            let (bound, took) = (self.bound.time.as_secs_f64(), text::duration(ended.elapsed));
            return Some(format!("over max_seconds={bound}: the call was ended after {took}"));
        }
        let spent = tokens.filter(|spent| *spent > self.bound.tokens)?;
        Some(format!("over max_tokens={}: the call spent {spent}", self.bound.tokens))
    }

    fn check_result(&self, ended: &Ended, output: &Path) -> Result<()> {
        if !ended.succeeded() {
            return Err(Error::new(format!("the call exited {}", ended.exit_code)));
        }
        if !files::exists(output) {
            return Err(Error::new(format!("the call wrote no output: {}", output.display())));
        }
        self.check_bytes(output, &files::read(output, MAX_OUTPUT_BYTES)?)?;
        match self.files.iter().find(|file| !file.is_unchanged()) {
            Some(file) => {
                Err(Error::new(format!("the call changed the evidence: {}", file.path.display())))
            }
            None => Ok(()),
        }
    }
}

/// Moves an earlier output out of the way, so that whatever has its name afterwards is new.
fn set_aside(output: &Path) -> Result<Option<PathBuf>> {
    let Some(found) = files::if_present(output.symlink_metadata()).cannot("read", output)? else {
        return Ok(None);
    };
    if !found.is_file() {
        return Err(Error::new(format!("the output {} is not a regular file", output.display())));
    }
    let folder = output.parent().unwrap_or(Path::new("."));
    let name = NamedTempFile::with_prefix_in(".earlier-output-", folder).cannot("move", output)?;
    fs::rename(output, name.path()).cannot("move", output)?;
    name.into_temp_path().keep().map(Some).cannot("move", output)
}
