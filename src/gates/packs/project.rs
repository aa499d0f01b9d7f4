//! The folder that `packs` works in, with its repository and its matrix.

use std::path::{Path, PathBuf};

use super::Matrix;
use crate::error::Context;
use crate::git::{Id, Repo};
use crate::{Error, RepoPath, Result, files};

const DEFAULT_MATRIX: &str = "ci/path-matrix.yml";

/// Where the packs live. Given a list of changed paths, a plain folder will do.
pub struct Project {
    pub(super) root: PathBuf,
    repo: Result<Repo>,
    /// The matrix that the user named: from the root if it lies below it.
    pub(super) chosen_matrix: Option<PathBuf>,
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

    pub(super) fn repo(&self) -> Result<&Repo> {
        self.repo.as_ref().map_err(Error::clone)
    }

    /// `None` outside a repository, and before its first commit.
    pub(super) fn head(&self) -> Result<Option<Id>> {
        self.repo.as_ref().map_or(Ok(None), |repo| repo.find_commit("HEAD"))
    }

    /// The files that a commit made now could hold.
    pub(super) fn files(&self) -> Result<Vec<RepoPath>> {
        let Ok(repo) = &self.repo else { return Ok(Vec::new()) };
        Ok([repo.tracked_paths()?, repo.untracked_paths()?].concat())
    }

    pub(super) fn matrix_path(&self) -> &Path {
        self.chosen_matrix.as_deref().unwrap_or(Path::new(DEFAULT_MATRIX))
    }

    /// The matrix as a path of the repository, unless it lies outside.
    pub(super) fn matrix_in_tree(&self) -> Option<RepoPath> {
        RepoPath::below(&self.root, &self.root.join(self.matrix_path()))
    }

    pub fn matrix(&self) -> Result<Matrix> {
        Matrix::load(&self.root, self.matrix_path())
    }

    /// Loads the matrix that the user named, or else the one at the path that a record gives.
    pub(super) fn matrix_for(&self, recorded_path: &str) -> Result<Matrix> {
        match self.chosen_matrix.is_some() || recorded_path.is_empty() {
            true => self.matrix(),
            false => Matrix::load(&self.root, Path::new(recorded_path)),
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
