//! `cost_bound.txt`: what one call may spend.

use std::time::Duration;

use super::file::EvidenceFile;
use crate::settings::pairs;
use crate::{Result, text};

/// The most that one call may spend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bound {
    pub tokens: u64,
    pub time: Duration,
}

impl Bound {
    /// Returns the bound, and a warning for each key that it does not enforce.
    pub(super) fn parse(file: &EvidenceFile) -> Result<(Self, Vec<String>)> {
        let name = file.path.display().to_string();
        let mut table = pairs::parse(&name, &file.text, "max_tokens=N or max_seconds=N")?;
        let (tokens, time) = (table.take("max_tokens")?, table.take("max_seconds")?);
        let missing = |key: &str| {
            table.misspelling_of(key).unwrap_or_else(|| table.error(format!("{key}=N is missing")))
        };
        let bound = Self {
            tokens: tokens.ok_or_else(|| missing("max_tokens"))?.number(1, u64::MAX)?,
            time: time.ok_or_else(|| missing("max_seconds"))?.seconds()?,
        };
        let ignored = table.into_entries().into_iter().map(|(key, value)| {
            let key = text::shorten(&key, 60);
            value.at_line(format_args!("`{key}` is ignored, and not enforced")).message
        });
        Ok((bound, ignored.collect()))
    }
}
