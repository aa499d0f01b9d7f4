//! From a spike's workspace to a stored candidate.

use super::{Layout, Record, Sealed, Store};
use crate::rules::Change;
use crate::workspace::{Scan, Scanned, Snapshot, blind, describe};
use crate::{Error, RepoPath, Result};

/// The group of refs that keeps a spike's candidates.
pub fn candidates_of(spike: &str) -> String {
    format!("candidates/{spike}")
}

impl Store {
    /// Stores a spike's workspace as a candidate tree.
    pub(crate) fn candidate(&self, record: &Record, sealed: &Sealed) -> Result<Scanned> {
        match record.is_in_place() {
            true => self.checkout_candidate(record, sealed),
            false => self.with_scan(record, sealed, |scan| scan.candidate()),
        }
    }

    /// Lists the changed paths of a spike's workspace, as cheaply as can be.
    pub(crate) fn glance(&self, record: &Record, sealed: &Sealed) -> Result<Vec<Change>> {
        if !record.is_in_place() {
            return self.with_scan(record, sealed, |scan| scan.glance());
        }
        let _writing = self.writing_objects()?;
        describe(sealed.tree(), &self.checkout_candidate(record, sealed)?)
    }

    /// Sets up the scan of a spike's workspace, from its record alone.
    fn with_scan<T>(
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
        let snapshot = &Snapshot::load(&self.spike_dir(&record.id).join("snapshot"))
            .or_else(|_| names_as_opened(record, sealed))?;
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

/// Stands in for a snapshot that is lost: the files that the workspace was given, each to be read.
fn names_as_opened(record: &Record, sealed: &Sealed) -> Result<Snapshot> {
    let all = sealed.objects.files(sealed.tree, &RepoPath::root())?;
    let mut names: Vec<&RepoPath> = all.iter().map(|file| &file.0).collect();
    if record.layout == Layout::Blind {
        let exam = sealed.valid()?;
        let envelopes = blind::envelopes(exam, sealed.tree())?;
        names.retain(|path| {
            !exam.held_out.contains(path) && !envelopes.iter().any(|folder| path.is_within(folder))
        });
    }
    Ok(Snapshot::of_names(names.into_iter().map(|path| record.disguise.visible(path))))
}
