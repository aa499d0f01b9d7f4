//! Which repository a store belongs to, and whether that is still there.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Store;
use crate::files;
use crate::format::Version;
use crate::git::Repo;

pub(super) const NOTE: &str = "repository.json";

/// Where a store's repository was last seen.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Whereabouts {
    schema: Version<1>,
    common_dir: PathBuf,
    /// The top of its file system. `None` if only a spike's record tells of the repository.
    mount_point: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Presence {
    Here,
    /// It was deleted or moved, which look the same from here.
    Gone,
    /// Its disk is not mounted, or its path cannot be read.
    Unreachable,
}

impl Whereabouts {
    /// The repository as its user knows it: the checkout, or else the git folder.
    pub fn path(&self) -> &Path {
        let git_dir = &self.common_dir;
        git_dir.parent().filter(|_| git_dir.ends_with(".git")).unwrap_or(git_dir)
    }

    pub fn presence(&self) -> Presence {
        match files::if_present(self.common_dir.symlink_metadata()) {
            Ok(Some(_)) => Presence::Here,
            Ok(None) if self.is_mounted() => Presence::Gone,
            _ => Presence::Unreachable,
        }
    }

    fn is_mounted(&self) -> bool {
        match &self.mount_point {
            Some(top) => mount_point(top).as_ref() == Some(top),
            // An empty folder is what an unmounted disk leaves.
            None => {
                let nearest = self.common_dir.ancestors().find(|folder| folder.exists());
                nearest.is_some_and(|it| files::list(it).is_ok_and(|inside| !inside.is_empty()))
            }
        }
    }
}

/// The highest folder above `path` that is on the same device.
fn mount_point(path: &Path) -> Option<PathBuf> {
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    let own = device(path)?;
    path.ancestors().take_while(|folder| device(folder) == Some(own)).last().map(Path::to_owned)
}

impl Store {
    /// Notes where the repository is. A store that goes without is only harder to collect.
    pub(super) fn note_whereabouts(&self, repo: &Repo) {
        let (common_dir, file) = (repo.common_dir.clone(), self.dir.join(NOTE));
        let now =
            Whereabouts { schema: Version, mount_point: mount_point(&common_dir), common_dir };
        if files::read_json(&file).ok().as_ref() != Some(&now) {
            _ = files::write_json(&file, &now);
        }
    }

    /// Reads the note or, in the store of an earlier release, a spike's record. Only the path that the
    /// store is named after is believed.
    pub(super) fn whereabouts(&self) -> Option<Whereabouts> {
        let ids = [self.spike_ids(), self.closed_ids()].into_iter().flatten().flatten();
        let recorded = ids.filter_map(|id| self.record(&id).ok()).map(|record| Whereabouts {
            schema: Version,
            common_dir: record.repo.common_dir,
            mount_point: None,
        });
        let mut all = files::read_json(&self.dir.join(NOTE)).into_iter().chain(recorded);
        all.find(|it| Self::named_after(self.home.clone(), &it.common_dir).dir == self.dir)
    }
}
