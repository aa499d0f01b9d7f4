//! Reads Linux's `/proc` without allocating, for use between `fork` and `exec`.

use std::ffi::CStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use libc::pid_t;
use rustix::fs::{Mode, OFlags, RawDir, open, openat};
use rustix::io::Errno;
use rustix::process::getpid;

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

/// Returns an error unless `/proc` can be listed, and numbers processes as this process does.
pub(super) fn check_usable() -> io::Result<()> {
    let mut link = [0; 16];
    let proc = open(c"/proc", READ, Mode::empty())?;
    let length = rustix::fs::readlinkat_raw(proc, c"self", &mut link[..])?;
    // It differs where /proc was mounted in another PID namespace.
    if number(&link[..length]) == Some(getpid().as_raw_pid()) {
        Ok(())
    } else {
        Err(Errno::SRCH.into())
    }
}

/// Calls `visit` with each child of this process that `/proc` shows.
pub(super) fn for_each_child(mut visit: impl FnMut(pid_t)) -> io::Result<()> {
    let own = getpid().as_raw_pid();
    for_each_number(c"/proc", |proc, name, pid| {
        if parent_of(proc, name) == Some(own) {
            visit(pid);
        }
    })
}

/// Calls `visit` with the open folder, the name and the value of each entry that is a number.
pub(super) fn for_each_number(
    folder: &CStr,
    mut visit: impl FnMut(BorrowedFd, &CStr, i32),
) -> io::Result<()> {
    let folder = open(folder, READ, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(entry) = entries.next().transpose()? {
        if let Some(value) = number(entry.file_name().to_bytes()) {
            visit(folder.as_fd(), entry.file_name(), value);
        }
    }
    Ok(())
}

/// Returns `None` for a process that has just gone, or that belongs to another user and is hidden.
fn parent_of(proc: BorrowedFd, pid: &CStr) -> Option<pid_t> {
    let folder = openat(proc, pid, READ, Mode::empty()).ok()?;
    let file = openat(folder, c"stat", READ, Mode::empty()).ok()?;
    let mut stat = [0; 128];
    let length = rustix::io::read(file, &mut stat).ok()?;
    // "PID (NAME) STATE PARENT …", where NAME may hold anything.
    let after_name = stat[..length].rsplit(|&byte| byte == b')').next()?;
    number(after_name.split(|&byte| byte == b' ').nth(2)?)
}

fn number(digits: &[u8]) -> Option<i32> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}
