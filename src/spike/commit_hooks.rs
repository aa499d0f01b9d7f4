//! The user's commit hooks. They run ahead of a commit, so that none can alter what was proved.

use crate::git::{Repo, ScratchIndex};
use crate::{Error, RepoPath, Result, process, text};

/// Runs `pre-commit` on `paths`, and returns those that it rewrote.
///
/// A formatter gets a second run, in which it must pass and leave them as they are.
pub(super) fn format_and_check(repo: &Repo, paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
    let run = || -> Result<Vec<RepoPath>> {
        let index = ScratchIndex::of_only(repo, paths)?;
        let (before, outcome) = (index.tree()?, repo.run_pre_commit(&index));
        process::interrupt::check()?;
        let rewritten = repo.paths_between(before, ScratchIndex::of_only(repo, paths)?.tree()?)?;
        match outcome {
            Err(error) if rewritten.is_empty() => Err(error.during("pre-commit refused the seal").hint(
                "satisfy the hook, then lock again; one that runs the tests cannot pass a red one, so skip it with `spike-seal lock --no-verify`, or keep the seal off your branch with --detach",
            )),
            _ => Ok(rewritten),
        }
    };
    let rewritten = run()?;
    let again = if rewritten.is_empty() { Vec::new() } else { run()? };
    if !again.is_empty() {
        return Err(Error::new(format!(
            "a git hook changed {} each time that it ran",
            text::some_of(again, 5)
        ))
        .hint("its edits are in your tree; review them, then run `spike-seal lock --no-verify`"));
    }
    Ok(rewritten)
}

/// Returns the first of `messages` that the message hooks accept, as they leave it.
pub(super) fn accepted_message(
    repo: &Repo,
    messages: impl IntoIterator<Item = String>,
    is_checked: bool,
) -> Result<String> {
    let mut outcome = Err(Error::new("there is no message to commit with"));
    for message in messages {
        outcome = outcome.or_else(|_| repo.run_message_hooks(&message, is_checked));
    }
    outcome.map_err(|error| {
        let error = error.during("the commit's message was refused");
        error.hint("give a subject that the hook accepts, with --message TEXT")
    })
}
