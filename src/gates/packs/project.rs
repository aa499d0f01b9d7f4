//! The folder that `packs` works in, with its repository and its matrix.

use std::path::{Path, PathBuf};

use super::Matrix;
use crate::error::Context;
use crate::git::{Id, Repo};
use crate::{Error, RepoPath, Result, files};

const DEFAULT_MATRIX: &str = "ci/path-matrix.yml";

/// The project that holds the packs: a checkout, or a plain folder if the changed paths are given.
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

    /// Returns HEAD, or `None` outside a repository, and before its first commit.
    pub(super) fn head(&self) -> Result<Option<Id>> {
        self.repo.as_ref().map_or(Ok(None), |repo| repo.find_commit("HEAD"))
    }

    /// Lists the tracked files, and the untracked ones that are not ignored.
    pub(super) fn files(&self) -> Result<Vec<RepoPath>> {
        let Ok(repo) = &self.repo else { return Ok(Vec::new()) };
        Ok([repo.tracked_paths()?, repo.untracked_paths()?].concat())
    }

    pub(super) fn matrix_path(&self) -> &Path {
        self.chosen_matrix.as_deref().unwrap_or(Path::new(DEFAULT_MATRIX))
    }

    /// Returns the matrix's path in the repository, unless it lies outside.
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

    /// Returns the record's file. The default is in the git folder, so that the checkout stays
    /// clean.
    pub fn record_file(&self, named: Option<PathBuf>) -> Result<PathBuf> {
        named.map_or_else(|| self.repo()?.git_path("packs-record.json"), Ok)
    }

    pub fn is_repository(&self) -> bool {
        self.repo.is_ok()
    }
}
