//! The few rooms that a repository keeps, since making a copy and a cold build cost the most.

use std::path::PathBuf;
use std::time::Duration;

use super::Room;
use super::folder::RoomRecord;
use super::slot::Slot;
use crate::envelope::SealedTree;
use crate::git::Filters;
use crate::{RepoPath, Result};

/// Rooms beyond this many are made when all are busy, and removed after use.
const KEPT: usize = 3;
const UNUSED_FOR: Duration = Duration::from_secs(14 * 24 * 3600);

/// The folder that holds a repository's rooms.
pub struct Pool(pub PathBuf);

impl Pool {
    /// A room that holds `tree`, for the caller alone. It must be reset before use.
    pub fn take<'a>(
        &self,
        tree: SealedTree<'a>,
        envelope: &RepoPath,
        filters: &'a Filters,
    ) -> Result<Room<'a>> {
        let mut kept: Vec<Slot> = (0..KEPT).map(|number| Slot::new(&self.0, number)).collect();
        // One that fits, then an empty one, then the one that has stood longest.
        kept.sort_by_cached_key(|slot| match RoomRecord::read(slot) {
            Some(record) if record.fits(tree.id, envelope) => (0, Duration::ZERO),
            None => (1, Duration::ZERO),
            Some(_) => (2, Duration::MAX - slot.idle().unwrap_or_default()),
        });
        let mut numbers = kept.into_iter().map(|slot| slot.number).chain(KEPT..);
        loop {
            let slot = Slot::new(&self.0, numbers.next().unwrap_or_default());
            if let Some(lock) = slot.claim()? {
                let temporary = slot.number >= KEPT;
                return Room::enter(slot, lock, temporary, tree, envelope, filters);
            }
        }
    }

    /// Removes the idle rooms that a killed command left over, or that no one has used for two weeks.
    pub fn sweep(&self) -> Result<()> {
        self.remove_idle(|slot| {
            slot.number >= KEPT || slot.idle().is_none_or(|idle| idle > UNUSED_FOR)
        })
    }

    /// Removes every idle room, and with it whatever its last candidate left.
    pub fn clear(&self) -> Result<()> {
        self.remove_idle(|_| true)
    }

    fn remove_idle(&self, unwanted: impl Fn(&Slot) -> bool) -> Result<()> {
        for slot in Slot::all_in(&self.0)?.into_iter().filter(unwanted) {
            if let Some(_lock) = slot.claim()? {
                slot.clear()?;
            }
        }
        Ok(())
    }
}
