//! Seals that are on no branch. Each checkout keeps the latest of an envelope under a ref of its own.

use crate::envelope::SEAL;
use crate::git::{Id, Repo};
use crate::{Digest, RepoPath, Result};

/// The last line of such a seal's commit message.
pub(crate) const DETACHED_TRAILER: &str = "Spike-Detached: yes";

/// The ref of one envelope in one checkout.
pub(crate) struct DetachedRef<'a> {
    repo: &'a Repo,
    envelope: &'a RepoPath,
    pub name: String,
}

impl<'a> DetachedRef<'a> {
    pub fn of(repo: &'a Repo, envelope: &'a RepoPath) -> Self {
        // Not under refs/worktree, whose commits `git gc` in another worktree may drop.
        let linked = Repo::linked_git_folder(&repo.root).filter(|it| *it != repo.common_dir);
        let worktree = linked.as_deref().and_then(|it| it.file_name()).unwrap_or_default();
        let key = Digest::of([worktree.as_encoded_bytes(), envelope.as_bytes()].join(&0));
        Self { repo, envelope, name: format!("refs/spike-seal/{}", key.short()) }
    }

    /// The seal and its parent, unless the branch has gained another seal since it was made.
    pub fn current(&self, head: Id) -> Result<Option<(Id, Id)>> {
        let Some(seal) = self.repo.find_commit(&self.name)? else { return Ok(None) };
        let parent = self.repo.commit(&format!("{seal}^"))?;
        let seal_at = |commit| self.repo.object_at(commit, &self.envelope.join(SEAL));
        let on_branch = seal_at(head)?;
        Ok((on_branch.is_none() || on_branch == seal_at(parent)?).then_some((seal, parent)))
    }

    pub fn set(&self, seal: Id) -> Result<()> {
        self.repo.set_ref(&self.name, Some(seal))
    }

    /// Removes the ref if `is_meant` takes the seal that it names.
    pub fn remove_if(&self, is_meant: impl FnOnce(&Id) -> bool) -> Result<()> {
        let found = self.repo.find_commit(&self.name)?.filter(is_meant);
        found.map_or(Ok(()), |_| self.repo.set_ref(&self.name, None))
    }
}
