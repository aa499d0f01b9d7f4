//! The one supervisor for child processes, and their confinement.
//!
//! This is the only module that may use `unsafe`.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod barrier;
pub mod confine;
mod descriptors;
mod door;
pub(crate) mod env;
mod fifo;
mod folder_watch;
pub mod interrupt;
#[cfg(target_os = "linux")]
mod leak_probe;
mod mapped_packs;
#[cfg(target_os = "linux")]
mod procfs;
#[cfg(target_os = "linux")]
mod seccomp;
#[cfg(target_os = "linux")]
mod shm;
mod supervisor;
#[cfg(target_os = "linux")]
mod trial_child;
#[cfg(target_os = "linux")]
mod view;
mod warden;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub(crate) use door::Door;
pub use env::Env;
pub(crate) use env::prepend;
pub(crate) use fifo::Fifo;
pub(crate) use folder_watch::FolderWatch;
pub(crate) use mapped_packs::limit_mapped_packs;
pub use supervisor::{Ended, Input, Job};

/// Returns whether `path` is a file that someone may execute.
pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Returns where a shell with this `PATH` would find `program`. Relative entries are not searched.
pub fn which(program: impl AsRef<OsStr>, path: &OsStr) -> Option<PathBuf> {
    let folders = std::env::split_paths(path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(program.as_ref())).find(|file| is_executable(file))
}

/// [`which`], on this process's own `PATH`.
pub fn on_path(program: impl AsRef<OsStr>) -> Option<PathBuf> {
    which(program, &std::env::var_os("PATH")?)
}
