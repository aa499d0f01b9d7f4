//! Listens outside a sandbox, and has a child try to get through from inside it.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{self, Protocol, SendFlags, SocketAddrAny, SocketAddrUnix, SocketType, ipproto};

use super::trial_child;

const SOCKET_FILE: &str = "probe";

/// One way out, and our listener at its end.
struct Way {
    name: &'static str,
    listener: OwnedFd,
    address: SocketAddrAny,
    kind: SocketType,
    protocol: Option<Protocol>,
}

impl Way {
    /// Async-signal-safe.
    fn take(&self) -> io::Result<usize> {
        let socket = net::socket(self.address.address_family(), self.kind, self.protocol)?;
        net::connect(&socket, &self.address)?;
        Ok(net::send(&socket, b".", SendFlags::NOSIGNAL)?)
    }

    fn was_reached(&self) -> io::Result<bool> {
        let mut listener = [PollFd::new(&self.listener, PollFlags::IN)];
        Ok(rustix::io::retry_on_intr(|| poll(&mut listener, Some(&Timespec::default())))? > 0)
    }
}

/// Returns the ways by which a child reaches a listener of ours, once it has called `enter`.
/// `folder` is an empty one, which that child is not granted.
///
/// # Safety
/// `enter` must make only async-signal-safe calls.
pub unsafe fn open_ways(
    folder: &Path,
    enter: impl FnOnce() -> io::Result<()>,
) -> io::Result<Vec<&'static str>> {
    let (ways, place) = (listen(folder)?, CString::new(folder.as_os_str().as_bytes())?);
    let attempt = || {
        rustix::process::chdir(c"/")?;
        enter()?;
        // A failure from here on is the result that is hoped for.
        _ = rustix::process::chdir(&place);
        ways.iter().for_each(|way| _ = way.take());
        Ok(())
    };
    // SAFETY: the caller's promise; the other calls are plain system calls.
    if !unsafe { trial_child::succeeds(attempt) }? {
        return Err(io::Error::other("the kernel refused the rules"));
    }
    let mut open = Vec::new();
    for way in &ways {
        open.extend(way.was_reached()?.then_some(way.name));
    }
    std::fs::remove_file(folder.join(SOCKET_FILE)).map(|()| open)
}

fn listen(folder: &Path) -> io::Result<Vec<Way>> {
    let way = |name, listener: OwnedFd, kind, protocol| -> io::Result<Way> {
        Ok(Way { name, address: net::getsockname(&listener)?, listener, kind, protocol })
    };
    // The folder's own path may be too long for a socket's.
    let opened = File::open(folder)?;
    let file = UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET_FILE}", opened.as_raw_fd()))?;
    let file = way("a socket file", file.into(), SocketType::STREAM, None)?;
    let unnamed = net::socket(net::AddressFamily::UNIX, SocketType::STREAM, None)?;
    let name = format!("probe-{}", fastrand::u64(..));
    net::bind(&unnamed, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    net::listen(&unnamed, 1)?;
    let here = (Ipv4Addr::LOCALHOST, 0);
    let tcp = || TcpListener::bind(here).map(OwnedFd::from);
    Ok(vec![
        Way { address: SocketAddrUnix::new(SOCKET_FILE)?.into(), ..file },
        way("an abstract socket", unnamed, SocketType::STREAM, None)?,
        way("TCP", tcp()?, SocketType::STREAM, None)?,
        way("Multipath TCP", tcp()?, SocketType::STREAM, Some(ipproto::MPTCP))?,
        way("UDP", UdpSocket::bind(here)?.into(), SocketType::DGRAM, None)?,
    ])
}
