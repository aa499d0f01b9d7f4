//! A `/dev/shm` of its own for each confined child, so that the agent cannot leave the proof a file.

use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;
use std::ptr::null;
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags, open};

/// The lines that keep a user's own ids in a user namespace. A forked child cannot format them.
pub struct Mounter {
    user: String,
    group: String,
}

impl Mounter {
    /// `None` where the host allows no mount namespace, as in most containers.
    pub fn on_this_host() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Mounter>> = OnceLock::new();
        let find = || {
            let same = |id: u32| format!("{id} {id} 1");
            let user = same(rustix::process::geteuid().as_raw());
            Some(Self { user, group: same(rustix::process::getegid().as_raw()) })
                .filter(Self::works)
        };
        FOUND.get_or_init(find).as_ref()
    }

    /// Tried in a child of its own: some hosts give the namespace and then refuse the mount.
    fn works(&self) -> bool {
        let mut status = 0;
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        unsafe {
            let child = match libc::fork() {
                -1 => return false,
                0 => libc::_exit(self.mount().is_err().into()),
                child => child,
            };
            while libc::waitpid(child, &mut status, 0) != child {
                if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                    return false;
                }
            }
        }
        status == 0
    }

    /// Gives the calling process an empty `/dev/shm`, and opens it. Async-signal-safe.
    pub fn mount(&self) -> io::Result<OwnedFd> {
        let done = |code| if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        let (tmpfs, place) = (c"tmpfs".as_ptr(), c"/dev/shm");
        // SAFETY: system calls on constant strings.
        unsafe {
            if libc::unshare(libc::CLONE_NEWNS) != 0 {
                done(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
                write(c"/proc/self/setgroups", "deny")?;
                write(c"/proc/self/uid_map", &self.user)?;
                write(c"/proc/self/gid_map", &self.group)?;
            }
            // Otherwise the mount would spread to the host, and hide everyone's files.
            done(libc::mount(
                null(),
                c"/".as_ptr(),
                null(),
                libc::MS_REC | libc::MS_SLAVE,
                null(),
            ))?;
            let flags = libc::MS_NOSUID | libc::MS_NODEV;
            done(libc::mount(tmpfs, place.as_ptr(), tmpfs, flags, null()))?;
        }
        Ok(open(place, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
    }
}

fn write(file: &CStr, line: &str) -> io::Result<()> {
    let file = open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(rustix::io::write(file, line.as_bytes()).map(drop)?)
}
