//! A temporary git folder that reads a repository's objects through git's alternates.

use std::path::Path;

use super::{Id, Objects, Repo};
use crate::{Result, files};

impl Objects {
    /// Makes a git folder that can read all of `commit`. It copies only what `repo` lacks:
    /// submodules, and the blobs of a partial clone. Each object is checked against its name when
    /// it is read.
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
