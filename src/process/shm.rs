//! A `/dev/shm` of its own for each confined child, so that the agent cannot leave the proof a file.

use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::trial_child;

/// Mounts a private `/dev/shm`. It holds the lines of a user namespace's id maps, since a forked
/// child must not allocate.
pub struct Mounter {
    user: String,
    group: String,
}

static FOUND: OnceLock<Option<Mounter>> = OnceLock::new();

impl Mounter {
    /// Returns `None` where the host allows no mount namespace, as in most containers.
    pub fn on_this_host() -> io::Result<Option<&'static Self>> {
        match FOUND.get() {
            Some(found) => Ok(found.as_ref()),
            // SAFETY: nothing more is called.
            None => Ok(unsafe { Self::works_with(|| Ok(())) }?
                .or_else(|| FOUND.get_or_init(|| None).as_ref())),
        }
    }

    /// Returns it if a child can mount, and `then` take a further step.
    ///
    /// # Safety
    /// `then` must make only async-signal-safe calls.
    pub unsafe fn works_with(
        then: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Option<&'static Self>> {
        let map_to_itself = |id: u32| format!("{id} {id} 1");
        let user = map_to_itself(rustix::process::geteuid().as_raw());
        let mounter = Self { user, group: map_to_itself(rustix::process::getegid().as_raw()) };
        // Some hosts give the namespace and then refuse the mount.
        // SAFETY: `mount` is async-signal-safe, and `then` by the caller's promise.
        let works = unsafe { trial_child::succeeds(|| mounter.mount().and_then(|_| then())) }?;
        Ok(works.then(|| FOUND.get_or_init(|| Some(mounter)).as_ref()).flatten())
    }

    /// Gives the calling process mounts of its own, and the right to change them. Async-signal-safe.
    pub fn unshare(&self) -> io::Result<()> {
        // SAFETY: the descriptor table stays shared, and the process has one thread.
        let unshare = |flags| unsafe { unshare_unsafe(flags) };
        // Without privileges, a mount namespace needs a user namespace around it.
        if unshare(UnshareFlags::NEWNS).is_err() {
            unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &self.user)?;
            write(c"/proc/self/gid_map", &self.group)?;
        }
        // Otherwise a mount would spread to the host, and hide everyone's files.
        Ok(mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM)?)
    }

    /// Does that, gives the process an empty `/dev/shm`, and opens it. Async-signal-safe.
    pub fn mount(&self) -> io::Result<OwnedFd> {
        self.unshare()?;
        let place = c"/dev/shm";
        mount(c"tmpfs", place, c"tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)?;
        Ok(open(place, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
    }
}

/// The kernel takes a write to these files whole, or refuses it.
fn write(file: &CStr, line: &str) -> io::Result<()> {
    let file = open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(rustix::io::write(file, line.as_bytes()).map(drop)?)
}
