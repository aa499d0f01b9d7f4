//! One call of the `git` program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::IsTerminal;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::Id;
use super::failure::Failure;
use super::version::{GitRequirement, install_hint};
use crate::process::{Env, interrupt};
use crate::{Error, RepoPath, Result};

/// Variables that would point git at another repository, or change what a path means.
const REDIRECTS: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_ATTR_SOURCE",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
];

/// Keeps git from mapping whole packs, or reading large files into memory.
const LOW_MEMORY: &[&str] = &[
    "core.packedGitWindowSize=8m",
    "core.packedGitLimit=32m",
    "core.bigFileThreshold=16m",
    "core.deltaBaseCacheLimit=16m",
];

const VERSION_FLAG: &str = "--version";

/// Returns the output of `git --version`.
pub fn version() -> Result<String> {
    Git::user(Path::new("/")).arg(VERSION_FLAG).line()
}

/// Returns an error if the git on `PATH` is too old. It is asked once in a process.
pub(super) fn require(requirement: GitRequirement) -> Result<()> {
    static REPORTED: OnceLock<String> = OnceLock::new();
    if let Some(reported) = REPORTED.get() {
        return requirement.check(reported);
    }
    let reported = version()?;
    requirement.check(REPORTED.get_or_init(|| reported))
}

#[must_use]
pub struct Git {
    dir: PathBuf,
    settings: Vec<OsString>,
    args: Vec<OsString>,
    env: Env,
    stdin: Option<Vec<u8>>,
    stdin_file: Option<File>,
    stdout: Option<File>,
    foreground: bool,
}

impl Git {
    /// Starts a call with the user's configuration, but with replace refs and grafts turned off.
    pub fn user(dir: &Path) -> Self {
        let inherited =
            std::env::vars_os().filter(|(name, _)| !REDIRECTS.iter().any(|known| name == known));
        Self::new(dir, inherited.collect())
            .env("GIT_OPTIONAL_LOCKS", "0")
            .set("core.commitGraph=false")
    }

    /// Starts a call in a git folder of ours, with no system or user configuration.
    pub fn private(git_dir: &Path) -> Self {
        let inherited =
            std::env::vars_os().filter(|(name, _)| !name.as_bytes().starts_with(b"GIT_"));
        Self::new(git_dir, inherited.collect())
            .env("GIT_DIR", git_dir)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1")
            .set("core.attributesFile=/dev/null")
    }

    fn new(dir: &Path, env: Env) -> Self {
        let git = Self {
            dir: dir.to_owned(),
            settings: Vec::new(),
            args: Vec::new(),
            env,
            stdin: None,
            stdin_file: None,
            stdout: None,
            foreground: false,
        };
        git.env("GIT_NO_REPLACE_OBJECTS", "1").env("GIT_GRAFT_FILE", "/dev/null/none")
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Adds a `NAME=VALUE` setting for this call alone.
    pub fn set(mut self, setting: impl AsRef<OsStr>) -> Self {
        self.settings.extend(["-c".into(), setting.as_ref().to_owned()]);
        self
    }

    /// Limits git's memory, for calls that move file contents of any size.
    pub fn frugal(self) -> Self {
        LOW_MEMORY.iter().fold(self, Self::set)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().to_owned());
        self
    }

    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    pub fn work_tree(mut self, dir: &Path) -> Self {
        self.dir = dir.to_owned();
        self.env("GIT_WORK_TREE", dir)
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(bytes.into()), ..self }
    }

    pub(super) fn stdin_file(self, file: File) -> Self {
        Self { stdin_file: Some(file), ..self }
    }

    /// Puts paths on standard input, as `-z --stdin` reads them.
    pub fn stdin_paths<'a>(self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Self {
        self.stdin(
            paths
                .into_iter()
                .flat_map(|path| [path.as_bytes(), b"\0"])
                .collect::<Vec<_>>()
                .concat(),
        )
    }

    pub fn stdout(self, file: File) -> Self {
        Self { stdout: Some(file), ..self }
    }

    /// Lets the call ask for a passphrase. Other calls get a process group of their own, so that
    /// a signal meant for us cannot leave a half-written checkout or a stale lock file.
    pub fn may_prompt(self) -> Self {
        Self {
            foreground: std::io::stdin().is_terminal() || std::io::stderr().is_terminal(),
            ..self
        }
    }

    /// Returns the exit code and the output. A code outside `expected` is an error in git's words.
    pub fn run_expecting(self, expected: &[i32]) -> Result<(i32, Vec<u8>)> {
        self.execute(expected).map_err(|failure| failure.error)
    }

    /// Like [`Git::bytes`], but a failure comes with its cause.
    pub(super) fn diagnosed(self) -> Result<Vec<u8>, Failure> {
        // This turns translation off. `LC_ALL=C` would also change how a filter reads its text.
        Ok(self.env("LANGUAGE", "C").execute(&[0])?.1)
    }

    fn execute(self, expected: &[i32]) -> Result<(i32, Vec<u8>), Failure> {
        let name = self.args.first().map(|arg| arg.display().to_string()).unwrap_or_default();
        let command = duct::cmd("git", self.settings.iter().chain(&self.args));
        let command = command.dir(&self.dir).full_env(self.env).stderr_capture().unchecked();
        let command = match (self.stdin, self.stdin_file) {
            (Some(bytes), _) => command.stdin_bytes(bytes),
            (None, Some(file)) => command.stdin_file(file),
            (None, None) => command.stdin_null(),
        };
        let command =
            self.stdout.map_or_else(|| command.stdout_capture(), |file| command.stdout_file(file));
        let foreground = self.foreground;
        let command = command.before_spawn(move |command| {
            if !foreground {
                command.process_group(0);
            }
            Ok(())
        });
        let done = command.run().map_err(|cause| match self.dir.is_dir() {
            true => Error::caused("cannot run `git`", cause).hint(install_hint()),
            false => Error::new(format!("the folder {} no longer exists", self.dir.display())),
        })?;
        if let Some(code) = done.status.code().filter(|code| expected.contains(code)) {
            return Ok((code, done.stdout));
        }
        interrupt::check()?;
        if name != VERSION_FLAG {
            require(GitRequirement::OLDEST)?;
        }
        Err(Failure::of(&name, &done))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.run_expecting(&[0])?.1)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    /// Returns the output, or `None` where git answers "no" by exiting 1.
    pub fn optional(self) -> Result<Option<String>> {
        let (code, out) = self.run_expecting(&[0, 1])?;
        Ok((code == 0).then(|| String::from_utf8_lossy(&out).trim_end().to_owned()))
    }

    pub fn id(self) -> Result<Id> {
        self.line()?.parse()
    }

    pub fn path(self) -> Result<PathBuf> {
        let mut out = self.bytes()?;
        out.pop_if(|byte| *byte == b'\n');
        Ok(OsString::from_vec(out).into())
    }

    /// Splits `-z` output into its records.
    pub fn records(self) -> Result<Vec<Vec<u8>>> {
        let out = self.bytes()?;
        Ok(out
            .split(|&byte| byte == 0)
            .filter(|record| !record.is_empty())
            .map(<[u8]>::to_vec)
            .collect())
    }

    /// Splits `-z` output into paths.
    pub fn paths(self) -> Result<Vec<RepoPath>> {
        self.records()?.iter().map(RepoPath::new).collect()
    }
}
