//! A series as a table: JSON, CSV and one HTML page.

mod chart;
mod page;
mod summary;
mod table;

use std::path::{Path, PathBuf};

pub use summary::Summary;

use super::{Journal, Plan};
use crate::git::Id;
use crate::rules::VerdictAddenda;
use crate::{Result, files};

/// Writes the three reports into one folder.
pub struct Report {
    out: PathBuf,
    /// One for each finished checkpoint, so that its files are read only once.
    cache: Vec<CachedCheckpoint>,
}

struct CachedCheckpoint {
    seal: Id,
    /// Its findings, diff and logs.
    html: String,
    addenda: VerdictAddenda,
}

impl Report {
    pub fn new(out: PathBuf) -> Self {
        Self { out, cache: Vec::new() }
    }

    /// Names the HTML, CSV and JSON files in `out`.
    pub fn files(out: &Path) -> [PathBuf; 3] {
        ["html", "csv", "json"].map(|kind| out.join("report").with_extension(kind))
    }

    /// Brings all three up to date with the journal.
    pub fn write(&mut self, plan: &Plan, journal: &Journal) -> Result<Summary> {
        let known = self.cache.iter().zip(&journal.rows);
        let known = known.take_while(|(cached, row)| cached.seal == row.turn.seal).count();
        self.cache.truncate(known);
        for row in &journal.rows[known..] {
            let addenda = journal.addenda(row)?;
            let html = page::section(row, addenda.signs(), journal);
            self.cache.push(CachedCheckpoint { seal: row.turn.seal, html, addenda });
        }
        let addenda = self.cache.iter().map(|cached| &cached.addenda);
        let summary = Summary::of(plan, journal, addenda, Self::files(&self.out))?;
        let sections = self.cache.iter().map(|cached| cached.html.as_str());
        files::replace(&summary.reports.html, page::page(&summary, sections))?;
        files::replace(&summary.reports.csv, table::to_csv(&summary.rows)?)?;
        files::write_json(&summary.reports.json, &summary).map(|()| summary)
    }
}
