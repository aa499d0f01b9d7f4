//! What `init` chooses for the user: the policy, and lists of paths that do not contradict each other.

use std::path::Path;

use super::template::Choices;
use crate::envelope::{PathSet, Pattern};
use crate::git::LARGE_BLOB;
use crate::runners::material::{can_hold_inline_tests, material, survey_inline};
use crate::runners::suggest::Suggestion;
use crate::text::shell_word;
use crate::{Error, Progress, RepoPath, Result, files};

/// The policy for a suggestion. `given` is the user's own proof, if there is one.
pub fn choose(found: &Suggestion, given: Option<&str>) -> Choices {
    let from_root = |command: String| match found.folder.is_root() {
        true => command,
        false => format!("cd {} || exit; {command}", shell_word(&format!("./{}", found.folder))),
    };
    // Beside a proof of the user's, the suggested one is a guard.
    let usual = found
        .proof
        .iter()
        .filter(|it| given.is_some() && found.guards.is_empty() && !it.contains('\n'));
    let guards = found.guards.iter().chain(usual).filter(|guard| Some(guard.as_str()) != given);
    Choices {
        borrow: found.borrow.clone(),
        setup: (!found.setup.is_empty()).then(|| from_root(found.setup.join(" && "))),
        suggested_guards: guards.cloned().map(from_root).collect(),
        frozen_targets_only: given.is_none() && found.proof.is_some(),
        read: found.read.clone(),
    }
}

/// Refuses an allowed entry that was typed and is frozen too. Returns the frozen source files with
/// inline tests that an allowed folder covers, which must be allowed by name for their code to change.
pub fn reconcile(
    root: &Path,
    frozen: &[String],
    allowed: &[String],
    is_typed: bool,
    progress: &dyn Progress,
) -> Result<Vec<String>> {
    let exists = |path: &RepoPath| Ok(files::exists(&path.under(root)));
    let parse = |entries: &[String]| -> Result<PathSet> {
        entries.iter().map(|entry| Pattern::parse(entry, &exists)).collect()
    };
    let (frozen, allowed) = (parse(frozen)?, parse(allowed)?);
    let may_be_inline = |path: &RepoPath| {
        frozen.names(path) && can_hold_inline_tests(path) && material(path, &|_| false).is_none()
    };
    let is_frozen = |it: &&Pattern| frozen.contains(it.path()) && !may_be_inline(it.path());
    if let Some(both) = allowed.iter().filter(|_| is_typed).find(is_frozen) {
        let hint = match can_hold_inline_tests(both.path()) {
            true => {
                "to make its inline tests the exam, freeze it by its own name and not by a folder"
            }
            false => "freeze only the tests, and allow only the code",
        };
        return Err(Error::new(format!("{both} is both frozen and allowed")).hint(hint));
    }
    let read = |path: &RepoPath| Ok(files::read(&path.under(root), LARGE_BLOB).ok());
    let has_both = |path: &&RepoPath| {
        may_be_inline(path)
            && allowed.contains(path)
            && !allowed.names(path)
            && survey_inline(path, &read)
                .is_ok_and(|it| !it.test_words.is_empty() && it.has_other_code)
    };
    let inline = frozen.iter().map(Pattern::path).filter(has_both).inspect(|path| {
        progress.step(&format!(
            "allowing {path} by name: its tests are frozen, and the rest may change"
        ));
    });
    Ok(inline.map(ToString::to_string).collect())
}
