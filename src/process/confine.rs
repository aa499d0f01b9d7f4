//! Confines a child with Landlock, so that it can touch only what it was granted. A rule that the
//! kernel cannot enforce is an error.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::PathBuf;

use serde::Serialize;

use crate::error::Context;
use crate::{Error, Result};

/// The oldest Landlock that can refuse truncation (Linux 6.2).
pub const OLDEST_ABI: u32 = 3;
/// The oldest Landlock that can refuse TCP (Linux 6.7).
pub const TCP_ABI: u32 = 4;

/// Where POSIX semaphores and shared memory live.
pub const SHM: &str = "/dev/shm";

/// What may be done at and below a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Read, list and execute.
    Read,
    /// Everything but making devices.
    Write,
    /// Create, write and remove, but never read back.
    WriteOnly,
    /// Use files whose names are known, without listing or executing.
    Unlisted,
    /// Read, write and control a device.
    Device,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Grant {
    pub path: PathBuf,
    pub access: Access,
}

/// A finished ruleset, ready for any number of children.
pub struct Confinement {
    ruleset: OwnedFd,
    own_shm: Option<system::OwnShm>,
}

/// What a forked child needs in order to confine itself.
#[derive(Clone, Copy)]
pub(super) struct Entry(RawFd, Option<system::OwnShm>);

impl Confinement {
    /// Builds the rules for these grants, whose paths must exist. Without `network`, TCP is
    /// refused, and so is UDP on a kernel that can refuse it.
    ///
    /// Each child gets an empty `/dev/shm` if the host allows that. If not, it gets the host's own
    /// when `may_share` is set, and none otherwise.
    pub fn new(grants: &[Grant], network: bool, may_share: bool) -> Result<Self> {
        let abi = abi()?;
        if !network && abi < TCP_ABI {
            return Err(Error::new(format!("Landlock ABI {abi} cannot block the network"))
                .hint("use Linux 6.7 or later, or set `network = true` under [sandbox]"));
        }
        let (shm, mut grants) = (crate::files::resolve(SHM.as_ref()), grants.to_vec());
        // A new mount would hide what was granted there.
        let in_use = grants.iter().any(|grant| grant.path.starts_with(&shm));
        let own_shm = if in_use { Ok(None) } else { system::OwnShm::new(abi) };
        let own_shm = own_shm.context("cannot find out whether /dev/shm can be private")?;
        if own_shm.is_none() && may_share && shm.exists() {
            grants.push(Grant { path: shm, access: Access::Unlisted });
        }
        system::ruleset(abi, &grants, network).map(|ruleset| Self { ruleset, own_shm })
    }

    /// Returns whether each child has a private `/dev/shm`, which is removed when it exits.
    pub fn has_own_shm(&self) -> bool {
        self.own_shm.is_some()
    }

    /// Runs `probe` on a thread that is under these rules and has no capabilities.
    pub fn inside<T: Send>(&self, probe: impl FnOnce() -> T + Send) -> Result<T> {
        // A thread cannot have a user namespace, and the host's `/dev/shm` is closed to it anyway.
        let entry = Entry(self.ruleset.as_raw_fd(), None);
        let joined =
            std::thread::scope(|scope| scope.spawn(|| entry.enter().map(|()| probe())).join());
        let entered = joined.map_err(|_| Error::new("the confinement probe failed"))?;
        entered.map_err(|cause| unavailable(&format!("the kernel refused the rules: {cause}")))
    }

    pub(super) fn entry(&self) -> Entry {
        Entry(self.ruleset.as_raw_fd(), self.own_shm)
    }
}

impl Entry {
    /// Confines the calling thread for good. Async-signal-safe.
    pub(super) fn enter(self) -> std::io::Result<()> {
        self.1.map_or(Ok(()), |shm| shm.mount(self.0))?;
        system::enter(self.0)
    }
}

/// Returns the newest Landlock ABI that this kernel has whole, or an error if it is older than
/// [`OLDEST_ABI`]. A kernel with backports may report an ABI, and refuse part of it.
pub fn abi() -> Result<u32> {
    match system::abi() {
        Ok(reported) if reported >= OLDEST_ABI => {
            let whole = (OLDEST_ABI..=reported)
                .rev()
                .find(|&abi| system::ruleset(abi, &[], abi < TCP_ABI).is_ok());
            whole.ok_or_else(|| {
                unavailable(&format!("this kernel reports Landlock ABI {reported}, and refuses even the rules of ABI {OLDEST_ABI}"))
            })
        }
        Ok(abi) => Err(unavailable(&format!(
            "this kernel has Landlock ABI {abi}, and {OLDEST_ABI} is needed"
        ))),
        Err(cause) => Err(unavailable(&format!("Landlock is not available ({cause})"))),
    }
}

fn unavailable(why: &str) -> Error {
    Error::new(format!("cannot confine: {why}")).hint(
        "use Linux 6.2 or later with `landlock` in its `lsm=` list and its system calls allowed, \
         or pass --no-confine",
    )
}

#[cfg(target_os = "linux")]
#[path = "landlock.rs"]
mod system;

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;

    #[derive(Clone, Copy)]
    pub enum OwnShm {}

    impl OwnShm {
        pub fn new(_: u32) -> io::Result<Option<Self>> {
            Ok(None)
        }

        pub fn mount(self, _: std::os::fd::RawFd) -> io::Result<()> {
            match self {}
        }
    }

    pub fn abi() -> io::Result<u32> {
        Err(io::Error::other("this is not Linux"))
    }

    pub fn ruleset(_: u32, _: &[super::Grant], _: bool) -> crate::Result<std::os::fd::OwnedFd> {
        Err(super::unavailable("this is not Linux"))
    }

    pub fn enter(_: std::os::fd::RawFd) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
