//! Removing what a spike leaves behind. Each step is safe to repeat after a crash.

use std::path::{Path, PathBuf};

use super::place::Belongings;
use super::{Ending, Record, SAVED, State, Store, UNVERIFIED, candidates_of};
use crate::git::{Objects, Repo};
use crate::room::Pool;
use crate::{Progress, Result, files};

impl Store {
    /// Removes the workspace of a spike, and closes it or, if it is still opening, forgets it.
    ///
    /// Whatever else stands at the workspace's path stays.
    pub(crate) fn finish_closing(&self, mut record: Record, ours: &Belongings) -> Result<()> {
        self.remove_belongings(ours)?;
        if record.state == State::Opening {
            // It may have been made an instant before it could be noted. This removes only an empty one.
            _ = std::fs::remove_dir(&record.workspace);
        }
        let holds_other = |folder: &&PathBuf| {
            record.workspace.starts_with(folder) && files::exists(&record.workspace)
        };
        record.scratch.iter().filter(|it| !holds_other(it)).try_for_each(|it| files::remove(it))?;
        if let State::Closing(ending) = record.state {
            if ending == Ending::Purged {
                self.purge(&record.id)?;
            }
            record.state = State::Closed(ending);
        }
        self.close(&record)
    }

    fn remove_belongings(&self, ours: &Belongings) -> Result<()> {
        ours.workspace.iter().try_for_each(|folder| files::remove(folder))?;
        let _changing = ours.registration.as_ref().map(|_| self.changing_checkout()).transpose()?;
        ours.registration.iter().try_for_each(|folder| files::remove(folder))
    }

    /// Ends a spike that a command left half opened or half closed, saving any edits first.
    pub(crate) fn wind_up(&self, mut record: Record, progress: &dyn Progress) -> Result<()> {
        let ours = self.belongings(&record)?;
        if record.state != State::Closing(Ending::Purged) {
            self.save_work(&mut record)?;
        }
        let (id, workspace, was) = (record.id.clone(), record.workspace.clone(), record.state);
        let has_patch = was == State::Opening && record.unverified.is_some();
        let has_saved = has_patch || !files::list(&self.spike_dir(&id).join(SAVED))?.is_empty();
        if has_saved && was == State::Opening {
            record.state = State::Closing(Ending::Killed);
            self.save(&record)?;
        }
        let is_in_place = record.is_in_place();
        self.finish_closing(record, &ours)?;
        let (shown, kept) = (workspace.display(), self.closed_dir(&id));
        if has_saved {
            progress.warn(&format!(
                "an interrupted command left the workspace {shown}, which is now removed; its work is saved in {}",
                kept.display()
            ));
        } else if !is_in_place && files::exists(&workspace) {
            progress.warn(&format!("{shown} is left as it is: it is not known to be a workspace"));
        }
        Ok(())
    }

    /// Drops a spike's stored candidates and saved work, and every room that may hold a candidate.
    pub(crate) fn purge(&self, id: &str) -> Result<()> {
        for dir in [self.spike_dir(id), self.closed_dir(id)] {
            [UNVERIFIED, SAVED].iter().try_for_each(|name| files::remove(&dir.join(name)))?;
        }
        Pool(self.rooms()).clear()?;
        for (dir, _) in self.git_folders() {
            let objects = Objects::open(&dir)?;
            objects.release(&candidates_of(id))?;
            self.compact(&objects)?;
        }
        Ok(())
    }

    /// Removes a spike whose record cannot be read, and gives its workspace's path if that is known.
    pub(crate) fn purge_damaged(&self, id: &str, repo: &Repo) -> Result<Option<PathBuf>> {
        let workspace = self.workspace_of_damaged(id)?;
        if let Some(workspace) = &workspace {
            self.remove_belongings(&self.find_belongings(id, repo, workspace, None, false)?)?;
            // A blind workspace has a temporary folder around it.
            let around =
                workspace.parent().filter(|it| is_temporary(it) && workspace.ends_with("sandbox"));
            around.into_iter().for_each(|folder| _ = std::fs::remove_dir(folder));
        }
        self.purge(id)?;
        self.forget(id).map(|()| workspace)
    }

    pub(super) fn workspace_of_damaged(&self, id: &str) -> Result<Option<PathBuf>> {
        let is_named = |path: &PathBuf| path.to_string_lossy().ends_with(&format!("-{id}"));
        let by_name = files::list(&self.home.join("work"))?.into_iter().find(is_named);
        Ok(self.place(id).map(|place| place.workspace).or(by_name))
    }
}

fn is_temporary(folder: &Path) -> bool {
    folder
        .file_name()
        .is_some_and(|name| name.len() == 15 && name.as_encoded_bytes().starts_with(b"tmp"))
}
