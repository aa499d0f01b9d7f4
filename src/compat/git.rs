//! Methods of `git::Repo`.

use std::path::Path;

use crate::git::{Advance, Id, Repo, ScratchIndex};
use crate::{RepoPath, Result};

impl Repo {
    /// Returns the tree that committing `paths` as they are on disk would give. The index is not
    /// touched.
    pub fn draft_tree(&self, paths: &[RepoPath]) -> Result<Id> {
        let index = ScratchIndex::copy_of(self)?;
        index.stage(paths).and_then(|()| index.tree())
    }

    /// Stages `paths`, ignored or not, and gives the tree that the index now holds.
    pub fn stage(&self, paths: &[RepoPath]) -> Result<Id> {
        self.stage_paths(paths)?;
        self.git().arg("write-tree").id()
    }

    /// Commits the index with the user's hooks and signing, or signed with the SSH key `sign`.
    pub fn commit_index(&self, message: &str, sign: Option<&Path>) -> Result<Id> {
        let git = self.signing_with(sign).set("gc.auto=0").set("maintenance.auto=false");
        git.args(["commit", "-q", "--cleanup=whitespace", "-m", message]).run()?;
        self.head()
    }

    /// Moves the branch back from `from` to `to`, leaving the files as they are.
    pub fn undo_commit(&self, from: Id, to: Id) -> Result<()> {
        self.move_head(from, to, "spike-seal: undo")
    }

    /// Moves the branch and the files forward to `commit`. Git refuses to overwrite local edits.
    pub fn fast_forward(&self, commit: Id) -> Result<()> {
        self.advance(&Advance { from: self.head()?, to: commit, kept: vec![], replaced: vec![] })
    }
}
