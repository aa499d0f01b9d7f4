//! The one error type. An error always means "could not judge"; a rejection is a verdict.

use std::fmt::{self, Display};
use std::path::Path;

/// What went wrong and, where there is one, the way out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    pub hint: Option<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    /// An error at one line of a file that a person wrote.
    pub fn at(file: impl Display, line: usize, message: impl Display) -> Self {
        Self::new(format!("{file}:{line}: {message}"))
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Puts what was being attempted in front of the cause.
    #[must_use]
    pub fn during(mut self, what: impl Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }

    /// Wraps a lower-level failure, recognising the causes that have a standard way out.
    pub fn caused(what: impl Display, cause: impl Display) -> Self {
        let error = Self::new(format!("{what}: {cause}"));
        if error.message.contains("No space left") || error.message.contains("quota exceeded") {
            return error.hint("free some disk space, then run the command again");
        }
        error
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns a foreign error into ours, saying what was being done.
pub trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;

    /// Reads as "cannot VERB PATH: cause".
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| Error::caused(what, cause))
    }

    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.context(format_args!("cannot {verb} {}", path.display()))
    }
}
