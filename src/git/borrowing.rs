//! A throwaway git folder that reads a repository's objects where they lie.

use std::path::Path;

use super::{Id, Objects, Repo};
use crate::{RepoPath, Result, files};

impl Objects {
    /// Sees all of `commit`, and copies only what the repository's own folder lacks: submodules,
    /// and the blobs of a partial clone. Each object is checked against its name when it is read.
    pub fn over(dir: &Path, repo: &Repo, commit: Id) -> Result<Self> {
        Self::create(dir, commit.format())?;
        let shared = repo.common_dir.join("objects");
        let line = [shared.as_os_str().as_encoded_bytes(), b"\n"].concat();
        files::write(&dir.join("objects/info/alternates"), line)?;
        let objects = Self::open(dir)?;
        objects.borrow_commit(repo, commit)?;
        Ok(objects)
    }
}

impl Repo {
    /// The paths at which the index differs from a commit.
    pub fn staged_since(&self, commit: Id) -> Result<Vec<RepoPath>> {
        let diff = ["diff-index", "--cached", "-z", "--name-only", "--no-renames"];
        self.git().args(diff).args([&commit.to_string(), "--"]).paths()
    }
}
