//! The first line of the commits that `lock` and `ship` make.

use std::path::{Path, PathBuf};

use crate::{Error, Result, files, text};

const CONVENTIONAL_SEAL: &str = "test: seal";

/// A subject that the user gave with `--message`.
#[derive(Debug, Clone)]
pub(crate) struct Subject(String);

impl std::str::FromStr for Subject {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        match typed.trim() {
            line if line.is_empty() || line.contains(['\n', '\r']) => {
                Err(Error::new("a commit's subject is one line of text"))
            }
            line => Ok(Self(line.to_owned())),
        }
    }
}

/// The subjects for a seal, in the order in which to offer them to the user's hooks.
pub(super) fn for_seal(root: &Path, claim: &str, given: Option<&Subject>) -> Result<Vec<String>> {
    let conventional = conventional(CONVENTIONAL_SEAL, claim);
    Ok(match given {
        Some(Subject(given)) => vec![given.clone()],
        None if checks_conventions(root)? => vec![conventional],
        None => vec![format!("seal: {}", text::escape(claim)), conventional],
    })
}

/// The same for a fix, whose seal has the message `sealed`.
pub(super) fn for_fix(
    root: &Path,
    claim: &str,
    given: Option<&Subject>,
    sealed: &str,
) -> Result<Vec<String>> {
    let conventional = conventional("fix:", claim);
    Ok(match given {
        Some(Subject(given)) => vec![given.clone()],
        None if sealed.starts_with(CONVENTIONAL_SEAL) || checks_conventions(root)? => {
            vec![conventional]
        }
        None => vec![plain_fix(claim), conventional],
    })
}

pub(super) fn plain_fix(claim: &str) -> String {
    format!("fix: {}", text::escape(claim))
}

/// A Conventional Commit as its checkers want it: short, with no capital first and no full stop.
fn conventional(start: &str, claim: &str) -> String {
    let mut claim = text::shorten(text::escape(claim).trim_end_matches('.'), 60);
    let first_word = claim.split(' ').next().unwrap_or_default();
    // `HTTP` and `JsonReader` are names.
    if !first_word.chars().skip(1).any(char::is_uppercase) {
        let first = claim.chars().next().map_or(0, char::len_utf8);
        claim = claim[..first].to_lowercase() + &claim[first..];
    }
    format!("{start} {claim}")
}

/// Whether the project checks for Conventional Commits, which it may do in CI alone.
fn checks_conventions(root: &Path) -> Result<bool> {
    let asks_for_it = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let lists_tools = ["package.json", ".pre-commit-config.yaml"].contains(&&*name);
        let listed =
            lists_tools.then(|| files::read_typed(file).ok()).flatten().unwrap_or_default();
        let checkers = ["commitlint", "conventional-pre-commit", "commitizen"];
        checkers.iter().any(|checker| name.contains(checker) || listed.contains(checker))
    };
    Ok(files::list(root)?.iter().any(asks_for_it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conventional_subject_has_no_capital_or_full_stop() {
        for (claim, expected) in [
            ("A comma is kept.", "fix: a comma is kept"),
            ("HTTP errors are retried", "fix: HTTP errors are retried"),
            ("Größe zählt", "fix: größe zählt"),
            ("é", "fix: é"),
            ("Éclairs are sorted", "fix: éclairs are sorted"),
        ] {
            assert_eq!(conventional("fix:", claim), expected);
        }
    }
}
