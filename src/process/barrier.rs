//! Cuts a child off from the network: by namespaces where the host allows them, and by seccomp.

use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::net::{AddressFamily, SocketType, socket};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::door::Door;
use super::seccomp::{Filter, Sockets};
use super::shm::Mounter;
use super::view::View;

/// All that a forked child needs in order to lose the network.
pub struct Barrier {
    namespaces: Option<(&'static Mounter, View)>,
    filter: Filter,
}

impl Barrier {
    /// Returns whether this host gives a child a network and a root folder of its own.
    pub fn has_namespaces() -> io::Result<bool> {
        static FOUND: OnceLock<bool> = OnceLock::new();
        if let Some(found) = FOUND.get() {
            return Ok(*found);
        }
        let view = View::of(&[], [])?;
        let attempt = || {
            rustix::process::chdir(c"/")?;
            view.enter().and_then(|()| own_network())
        };
        // SAFETY: each of those steps is async-signal-safe.
        let works = unsafe { Mounter::works_with(attempt) }?.is_some();
        Ok(*FOUND.get_or_init(|| works))
    }

    /// For a child that may use the paths `granted`, perhaps by way of those `named`, and, if it `has_door`, one port.
    pub fn new(granted: &[&Path], named: &[PathBuf], has_door: bool) -> io::Result<Self> {
        if !Self::has_namespaces()? {
            return Self::without_namespaces(has_door);
        }
        let mounter = Mounter::on_this_host()?.ok_or(io::ErrorKind::Unsupported)?;
        let namespaces = Some((mounter, View::of(granted, named.iter().cloned())?));
        Ok(Self { namespaces, filter: Filter::new(Sockets::Namespaced)? })
    }

    pub fn without_namespaces(has_door: bool) -> io::Result<Self> {
        let filter = Filter::new(if has_door { Sockets::Tcp } else { Sockets::Pairs })?;
        Ok(Self { namespaces: None, filter })
    }

    /// The step that needs capabilities. Async-signal-safe.
    pub fn enter_namespaces(&self, has_own_mounts: bool, door: Option<&Door>) -> io::Result<()> {
        let Some((mounter, view)) = &self.namespaces else { return Ok(()) };
        if !has_own_mounts {
            mounter.unshare()?;
        }
        view.enter()?;
        own_network()?;
        door.map_or(Ok(()), Door::open_inside)
    }

    /// The step that needs `no_new_privs`. Async-signal-safe.
    pub fn limit_sockets(&self) -> io::Result<()> {
        self.filter.install()
    }
}

/// Gives the calling process a network that has only loopback. Async-signal-safe.
fn own_network() -> io::Result<()> {
    // SAFETY: the descriptor table stays shared.
    unsafe { unshare_unsafe(UnshareFlags::NEWNET) }?;
    let any = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid request.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: the request outlives the call.
    match unsafe { libc::ioctl(any.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
