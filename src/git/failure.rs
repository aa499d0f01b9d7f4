//! Why a call of `git` failed. This is the one place that reads git's own messages.

use std::process::Output;

use crate::Error;

/// The causes that have a way out of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    NotACheckout,
    FilterFailed,
}

/// Git exits 128 for all of these, so only its untranslated words tell them apart.
const MESSAGES: [(&str, Cause); 6] = [
    ("not a git repository", Cause::NotACheckout),
    ("must be run in a work tree", Cause::NotACheckout),
    (": clean filter ", Cause::FilterFailed),
    (": smudge filter ", Cause::FilterFailed),
    ("external filter ", Cause::FilterFailed),
    // All that git says when a long-running filter dies before it answers.
    ("the remote end hung up unexpectedly", Cause::FilterFailed),
];

pub(super) struct Failure {
    pub cause: Option<Cause>,
    pub error: Error,
}

impl Failure {
    /// Describes a call of `git COMMAND` that ended badly, in git's last few lines.
    pub fn of(command: &str, done: &Output) -> Self {
        let output = if done.stderr.is_empty() { &done.stdout } else { &done.stderr };
        let output = String::from_utf8_lossy(output);
        let lines: Vec<&str> =
            output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = lines[lines.len().saturating_sub(8)..].join("; ").replace("fatal: ", "");
        let last = if last.is_empty() { done.status.to_string() } else { last };
        // A filter may itself run git, so the message that comes last is the one that counts.
        let found =
            MESSAGES.iter().filter_map(|(words, cause)| Some((output.rfind(words)?, *cause)));
        Self {
            cause: found.max_by_key(|found| found.0).map(|found| found.1),
            error: Error::caused(format_args!("git {command}"), last),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { cause: None, error }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Git;

    #[test]
    fn the_installed_gits_failures_have_their_cause() {
        let dir = tempfile::tempdir().unwrap();
        let git = |args: &str| {
            let git =
                Git::user(dir.path()).env("GIT_CEILING_DIRECTORIES", dir.path().parent().unwrap());
            git.env("LANGUAGE", "de").set("filter.x.required=true").args(args.split(' '))
        };
        let cause = |args| git(args).diagnosed().err().unwrap().cause;
        assert_eq!(cause("rev-parse --show-toplevel"), Some(Cause::NotACheckout));
        git("init -q").run().unwrap();
        std::fs::write(dir.path().join(".gitattributes"), "* filter=x").unwrap();
        for (args, expected) in [
            ("-C .git rev-parse --show-toplevel", Some(Cause::NotACheckout)),
            ("-c filter.x.clean=false add .", Some(Cause::FilterFailed)),
            ("-c filter.x.process=no-such-program add .", Some(Cause::FilterFailed)),
            ("add filter.rs", None),
        ] {
            assert_eq!(cause(args), expected, "{args}");
        }
    }
}
