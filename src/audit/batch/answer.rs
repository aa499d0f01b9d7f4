//! What came of one target.

use serde::{Deserialize, Serialize};

use super::Task;
use crate::Error;
use crate::audit::Replayed;
use crate::format::Version;

/// The object that `replay --json` printed for the target.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Answer {
    Judged(Box<Replayed>),
    Unjudged(ErrorReport),
}

/// An error, as every command prints it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ErrorReport {
    schema: Version<1>,
    #[serde(default)]
    target: String,
    verdict: ErrorTag,
    exit_code: u8,
    pub message: String,
    pub hint: Option<String>,
    findings: [(); 0],
    /// Whether the bundle itself is at fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    damaged: bool,
}

/// The `verdict` of an error.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ErrorTag {
    Error,
}

impl Answer {
    /// Makes the answer for a task that could not be judged.
    pub fn error(task: &Task, Error { message, hint }: Error) -> Self {
        let target = task.target.display().to_string();
        let (schema, verdict, findings, damaged) = (Version, ErrorTag::Error, [], false);
        Self::Unjudged(ErrorReport {
            schema,
            target,
            verdict,
            exit_code: 2,
            message,
            hint,
            findings,
            damaged,
        })
    }

    /// Makes the answer for a task that ended without giving one.
    pub fn lost(task: &Task, why: &str) -> Self {
        Self::error(task, Error::new(why).hint("run the same command again"))
    }

    /// Reads a child's output. It counts only if the child's exit code agrees with it.
    pub fn of_child(task: &Task, printed: &[u8], exit_code: i32) -> Self {
        let answer = serde_json::from_slice::<Self>(printed).ok();
        match answer.filter(|answer| i32::from(answer.exit_code()) == exit_code) {
            Some(Self::Unjudged(report)) => {
                Self::Unjudged(ErrorReport { target: task.target.display().to_string(), ..report })
            }
            Some(judged) => judged,
            None => Self::lost(task, &format!("the replay exited {exit_code} with no result")),
        }
    }

    pub fn target(&self) -> &str {
        match self {
            Self::Judged(replayed) => &replayed.target,
            Self::Unjudged(report) => &report.target,
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Judged(replayed) => {
                u8::from(replayed.exit_code != 0 || !replayed.findings.is_empty())
            }
            Self::Unjudged(_) => 2,
        }
    }

    /// Whether asking again is pointless. A host can be mended, and a damaged bundle cannot.
    pub(crate) fn is_final(&self) -> bool {
        match self {
            Self::Judged(_) => true,
            Self::Unjudged(report) => report.damaged,
        }
    }

    /// Names the outcome for a table.
    pub fn word(&self) -> String {
        match self {
            Self::Judged(replayed) => replayed.verdict.to_string().to_lowercase(),
            Self::Unjudged(_) => "could not judge".to_owned(),
        }
    }
}
