//! A `/dev/shm` of its own for each confined child, so that the agent cannot leave the proof a file.

use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;
use std::ptr::null;
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags, open};
use rustix::process::{Pid, WaitOptions, waitpid};

/// Mounts a private `/dev/shm`. It holds the lines of a user namespace's id maps, since a forked
/// child must not allocate.
pub struct Mounter {
    user: String,
    group: String,
}

impl Mounter {
    /// Returns `None` where the host allows no mount namespace, as in most containers.
    pub fn on_this_host() -> io::Result<Option<&'static Self>> {
        static FOUND: OnceLock<Option<Mounter>> = OnceLock::new();
        if let Some(found) = FOUND.get() {
            return Ok(found.as_ref());
        }
        let map_to_itself = |id: u32| format!("{id} {id} 1");
        let user = map_to_itself(rustix::process::geteuid().as_raw());
        let mounter = Self { user, group: map_to_itself(rustix::process::getegid().as_raw()) };
        let found = mounter.works()?.then_some(mounter);
        Ok(FOUND.get_or_init(|| found).as_ref())
    }

    /// Tries the mount in a throwaway child, since some hosts give the namespace and then refuse
    /// the mount. A failure to try is an error: it must not pass for a host that cannot.
    fn works(&self) -> io::Result<bool> {
        // SAFETY: the child makes only async-signal-safe calls, and never returns.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: this ends the child without running our exit handlers.
            0 => unsafe { libc::_exit(self.mount().is_err().into()) },
            child => Pid::from_raw(child),
        };
        let ended = rustix::io::retry_on_intr(|| waitpid(child, WaitOptions::empty()))?;
        Ok(ended.is_some_and(|(_, status)| status.exit_status() == Some(0)))
    }

    /// Gives the calling process an empty `/dev/shm`, and opens it. Async-signal-safe.
    pub fn mount(&self) -> io::Result<OwnedFd> {
        let done = |code| if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        let (tmpfs, place) = (c"tmpfs".as_ptr(), c"/dev/shm");
        // SAFETY: system calls on constant strings.
        unsafe {
            // Without privileges, a mount namespace needs a user namespace around it.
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

/// The kernel takes a write to these files whole, or refuses it.
fn write(file: &CStr, line: &str) -> io::Result<()> {
    let file = open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(rustix::io::write(file, line.as_bytes()).map(drop)?)
}
