//! The warden: a small process between us and each child, which lets nothing outlive that child.
//!
//! On Linux it is a subreaper, so it inherits even a grandchild that has left its session. It kills
//! them all when the child exits or when the lifeline closes. The lifeline is a pipe whose other
//! end we hold, so it also closes if we are killed outright.
//!
//! Apart from [`failed_step`], this runs between `fork` and `exec` in a threaded program, and so
//! must not allocate or take a lock.

use std::os::fd::RawFd;
use std::{io, mem, ptr};

use libc::{c_int, pid_t, sigset_t};
use rustix::process::{Pid, getpid, setpgid, setsid, test_kill_process};

use super::descriptors;
#[cfg(target_os = "linux")]
use super::procfs;

/// How long a child has between SIGTERM and SIGKILL.
const GRACE_MILLISECONDS: u32 = 2000;
/// Where the warden keeps the lifeline, since `pselect` cannot watch a high descriptor.
const LIFELINE: RawFd = 0;

/// What the warden must be able to do. If it cannot, the command does not run.
#[derive(Clone, Copy)]
enum Step {
    AdoptOrphans = 1,
    ListProcesses,
    UseSignals,
    LeaveGroup,
    WatchLifeline,
    DieWithWarden,
    CloseDescriptors,
}

const STEPS: [(Step, &str); 7] = [
    (Step::AdoptOrphans, "become a subreaper"),
    (Step::ListProcesses, "find this process in /proc"),
    (Step::UseSignals, "block, handle and send signals"),
    (Step::LeaveGroup, "start a process group or session"),
    (Step::WatchLifeline, "wait on a pipe"),
    (Step::DieWithWarden, "set a parent-death signal"),
    (Step::CloseDescriptors, "close inherited files"),
];

/// A forked child can report only an errno to `spawn`, so the step goes in its upper bits.
const STEP_SHIFT: u32 = 16;

impl Step {
    fn require<T>(self, result: Result<T, impl Into<io::Error>>) -> io::Result<T> {
        result.map_err(|cause| {
            let errno = cause.into().raw_os_error().unwrap_or(libc::EINVAL);
            io::Error::from_raw_os_error((self as i32) << STEP_SHIFT | errno)
        })
    }
}

/// Returns what the warden could not do, and why, if that is how a start failed.
pub(super) fn failed_step(error: &io::Error) -> Option<(&'static str, io::Error)> {
    let code = error.raw_os_error()?;
    let (_, what) = STEPS.iter().find(|(step, _)| *step as i32 == code >> STEP_SHIFT)?;
    Some((what, io::Error::from_raw_os_error(code & ((1 << STEP_SHIFT) - 1))))
}

/// Forks. `Ok` is returned only in the process that is to run the command; the other stays as its
/// warden. A command that has the terminal stays in our process group.
pub(super) fn split(lifeline: RawFd, terminal: bool) -> io::Result<()> {
    let (warden, signal_mask) = (getpid(), become_warden(terminal)?);
    // SAFETY: this process has one thread, and both sides go on with async-signal-safe calls.
    match checked(unsafe { libc::fork() })? {
        0 => become_command(warden, &signal_mask, terminal),
        pid => {
            let mut child = Child { pid, exit_code: None };
            let watched = child.watch(lifeline);
            child.kill_all();
            watched?;
            // SAFETY: this ends the process without running the parent's exit handlers.
            unsafe { libc::_exit(child.exit_code.unwrap_or(128 + libc::SIGKILL)) }
        }
    }
}

/// Sets up all that can be set up before the command exists. Returns the earlier signal mask.
fn become_warden(terminal: bool) -> io::Result<sigset_t> {
    extern "C" fn wake(_: c_int) {}

    #[cfg(target_os = "linux")]
    {
        Step::AdoptOrphans.require(rustix::process::set_child_subreaper(Some(getpid())))?;
        Step::ListProcesses.require(procfs::check_usable())?;
    }
    let signal_mask = Step::UseSignals.require(set_signal_mask(&all_signals()))?;
    // Before the fork: were SIGCHLD ignored, a quick child's exit code would be discarded.
    // SAFETY: all zeros is a valid `sigaction`, and the handler does nothing.
    Step::UseSignals.require(checked(unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = wake as extern "C" fn(c_int) as libc::sighandler_t;
        libc::sigaction(libc::SIGCHLD, &action, ptr::null_mut())
    }))?;
    if !terminal {
        // A SIGKILL for our caller's whole group must leave the warden to clean up.
        Step::LeaveGroup.require(setpgid(None, None))?;
    }
    // Try now the calls that are needed later, when a failure could no longer stop the start.
    Step::UseSignals.require(test_kill_process(getpid()))?;
    let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    Step::WatchLifeline.require(wait_for_lifeline(Some(&no_wait), &all_signals()))?;
    Ok(signal_mask)
}

fn become_command(warden: Pid, signal_mask: &sigset_t, terminal: bool) -> io::Result<()> {
    if !terminal {
        Step::LeaveGroup.require(setsid())?;
    }
    #[cfg(target_os = "linux")]
    Step::DieWithWarden.require(rustix::process::set_parent_process_death_signal(Some(
        rustix::process::Signal::KILL,
    )))?;
    // No signal is sent for a warden that died before we asked for one.
    if rustix::process::getppid() != Some(warden) {
        return Step::DieWithWarden.require(Err(rustix::io::Errno::SRCH));
    }
    Step::CloseDescriptors.require(descriptors::close_all_on_exec())?;
    Step::UseSignals.require(set_signal_mask(signal_mask).map(drop))
}

