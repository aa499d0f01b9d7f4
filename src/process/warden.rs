//! A small process between us and each child, whose one job is that nothing outlives the child.
//!
//! On Linux it is a subreaper, so a grandchild that leaves its session still falls to it. It acts
//! when the child exits or when the lifeline closes, which also happens if we are killed outright.
//! All of this runs between `fork` and `exec` in a threaded program: no allocation, no locks.

use std::io;
use std::os::fd::RawFd;
use std::{mem, ptr};

use libc::{c_int, pid_t};

/// How long a child has between SIGTERM and SIGKILL.
const GRACE_TICKS: u32 = 200;
const TICK: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// Forks. Returns in the process that is to run the command; the other stays as its warden.
pub(super) fn split(lifeline: RawFd, terminal: bool) -> io::Result<()> {
    // SAFETY: plain system calls on values that we own.
    unsafe {
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
        if !terminal {
            // A SIGKILL for our caller's whole group must leave the warden to clean up.
            libc::setpgid(0, 0);
        }
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                if !terminal {
                    libc::setsid();
                }
                #[cfg(target_os = "linux")]
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL, 0, 0, 0);
                close_on_exec_from(3);
                libc::sigprocmask(libc::SIG_SETMASK, &before, ptr::null_mut());
                Ok(())
            }
            child => libc::_exit(watch(child, lifeline)),
        }
    }
}

/// Waits for the child, stops it if the lifeline closes, and clears up. Gives the exit code.
unsafe fn watch(child: pid_t, lifeline: RawFd) -> c_int {
    extern "C" fn wake(_: c_int) {}
    // SAFETY: plain system calls on values that we own.
    unsafe {
        libc::dup2(lifeline, 0);
        close_as_exec_would();
        libc::signal(libc::SIGCHLD, wake as extern "C" fn(c_int) as libc::sighandler_t);
        let mut only_children = mem::zeroed();
        libc::sigfillset(&mut only_children);
        libc::sigdelset(&mut only_children, libc::SIGCHLD);
        let mut code = None;
        while reap(child, &mut code) && code.is_none() {
            let mut readable = mem::zeroed();
            libc::FD_SET(0, &mut readable);
            let none = ptr::null_mut();
            if libc::pselect(1, &mut readable, none, none, ptr::null(), &only_children) > 0 {
                ask_to_stop(child, &mut code);
                break;
            }
        }
        libc::kill(-child, libc::SIGKILL);
        while reap(child, &mut code) {
            if code.is_none() {
                libc::kill(child, libc::SIGKILL);
            }
            // Children that are not ours to kill, or cannot be seen, must not hang the verdict.
            if !kill_children() && code.is_some() {
                break;
            }
            libc::nanosleep(&libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 }, ptr::null_mut());
        }
        code.unwrap_or(128 + libc::SIGKILL)
    }
}

unsafe fn ask_to_stop(child: pid_t, code: &mut Option<c_int>) {
    // SAFETY: plain system calls.
    unsafe {
        if libc::kill(-child, libc::SIGTERM) != 0 {
            libc::kill(child, libc::SIGTERM);
        }
        for _ in 0..GRACE_TICKS {
            if !reap(child, code) || code.is_some() {
                return;
            }
            libc::nanosleep(&TICK, ptr::null_mut());
        }
    }
}

/// Collects whatever has exited, noting the child's own code. Says whether any process is left.
fn reap(child: pid_t, code: &mut Option<c_int>) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: `status` is a valid place to write.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            0 => return true,
            -1 => return false,
            pid if pid != child => {}
            _ if libc::WIFEXITED(status) => *code = Some(libc::WEXITSTATUS(status)),
            _ => *code = Some(128 + libc::WTERMSIG(status)),
        }
    }
}

/// Kills each process whose parent we are, and its group. Says whether any signal was delivered.
#[cfg(target_os = "linux")]
fn kill_children() -> bool {
    use rustix::fs::{Mode, OFlags, RawDir, open, openat};
    let read_only = OFlags::RDONLY | OFlags::CLOEXEC;
    let Ok(proc) = open(c"/proc", read_only, Mode::empty()) else { return false };
    let parent_of = |name: &std::ffi::CStr| -> Option<pid_t> {
        let folder = openat(&proc, name, read_only, Mode::empty()).ok()?;
        let mut stat = [0; 128];
        let file = openat(folder, c"stat", read_only, Mode::empty()).ok()?;
        let length = rustix::io::read(file, &mut stat).ok()?;
        // "PID (NAME) STATE PARENT …", where NAME may hold anything.
        let after_name = stat[..length].rsplit(|&byte| byte == b')').next()?;
        std::str::from_utf8(after_name).ok()?.split(' ').nth(2)?.parse().ok()
    };
    let mut buffer = [mem::MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(&proc, &mut buffer);
    let mut delivered = false;
    while let Some(Ok(entry)) = entries.next() {
        let name = entry.file_name();
        let Some(pid) = name.to_str().ok().and_then(|name| name.parse::<pid_t>().ok()) else {
            continue;
        };
        // SAFETY: an unreaped child's number cannot have been reused, as a process or as a group.
        unsafe {
            if parent_of(name) == Some(libc::getpid()) {
                libc::kill(-pid, libc::SIGKILL);
                delivered |= libc::kill(pid, libc::SIGKILL) == 0;
            }
        }
    }
    delivered
}

#[cfg(not(target_os = "linux"))]
fn kill_children() -> bool {
    false
}

/// Descriptors above this are handled in bulk, where the system can.
const SCANNED_DESCRIPTORS: c_int = 1024;

/// Closes other children's pipes and the one that reports a failed `exec`, and keeps our locks.
unsafe fn close_as_exec_would() {
    // SAFETY: this process never returns to the code that owned the descriptors.
    unsafe {
        for fd in 3..SCANNED_DESCRIPTORS {
            if libc::fcntl(fd, libc::F_GETFD) == libc::FD_CLOEXEC {
                libc::close(fd);
            }
        }
        #[cfg(target_os = "linux")]
        libc::syscall(libc::SYS_close_range, SCANNED_DESCRIPTORS, libc::c_uint::MAX, 0);
    }
}

unsafe fn close_on_exec_from(first: c_int) {
    // SAFETY: only flags change.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC)
            == 0
        {
            return;
        }
        for fd in first..SCANNED_DESCRIPTORS {
            libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}
