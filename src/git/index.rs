//! The user's index, and copies of it in which a commit is drafted.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Git, Id, Repo};
use crate::error::Context;
use crate::{RepoPath, Result, files};

/// A copy of the index, to put back if a commit is refused.
pub struct SavedIndex {
    file: PathBuf,
    content: Option<Vec<u8>>,
}

impl SavedIndex {
    pub fn restore(&self) -> Result<()> {
        match &self.content {
            Some(content) => files::replace(&self.file, content),
            None => files::remove(&self.file),
        }
    }
}

/// A copy of the index that can be changed in its place.
pub(crate) struct ScratchIndex {
    repo: Repo,
    folder: tempfile::TempDir,
}

impl ScratchIndex {
    pub fn copy_of(repo: &Repo) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let (real, index) = (repo.git_path("index")?, Self { repo: repo.clone(), folder });
        match real.exists() {
            // With its time, by which git knows which entries it may trust.
            true => files::copy(&real, &index.file())?,
            false => index.git().args(["read-tree", "HEAD"]).run()?,
        }
        Ok(index)
    }

    /// An index of HEAD with `paths` as they are on disk, whatever else is staged.
    pub fn of_only(repo: &Repo, paths: &[RepoPath]) -> Result<Self> {
        let (index, head) = (Self::copy_of(repo)?, repo.head()?);
        let (mut others, wanted) = (repo.staged_since(head)?, BTreeSet::from_iter(paths));
        others.retain(|path| !wanted.contains(path));
        reset(index.git(), head, &others)?;
        index.stage(paths).map(|()| index)
    }

    pub fn stage(&self, paths: &[RepoPath]) -> Result<()> {
        stage(self.git(), paths)
    }

    pub fn tree(&self) -> Result<Id> {
        self.git().arg("write-tree").id()
    }

    pub(super) fn file(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    fn git(&self) -> Git {
        self.repo.git().frugal().index(&self.file()).set("core.splitIndex=false")
    }
}

impl Repo {
    pub fn save_index(&self) -> Result<SavedIndex> {
        let file = self.git_path("index")?;
        Ok(SavedIndex {
            content: files::if_present(std::fs::read(&file)).cannot("read", &file)?,
            file,
        })
    }

    /// Stages `paths` as they are on disk, ignored or not.
    pub(crate) fn stage_paths(&self, paths: &[RepoPath]) -> Result<()> {
        stage(self.git().frugal(), paths)
    }
}

fn stage(git: Git, paths: &[RepoPath]) -> Result<()> {
    git.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
        .stdin_paths(paths)
        .run()
}

/// Sets the index entries of `paths` to those of a commit. No file changes.
pub(super) fn reset(git: Git, to: Id, paths: &[RepoPath]) -> Result<()> {
    on_paths(git.args(["reset", "-q", &to.to_string()]), paths)
}

/// Sets both the index entries and the files of `paths` to those of a commit.
pub(super) fn restore(git: Git, to: Id, paths: &[RepoPath]) -> Result<()> {
    on_paths(git.args(["restore", "--staged", "--worktree", "--source", &to.to_string()]), paths)
}

fn on_paths(git: Git, paths: &[RepoPath]) -> Result<()> {
    // To git, no path means every path.
    if paths.is_empty() {
        return Ok(());
    }
    let git = git.env("GIT_LITERAL_PATHSPECS", "1");
    git.args(["--pathspec-from-file=-", "--pathspec-file-nul"]).stdin_paths(paths).run()
}
