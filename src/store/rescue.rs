//! Saves the work in a workspace that is about to be removed.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::place::{self, Belongings};
use super::{Record, Sealed, State, Store, candidates_of};
use crate::error::Context;
use crate::git::{Edits, Id, Leftovers};
use crate::process::interrupt;
use crate::rules::Oddity;
use crate::workspace::Scanned;
use crate::{Error, Result, files};

/// In a spike's folder: the edits that no verdict covers.
pub(crate) const UNVERIFIED: &str = "unverified.patch";
/// In a spike's folder: all other work that was saved.
pub(crate) const SAVED: &str = "saved";

impl Store {
    /// Stores, on disk and synced, whatever is in a spike's own workspace and nowhere else.
    pub(crate) fn save_work(&self, record: &mut Record) -> Result<()> {
        let Belongings { workspace, registration } = self.belongings(record)?;
        if workspace.is_none() && registration.is_none() {
            return Ok(());
        }
        let sealed = Sealed::import(self, &record.repo, record.seal, &record.envelope)?;
        let _writing = self.writing_objects()?;
        let judged = self.verdicts(&record.id)?.into_iter().map(|verdict| verdict.candidate.tree);
        let mut known: BTreeSet<Id> = judged.chain([sealed.tree]).collect();
        let (dir, mut to_sync, mut nested) = (self.spike_dir(&record.id), Vec::new(), Vec::new());
        if workspace.is_some() {
            let found = self.candidate(record, &sealed)?;
            let tree = self.save_edits(record, &sealed, &found, &known)?;
            nested = found.ignored.into_iter().filter(|path| path.name() == b".git").collect();
            to_sync =
                sealed.objects.files_keeping(&candidates_of(&record.id), tree, sealed.tree)?;
            known.insert(tree);
        }
        // Once closing has begun, these have been saved, and may be half removed.
        if !matches!(record.state, State::Closing(_)) {
            let (objects, to) = (&sealed.objects, &dir.join(SAVED));
            files::remove(to)?;
            let leftovers = Leftovers { objects, seal: record.seal, known: &known, to };
            if let Some(own) = registration {
                leftovers
                    .of_worktree(&record.repo, &own)
                    .or_else(|_| keep_whole(&own, &to.join("worktree")))?;
            }
            let git_dir = workspace.map(|workspace| workspace.join(".git"));
            let git_dir = git_dir.filter(|it| it.is_dir() && !it.is_symlink());
            git_dir.iter().try_for_each(|git_dir| save_repository(&leftovers, git_dir, record))?;
            for path in nested {
                keep_whole(&path.under(&record.workspace), &path.under(&to.join("nested")))?;
            }
        }
        to_sync.extend([dir.join(UNVERIFIED), dir.clone()]);
        with_contents(dir.join(SAVED), &mut to_sync)?;
        files::sync(&to_sync)
    }

    /// Keeps the tree that was `found`, with a patch if that is not among the `known`.
    fn save_edits(
        &self,
        record: &mut Record,
        sealed: &Sealed,
        found: &Scanned,
        known: &BTreeSet<Id>,
    ) -> Result<Id> {
        let (objects, dir) = (&sealed.objects, self.spike_dir(&record.id));
        if let Some(odd) = found.oddities.iter().find(|odd| odd.oddity == Some(Oddity::Unreadable))
        {
            return Err(Error::new(format!("{} cannot be read, so it cannot be saved", odd.path))
                .hint("make it readable, or drop it with `spike-seal kill --purge`"));
        }
        let (mut tree, mut is_known) = (found.tree, known.contains(&found.tree));
        if record.state != State::Open {
            // In a workspace that is half made or half removed, an absent file is no edit.
            let deltas = objects.diff(sealed.tree, tree)?.into_iter();
            let edits: Edits = deltas.filter_map(|it| Some((it.path, Some(it.new?)))).collect();
            let holds_them = |earlier: &Id| objects.edit(*earlier, &edits) == Ok(*earlier);
            is_known = known.iter().chain(&record.unverified).any(holds_them);
            tree = objects.edit(sealed.tree, &edits)?;
        }
        objects.keep(&candidates_of(&record.id), tree)?;
        let patch = match record.state {
            State::Closing(_) => dir.join(SAVED).join("later-edits.patch"),
            _ => {
                record.unverified = (!is_known).then_some(tree);
                files::remove(&dir.join(UNVERIFIED))?;
                dir.join(UNVERIFIED)
            }
        };
        if !is_known {
            files::write(&patch, "")?;
            objects.write_patch(
                sealed.tree,
                tree,
                File::create(&patch).cannot("write", &patch)?,
            )?;
        }
        Ok(tree)
    }

    /// The patches and folders in which a closed spike's work was saved, beside the unverified edits.
    pub(crate) fn saved_work(&self, id: &str) -> Result<Vec<PathBuf>> {
        files::list(&self.closed_dir(id).join(SAVED))
    }
}

/// Saves a workspace's own repository as patches or, where that cannot be done, whole.
fn save_repository(leftovers: &Leftovers<'_>, git_dir: &Path, record: &Record) -> Result<()> {
    if place::is_marked(git_dir, &record.id) && leftovers.of_repository(git_dir).is_ok() {
        return Ok(());
    }
    keep_whole(git_dir, &leftovers.to.join("git"))
}

fn keep_whole(git_dir: &Path, to: &Path) -> Result<()> {
    interrupt::check()?;
    files::copy(git_dir, to)
        .map_err(|error| error.hint("save it by hand, then run `spike-seal kill --purge`"))
}

fn with_contents(path: PathBuf, found: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_symlink() {
        files::list(&path)?.into_iter().try_for_each(|child| with_contents(child, found))?;
        found.push(path);
    }
    Ok(())
}
