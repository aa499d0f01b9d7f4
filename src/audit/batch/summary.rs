//! The answers of a batch, in the order of its targets.

use std::path::PathBuf;

use serde::Serialize;

use super::Answer;
use crate::audit::Objection;
use crate::format::Version;

#[derive(Debug, Serialize)]
pub struct Summary {
    schema: Version<1>,
    /// `pass`, `fail` or `error`, as the exit code is 0, 1 or 2.
    verdict: &'static str,
    /// The highest of the targets' own.
    pub exit_code: u8,
    pub counts: Counts,
    /// How many of the answers are from an earlier run.
    pub reused: usize,
    pub folder: Option<PathBuf>,
    findings: Vec<Found>,
    pub results: Vec<Answer>,
}

/// How many targets would exit 0, 1 and 2.
#[derive(Debug, Serialize)]
pub struct Counts {
    pub accepted: usize,
    pub rejected: usize,
    pub could_not_judge: usize,
}

#[derive(Debug, Serialize)]
struct Found {
    target: String,
    #[serde(flatten)]
    objection: Objection,
}

impl Summary {
    pub fn of(results: Vec<Answer>, reused: usize, folder: Option<PathBuf>) -> Self {
        let exit_code = results.iter().map(Answer::exit_code).max().unwrap_or(2);
        let [accepted, rejected, could_not_judge] = [0, 1, 2]
            .map(|code| results.iter().filter(|answer| answer.exit_code() == code).count());
        let mut findings = Vec::new();
        for answer in &results {
            let Answer::Judged(replayed) = answer else { continue };
            let found = |objection| Found { target: replayed.target.clone(), objection };
            findings.extend(replayed.findings.iter().cloned().map(found));
        }
        Self {
            schema: Version,
            verdict: ["pass", "fail", "error"][usize::from(exit_code)],
            exit_code,
            counts: Counts { accepted, rejected, could_not_judge },
            reused,
            folder,
            findings,
            results,
        }
    }
}
