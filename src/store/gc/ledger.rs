//! The only part of `gc` that changes anything. It counts the same in a dry run.

use std::path::{Path, PathBuf};

use super::{GcItem, GcKind, GcReport};
use crate::disk::Meter;
use crate::files::Lock;
use crate::process::interrupt;
use crate::{Error, Result, files};

#[derive(Default)]
pub(super) struct Ledger {
    pub report: GcReport,
    /// The repository that the next items belong to.
    pub repository: Option<String>,
    freed: Meter,
    kept: Meter,
}

impl Ledger {
    /// Takes all of these locks, or none if one is held. A dry run makes no lock file.
    pub fn claim(&self, locks: impl IntoIterator<Item = PathBuf>) -> Result<Option<Vec<Lock>>> {
        let wanted = locks.into_iter().filter(|file| !self.report.dry_run || files::exists(file));
        wanted.map(|file| Lock::if_free(&file)).collect()
    }

    /// Counts `parts` as one item at `path`, and calls `remove`. A failure stops nothing else.
    pub fn free(
        &mut self,
        kind: GcKind,
        path: &Path,
        parts: &[PathBuf],
        remove: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        interrupt::check()?;
        let bytes = parts.iter().map(|part| self.freed.freed(part)).sum();
        match if self.report.dry_run { Ok(()) } else { remove() } {
            Ok(()) => {
                self.report.freed_bytes += bytes;
                self.report.freed.push(self.item(kind, path, bytes));
            }
            Err(error) => self.fail(path, parts, &error),
        }
        Ok(())
    }

    /// Counts `parts` as one item at `path` that stays.
    pub fn keep(&mut self, kind: GcKind, path: &Path, parts: &[PathBuf]) {
        let bytes = parts.iter().map(|part| self.kept.used(part)).sum();
        self.report.kept_bytes += bytes;
        self.report.kept.push(self.item(kind, path, bytes));
    }

    pub fn keep_each(&mut self, kind: GcKind, paths: impl IntoIterator<Item = PathBuf>) {
        paths.into_iter().for_each(|path| self.keep(kind, &path.clone(), &[path]));
    }

    pub fn fail(&mut self, path: &Path, parts: &[PathBuf], error: &Error) {
        self.keep(GcKind::Failed, path, parts);
        self.report.kept.last_mut().into_iter().for_each(|it| it.error = Some(error.to_string()));
    }

    fn item(&self, kind: GcKind, path: &Path, bytes: u64) -> GcItem {
        let repository = self.repository.clone();
        GcItem { kind, path: path.to_owned(), repository, bytes, error: None }
    }
}
