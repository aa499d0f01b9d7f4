//! The commit of a seal: on the user's branch, or under a ref of its own.

use std::fs::Permissions;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use crate::envelope::{BASELINE, SEAL};
use crate::error::Context;
use crate::git::{Id, Objects, Repo, ScratchIndex};
use crate::judge::SealedDraft;
use crate::store::DetachedRef;
use crate::{Error, Progress, RepoPath, Result, files};

/// A seal that is ready to be committed on `head`.
pub(super) struct SealCommit<'a> {
    pub repo: &'a Repo,
    pub objects: &'a Objects,
    pub draft: &'a Draft,
    pub sealed: &'a SealedDraft,
    pub head: Id,
    pub message: &'a str,
    /// An SSH key to sign it with.
    pub sign: Option<&'a Path>,
}

impl SealCommit<'_> {
    /// Keeps it under its ref. The branch, the index and the files stay as they are.
    pub fn detach(&self) -> Result<Id> {
        let commit = self.write()?;
        self.detached_ref().set(commit).map(|()| commit)
    }

    /// Writes the seal into the checkout and commits it there, or puts everything back.
    pub fn put_on_branch(&self, progress: &dyn Progress) -> Result<Id> {
        let Self { repo, head, sealed, .. } = *self;
        if repo.head()? != head {
            return Err(changed_meanwhile("HEAD"));
        }
        let (commit, folder) = (self.write()?, &self.draft.exam.folder);
        let written = [
            (folder.join(BASELINE), sealed.baseline.to_bytes()?),
            (folder.join(SEAL), sealed.seal.to_bytes()),
        ];
        let before = written.iter().map(|(path, _)| SavedFile::of(path.under(&repo.root)));
        let (before, index) = (before.collect::<Result<Vec<_>>>()?, repo.save_index()?);
        self.move_branch(commit, &written).inspect_err(|_| {
            let restored = before.iter().try_for_each(SavedFile::restore);
            if let Err(error) = restored.and_then(|()| index.restore()) {
                progress.warn(&format!("could not put everything back: {error}"));
            }
        })?;
        self.detached_ref().remove_if(|_| true)?;
        repo.run_post_commit();
        Ok(commit)
    }

    fn move_branch(&self, commit: Id, written: &[(RepoPath, Vec<u8>)]) -> Result<()> {
        let Self { repo, draft, .. } = *self;
        let in_envelope = files::list(&draft.exam.folder.under(&repo.root))?;
        in_envelope
            .iter()
            .filter(|it| files::is_partial(it))
            .try_for_each(|it| files::remove(it))?;
        let mut paths = draft.paths.clone();
        for (path, content) in written {
            let file = path.under(&repo.root);
            files::replace(&file, content)?;
            // Only `lock` writes these. The rest of the envelope is the user's to edit.
            files::set_mode(&file, 0o444)?;
            paths.push(path.clone());
        }
        if ScratchIndex::of_only(repo, &paths)?.tree()? != self.sealed.tree {
            return Err(changed_meanwhile("a frozen file"));
        }
        repo.stage_paths(&paths)?;
        let subject = self.message.lines().next().unwrap_or_default();
        repo.move_head(self.head, commit, &format!("commit: {subject}"))
    }

    /// Writes the commit into the repository, on no branch yet.
    fn write(&self) -> Result<Id> {
        let Self { repo, objects, sealed, .. } = *self;
        objects.export_to(&objects.objects_of(sealed.tree, Some(self.draft.tree))?, repo)?;
        let commit = repo.commit_tree_with(sealed.tree, &[self.head], self.message, self.sign);
        commit.map_err(|error| match error.hint {
            Some(_) => error,
            None => error.hint("mend the signing set-up, then lock again"),
        })
    }

    fn detached_ref(&self) -> DetachedRef<'_> {
        DetachedRef::of(self.repo, &self.draft.exam.folder)
    }
}

fn changed_meanwhile(what: &str) -> Error {
    Error::new(format!("{what} changed while the proof ran")).hint("run `spike-seal lock` again")
}

/// What a file held, or that there was none.
struct SavedFile {
    file: PathBuf,
    found: Option<(Vec<u8>, Permissions)>,
}

impl SavedFile {
    fn of(file: PathBuf) -> Result<Self> {
        let read = file.metadata().and_then(|it| Ok((std::fs::read(&file)?, it.permissions())));
        Ok(Self { found: files::if_present(read).cannot("read", &file)?, file })
    }

    fn restore(&self) -> Result<()> {
        let Some((content, mode)) = &self.found else { return files::remove(&self.file) };
        files::replace(&self.file, content)?;
        std::fs::set_permissions(&self.file, mode.clone()).cannot("restore", &self.file)
    }
}
