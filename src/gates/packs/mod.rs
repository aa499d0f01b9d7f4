//! Every changed path must be owned by a pack of tests, and only those packs run.

mod admit;
mod attempt;
mod base;
mod breadth;
mod chain;
mod changed;
mod draft;
mod fnmatch;
mod hook;
mod index;
mod matrix;
mod push;
mod quarantine;
mod record;
mod report;
mod run;

use std::path::{Path, PathBuf};

use serde::Serialize;

pub use admit::admit;
pub use breadth::self_test;
pub use changed::{Changed, Source};
pub use draft::{Draft, draft};
pub use fnmatch::Glob;
pub use hook::{Installed, install_hook};
pub use matrix::{Matrix, Unmapped};
pub use push::check_push;
pub use record::{Attempt, PackResult, Record, Status};
pub use run::run;

use crate::error::Context;
use crate::git::{Id, Repo};
use crate::{Error, RepoPath, Result, files};

const DEFAULT_MATRIX: &str = "ci/path-matrix.yml";

/// One reason to refuse.
#[derive(Debug, Clone, Serialize)]
pub struct Objection {
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RepoPath>,
    pub message: String,
}

impl Objection {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, path: None, message: message.into() }
    }

    fn about(self, path: &RepoPath) -> Self {
        Self { path: Some(path.clone()), ..self }
    }
}

/// Where the packs live. Given a list of changed paths, a plain folder will do.
pub struct Project {
    root: PathBuf,
    repo: Result<Repo>,
    /// The matrix that the user named: from the root if it lies below it.
    chosen_matrix: Option<PathBuf>,
}

impl Project {
    pub fn find(matrix: Option<&Path>) -> Result<Self> {
        let here = std::env::current_dir().context("cannot tell the current folder")?;
        let repo = Repo::discover(&here);
        let root = match &repo {
            Ok(repo) => repo.root.clone(),
            Err(error) if here.ancestors().any(|dir| dir.join(".git").exists()) => {
                return Err(error.clone());
            }
            Err(_) => here,
        };
        let from_root =
            |file: PathBuf| file.strip_prefix(&root).map_or(file.clone(), Path::to_owned);
        let chosen_matrix = matrix.map(files::resolve).map(from_root);
        Ok(Self { root, repo, chosen_matrix })
    }

    fn repo(&self) -> Result<&Repo> {
        self.repo.as_ref().map_err(Error::clone)
    }

    /// `None` outside a repository, and before its first commit.
    fn head(&self) -> Result<Option<Id>> {
        self.repo.as_ref().map_or(Ok(None), |repo| repo.find_commit("HEAD"))
    }

    /// The files that a commit made now could hold.
    fn files(&self) -> Result<Vec<RepoPath>> {
        let Ok(repo) = &self.repo else { return Ok(Vec::new()) };
        Ok([repo.tracked_paths()?, repo.untracked_paths()?].concat())
    }

    fn matrix_path(&self) -> &Path {
        self.chosen_matrix.as_deref().unwrap_or(Path::new(DEFAULT_MATRIX))
    }

    /// The matrix as a path of the repository, unless it lies outside.
    fn matrix_in_tree(&self) -> Option<RepoPath> {
        RepoPath::below(&self.root, &self.root.join(self.matrix_path()))
    }

    pub fn matrix(&self) -> Result<Matrix> {
        Matrix::load(&self.root, self.matrix_path())
    }

    /// The matrix that the user named, or else the one that the record was made from.
    fn matrix_for(&self, record: &Record) -> Result<Matrix> {
        match self.chosen_matrix.is_some() || record.matrix_path.is_empty() {
            true => self.matrix(),
            false => Matrix::load(&self.root, Path::new(&record.matrix_path)),
        }
    }

    /// The record's file. Unless named, it is in the git folder, where it dirties nothing.
    pub fn record_file(&self, named: Option<PathBuf>) -> Result<PathBuf> {
        named.map_or_else(|| self.repo()?.git_path("packs-record.json"), Ok)
    }

    pub fn is_repository(&self) -> bool {
        self.repo.is_ok()
    }
}
