//! What a stranger's proof asks of this host, beyond the system and the toolchains.

use std::path::PathBuf;

use crate::envelope::Exam;
use crate::rules::Verdict;
use crate::sandbox::{ExtraPaths, expand};
use crate::{files, text};

/// The paths that a proof's policy asks for, or that it had when recorded, and that it is not given.
#[derive(Default)]
pub(super) struct MissingGrants {
    pub read: Vec<String>,
    write: Vec<String>,
    home: Vec<String>,
}

impl MissingGrants {
    pub fn of(exam: &Exam, recorded: Option<&Verdict>, given: &ExtraPaths) -> Self {
        let (asked, had) = (&exam.policy.sandbox, recorded.and_then(|it| it.sandbox.as_ref()));
        let anywhere = |path: &str| files::resolve(&expand(path, None));
        let in_home = |path: &str| expand(path, std::env::home_dir().as_deref());
        Self {
            read: missing(&asked.read, had.map(|had| &had.read), &given.read, anywhere),
            write: missing(&asked.write, had.map(|had| &had.write), &given.write, anywhere),
            home: missing(&asked.home, had.map(|had| &had.home), &given.home, in_home),
        }
    }

    /// Writes the flags that would give them, if any is missing.
    pub fn flags(&self) -> Option<String> {
        let kinds = [("--read", &self.read), ("--write", &self.write), ("--home", &self.home)];
        let flags = kinds.into_iter().flat_map(|(flag, paths)| {
            paths.iter().map(move |path| format!("{flag} {}", text::shell_word(path)))
        });
        let flags: Vec<String> = flags.collect();
        (!flags.is_empty()).then(|| flags.join(" "))
    }
}

/// Lists those of `asked` and `had` that lie in none of `given`. `locate` makes a path absolute.
fn missing(
    asked: &[String],
    had: Option<&Vec<PathBuf>>,
    given: &[PathBuf],
    locate: impl Fn(&str) -> PathBuf,
) -> Vec<String> {
    // The record lists the policy's paths first, as they were on its own host.
    let more = had.into_iter().flatten().skip(asked.len()).map(|path| path.display().to_string());
    let is_given =
        |path: &str| given.iter().any(|it| locate(path).starts_with(locate(&it.to_string_lossy())));
    asked.iter().cloned().chain(more).filter(|path| !is_given(path)).collect()
}

/// Describes what the proof takes from this host's own variables and checkout.
pub(super) fn host_inputs(exam: &Exam) -> Vec<String> {
    let (variables, borrowed) = (&exam.policy.proof.pass_env, &exam.policy.setup.borrow);
    let variables = (!variables.is_empty())
        .then(|| format!("the proof reads these of your variables: {}", variables.join(", ")));
    let borrowed = (!borrowed.is_empty()).then(|| {
        format!("the proof borrows from your checkout: {}", text::some_of(borrowed, usize::MAX))
    });
    variables.into_iter().chain(borrowed).collect()
}
