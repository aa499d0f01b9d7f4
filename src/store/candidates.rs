//! From a spike's workspace to a stored candidate.

use super::{Record, Sealed, Store};
use crate::workspace::{Scan, Snapshot};
use crate::{Error, Result};

/// The group of refs that keeps a spike's candidates.
pub fn candidates_of(spike: &str) -> String {
    format!("candidates/{spike}")
}

impl Store {
    /// Sets up the scan of a spike's workspace, from its record alone.
    pub(crate) fn with_scan<T>(
        &self,
        record: &Record,
        sealed: &Sealed,
        scan: impl FnOnce(&Scan<'_>) -> Result<T>,
    ) -> Result<T> {
        let root = &record.workspace;
        if !root.is_dir() {
            return Err(Error::new(format!("the workspace {} is gone", root.display()))
                .hint("its verdicts are kept: `ship` one that passed, or `kill` the spike"));
        }
        let lost = |error: Error| {
            error
                .during("the spike's record is lost")
                .hint("save what you need from the workspace, then run `spike-seal kill --purge`")
        };
        let snapshot =
            &Snapshot::load(&self.spike_dir(&record.id).join("snapshot")).map_err(lost)?;
        let ignore = &sealed.ignore_rule(&record.global_excludes)?;
        scan(&Scan {
            sealed: sealed.tree(),
            root,
            snapshot,
            ignore,
            filters: &sealed.filters,
            autocrlf: record.autocrlf,
            disguise: &record.disguise,
        })
    }
}
