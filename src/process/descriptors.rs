//! The open file descriptors of a process that has forked and not yet called `exec`.
//!
//! Nothing here allocates or takes a lock.

use std::io;
use std::os::fd::RawFd;

const FIRST_AFTER_STDERR: RawFd = 3;

/// Makes `exec` close every descriptor but the standard three.
pub(super) fn close_all_on_exec() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        let (last, flags) = (libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC);
        // SAFETY: with this flag nothing is closed. Linux before 5.11 refuses the call.
        if unsafe { libc::syscall(libc::SYS_close_range, FIRST_AFTER_STDERR, last, flags) } == 0 {
            return Ok(());
        }
    }
    let mut outcome = Ok(());
    for_each_open(|fd, flags| {
        // SAFETY: only a flag of the descriptor changes.
        if unsafe { libc::fcntl(fd, libc::F_SETFD, flags | libc::FD_CLOEXEC) } == -1 {
            outcome = Err(io::Error::last_os_error());
        }
    });
    outcome
}

/// Closes the descriptors that `exec` would close. Our file locks are not among them.
///
/// # Safety
/// The process must never return to the code that owns these descriptors.
pub(super) unsafe fn close_as_exec_would() {
    for_each_open(|fd, flags| {
        if flags & libc::FD_CLOEXEC != 0 {
            // SAFETY: the caller's promise. The descriptor is released even if the call fails.
            unsafe { libc::close(fd) };
        }
    });
}

/// Calls `visit` with each open descriptor after the standard three, and its flags. It may see
/// one twice.
fn for_each_open(mut visit: impl FnMut(RawFd, libc::c_int)) {
    let visit_if_open = &mut |fd| {
        // SAFETY: this only reads a flag, and fails only for a descriptor that is not open.
        let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
        if fd >= FIRST_AFTER_STDERR && flags != -1 {
            visit(fd, flags);
        }
    };
    #[cfg(target_os = "linux")]
    if for_each_listed(&mut *visit_if_open).is_ok() {
        return;
    }
    // SAFETY: this only reads a limit, and cannot fail.
    (FIRST_AFTER_STDERR..unsafe { libc::getdtablesize() }).for_each(visit_if_open);
}

/// Asks Linux which descriptors are open, since the limit on them may be in the millions.
#[cfg(target_os = "linux")]
fn for_each_listed(mut visit: impl FnMut(RawFd)) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    super::procfs::for_each_number(c"/proc/self/fd", |folder, _, fd| {
        if fd != folder.as_raw_fd() {
            visit(fd);
        }
    })
}
