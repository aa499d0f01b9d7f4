//! Refuses the sockets that a namespace or Landlock would let through.

use std::io;
use std::mem::offset_of;

use libc::{
    AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP,
    BPF_K, BPF_LD, BPF_RET, BPF_W, c_int, c_long, seccomp_data, sock_filter,
};

/// The kernel's name for our kind of system call. All three are little-endian.
const ARCH: Option<u32> = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => Some(0xc000_003e),
    b"aarch64" if cfg!(target_endian = "little") => Some(0xc000_00b7),
    b"riscv64" => Some(0xc000_00f3),
    _ => None,
};
/// Calls of the x32 kind have these numbers and above.
const X32: u32 = 0x4000_0000;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const DENY: u32 = libc::SECCOMP_RET_ERRNO | libc::EACCES as u32;
const ABSENT: u32 = libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32;

/// Which sockets a child may make.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sockets {
    /// All that stay inside a network namespace. `AF_VSOCK`, for one, does not.
    Namespaced,
    /// Connected pairs, and outgoing plain TCP, whose ports Landlock limits.
    Tcp,
    /// Connected pairs alone.
    Pairs,
}

/// Holds if the argument with this index, under the mask, has the value.
type Test = (usize, c_int, c_int);

/// A program in which the first rule that matches decides.
pub(super) struct Filter(Vec<sock_filter>);

impl Filter {
    pub fn new(sockets: Sockets) -> io::Result<Self> {
        let arch = ARCH.ok_or_else(|| io::Error::other("this processor is not supported"))?;
        // The other kinds of call have other numbers, so the rules would miss them.
        let mut filter = Self(vec![
            load(offset_of!(seccomp_data, arch)),
            step(BPF_JMP | BPF_JEQ | BPF_K, arch, 2),
            load(offset_of!(seccomp_data, nr)),
            step(BPF_JMP | BPF_JGE | BPF_K, X32, 1),
            step(BPF_RET | BPF_K, ABSENT, 0),
        ]);
        let (family, kind) = (|it| (0, !0, it), |it| (1, 0xf, it));
        // It makes sockets with no call of `socket`.
        filter.rule(libc::SYS_io_uring_setup, &[], ABSENT);
        filter.rule(libc::SYS_socket, &[family(AF_NETLINK), (2, !0, libc::NETLINK_ROUTE)], ALLOW);
        if sockets == Sockets::Namespaced {
            for allowed in [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] {
                filter.rule(libc::SYS_socket, &[family(allowed)], ALLOW);
            }
        } else {
            // One of a datagram pair can still send to any address.
            for allowed in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
                filter.rule(libc::SYS_socketpair, &[family(AF_UNIX), kind(allowed)], ALLOW);
            }
            filter.rule(libc::SYS_socketpair, &[], DENY);
        }
        if sockets == Sockets::Tcp {
            for protocol in [0, libc::IPPROTO_TCP] {
                let tests = [family(AF_INET), kind(libc::SOCK_STREAM), (2, !0, protocol)];
                filter.rule(libc::SYS_socket, &tests, ALLOW);
            }
            // Landlock sees neither the port that `listen` picks, nor a connection made by a send.
            filter.rule(libc::SYS_listen, &[], DENY);
            let sends = [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)];
            for (call, flags) in sends {
                filter.rule(call, &[(flags, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN)], DENY);
            }
        }
        filter.rule(libc::SYS_socket, &[], DENY);
        filter.0.push(step(BPF_RET | BPF_K, ALLOW, 0));
        Ok(filter)
    }

    fn rule(&mut self, call: c_long, tests: &[Test], action: u32) {
        let unless = |value, tests_left: usize| {
            step(BPF_JMP | BPF_JEQ | BPF_K, value, 3 * tests_left as u8 + 1)
        };
        self.0.extend([load(offset_of!(seccomp_data, nr)), unless(call as u32, tests.len())]);
        for (done, &(argument, mask, value)) in (1..).zip(tests) {
            self.0.extend([
                load(offset_of!(seccomp_data, args) + 8 * argument),
                step(BPF_ALU | BPF_AND | BPF_K, mask as u32, 0),
                unless(value as u32, tests.len() - done),
            ]);
        }
        self.0.push(step(BPF_RET | BPF_K, action, 0));
    }

    /// Binds the calling thread, which must have `no_new_privs`. Async-signal-safe.
    pub fn install(&self) -> io::Result<()> {
        let (len, filter) = (self.0.len() as u16, self.0.as_ptr().cast_mut());
        let program = libc::sock_fprog { len, filter };
        // SAFETY: the kernel only reads the program, which outlives the call.
        match unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// One instruction. A jump that is not taken skips `otherwise` of those that follow.
fn step(code: u32, k: u32, otherwise: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: otherwise, k }
}

fn load(offset: usize) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0)
}

#[cfg(test)]
mod tests {
    use rustix::net::{AddressFamily as Family, SocketType as Kind, ipproto, socket, socketpair};

    use super::*;

    #[test]
    fn each_filter_allows_only_its_sockets() {
        let allowed = |sockets| {
            rustix::thread::set_no_new_privs(true).unwrap();
            Filter::new(sockets).unwrap().install().unwrap();
            let pair =
                |kind| socketpair(Family::UNIX, kind, rustix::net::SocketFlags::empty(), None);
            let tried = [
                ("tcp", socket(Family::INET, Kind::STREAM, None).err()),
                ("mptcp", socket(Family::INET, Kind::STREAM, Some(ipproto::MPTCP)).err()),
                ("udp", socket(Family::INET, Kind::DGRAM, None).err()),
                ("unix", socket(Family::UNIX, Kind::STREAM, None).err()),
                (
                    "vsock",
                    socket(Family::from_raw(libc::AF_VSOCK as u16), Kind::STREAM, None).err(),
                ),
                ("pair", pair(Kind::STREAM).err()),
                ("datagrams", pair(Kind::DGRAM).err()),
            ];
            let allowed = tried.iter().filter(|it| it.1 != Some(rustix::io::Errno::ACCESS));
            allowed.map(|it| it.0).collect::<Vec<_>>().join(" ")
        };
        for (sockets, expected) in [
            (Sockets::Namespaced, "tcp mptcp udp unix pair datagrams"),
            (Sockets::Tcp, "tcp pair"),
            (Sockets::Pairs, "pair"),
        ] {
            assert_eq!(std::thread::spawn(move || allowed(sockets)).join().unwrap(), expected);
        }
    }
}
