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
    /// For a socket file, its address from its own folder, with no descriptor of ours in it.
    from_folder: Option<SocketAddrAny>,
    kind: SocketType,
    protocol: Option<Protocol>,
}

impl Way {
    /// Async-signal-safe.
    fn take(&self, address: &SocketAddrAny) -> io::Result<usize> {
        let socket = net::socket(address.address_family(), self.kind, self.protocol)?;
        net::connect(&socket, address)?;
        Ok(net::send(&socket, b".", SendFlags::NOSIGNAL)?)
    }

    fn was_reached(&self) -> io::Result<bool> {
        let mut listener = [PollFd::new(&self.listener, PollFlags::IN)];
        Ok(rustix::io::retry_on_intr(|| poll(&mut listener, Some(&Timespec::default())))? > 0)
    }
}

/// Returns the ways by which a child reaches a listener of ours, once it has called `enter`.
/// `folder` is an empty one, which that child is not granted. It is an error if even this process
/// reaches none.
///
/// # Safety
/// `enter` must make only async-signal-safe calls.
pub unsafe fn open_ways(
    folder: &Path,
    enter: impl FnOnce() -> io::Result<()>,
) -> io::Result<Vec<&'static str>> {
    let (opened, place) = (File::open(folder)?, CString::new(folder.as_os_str().as_bytes())?);
    let mut ways = listen(&opened)?;
    let attempt = || {
        rustix::process::chdir(c"/")?;
        enter()?;
        // A failure from here on is the result that is hoped for.
        _ = rustix::process::chdir(&place);
        ways.iter().for_each(|way| _ = way.take(way.from_folder.as_ref().unwrap_or(&way.address)));
        Ok(())
    };
    // SAFETY: the caller's promise; the other calls are plain system calls.
    if !unsafe { trial_child::succeeds(attempt) }? {
        return Err(io::Error::other("the kernel refused the rules"));
    }
    let open = reached(&ways)?;
    // The control. A host may lack a protocol, and then that is no way out.
    ways.retain(|way| way.take(&way.address).is_ok());
    if reached(&ways)?.is_empty() {
        return Err(io::Error::other("even a free process reaches no listener"));
    }
    Ok(open)
}

fn reached(ways: &[Way]) -> io::Result<Vec<&'static str>> {
    let names = ways.iter().map(|way| Ok(way.was_reached()?.then_some(way.name)));
    names.filter_map(Result::transpose).collect()
}

fn listen(folder: &File) -> io::Result<Vec<Way>> {
    let way = |name, listener: OwnedFd, kind, protocol| -> io::Result<Way> {
        Ok(Way {
            name,
            address: net::getsockname(&listener)?,
            from_folder: None,
            listener,
            kind,
            protocol,
        })
    };
    // The folder's own path may be too long for a socket's.
    let file = UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET_FILE}", folder.as_raw_fd()))?;
    let file = way("a socket file", file.into(), SocketType::STREAM, None)?;
    let unnamed = net::socket(net::AddressFamily::UNIX, SocketType::STREAM, None)?;
    let name = format!("probe-{}", fastrand::u64(..));
    net::bind(&unnamed, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    net::listen(&unnamed, 8)?;
    let here = (Ipv4Addr::LOCALHOST, 0);
    let tcp = || TcpListener::bind(here).map(OwnedFd::from);
    Ok(vec![
        Way { from_folder: Some(SocketAddrUnix::new(SOCKET_FILE)?.into()), ..file },
        way("an abstract socket", unnamed, SocketType::STREAM, None)?,
        way("TCP", tcp()?, SocketType::STREAM, None)?,
        way("Multipath TCP", tcp()?, SocketType::STREAM, Some(ipproto::MPTCP))?,
        way("UDP", UdpSocket::bind(here)?.into(), SocketType::DGRAM, None)?,
    ])
}
