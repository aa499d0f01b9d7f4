//! Keeps the rooms of all repositories under one size, by removing those that have stood longest.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::slot::Slot;
use crate::store::Store;
use crate::{Error, Result, disk};

const VARIABLE: &str = "SPIKE_SEAL_CACHE_SIZE";
const DEFAULT_BYTES: u64 = 4 << 30;
/// A room that only a candidate has changed is measured again if its use took this many times as long
/// as measuring does. A quicker proof cannot have written much.
const USE_PER_MEASURING: u32 = 50;

/// The limit on kept rooms, as it applies to one use of a room.
pub(super) struct Budget {
    bytes: u64,
    began: Instant,
}

impl Budget {
    /// Reads the limit from the environment. `None` if it is off.
    pub fn begin() -> Result<Option<Self>> {
        let typed = std::env::var_os(VARIABLE).unwrap_or_default();
        let bytes = match typed.to_string_lossy().trim() {
            "" => DEFAULT_BYTES,
            "off" => return Ok(None),
            size => disk::parse_size(size).ok_or_else(|| {
                Error::new(format!("{VARIABLE} is `{size}`, which is not a size"))
                    .hint("set it to one such as 500M or 10G, or to off")
            })?,
        };
        Ok(Some(Self { bytes, began: Instant::now() }))
    }

    /// Ends the use of the room in `used`, whose lock the caller holds, and so which stays.
    pub fn settle(&self, used: &Slot) -> Result<()> {
        if used.size().is_some_and(|size| self.began.elapsed() / USE_PER_MEASURING < size.took) {
            return Ok(());
        }
        let pools = Store::all()?.into_iter().map(|store| Slot::all_in(&store.rooms()));
        let mut slots: Vec<Slot> = pools.flatten().flatten().collect();
        // The room of a replay or of a known solution is not kept, and must push out none that is.
        let Some(at) = slots.iter().position(|slot| slot.dir == used.dir) else { return Ok(()) };
        let own = slots.swap_remove(at).measure();
        slots.sort_by_cached_key(|slot| Reverse(slot.idle().unwrap_or(Duration::MAX)));
        let sizes: Vec<u64> = slots.iter().map(size_of).collect();
        let mut total = sizes.iter().copied().fold(own, u64::saturating_add);
        for (slot, size) in slots.iter().zip(sizes) {
            if total > self.bytes
                && let Ok(Some(_lock)) = slot.claim()
                && slot.clear().is_ok()
            {
                total = total.saturating_sub(size);
            }
        }
        Ok(())
    }
}

/// A room's noted size. Without one it is measured now or, if it is in use, when that use ends.
fn size_of(slot: &Slot) -> u64 {
    let measured =
        || slot.claim().ok().flatten().filter(|_| slot.dir.exists()).map(|_lock| slot.measure());
    slot.size().map(|size| size.bytes).or_else(measured).unwrap_or(0)
}
