//! Each test runner, really run, on the reports that are easy to misread.

mod cargo;
mod ctest;
mod go;
mod gradle;
mod maven;
mod meson;
mod nextest;
mod node;
mod node_canary;
mod node_commands;
mod pytest;
mod rewritten;
mod unittest;

use std::path::PathBuf;

use crate::support::{Ran, Scene};

/// A project, and the flags with which `init` is to seal it.
pub struct Exam {
    pub scene: Scene,
    flags: Vec<String>,
}

/// An exam that is locked, with a spike open on it.
pub struct Spike {
    pub scene: Scene,
    pub workspace: PathBuf,
    /// What `lock --json` printed.
    pub locked: serde_json::Value,
}

impl Exam {
    /// Writes `files`, each a path and its content. `init` suggests the proof unless one is given.
    pub fn new(scene: Scene, files: &[(&str, &str)], freeze: &str, allow: &str) -> Self {
        files.iter().for_each(|(path, content)| _ = scene.write(path, content));
        Self { scene, flags: ["--freeze", freeze, "--allow", allow].map(str::to_owned).into() }
    }

    pub fn proof(mut self, command: &str) -> Self {
        self.flags.extend(["--proof", command].map(str::to_owned));
        self
    }

    /// Commits the project, runs `init`, and gives whatever `lock --json` does.
    #[track_caller]
    pub fn try_lock(&self) -> Ran {
        let flags = self.flags.iter().map(String::as_str);
        self.scene
            .commit_all()
            .seal(&["init"].into_iter().chain(flags).collect::<Vec<_>>())
            .exits(0);
        self.scene.seal(&["lock", "--json"])
    }

    #[track_caller]
    pub fn open(self) -> Spike {
        let locked = self.try_lock().exits(0).json();
        let workspace = self.scene.sh("spike-seal open").into();
        Spike { scene: self.scene, workspace, locked }
    }
}

impl Spike {
    /// Writes one file of the workspace, and runs `verify --json`.
    pub fn verify(&self, path: &str, content: &str) -> Ran {
        self.scene.write(self.workspace.join(path), content).seal(&["verify", "--json"])
    }

    /// Asserts that this edit passes, judged test by test, with just so many tests passing.
    #[track_caller]
    pub fn passes(&self, path: &str, content: &str, passed: u64) {
        let proof = self.verify(path, content).exits(0).json()["proof"].take();
        assert_eq!((&proof["judged_by"], &proof["passed"]), (&"test".into(), &passed.into()));
    }

    /// Asserts that this edit fails with this finding.
    #[track_caller]
    pub fn fails(&self, path: &str, content: &str, code: &str) {
        self.verify(path, content).exits(1).finds(code);
    }
}
