//! The one port on which a child with no network can reach us.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// A port on the child's loopback. It serves one child.
pub(crate) struct Door {
    pub port: u16,
    side: Side,
}

enum Side {
    /// The child listens in its own namespace before it starts, and hands us the socket.
    Inside { ours: UnixStream, childs: UnixStream },
    /// The child has the host's loopback.
    Outside(TcpListener),
}

impl Door {
    pub(super) fn new(in_namespace: bool) -> io::Result<Self> {
        if in_namespace {
            // Every port is free there. No test names one of those that the kernel hands out.
            let (port, (ours, childs)) = (fastrand::u16(50_000..60_000), UnixStream::pair()?);
            return Ok(Self { port, side: Side::Inside { ours, childs } });
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Self { port: listener.local_addr()?.port(), side: Side::Outside(listener) })
    }

    /// Whether the host's other processes can reach it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.side, Side::Outside(_))
    }

    /// Listens in the namespace of the calling child. Async-signal-safe.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub(super) fn open_inside(&self) -> io::Result<()> {
        let Side::Inside { childs, .. } = &self.side else { return Ok(()) };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))?;
        let (mut space, sockets) =
            ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
        let mut message = SendAncillaryBuffer::new(&mut space);
        message.push(SendAncillaryMessage::ScmRights(&sockets));
        Ok(sendmsg(childs, &[IoSlice::new(b".")], &mut message, SendFlags::empty()).map(drop)?)
    }

    /// Waits for the child to start, and returns the listener. `None` after [`Self::stop_waiting`].
    pub fn listener(&self) -> io::Result<Option<TcpListener>> {
        let ours = match &self.side {
            Side::Outside(listener) => return listener.try_clone().map(Some),
            Side::Inside { ours, .. } => ours,
        };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut message = RecvAncillaryBuffer::new(&mut space);
        rustix::io::retry_on_intr(|| {
            recvmsg(ours, &mut [IoSliceMut::new(&mut [0])], &mut message, RecvFlags::empty())
        })?;
        let received = message.drain().find_map(|part| match part {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        // The copy is closed on `exec`.
        received.map(|socket| TcpListener::from(socket).try_clone()).transpose()
    }

    pub fn stop_waiting(&self) {
        if let Side::Inside { childs, .. } = &self.side {
            // It fails only if it has been shut down already.
            _ = childs.shutdown(Shutdown::Write);
        }
    }
}
