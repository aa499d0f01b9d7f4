//! The numbered place of one room in a pool: its lock, its size, and how long it has stood idle.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::temporary::short_tmp;
use crate::Result;
use crate::disk::{self, Meter};
use crate::files::{self, Lock};
use crate::format::Version;

/// What a room took on disk when it was last measured.
#[derive(Serialize, Deserialize)]
pub(super) struct Size {
    schema: Version<1>,
    pub bytes: u64,
    /// How long the measuring took.
    pub took: Duration,
}

/// The folder of a room, which need not exist. Only the holder of its lock may change it.
pub(crate) struct Slot {
    pub number: usize,
    pub dir: PathBuf,
}

impl Slot {
    pub fn new(pool: &Path, number: usize) -> Self {
        Self { number, dir: pool.join(number.to_string()) }
    }

    /// The slots of `pool` that hold a folder.
    pub fn all_in(pool: &Path) -> Result<Vec<Self>> {
        let numbered = |path: PathBuf| {
            let slot = Self::new(pool, path.file_name()?.to_str()?.parse().ok()?);
            (slot.dir == path && disk::is_folder(&path)).then_some(slot)
        };
        Ok(files::list(pool)?.into_iter().filter_map(numbered).collect())
    }

    pub fn lock_file(&self) -> PathBuf {
        self.dir.with_extension("lock")
    }

    /// Takes its lock, unless the room is in use.
    pub fn claim(&self) -> Result<Option<Lock>> {
        Lock::if_free(&self.lock_file())
    }

    /// The file that says what the room holds. Its time is that of the last use.
    pub(super) fn record_file(&self) -> PathBuf {
        self.dir.join("room.json")
    }

    pub(super) fn idle(&self) -> Option<Duration> {
        files::age(&self.record_file())
    }

    fn size_file(&self) -> PathBuf {
        self.dir.join("size.json")
    }

    pub(super) fn size(&self) -> Option<Size> {
        files::read_json(&self.size_file()).ok()
    }

    pub(super) fn forget_size(&self) -> Result<()> {
        files::remove(&self.size_file())
    }

    /// Walks the room, and returns its size. That is noted too, unless the disk is full.
    pub(super) fn measure(&self) -> u64 {
        let (started, bytes) = (Instant::now(), Meter::default().used(&self.dir));
        let size = Size { schema: Version, bytes, took: started.elapsed() };
        _ = files::write_json(&self.size_file(), &size);
        bytes
    }

    /// The room's folder, and its `TMPDIR` if a killed command left that behind.
    pub fn folders(&self) -> Vec<PathBuf> {
        let is_ours = |tmp: &PathBuf| {
            let user = rustix::process::geteuid().as_raw();
            tmp.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
        };
        Some(short_tmp(&self.dir)).filter(is_ours).into_iter().chain([self.dir.clone()]).collect()
    }

    /// Removes the room. Its record goes first, so that a part of it is never taken for the whole.
    pub fn clear(&self) -> Result<()> {
        files::remove(&self.record_file())?;
        self.folders().iter().try_for_each(|folder| files::remove(folder))
    }
}
