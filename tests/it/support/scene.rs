//! A scratch folder with its own repository, git identity and state folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_spike-seal");

pub struct Scene {
    _scratch: tempfile::TempDir,
    /// The folder above the repository; `$OUTSIDE` in scripts.
    pub root: PathBuf,
    /// `$REPO` in scripts.
    pub repo: PathBuf,
    pub env: BTreeMap<OsString, OsString>,
}

impl Scene {
    /// A repository with no commit. Scripts find the binary on `PATH` as `spike-seal`.
    pub fn new() -> Self {
        Self::with_init("")
    }

    pub fn with_init(flags: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("scene-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let repo = root.join("repo");
        let unwanted = [
            "GIT_",
            "GITHUB_",
            "CI",
            "SPIKE_SEAL",
            "PYTHONDONTWRITE",
            "CARGO_TARGET",
            "XDG_",
            "NO_COLOR",
        ];
        let wanted = |name: &OsString| {
            !unwanted.iter().any(|start| name.to_string_lossy().starts_with(start))
        };
        let env = std::env::vars_os().filter(|(name, _)| wanted(name)).collect();
        let mut scene = Self { _scratch: scratch, root: root.clone(), repo: repo.clone(), env };
        scene.write(
            "../gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n\
             [protocol \"file\"]\nallow = always\n[core]\nexcludesFile = /dev/null\n",
        );
        std::fs::create_dir_all(root.join("bin")).unwrap();
        std::fs::create_dir_all(root.join("tmp")).unwrap();
        std::os::unix::fs::symlink(BINARY, root.join("bin/spike-seal")).unwrap();
        scene.prepend_path(&root.join("bin"));
        scene.set("GIT_CONFIG_GLOBAL", root.join("gitconfig")).set("GIT_CONFIG_NOSYSTEM", "1");
        scene.set("SPIKE_SEAL_HOME", root.join("state")).set("TMPDIR", root.join("tmp"));
        scene.set("REPO", &repo).set("OUTSIDE", &root);
        scene.sh(&format!("git init -q {flags}"));
        scene
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn prepend_path(&mut self, dir: &Path) -> &mut Self {
        let rest = std::env::split_paths(&self.env[&OsString::from("PATH")]);
        let path = std::env::join_paths(std::iter::once(dir.to_owned()).chain(rest)).unwrap();
        self.set("PATH", path)
    }

    /// Writes a file, relative to the repository.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.repo.join(path);
        std::fs::create_dir_all(&self.repo).unwrap();
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&std::fs::read(self.repo.join(path)).unwrap()).into_owned()
    }

    pub fn commit_all(&self) -> &Self {
        self.sh("git add -A; git commit -qm start");
        self
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, dir: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(dir).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// Runs bash with `set -e` in `dir`, whatever comes of it.
    pub fn try_sh(&self, dir: &Path, script: &str) -> Ran {
        Ran::of(self.command("bash", dir).args(["-ec", script]))
    }

    /// Runs bash in the repository; it must succeed. Gives its output, trimmed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(&self.repo, script).exits(0).stdout.trim().to_owned()
    }

    /// Runs the binary in the repository.
    pub fn seal(&self, args: &[&str]) -> Ran {
        self.seal_in(&self.repo, args)
    }

    pub fn seal_in(&self, dir: &Path, args: &[&str]) -> Ran {
        Ran::of(self.command(BINARY, dir).args(args))
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts that the JSON result has a finding with this code.
    #[track_caller]
    pub fn finds(self, code: &str) -> Self {
        let found = self.json()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| finding["code"] == code);
        assert!(found, "no {code} in\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl From<std::process::Output> for Ran {
    fn from(done: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: done.status.code(), stdout: text(&done.stdout), stderr: text(&done.stderr) }
    }
}
