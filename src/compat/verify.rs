//! `spike::verify`

use std::path::Path;

use crate::rules::Verdict;
use crate::spike::verify::Submission;
pub use crate::spike::verify::VerifyOptions as Request;
use crate::store::Draft;
use crate::{Progress, Result};

pub fn verify(dir: &Path, request: &Request, progress: &dyn Progress) -> Result<Verdict> {
    Submission::find(dir, request)?.verify(progress)
}

impl Submission {
    /// Judges here, and files the verdict.
    pub fn verify(&self, progress: &dyn Progress) -> Result<Verdict> {
        self.judge_here(progress).map(|full| full.base)
    }

    /// Adds what the spike's record knows to a verdict on this submission, and files it.
    pub fn file(&self, draft: Draft, verdict: Verdict) -> Result<Verdict> {
        self.file_verdict(draft, verdict.into()).map(|full| full.base)
    }
}
