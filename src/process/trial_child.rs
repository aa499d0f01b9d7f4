//! A throwaway child, for trying what cannot be undone in this process.

use std::io;

use rustix::process::{Pid, WaitOptions, waitpid};

/// Returns whether `attempt` succeeds in a forked child. A failure to try is an error: it must not
/// pass for a host that cannot.
///
/// # Safety
/// `attempt` must make only async-signal-safe calls.
pub(super) unsafe fn succeeds<T>(attempt: impl FnOnce() -> io::Result<T>) -> io::Result<bool> {
    // SAFETY: the caller's promise, and the child never returns.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: this ends the child without running our exit handlers.
        0 => unsafe { libc::_exit(attempt().is_err().into()) },
        child => Pid::from_raw(child),
    };
    let ended = rustix::io::retry_on_intr(|| waitpid(child, WaitOptions::empty()))?;
    Ok(ended.is_some_and(|(_, status)| status.exit_status() == Some(0)))
}
