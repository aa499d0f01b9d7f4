//! A proof's own folders: a short `TMPDIR`, and the caches that it finds warm there and in its home.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::runners::files::warm_caches;
use crate::sandbox::toolchains::name_starts;
use crate::{Digest, Result, files};

/// What the sandbox and the toolchains put in a private home, which says nothing of the tests.
const OF_TOOLS: &[&str] =
    &[".cache", ".cargo", ".config", ".gitconfig", ".gradle", ".local", ".m2", ".npm", "go"];

/// Where a room's `TMPDIR` is. It is short, since a Unix socket's path has about 100 bytes, and
/// the same each time, since caches hold it.
pub fn short_tmp(room: &Path) -> PathBuf {
    let digest = Digest::of(room.as_os_str().as_encoded_bytes()).to_string();
    files::resolve(&std::env::temp_dir()).join(format!("proof-{}", &digest[..10]))
}

/// The folders of one trial.
pub struct OwnFolders {
    pub home: PathBuf,
    pub tmp: PathBuf,
}

impl OwnFolders {
    /// Makes them empty. `private` is the trial's folder in the room.
    pub fn make(room: &Path, private: &Path) -> Self {
        let short = short_tmp(room);
        // Anyone may have taken that name. Then the longer one serves.
        let is_ours =
            files::remove(&short).is_ok() && DirBuilder::new().mode(0o700).create(&short).is_ok();
        Self { home: private.join("home"), tmp: if is_ours { short } else { private.join("tmp") } }
    }

    fn each(&self) -> [(&'static str, &Path); 2] {
        [("home", &self.home), ("tmp", &self.tmp)]
    }

    /// Whether the home holds something that the tests may have left for their next run.
    pub fn has_state(&self) -> bool {
        let is_tools = |it: &PathBuf| OF_TOOLS.iter().any(|name| it.ends_with(name));
        !files::list(&self.home).is_ok_and(|inside| inside.iter().all(is_tools))
    }

    /// Copies in the caches that [`Self::keep_caches`] left in `store`.
    pub fn warm_from(&self, store: &Path) -> Result<()> {
        let kept = self.each().into_iter().filter(|(name, _)| store.join(name).is_dir());
        kept.into_iter().try_for_each(|(name, folder)| files::copy(&store.join(name), folder))
    }

    /// After a run of the sealed tree: copies its caches to `store`.
    pub fn keep_caches(&self, store: &Path) -> Result<()> {
        for (name, folder) in self.each() {
            for inner in warm_caches().filter_map(|it| Path::new(it).strip_prefix(name).ok()) {
                let above = inner.parent().unwrap_or(inner);
                let start = inner.file_name().unwrap_or_default().to_string_lossy();
                let parent = folder.join(above);
                // The tests may have left anything here, and nothing behind a link is ours.
                if !parent.is_dir() || !files::resolve(&parent).starts_with(files::resolve(folder))
                {
                    continue;
                }
                for cache in files::list(&parent)?.iter().filter(|it| name_starts(it, &start)) {
                    let kept =
                        store.join(name).join(above).join(cache.file_name().unwrap_or_default());
                    files::remove(&kept)?;
                    files::copy(cache, &kept)?;
                }
            }
        }
        Ok(())
    }
}
