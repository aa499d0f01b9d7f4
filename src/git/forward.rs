//! Moves a checkout forward, whole or not at all. Git alone stops half way when a write fails.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Id, Repo, index};
use crate::error::Context;
use crate::{Error, RepoPath, Result, files};

/// In the git folder, while the checkout is being moved: a second name for each file that may go.
const SPARES: &str = "spike-seal-spares";

/// A move of the branch and the files.
pub(crate) struct Advance {
    /// HEAD, or an ancestor of it to go back to first.
    pub from: Id,
    /// A descendant of that.
    pub to: Id,
    /// Files that stay as they are, whatever the commit holds.
    pub kept: Vec<RepoPath>,
    /// Files that may be overwritten, though they are not committed.
    pub replaced: Vec<RepoPath>,
}

impl Repo {
    /// Makes the move. Git refuses to overwrite any other local edit.
    pub(crate) fn advance(&self, advance: &Advance) -> Result<()> {
        let (head, &Advance { from, to, .. }) = (self.head()?, advance);
        let changed = [self.paths_between(from, to)?, advance.replaced.clone()].concat();
        let with_folders =
            changed.iter().flat_map(|path| path.ancestors().skip(1).chain([path.clone()]));
        let paths: BTreeSet<RepoPath> = with_folders.collect();
        let (spares, index) = (self.git_path(SPARES)?, self.git_path("index")?);
        files::remove(&spares)?;
        files::make_dir(&spares)?;
        let name = RepoPath::new(index.file_name().unwrap_or_default().as_encoded_bytes())?;
        let places = paths.into_iter().map(|path| (&*self.root, path));
        let places = places.chain([(index.parent().unwrap_or(&index), name)]).enumerate();
        let before = places.map(|(number, (root, path))| {
            Before::keep(root, path, spares.join(number.to_string()))
        });
        let before =
            before.collect::<Result<Vec<_>>>().inspect_err(|_| _ = files::remove(&spares))?;
        let outcome = match self.merge_forward(head, advance) {
            Err(error) if self.head()? != to => {
                let error = undo(&before, &advance.replaced, error, &spares)?;
                if from != head && self.head()? == from {
                    self.move_head(from, head, "spike-seal: undo")?;
                }
                Err(error)
            }
            _ => Ok(()),
        };
        files::remove(&spares).and(outcome)
    }

    fn merge_forward(&self, head: Id, advance: &Advance) -> Result<()> {
        if advance.from != head {
            self.move_head(head, advance.from, "spike-seal: squash")?;
        }
        index::reset(self.git().frugal(), advance.to, &advance.kept)?;
        index::restore(self.git().frugal(), advance.to, &advance.replaced)?;
        let settings = ["gc.auto=0", "maintenance.auto=false", "merge.verifySignatures=false"];
        let merge = settings.into_iter().fold(self.git().frugal(), |git, setting| git.set(setting));
        let flags =
            ["--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", "--commit"];
        merge.args(["merge", "-q"]).args(flags).arg(advance.to.to_string()).run()
    }
}

/// Puts every path back after a merge that failed with `error`. Gives that error with its way out.
fn undo(
    before: &[Before<'_>],
    replaced: &[RepoPath],
    error: Error,
    spares: &Path,
) -> Result<Error> {
    let put_back = || {
        let mut touched = 0;
        // The last is the index, which git may have refreshed before it refused.
        for (from_end, path) in before.iter().rev().enumerate() {
            let is_gits = from_end > 0 && !replaced.iter().any(|it| it.is_within(&path.path));
            touched += usize::from(path.clear()? && is_gits);
        }
        before.iter().try_for_each(Before::restore).map(|()| touched > 0)
    };
    let had_written = put_back().map_err(|cause: Error| {
        let message = format!("{error}; and the checkout could not be put back: {cause}");
        Error::new(message).hint(format!(
            "`git status` shows the files and `git restore` mends them; the originals are also in {}",
            spares.display()
        ))
    })?;
    Ok(match error.hint {
        Some(_) => error,
        None if had_written => error.hint("free some disk space, or mend what git names, then ship again; the checkout was put back as it was"),
        None => error.hint("commit or stash those files, then ship again; nothing was changed"),
    })
}

/// What stood at one path. Git replaces a file and never writes into it, so a hard link keeps it.
struct Before<'a> {
    root: &'a Path,
    path: RepoPath,
    found: Option<Metadata>,
    spare: PathBuf,
}

impl<'a> Before<'a> {
    fn keep(root: &'a Path, path: RepoPath, spare: PathBuf) -> Result<Self> {
        let (found, file) = (look(root, &path)?, path.under(root));
        if found.as_ref().is_some_and(|found| !found.is_dir()) {
            fs::hard_link(&file, &spare).or_else(|_| files::copy(&file, &spare))?;
        }
        Ok(Self { root, path, found, spare })
    }

    /// Removes what git wrote here. Says whether the path differed.
    fn clear(&self) -> Result<bool> {
        let identity =
            |it: &Metadata| (!it.is_dir()).then(|| (it.ino(), it.mtime(), it.mtime_nsec()));
        let (now, file) = (look(self.root, &self.path)?, self.path.under(self.root));
        if now.as_ref().map(identity) == self.found.as_ref().map(identity) {
            return Ok(false);
        }
        match now {
            Some(now) if now.is_dir() => fs::remove_dir(&file).cannot("remove", &file)?,
            Some(_) => files::remove(&file)?,
            None => {}
        }
        Ok(true)
    }

    fn restore(&self) -> Result<()> {
        let file = self.path.under(self.root);
        match &self.found {
            Some(_) if files::exists(&file) => Ok(()),
            Some(found) if found.is_dir() => {
                files::make_dir(&file).and_then(|()| files::set_mode(&file, found.mode()))
            }
            Some(_) => fs::rename(&self.spare, &file).or_else(|_| files::copy(&self.spare, &file)),
            None => Ok(()),
        }
    }
}

/// What is at `path`, unless a link is on the way there.
fn look(root: &Path, path: &RepoPath) -> Result<Option<Metadata>> {
    let file = path.under(root);
    let is_behind_link = path.ancestors().skip(1).any(|folder| folder.under(root).is_symlink());
    Ok(files::if_present(file.symlink_metadata())
        .cannot("read", &file)?
        .filter(|_| !is_behind_link))
}
