//! What came of one target.

use serde::{Deserialize, Serialize};

use super::Task;
use crate::Error;
use crate::audit::{DAMAGED_HINT, Replayed};
use crate::format::Version;

/// The object that `replay --json` printed for the target.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Answer {
    Judged(Box<Replayed>),
    Unjudged(Said),
}

/// An error, as every command prints it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Said {
    schema: Version<1>,
    #[serde(default)]
    target: String,
    verdict: Word,
    exit_code: u8,
    pub message: String,
    pub hint: Option<String>,
    findings: [(); 0],
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Word {
    Error,
}

impl Answer {
    pub fn error(task: &Task, Error { message, hint }: Error) -> Self {
        let target = task.target.display().to_string();
        let (schema, verdict) = (Version, Word::Error);
        Self::Unjudged(Said { schema, target, verdict, exit_code: 2, message, hint, findings: [] })
    }

    /// For a task that ended without saying anything.
    pub fn lost(task: &Task, why: &str) -> Self {
        Self::error(task, Error::new(why).hint("run the same command again"))
    }

    /// Believes a child only if its output and its exit code agree.
    pub fn of_child(task: &Task, printed: &[u8], exit_code: i32) -> Self {
        let answer = serde_json::from_slice::<Self>(printed).ok();
        match answer.filter(|answer| i32::from(answer.exit_code()) == exit_code) {
            Some(Self::Unjudged(Said { message, hint, .. })) => {
                Self::error(task, Error { message, hint })
            }
            Some(judged) => judged,
            None => Self::lost(task, &format!("the replay exited {exit_code} with no result")),
        }
    }

    pub fn target(&self) -> &str {
        match self {
            Self::Judged(replayed) => &replayed.target,
            Self::Unjudged(said) => &said.target,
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
    pub fn is_settled(&self) -> bool {
        match self {
            Self::Judged(_) => true,
            Self::Unjudged(said) => said.hint.as_deref() == Some(DAMAGED_HINT),
        }
    }

    pub fn word(&self) -> String {
        match self {
            Self::Judged(replayed) => replayed.verdict.to_string().to_lowercase(),
            Self::Unjudged(_) => "could not judge".to_owned(),
        }
    }
}
