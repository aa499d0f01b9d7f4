//! `envelope`

use crate::Result;
use crate::envelope::{Addenda, Baseline, FullBaseline};
use crate::format::Edition;
pub use crate::runners::report::{Counts, Outcome, Results, Test, Unloaded};

impl Baseline {
    /// Reads the first edition's fields from a baseline of any edition.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        FullBaseline::parse(file, bytes).map(|full| full.base)
    }

    /// Writes a baseline of the first edition.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FullBaseline { base: self.clone(), addenda: Addenda::none(Edition::FIRST) }.to_bytes()
    }
}
