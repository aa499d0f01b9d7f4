//! `series`

use crate::Result;
pub use crate::rules::series::CheckpointOutcome as Outcome;
pub use crate::series::options::SeriesOptions as Request;
use crate::series::{Journal, Row};

impl Journal {
    /// Records the next checkpoint as finished, or replaces the last with its retry.
    pub fn finish(&mut self, row: Row) -> Result<()> {
        self.record(row, None)
    }
}