/// The command's own process, as its warden sees it.
struct Child {
    pid: pid_t,
    exit_code: Option<c_int>,
}

impl Child {
    /// Waits until the child exits, or asks it to stop once the lifeline closes.
    fn watch(&mut self, lifeline: RawFd) -> io::Result<()> {
        // SAFETY: the warden has no other use for its standard input.
        Step::WatchLifeline.require(checked(unsafe { libc::dup2(lifeline, LIFELINE) }))?;
        // These include other children's pipes, and the one on which `spawn` waits for errors.
        // SAFETY: from here on nothing fails, so `split` ends the process.
        unsafe { descriptors::close_as_exec_would() };
        let mut all_but_sigchld = all_signals();
        // SAFETY: the set is initialised. The call fails only for an unknown signal.
        unsafe { libc::sigdelset(&mut all_but_sigchld, libc::SIGCHLD) };
        while self.is_running() {
            let woken = wait_for_lifeline(None, &all_but_sigchld);
            // After any other error we could not hear the lifeline close, so act as if it had.
            if !woken.is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
                self.ask_to_stop();
                break;
            }
        }
        Ok(())
    }

    fn ask_to_stop(&mut self) {
        // A child that has the terminal leads no group. If both fail, SIGKILL still follows.
        if !kill(-self.pid, libc::SIGTERM) {
            kill(self.pid, libc::SIGTERM);
        }
        for _ in 0..GRACE_MILLISECONDS / 10 {
            if !self.is_running() {
                return;
            }
            sleep(10);
        }
    }

    /// Kills the child and all that it started, and waits until they are gone.
    fn kill_all(&mut self) {
        // This fails if the group is already empty, which is the usual case.
        kill(-self.pid, libc::SIGKILL);
        while self.reap() {
            if self.exit_code.is_none() {
                kill(self.pid, libc::SIGKILL);
            }
            match (kill_children(), self.exit_code) {
                (Ok(true), _) | (_, None) => sleep(1),
                // An orphan that we may not kill or see, as under `sudo`, must not hang us.
                (Ok(false), Some(_)) => return,
                // Orphans are left and we cannot look for them, so the run is no success.
                (Err(_), Some(_)) => {
                    self.exit_code = None;
                    return;
                }
            }
        }
    }

    fn is_running(&mut self) -> bool {
        self.reap() && self.exit_code.is_none()
    }

    /// Collects every process that has exited. Returns whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place to write.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                0 => return true,
                // ECHILD. A call that does not block cannot be interrupted.
                -1 => return false,
                pid if pid != self.pid => {}
                _ if libc::WIFEXITED(status) => self.exit_code = Some(libc::WEXITSTATUS(status)),
                _ => self.exit_code = Some(128 + libc::WTERMSIG(status)),
            }
        }
    }
}

/// Kills each process whose parent we are, and its group. Returns whether it killed any.
#[cfg(target_os = "linux")]
fn kill_children() -> io::Result<bool> {
    let mut killed_any = false;
    // A child that is not yet reaped keeps its number, so it cannot name another process or group.
    procfs::for_each_child(|pid| {
        kill(-pid, libc::SIGKILL);
        killed_any |= kill(pid, libc::SIGKILL);
    })?;
    Ok(killed_any)
}

/// Only Linux hands orphans to the warden.
#[cfg(not(target_os = "linux"))]
fn kill_children() -> io::Result<bool> {
    Ok(false)
}

/// Waits, with that signal mask, until the lifeline closes, a signal is handled or time is up.
fn wait_for_lifeline(timeout: Option<&libc::timespec>, mask: &sigset_t) -> io::Result<c_int> {
    let (timeout, none) = (timeout.map_or(ptr::null(), ptr::from_ref), ptr::null_mut());
    // SAFETY: all zeros is an empty `fd_set`, and each pointer is null or outlives the call.
    checked(unsafe {
        let mut readable = mem::zeroed();
        libc::FD_SET(LIFELINE, &mut readable);
        libc::pselect(LIFELINE + 1, &mut readable, none, none, timeout, mask)
    })
}

/// Returns whether the signal was sent. A negative `target` is a process group.
fn kill(target: pid_t, signal: c_int) -> bool {
    // SAFETY: the call touches no memory of ours.
    unsafe { libc::kill(target, signal) == 0 }
}

/// All signals are blocked, so nothing cuts the pause short. A failure would only hurry a loop.
fn sleep(milliseconds: libc::c_long) {
    let pause = libc::timespec { tv_sec: 0, tv_nsec: milliseconds * 1_000_000 };
    // SAFETY: `pause` outlives the call.
    unsafe { libc::nanosleep(&pause, ptr::null_mut()) };
}

fn all_signals() -> sigset_t {
    // SAFETY: all zeros is a valid set. The call fails only for a null pointer.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        all
    }
}

/// Returns the mask that this one replaces.
fn set_signal_mask(mask: &sigset_t) -> io::Result<sigset_t> {
    let mut earlier = all_signals();
    // SAFETY: both sets outlive the call.
    checked(unsafe { libc::sigprocmask(libc::SIG_SETMASK, mask, &mut earlier) })?;
    Ok(earlier)
}

fn checked(returned: c_int) -> io::Result<c_int> {
    if returned == -1 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
