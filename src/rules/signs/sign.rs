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
    /// A long line is cut so that `focus` shows.
    pub(super) fn of(path: &RepoPath, content: &str, line: usize, focus: &str) -> Self {
        let whole = content.lines().nth(line - 1).unwrap_or_default().trim();
        let code =
            match whole.find(focus).filter(|&at| at > SHOWN_CHARS / 2 && whole.len() > SHOWN_CHARS)
            {
                Some(at) => format!("…{}", text::shorten(&whole[at..], SHOWN_CHARS)),
                None => text::shorten(whole, SHOWN_CHARS),
            };
        Self { path: path.clone(), line, code }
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
    /// Its own line, and then the test's.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line> {
        std::iter::once(&self.at).chain(&self.test)
    }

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
