//! `rollback.sh`, run as it stood before the call.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::file::EvidenceFile;
use crate::error::Context;
use crate::process::{self, Env, Job};
use crate::{Error, Progress, Result, text};

const TIME_LIMIT: Duration = Duration::from_secs(600);

pub struct Rollback {
    file: EvidenceFile,
    /// What the `#!` line names. Starting it ourselves lets a copy run from a `noexec` folder.
    interpreter: Vec<String>,
}

impl Rollback {
    pub(super) fn new(file: &EvidenceFile) -> Result<Self> {
        if !process::is_executable(&file.path) {
            let path = file.path.display();
            return Err(Error::new(format!("{path} is not executable: run chmod +x on it")));
        }
        let first_line = file.text.trim_start().lines().next();
        let named = first_line.and_then(|line| line.strip_prefix("#!")).unwrap_or("/bin/sh").trim();
        let (program, argument) = named.split_once([' ', '\t']).unwrap_or((named, ""));
        let argument = argument.trim();
        let through_env = program.ends_with("/env") && !argument.contains([' ', '=']);
        if !process::is_executable(Path::new(program))
            || (through_env && process::on_path(argument).is_none())
        {
            return Err(file.error(1, format_args!("it cannot run here: there is no `{named}`")));
        }
        let words = [program, argument].into_iter().filter(|word| !word.is_empty());
        Ok(Self { file: file.clone(), interpreter: words.map(String::from).collect() })
    }

    /// Returns the script without the BOM and the carriage returns that an interpreter would trip
    /// on.
    fn script(&self) -> Vec<u8> {
        let bytes = &self.file.bytes;
        let is_unix = encoding_rs::Encoding::for_bom(bytes).is_none() && !bytes.contains(&b'\r');
        if is_unix { bytes.clone() } else { self.file.text.clone().into_bytes() }
    }

    /// Copies the script beside the original if it can, so that `dirname "$0"` means the same.
    fn copy(&self) -> std::io::Result<NamedTempFile> {
        let folder = self.file.path.parent().unwrap_or(Path::new("."));
        let mut copy = NamedTempFile::with_prefix_in(".rollback-", folder)
            .or_else(|_| NamedTempFile::new())?;
        copy.write_all(&self.script()).map(|()| copy)
    }

    pub(super) fn run(&self, env: Env, progress: &dyn Progress) -> Result<()> {
        let in_place = self.file.is_unchanged() && self.script() == self.file.bytes;
        let copy = (!in_place).then(|| self.copy()).transpose().context("cannot copy it")?;
        let script = copy.as_ref().map_or(&*self.file.path, NamedTempFile::path);
        let argv = self.interpreter.iter().map(Into::into);
        let argv = argv.chain([PathBuf::from(".").join(script).into_os_string()]);
        let job = Job::new(argv, Path::new(".")).env(env).timeout(Some(TIME_LIMIT));
        match job.run(&mut std::io::sink(), progress)? {
            ended if ended.succeeded() => Ok(()),
            ended if ended.timed_out => {
                Err(Error::new(format!("it was stopped after {}", text::duration(TIME_LIMIT))))
            }
            ended => Err(Error::new(format!("it exited {}", ended.exit_code))),
        }
    }
}
