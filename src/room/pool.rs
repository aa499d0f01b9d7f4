//! The few rooms that a repository keeps, since making a copy and a cold build cost the most.

use std::path::PathBuf;
use std::time::Duration;

use super::Room;
use super::folder::RoomRecord;
use crate::envelope::SealedTree;
use crate::files::{self, Lock};
use crate::git::Filters;
use crate::{RepoPath, Result};

/// Rooms beyond this many are made when all are busy, and removed after use.
const KEPT: usize = 3;
const UNUSED_FOR: Duration = Duration::from_secs(14 * 24 * 3600);

/// The folder that holds a repository's rooms.
pub struct Pool(pub PathBuf);

impl Pool {
    fn slot(&self, number: usize) -> PathBuf {
        self.0.join(number.to_string())
    }

    fn claim(&self, number: usize) -> Result<Option<Lock>> {
        Lock::if_free(&self.slot(number).with_extension("lock"))
    }

    /// A room that holds `tree`, for the caller alone. It must be reset before use.
    pub fn take<'a>(
        &self,
        tree: SealedTree<'a>,
        envelope: &RepoPath,
        filters: &'a Filters,
    ) -> Result<Room<'a>> {
        let mut kept: Vec<(usize, Option<RoomRecord>)> =
            (0..KEPT).map(|number| (number, RoomRecord::read(&self.slot(number)))).collect();
        // One that fits, then an empty one, then the one that has stood longest.
        kept.sort_by_key(|(number, record)| match record {
            Some(record) if record.fits(tree.id, envelope) => (0, Duration::ZERO),
            None => (1, Duration::ZERO),
            Some(_) => {
                (2, Duration::MAX - RoomRecord::idle(&self.slot(*number)).unwrap_or_default())
            }
        });
        let mut numbers = kept.into_iter().map(|slot| slot.0).chain(KEPT..);
        loop {
            let number = numbers.next().unwrap_or_default();
            if let Some(lock) = self.claim(number)? {
                return Room::enter(
                    self.slot(number),
                    lock,
                    number >= KEPT,
                    tree,
                    envelope,
                    filters,
                );
            }
        }
    }

    /// Removes the idle rooms that a killed command left over, or that no one has used for two weeks.
    pub fn sweep(&self) -> Result<()> {
        self.remove_idle(|number| {
            number >= KEPT
                || RoomRecord::idle(&self.slot(number)).is_none_or(|idle| idle > UNUSED_FOR)
        })
    }

    /// Removes every idle room, and with it whatever its last candidate left.
    pub fn clear(&self) -> Result<()> {
        self.remove_idle(|_| true)
    }

    fn remove_idle(&self, unwanted: impl Fn(usize) -> bool) -> Result<()> {
        let numbers = files::list(&self.0)?
            .into_iter()
            .filter_map(|path| path.file_name()?.to_str()?.parse().ok());
        for number in numbers.filter(|&number| unwanted(number)) {
            if let Some(_lock) = self.claim(number)? {
                RoomRecord::erase(&self.slot(number))?;
                files::remove(&self.slot(number))?;
            }
        }
        Ok(())
    }
}
