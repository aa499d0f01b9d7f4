//! Committing a seal in the user's checkout, with their hooks and signing.

use std::path::{Path, PathBuf};

use crate::envelope::{BASELINE, Exam, SEAL};
use crate::error::Context;
use crate::git::Id;
use crate::judge::SealedDraft;
use crate::store::Project;
use crate::{Error, Progress, RepoPath, Result, files, text};

/// How the commit is made.
#[derive(Clone, Copy)]
pub struct Committing<'a> {
    /// An SSH key to sign it with.
    pub sign: Option<&'a Path>,
    pub skips_hooks: bool,
}

/// The commit's subject, as a Conventional Commit where the project's hooks check for that.
fn subject(root: &Path, claim: &str) -> Result<String> {
    let asks_for_it = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let lists_tools = ["package.json", ".pre-commit-config.yaml"].contains(&&*name);
        let listed =
            lists_tools.then(|| files::read_typed(file).ok()).flatten().unwrap_or_default();
        let checkers = ["commitlint", "conventional-pre-commit", "commitizen"];
        checkers.iter().any(|checker| name.contains(checker) || listed.contains(checker))
    };
    Ok(match files::list(root)?.iter().any(asks_for_it) {
        true => format!("test: seal {}", text::shorten(claim, 60).trim_end_matches('.')),
        false => format!("seal: {claim}"),
    })
}

/// Writes the seal into the checkout and commits it, or puts everything back.
pub fn commit(
    project: &Project,
    exam: &Exam,
    sealed: &SealedDraft,
    mut paths: Vec<RepoPath>,
    head: Id,
    Committing { sign, skips_hooks }: Committing<'_>,
    progress: &dyn Progress,
) -> Result<Id> {
    let repo = &project.repo;
    let moved = |what: &str| {
        Error::new(format!("{what} changed while the proof ran"))
            .hint("run `spike-seal lock` again")
    };
    if repo.head()? != head {
        return Err(moved("HEAD"));
    }
    let written = [
        (exam.folder.join(BASELINE), sealed.baseline.to_bytes()?),
        (exam.folder.join(SEAL), sealed.seal.to_bytes()),
    ];
    let before = written.iter().map(|(path, _)| {
        let file = path.under(&repo.root);
        let found = files::if_present(
            file.metadata().and_then(|about| Ok((std::fs::read(&file)?, about.permissions()))),
        )
        .cannot("read", &file)?;
        Ok((file, found))
    });
    let (before, index) = (before.collect::<Result<Vec<_>>>()?, repo.save_index()?);
    paths.extend(written.iter().map(|file| file.0.clone()));
    let attempt = || {
        files::list(&exam.folder.under(&repo.root))?
            .iter()
            .filter(|file| files::is_partial(file))
            .try_for_each(|file| files::remove(file))?;
        written
            .iter()
            .try_for_each(|(path, content)| files::replace(&path.under(&repo.root), content))?;
        if repo.stage(&paths)? != sealed.tree {
            return Err(moved("a frozen or staged file"));
        }
        let message = subject(&repo.root, &text::escape(&exam.hypothesis.claim))?;
        let flags = skips_hooks.then_some("--no-verify");
        let commit = repo.commit_index_with(&message, sign, flags.as_slice()).map_err(|error| match error.hint {
            Some(_) => error,
            None => error.hint("satisfy the hook or mend the signing set-up, then lock again; a hook that runs the tests cannot pass a red one, so skip it with `spike-seal lock --no-verify`"),
        })?;
        let altered = repo.paths_between(sealed.tree, commit)?;
        if altered.is_empty() {
            return Ok(commit);
        }
        repo.undo_commit(commit, head)?;
        Err(Error::new(format!(
            "a git hook changed {} while committing, so the seal would not match",
            text::some_of(altered, 5)
        ))
        .hint(
            "the commit was undone and the hook's edit is in your tree; review it, then lock again",
        ))
    };
    let commit = attempt().inspect_err(|_| {
        let restore =
            |(file, found): &(PathBuf, Option<(Vec<u8>, std::fs::Permissions)>)| match found {
                Some((content, mode)) => files::replace(file, content).and_then(|()| {
                    std::fs::set_permissions(file, mode.clone()).cannot("restore", file)
                }),
                None => files::remove(file),
            };
        if let Err(error) = before.iter().try_for_each(restore).and_then(|()| index.restore()) {
            progress.warn(&format!("could not put everything back: {error}"));
        }
    })?;
    let touched: Vec<RepoPath> = repo
        .dirty_paths()?
        .into_iter()
        .filter(|path| sealed.seal.files.contains_key(path))
        .collect();
    if !touched.is_empty() {
        progress.warn(&format!(
            "a git hook changed {} in your tree; the seal holds the version from before",
            text::some_of(touched, 5)
        ));
    }
    Ok(commit)
}
