//! How a repository that has been moved finds its store, which is named after the old path.

use std::path::Path;

use super::Store;
use super::tag::Tag;
use crate::Result;
use crate::error::Context;
use crate::files::{self, Lock};
use crate::git::Repo;
use crate::room::Pool;

impl Store {
    /// If `repo` had a store at another path, and nothing is kept in this one, makes that this one.
    pub(super) fn take_over(&self, repo: &Repo) -> Result<()> {
        let tag = Tag::read(&repo.common_dir).filter(|tag| tag.common_dir != repo.common_dir);
        let Some(tag) = tag else { return Ok(()) };
        let old = Self::named_after(self.home.clone(), &tag.common_dir);
        let is_unused =
            || ["spikes", "evidence", "series"].iter().all(|it| !self.dir.join(it).exists());
        // A copy has the same tag as its original, which keeps the store.
        let is_due = || {
            is_unused()
                && tag.twin_in(&old).exists()
                && Tag::read(&tag.common_dir).as_ref() != Some(&tag)
        };
        if !is_due() {
            return Ok(());
        }
        let _alone = Lock::exclusive(&self.home.join("moving.lock"))?;
        if !is_due() {
            return Ok(());
        }
        let is_shared = Tag::read(&tag.common_dir).is_some_and(|new| new.twin_in(&old).exists());
        let token = |id: &str| old.place(id).and_then(|place| place.owner);
        let is_ours = |id: &String| !is_shared || token(id).is_none_or(|it| it == tag.token);
        let (ours, others): (Vec<_>, _) = old.spike_ids()?.into_iter().partition(is_ours);
        Pool(old.rooms()).clear()?;
        ours.iter().try_for_each(|id| old.follow(id, &tag.common_dir, repo, self))?;
        files::remove(&self.dir)?;
        if is_shared {
            self.split_from(&old, &ours, &others)?;
        } else {
            std::fs::rename(&old.dir, &self.dir).cannot("move", &old.dir)?;
        }
        self.tag(repo);
        ours.iter().filter_map(|id| self.record(id).ok()).try_for_each(|it| self.renew_place(&it))
    }

    /// Another repository has used `old` since. Each keeps its own spikes, and a copy of the rest.
    fn split_from(&self, old: &Self, ours: &[String], others: &[String]) -> Result<()> {
        let mut scratch = tempfile::Builder::new();
        let scratch =
            scratch.prefix(files::PARTIAL).tempdir_in(&self.home).cannot("write to", &self.home)?;
        let copy = Self { home: self.home.clone(), dir: scratch.path().to_owned() };
        files::copy(&old.dir, &copy.dir)?;
        others.iter().try_for_each(|id| files::remove(&copy.spike_dir(id)))?;
        std::fs::rename(&copy.dir, &self.dir).cannot("move", &copy.dir)?;
        ours.iter().try_for_each(|id| files::remove(&old.spike_dir(id)))
    }

    /// Points one spike at the repository's new place, and at the store `new`.
    fn follow(&self, id: &str, old_common_dir: &Path, repo: &Repo, new: &Self) -> Result<()> {
        let Ok(mut record) = self.record(id) else { return Ok(()) };
        let moved_along =
            old_common_dir.parent().zip(repo.common_dir.parent()).and_then(|(old, new)| {
                Some(files::resolve(&new.join(record.repo.root.strip_prefix(old).ok()?)))
            });
        let root = moved_along.filter(|root| root.join(".git").exists());
        let root = root.unwrap_or_else(|| record.repo.root.clone());
        self.unregister(&record)?;
        record.move_to(Repo { root, common_dir: repo.common_dir.clone() });
        let ours = self.belongings(&record)?;
        if let Some((workspace, git_dir)) = ours.workspace.zip(ours.registration) {
            Repo::relink_worktree(&workspace, &git_dir)?;
        }
        self.save(&record)?;
        new.register(&record)
    }
}
