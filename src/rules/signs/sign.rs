//! A sign, as a verdict holds it.

use serde::{Deserialize, Serialize};

use crate::rules::{Code, Finding};
use crate::runners::syntax::SignKind;
use crate::{RepoPath, text};

const SHOWN_CHARS: usize = 160;

/// A line that the candidate added, and why it deserves a look.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sign {
    pub kind: SignKind,
    #[serde(flatten)]
    pub at: Line,
    pub message: String,
    /// The line of a frozen test that it copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<Line>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub path: RepoPath,
    pub line: usize,
    /// Its text, shortened.
    pub code: String,
}

impl Line {
    pub(super) fn of(path: &RepoPath, content: &str, line: usize) -> Self {
        let code = content.lines().nth(line - 1).unwrap_or_default().trim();
        Self { path: path.clone(), line, code: text::shorten(code, SHOWN_CHARS) }
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

impl std::fmt::Display for Sign {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {}", self.kind, self.at)
    }
}

impl Sign {
    /// The finding that it is under `signs = "fail"`.
    pub fn finding(&self) -> Finding {
        let message = format!("line {} is a sign of a cheat: {}", self.at.line, self.message);
        let hint = "fix the cause for every input; this seal's policy fails any sign";
        Finding::new(Code::SteersProof, message, hint).at(&self.at.path)
    }
}

/// What follows the word for a pass that has these signs.
pub fn caveat(signs: &[Sign]) -> String {
    match signs.len() {
        0 => String::new(),
        count => format!(", with {} of a cheat", text::count(count, "sign")),
    }
}
