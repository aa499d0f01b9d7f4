//! Quarantine files: tests whose failure is forgiven, until a date.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use time::{Date, Month, OffsetDateTime};

use super::matrix::{Matrix, Pack};
use crate::settings::{Value, yaml};
use crate::{Progress, RepoPath, Result, files, text};

/// A quarantine row that had not expired when it was read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub pack: String,
    pub test: String,
    pub reason: Option<String>,
    pub expires: String,
}

impl Row {
    fn is_for(&self, pack: &Pack) -> bool {
        self.pack.to_lowercase() == pack.id.to_lowercase()
    }
}

/// The rows of every quarantine file that a matrix names.
pub struct Quarantine(BTreeMap<RepoPath, Vec<Row>>);

impl Quarantine {
    /// Reads the files. One expired or undated row, for any pack, is an error.
    pub fn load(root: &Path, matrix: &Matrix, progress: &dyn Progress) -> Result<Self> {
        let mut all = BTreeMap::new();
        for name in matrix.packs.iter().filter_map(|pack| pack.quarantine.as_ref()) {
            if all.contains_key(name) {
                continue;
            }
            let file = name.under(root);
            let rows = match files::exists(&file) {
                true => parse(name, &files::read(&file, text::MAX_TYPED_BYTES)?)?,
                false => {
                    progress.warn(&format!("{name} does not exist, so it forgives nothing"));
                    Vec::new()
                }
            };
            for row in rows.iter().filter(|row| !matrix.packs.iter().any(|pack| row.is_for(pack))) {
                progress.warn(&format!("{name} has a row for `{}`, which is not a pack", row.pack));
            }
            all.insert(name.clone(), rows);
        }
        Ok(Self(all))
    }

    /// Returns the rows for this pack, in this pack's own file.
    pub fn rows_for<'a>(&'a self, pack: &'a Pack) -> impl Iterator<Item = &'a Row> {
        let rows = pack.quarantine.as_ref().and_then(|name| self.0.get(name));
        rows.into_iter().flatten().filter(|row| row.is_for(pack))
    }
}

fn parse(name: &RepoPath, bytes: &[u8]) -> Result<Vec<Row>> {
    let text = text::decode(name, bytes)?;
    let today = OffsetDateTime::now_utc().date();
    yaml::parse(&name.to_string(), &text)?
        .items()
        .into_iter()
        .map(|item| row(item, today))
        .collect()
}

fn row(item: Value, today: Date) -> Result<Row> {
    let mut table = item.table_of(&["pack", "test", "reason", "expires"])?;
    let (pack, test) = (table.need("pack")?.word()?, table.need("test")?.word()?);
    let Some(written) = table.take("expires")? else {
        return Err(table
            .error(format_args!("the quarantine row for `{test}` is undated"))
            .hint("give it a last day, as `expires: YYYY-MM-DD`"));
    };
    let expires = date(&written.word()?)
        .ok_or_else(|| written.at_line("`expires` must be a date, written as YYYY-MM-DD"))?;
    if expires < today {
        return Err(written
            .at_line(format_args!("the quarantine row for `{test}` expired on {expires}"))
            .hint("fix the test and delete the row, or give it a new date"));
    }
    let reason = table.get("reason", |value| value.word())?;
    Ok(Row { pack, test, reason, expires: expires.to_string() })
}

/// Parses a date with its year first, since 01/02/2030 is ambiguous. A time of day is dropped.
fn date(written: &str) -> Option<Date> {
    let day = written.split(['T', ' ']).next()?;
    match day.split(['-', '/', '.']).collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 => {
            let month = Month::try_from(month.parse::<u8>().ok()?).ok()?;
            Date::from_calendar_date(year.parse().ok()?, month, day.parse().ok()?).ok()
        }
        _ => None,
    }
}
