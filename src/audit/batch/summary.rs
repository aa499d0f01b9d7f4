//! The answers of a batch, in the order of its targets.

use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::Answer;
use crate::format::Version;
use crate::rules::Ruling;
use crate::rules::replay::{Objection, batch_ruling};

/// The result of a batch, as `--json` prints it.
#[derive(Debug, Serialize)]
pub struct Summary {
    schema: Version<1>,
    /// `None` if a target could not be judged.
    #[serde(rename = "verdict", serialize_with = "ruling_or_error")]
    pub(crate) ruling: Option<Ruling>,
    /// The highest of the targets' own.
    pub exit_code: u8,
    pub counts: Counts,
    /// How many of the answers are from an earlier run.
    pub reused: usize,
    pub folder: Option<PathBuf>,
    findings: Vec<TargetObjection>,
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
struct TargetObjection {
    target: String,
    #[serde(flatten)]
    objection: Objection,
}

fn ruling_or_error<S: Serializer>(ruling: &Option<Ruling>, to: S) -> Result<S::Ok, S::Error> {
    match ruling {
        Some(ruling) => ruling.serialize(to),
        None => to.serialize_str("error"),
    }
}

impl Summary {
    pub fn of(results: Vec<Answer>, reused: usize, folder: Option<PathBuf>) -> Self {
        let exit_codes: Vec<u8> = results.iter().map(Answer::exit_code).collect();
        let ruling = batch_ruling(&exit_codes);
        let [accepted, rejected, could_not_judge] =
            [0, 1, 2].map(|code| exit_codes.iter().filter(|found| **found == code).count());
        let mut findings = Vec::new();
        for answer in &results {
            let Answer::Judged(replayed) = answer else { continue };
            let found = |objection| TargetObjection { target: replayed.target.clone(), objection };
            findings.extend(replayed.findings.iter().cloned().map(found));
        }
        Self {
            schema: Version,
            ruling,
            exit_code: ruling.map_or(2, Ruling::exit_code),
            counts: Counts { accepted, rejected, could_not_judge },
            reused,
            folder,
            findings,
            results,
        }
    }
}
