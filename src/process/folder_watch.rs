//! Notices a folder being moved away and back, which leaves no mark on the files inside it.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use crate::{Error, RepoPath, Result};

/// A watch on folders of one tree, kept by the kernel.
pub struct FolderWatch {
    queue: OwnedFd,
    watched: Vec<(system::Watch, RepoPath)>,
}

impl FolderWatch {
    /// Starts to watch each folder. It is an error if even one cannot be watched.
    pub fn start(root: &Path, folders: impl IntoIterator<Item = RepoPath>) -> Result<Self> {
        let queue = system::queue().map_err(unwatched)?;
        let watch = |folder: RepoPath| Ok((system::watch(&queue, &folder.under(root))?, folder));
        let watched = folders.into_iter().map(watch).collect::<io::Result<_>>();
        Ok(Self { watched: watched.map_err(unwatched)?, queue })
    }

    /// The folders that have been moved since the start.
    pub fn moved(self) -> Result<Vec<RepoPath>> {
        let Self { queue, mut watched } = self;
        let moved = system::moved(&queue).map_err(unwatched)?;
        // Closing waits some milliseconds for the kernel, which the verdict need not.
        std::thread::spawn(move || drop(queue));
        watched.retain(|(watch, _)| moved.contains(&system::number(watch)));
        Ok(watched.into_iter().map(|(_, folder)| folder).collect())
    }
}

fn unwatched(cause: io::Error) -> Error {
    Error::new(format!("cannot watch the frozen folders for being moved: {cause}"))
        .hint(system::HINT)
}

#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    pub const HINT: &str = "close programs that watch files, or raise fs.inotify.max_user_instances \
        and fs.inotify.max_user_watches with sysctl";

    pub type Watch = i32;

    pub fn number(watch: &Watch) -> i32 {
        *watch
    }

    pub fn queue() -> io::Result<OwnedFd> {
        Ok(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)
    }

    pub fn watch(queue: &OwnedFd, folder: &Path) -> io::Result<Watch> {
        Ok(inotify::add_watch(queue, folder, WatchFlags::MOVE_SELF)?)
    }

    /// The queue can overflow only with moves, so those that it does hold already fail the candidate.
    pub fn moved(queue: &OwnedFd) -> io::Result<Vec<i32>> {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        let (mut events, mut moved) = (Reader::new(queue, &mut buffer), Vec::new());
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::MOVE_SELF) => {
                    moved.push(event.wd())
                }
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(rustix::io::Errno::AGAIN) => return Ok(moved),
                Err(other) => return Err(other.into()),
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::path::Path;
    use std::{io, mem, ptr};

    pub const HINT: &str = "each takes an open file: raise the limit with `ulimit -n`";

    pub type Watch = File;

    pub fn number(watch: &Watch) -> i32 {
        watch.as_raw_fd()
    }

    pub fn queue() -> io::Result<OwnedFd> {
        Ok(rustix::event::kqueue::kqueue()?)
    }

    fn blank() -> libc::kevent {
        // SAFETY: all zeroes is a valid value of this plain C struct.
        unsafe { mem::zeroed() }
    }

    pub fn watch(queue: &OwnedFd, folder: &Path) -> io::Result<Watch> {
        let folder = File::open(folder)?;
        let change = libc::kevent {
            ident: folder.as_raw_fd() as _,
            filter: libc::EVFILT_VNODE,
            flags: libc::EV_ADD | libc::EV_CLEAR,
            fflags: libc::NOTE_RENAME,
            ..blank()
        };
        // SAFETY: one valid change is read, and there is no room for events.
        match unsafe {
            libc::kevent(queue.as_raw_fd(), &change, 1, ptr::null_mut(), 0, ptr::null())
        } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(folder),
        }
    }

    pub fn moved(queue: &OwnedFd) -> io::Result<Vec<i32>> {
        let (no_wait, mut moved) = (libc::timespec { tv_sec: 0, tv_nsec: 0 }, Vec::new());
        loop {
            let mut event = blank();
            // SAFETY: there is room for the one event that is asked for.
            match unsafe {
                libc::kevent(queue.as_raw_fd(), ptr::null(), 0, &mut event, 1, &no_wait)
            } {
                -1 => return Err(io::Error::last_os_error()),
                0 => return Ok(moved),
                _ => moved.push(event.ident as i32),
            }
        }
    }
}
