//! Handles SIGINT, SIGTERM and SIGHUP by setting a flag, so that we can stop our children and
//! restore files before we exit.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::Context;
use crate::{Error, Result};

static KEYBOARD: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static TERMINATED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on SIGINT, SIGTERM and SIGHUP end the current work with an error.
pub fn install() -> Result<()> {
    for (signal, flag) in [(SIGINT, &KEYBOARD), (SIGTERM, &TERMINATED), (SIGHUP, &TERMINATED)] {
        if signal == SIGHUP && is_ignored(signal) {
            continue; // Started under `nohup`.
        }
        signal_hook::flag::register(signal, Arc::clone(flag)).context("cannot handle signals")?;
    }
    Ok(())
}

/// `sigaction` fails only for an unknown signal, which `install` then reports.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Returns whether any of the three signals has arrived.
pub fn requested() -> bool {
    KEYBOARD.load(Ordering::Relaxed) || TERMINATED.load(Ordering::Relaxed)
}

/// Returns an error once an interrupt has arrived.
pub fn check() -> Result<()> {
    if requested() { Err(Error::new("interrupted")) } else { Ok(()) }
}

/// Returns whether a signal other than Ctrl-C has arrived.
pub(super) fn terminated() -> bool {
    TERMINATED.load(Ordering::Relaxed)
}

/// Forgets a Ctrl-C that was meant for a child that had the terminal.
pub(super) fn forget_keyboard() {
    KEYBOARD.store(false, Ordering::Relaxed);
}
