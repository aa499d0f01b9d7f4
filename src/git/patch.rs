//! Applying a patch to a tree, in a git folder that is thrown away afterwards.

use std::path::Path;

use super::{Id, Objects, Repo};
use crate::{Result, files};

impl Repo {
    /// The patch of what `commit` has changed since it parted from `base`.
    pub(crate) fn patch_since(&self, base: Id, commit: Id) -> Result<Vec<u8>> {
        let from = self.merge_bases(base, commit)?.first().copied().unwrap_or(base);
        let git = self.git().args(["diff-tree", "-p", "--binary", "--no-renames"]);
        git.args([from.to_string(), commit.to_string()]).bytes()
    }
}

impl Objects {
    /// Makes a git folder at `dir` that can read these objects, and keeps its own apart.
    pub(crate) fn overlay(&self, dir: &Path, like: Id) -> Result<Self> {
        Self::create(dir, like.format())?;
        let shared = self.dir().join("objects");
        files::write(&dir.join("objects/info/alternates"), shared.as_os_str().as_encoded_bytes())?;
        // The commits of submodules have no parents here.
        let shallow = self.dir().join("shallow");
        if shallow.exists() {
            files::copy(&shallow, &dir.join("shallow"))?;
        }
        Self::open(dir)
    }

    /// Stores `tree` with a patch applied.
    pub(crate) fn apply(&self, tree: Id, patch: &[u8]) -> Result<Id> {
        let scratch = self.scratch()?;
        let git = || self.git().index(&scratch.path().join("index"));
        git().args(["read-tree", &tree.to_string()]).run()?;
        let flags = ["--cached", "--whitespace=nowarn", "--ignore-whitespace"];
        git().arg("apply").args(flags).stdin(patch).run()?;
        git().arg("write-tree").id()
    }
}
