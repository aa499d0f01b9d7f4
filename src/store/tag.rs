//! The file in a repository's git folder that says which store is its own.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Store;
use crate::format::Version;
use crate::git::Repo;
use crate::{Digest, files};

/// In the repository's git folder, so that it goes where that goes, and into no clone.
const TAG: &str = "spike-seal.json";

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Tag {
    schema: Version<1>,
    /// Where the git folder was.
    pub common_dir: PathBuf,
    /// The store has it too, so that a tag that someone else wrote can claim no store.
    pub token: Digest,
}

impl Tag {
    pub fn read(common_dir: &Path) -> Option<Self> {
        files::read_json(&common_dir.join(TAG)).ok()
    }

    pub fn twin_in(&self, store: &Store) -> PathBuf {
        store.dir.join("tokens").join(self.token.to_string())
    }
}

impl Store {
    /// Leaves word in the repository of where it is now. One that cannot be written to goes without.
    pub(crate) fn tag(&self, repo: &Repo) {
        self.note_whereabouts(repo);
        let is_current = |tag: Tag| tag.common_dir == repo.common_dir && tag.twin_in(self).exists();
        if !Tag::read(&repo.common_dir).is_some_and(is_current) {
            let token = Digest::of(fastrand::u128(..).to_le_bytes());
            let tag = Tag { schema: Version, common_dir: repo.common_dir.clone(), token };
            _ = files::write(&tag.twin_in(self), "")
                .and_then(|()| files::write_json(&repo.common_dir.join(TAG), &tag));
        }
    }
}
