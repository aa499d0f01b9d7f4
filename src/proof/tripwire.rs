//! Notices a folder being moved away and back, which leaves no mark on the files inside it.

use std::path::Path;

use crate::RepoPath;

/// Watches folders for being renamed. Where the system cannot, it never trips.
pub struct Tripwire(
    #[cfg(target_os = "linux")] Option<(std::os::fd::OwnedFd, Vec<(i32, RepoPath)>)>,
);

#[cfg(target_os = "linux")]
impl Tripwire {
    pub fn set(root: &Path, folders: impl IntoIterator<Item = RepoPath>) -> Self {
        use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
        Self(init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(|fd| {
            let watch = |folder: RepoPath| {
                Some((add_watch(&fd, folder.under(root), WatchFlags::MOVE_SELF).ok()?, folder))
            };
            let watched = folders.into_iter().filter_map(watch).collect();
            (fd, watched)
        }))
    }

    /// The folders that were moved.
    pub fn tripped(self) -> Vec<RepoPath> {
        use rustix::fs::inotify::{ReadFlags, Reader};
        let Some((fd, mut watched)) = self.0 else { return Vec::new() };
        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        let mut events = Reader::new(&fd, &mut buffer);
        let mut moved = Vec::new();
        while let Ok(event) = events.next() {
            moved.extend(event.events().contains(ReadFlags::MOVE_SELF).then_some(event.wd()));
        }
        // Closing waits some milliseconds for the kernel, which the verdict need not.
        std::thread::spawn(move || drop(fd));
        watched.retain(|(watch, _)| moved.contains(watch));
        watched.into_iter().map(|(_, folder)| folder).collect()
    }
}

#[cfg(not(target_os = "linux"))]
impl Tripwire {
    pub fn set(_root: &Path, _folders: impl IntoIterator<Item = RepoPath>) -> Self {
        Self()
    }

    pub fn tripped(self) -> Vec<RepoPath> {
        Vec::new()
    }
}
