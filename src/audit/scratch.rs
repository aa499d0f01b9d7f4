//! The temporary folder in which a stranger's seal and candidate are opened and judged.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::store::{PROOF_LOG, Store};
use crate::{Result, files};

/// A private temporary folder. It is removed even if a proof has write-protected a part of it.
pub(super) struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("spike-seal-").permissions(Permissions::from_mode(0o700));
        let dir = builder.tempdir().context("cannot make a temporary folder")?;
        Ok(Self(files::resolve(&dir.keep())))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn store(&self) -> Store {
        Store::scratch(&self.0.join("store"))
    }

    pub fn log(&self) -> PathBuf {
        self.0.join(PROOF_LOG)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = files::remove(&self.0);
    }
}
