//! Confines a child with Landlock, so that it can touch only what it was granted. A rule that the
//! kernel cannot enforce is an error.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::door::Door;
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

/// What a confined child can reach of the network.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    All,
    /// Nothing but a loopback of its own, where the host can give one.
    Nothing {
        /// But for this port of ours.
        door: Option<&'a Arc<Door>>,
        /// Paths whose links must still lead to what is granted, though the rest is out of sight.
        named: &'a [PathBuf],
    },
}

/// A finished ruleset, ready for any number of children.
pub struct Confinement {
    /// Kept open for `entry`.
    _ruleset: OwnedFd,
    entry: Entry,
}

/// What a forked child needs in order to confine itself.
#[derive(Clone)]
pub(super) struct Entry {
    ruleset: RawFd,
    own_shm: Option<system::OwnShm>,
    barrier: Option<Arc<system::Barrier>>,
    door: Option<Arc<Door>>,
}

const NO_BARRIER: &str = "cannot close the network";

impl Confinement {
    /// Builds the rules for these grants, whose paths must exist. Without `network`, a child can
    /// reach nothing outside its sandbox, by any protocol.
    ///
    /// Each child gets an empty `/dev/shm` if the host allows that. If not, it gets the host's own
    /// when `may_share` is set, and none otherwise.
    pub fn new(grants: &[Grant], network: bool, may_share: bool) -> Result<Self> {
        Self::reaching(
            grants,
            if network { Reach::All } else { Reach::Nothing { door: None, named: &[] } },
            may_share,
        )
    }

    pub(crate) fn reaching(grants: &[Grant], reach: Reach<'_>, may_share: bool) -> Result<Self> {
        let abi = abi()?;
        let (door, named) = match reach {
            Reach::All => (None, None),
            Reach::Nothing { door, named } => (door.cloned(), Some(named)),
        };
        let only_port = door.as_ref().filter(|door| door.is_shared()).map(|door| door.port);
        if only_port.is_some() && abi < TCP_ABI {
            return Err(Error::new(format!(
                "{NO_BARRIER}: this host allows no namespace, and Landlock ABI {abi} cannot limit TCP"
            ))
            .hint("use Linux 6.7 or later, or a host that allows user namespaces"));
        }
        let (shm, mut grants) = (crate::files::resolve(SHM.as_ref()), grants.to_vec());
        // A new mount would hide what was granted there.
        let in_use = grants.iter().any(|grant| grant.path.starts_with(&shm));
        let own_shm = if in_use { Ok(None) } else { system::OwnShm::new(abi) };
        let own_shm = own_shm.context("cannot find out whether /dev/shm can be private")?;
        if own_shm.is_none() && may_share && shm.exists() {
            grants.push(Grant { path: shm, access: Access::Unlisted });
        }
        let paths: Vec<&Path> = grants.iter().map(|grant| grant.path.as_path()).collect();
        let barrier =
            named.map(|named| system::Barrier::new(&paths, named, door.is_some()).map(Arc::new));
        let barrier = barrier.transpose().context(NO_BARRIER)?;
        let ruleset = system::ruleset(abi, &grants, only_port)?;
        let entry = Entry { ruleset: ruleset.as_raw_fd(), own_shm, barrier, door };
        Ok(Self { _ruleset: ruleset, entry })
    }

    /// Returns whether each child has a private `/dev/shm`, which is removed when it exits.
    pub fn has_own_shm(&self) -> bool {
        self.entry.own_shm.is_some()
    }

    /// Runs `probe` on a thread that is under these rules and has no capabilities.
    pub fn inside<T: Send>(&self, probe: impl FnOnce() -> T + Send) -> Result<T> {
        // A thread cannot have a user namespace, and the host's `/dev/shm` is closed to it anyway.
        let barrier =
            self.entry.barrier.as_ref().map(|_| system::Barrier::without_namespaces(false));
        let barrier = barrier.transpose().context(NO_BARRIER)?.map(Arc::new);
        let entry = Entry { own_shm: None, barrier, door: None, ..self.entry };
        let joined =
            std::thread::scope(|scope| scope.spawn(|| entry.enter().map(|()| probe())).join());
        let entered = joined.map_err(|_| Error::new("the confinement probe failed"))?;
        entered.map_err(|cause| unavailable(&format!("the kernel refused the rules: {cause}")))
    }

    /// Returns an error unless a child under these rules fails to reach listeners that a free one
    /// reaches. One of them is put in `folder`, which must be empty and not granted.
    pub(crate) fn prove_cut_off(&self, folder: &Path) -> Result<()> {
        const UNPROVED: &str = "cannot prove that the network is closed";
        let entry = Entry { door: None, ..self.entry() };
        // SAFETY: `enter` is async-signal-safe.
        let open = unsafe { system::open_ways(folder, || entry.enter()) };
        match &open.context(UNPROVED)?[..] {
            [] => Ok(()),
            open => Err(Error::new(format!(
                "the network should be closed, and a listener outside was reached by {}",
                open.join(", ")
            ))
            .hint("use another host, or leave the network open")),
        }
    }

    pub(super) fn entry(&self) -> Entry {
        self.entry.clone()
    }
}

impl Entry {
    /// Confines the calling thread for good. Async-signal-safe.
    pub(super) fn enter(&self) -> std::io::Result<()> {
        let (barrier, door) = (self.barrier.as_deref(), self.door.as_deref());
        self.own_shm.map_or(Ok(()), |shm| shm.mount(self.ruleset))?;
        barrier.map_or(Ok(()), |it| it.enter_namespaces(self.own_shm.is_some(), door))?;
        system::enter(self.ruleset)?;
        barrier.map_or(Ok(()), system::Barrier::limit_sockets)
    }
}

/// Returns whether a child with no network gets a loopback of its own on this host.
pub(crate) fn has_namespaces() -> Result<bool> {
    system::Barrier::has_namespaces().context("cannot find out whether this host allows namespaces")
}

/// Picks the port by which one child will reach us.
pub(crate) fn door() -> Result<Arc<Door>> {
    Door::new(has_namespaces()?).map(Arc::new).context("cannot open a port for the agent")
}

/// Returns the newest Landlock ABI that this kernel has whole, or an error if it is older than
/// [`OLDEST_ABI`]. A kernel with backports may report an ABI, and refuse part of it.
pub fn abi() -> Result<u32> {
    match system::abi() {
        Ok(reported) if reported >= OLDEST_ABI => {
            let whole = (OLDEST_ABI..=reported)
                .rev()
                .find(|&abi| system::ruleset(abi, &[], (abi >= TCP_ABI).then_some(1)).is_ok());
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
    use std::path::Path;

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

    pub enum Barrier {}

    impl Barrier {
        pub fn has_namespaces() -> io::Result<bool> {
            Ok(false)
        }

        pub fn new(_: &[&Path], _: &[super::PathBuf], has_door: bool) -> io::Result<Self> {
            Self::without_namespaces(has_door)
        }

        pub fn without_namespaces(_: bool) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn enter_namespaces(&self, _: bool, _: Option<&super::Door>) -> io::Result<()> {
            match *self {}
        }

        pub fn limit_sockets(&self) -> io::Result<()> {
            match *self {}
        }
    }

    /// # Safety
    /// Nothing is called.
    pub unsafe fn open_ways(
        _: &Path,
        _: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Vec<&'static str>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn ruleset(
        _: u32,
        _: &[super::Grant],
        _: Option<u16>,
    ) -> crate::Result<std::os::fd::OwnedFd> {
        Err(super::unavailable("this is not Linux"))
    }

    pub fn enter(_: std::os::fd::RawFd) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
