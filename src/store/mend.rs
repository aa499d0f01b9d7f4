//! Mends the store's objects when a command fails, since checking them first would slow every command.

use super::Project;
use crate::git::Objects;
use crate::process::interrupt;
use crate::{Error, Progress, Result};

impl Project {
    /// Repairs the store's git folders, and says whether they needed it.
    pub(crate) fn mend(&self, progress: &dyn Progress) -> Result<bool> {
        let mut was_damaged = false;
        for (dir, format) in self.store.git_folders() {
            let _writing = self.store.writing_objects()?;
            was_damaged |= Objects::repair(&dir, format, &self.repo)?;
        }
        if was_damaged {
            progress.warn("the store's git folder was damaged, and has been mended");
        }
        Ok(was_damaged)
    }

    /// Runs `command`, which must be safe to repeat. If it fails and the store turns out to be
    /// damaged, mends that and runs it again.
    pub(crate) fn mending<T>(
        &self,
        progress: &dyn Progress,
        command: impl Fn() -> Result<T>,
    ) -> Result<T> {
        command().or_else(|error| self.retry_if_mended(error, progress, command))
    }

    /// The same for a command that has already failed with `error`.
    pub(crate) fn retry_if_mended<T>(
        &self,
        error: Error,
        progress: &dyn Progress,
        command: impl Fn() -> Result<T>,
    ) -> Result<T> {
        match interrupt::check().and_then(|()| self.mend(progress)) {
            Ok(true) => command(),
            _ => Err(error),
        }
    }
}
