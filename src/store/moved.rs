//! How a repository that has been moved finds its store, which is named after the old path.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::Context;
use crate::files::{self, Lock};
use crate::format::Version;
use crate::git::Repo;
use crate::room::Pool;
use crate::{Digest, Result};

/// In the repository's git folder, so that it goes where that goes, and into no clone.
const TAG: &str = "spike-seal.json";

#[derive(PartialEq, Serialize, Deserialize)]
struct Tag {
    schema: Version<1>,
    /// Where the git folder was.
    common_dir: PathBuf,
    /// The store has it too, so that a tag that someone else wrote can claim no store.
    token: Digest,
}

impl Tag {
    fn read(common_dir: &Path) -> Option<Self> {
        files::read_json(&common_dir.join(TAG)).ok()
    }

    fn twin_in(&self, store: &Store) -> PathBuf {
        store.dir.join("tokens").join(self.token.to_string())
    }
}

impl Store {
    /// Leaves word in the repository of where it is now. One that cannot be written to goes without.
    pub(crate) fn tag(&self, repo: &Repo) {
        let is_current = |tag: Tag| tag.common_dir == repo.common_dir && tag.twin_in(self).exists();
        if !Tag::read(&repo.common_dir).is_some_and(is_current) {
            let token = Digest::of(fastrand::u128(..).to_le_bytes());
            let tag = Tag { schema: Version, common_dir: repo.common_dir.clone(), token };
            _ = files::write(&tag.twin_in(self), "")
                .and_then(|()| files::write_json(&repo.common_dir.join(TAG), &tag));
        }
    }

    /// If `repo` had a store at another path, makes that this store, which does not exist yet.
    pub(super) fn take_over(&self, repo: &Repo) -> Result<()> {
        let Some(tag) = Tag::read(&repo.common_dir) else { return Ok(()) };
        let old = Self::named_after(self.home.clone(), &tag.common_dir);
        // A copy has the same tag as its original, which keeps the store.
        let is_ours =
            || tag.twin_in(&old).exists() && Tag::read(&tag.common_dir).as_ref() != Some(&tag);
        if !is_ours() {
            return Ok(());
        }
        let _alone = Lock::exclusive(&self.home.join("moving.lock"))?;
        if is_ours() {
            Pool(old.rooms()).clear()?;
            old.spike_ids()?
                .iter()
                .try_for_each(|id| old.follow(id, &tag.common_dir, repo, self))?;
            std::fs::rename(&old.dir, &self.dir).cannot("move", &old.dir)?;
            self.tag(repo);
        }
        Ok(())
    }

    /// Points one spike at the repository's new place, and at the store `new`.
    fn follow(&self, id: &str, old_common_dir: &Path, repo: &Repo, new: &Self) -> Result<()> {
        let Ok(mut record) = self.record(id) else { return Ok(()) };
        let moved_along =
            old_common_dir.parent().zip(repo.common_dir.parent()).and_then(|(old, new)| {
                Some(files::resolve(&new.join(record.repo.root.strip_prefix(old).ok()?)))
            });
        let root =
            moved_along.filter(|root| root.join(".git").exists()).unwrap_or(record.repo.root);
        record.repo = Repo { root, common_dir: repo.common_dir.clone() };
        let ours = self.belongings(&record)?;
        if let Some((workspace, git_dir)) = ours.workspace.zip(ours.registration) {
            Repo::relink_worktree(&workspace, &git_dir)?;
            self.note_place(&record)?;
        }
        self.save(&record)?;
        new.register(&record)
    }
}
