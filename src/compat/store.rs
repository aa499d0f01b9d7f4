//! `store`

use crate::Result;
use crate::rules::Verdict;
pub use crate::sandbox::ExtraPaths as Confinement;
use crate::store::{Draft, Project, Selector, Store};

impl Store {
    /// Numbers the verdict, and files it with the logs in `draft`.
    pub fn file(&self, draft: Draft, verdict: Verdict) -> Result<Verdict> {
        self.file_verdict(draft, verdict.into()).map(|full| full.base)
    }

    /// The verdict with this id, or the latest of the one spike whose id starts so.
    pub fn verdict(&self, id: &str) -> Result<Verdict> {
        self.find_verdict(id).map(|full| full.base)
    }
}

impl Project {
    /// The verdict that is meant.
    pub fn verdict(&self, selector: &Selector) -> Result<Verdict> {
        self.find_verdict(selector).map(|full| full.base)
    }
}
