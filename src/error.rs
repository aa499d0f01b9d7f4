//! The one error type. An error always means "could not judge"; a rejection is a verdict.

use std::fmt::{self, Display};
use std::io;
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

    /// Makes an error at one line of a file that a person wrote.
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

    /// Wraps a lower-level failure, and adds the way out if the disk is full.
    pub fn caused(what: impl Display, cause: impl Display) -> Self {
        let cause = cause.to_string();
        let error = Self::new(format!("{what}: {cause}"));
        if [libc::ENOSPC, libc::EDQUOT].into_iter().any(|errno| reports(&cause, errno)) {
            return error.hint("free some disk space, then run the command again");
        }
        error
    }
}

/// Whether a foreign error reports this errno. Git, libgit2 and `rm` pass on only the system's
/// description of an errno, so that is the one form that every cause has.
fn reports(cause: &str, errno: i32) -> bool {
    let described = io::Error::from_raw_os_error(errno).to_string();
    cause.contains(described.trim_end_matches(&format!(" (os error {errno})")))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cause_that_is_a_full_disk_gets_its_hint() {
        let os = |errno| io::Error::from_raw_os_error(errno).to_string();
        for (what, cause, is_full) in [
            ("cannot write a", os(libc::ENOSPC), true),
            ("cannot write a", os(libc::EDQUOT), true),
            ("git add", "write error: No space left on device".to_owned(), true),
            ("cannot read No space left on device.md", os(libc::ENOENT), false),
        ] {
            assert_eq!(Error::caused(what, &cause).hint.is_some(), is_full, "{what}: {cause}");
        }
    }
}
