//! The record of one spike: the only source for its seal, its clock and its workspace.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Store, fresh_id, home};
use crate::error::Context;
use crate::format::{Moment, Version};
use crate::git::{Id, Repo};
use crate::rules::AgentReport;
use crate::sandbox::ExtraPaths;
use crate::workspace::blind::Disguise;
use crate::{Digest, Error, RepoPath, Result, files};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub schema: Version<1>,
    pub id: String,
    pub state: State,
    /// The checkout that it was opened from.
    pub repo: Repo,
    pub envelope: RepoPath,
    pub seal: Id,
    pub claim: String,
    pub workspace: PathBuf,
    pub layout: Layout,
    /// Temporary folders that go when it does.
    pub scratch: Vec<PathBuf>,
    pub opened_at: Moment,
    /// These three are as of `open`.
    pub global_excludes: String,
    pub autocrlf: bool,
    pub borrowed: BTreeMap<RepoPath, Digest>,
    pub disguise: Disguise,
    /// Set if the agent was confined, and so the proof must be.
    pub confinement: Option<ExtraPaths>,
    pub agent: Option<AgentReport>,
    /// The commit that `ship` is moving, or has moved, the branch to.
    pub shipped_as: Option<Id>,
    /// Edits that were in the workspace at the end, and that no verdict covers.
    pub unverified: Option<Id>,
}

impl Record {
    /// Whether its workspace is the user's own checkout, which must never be written or removed.
    pub(crate) fn is_in_place(&self) -> bool {
        self.workspace == self.repo.root
    }

    /// Gives it to another checkout, or to the same one at a new path.
    pub(crate) fn move_to(&mut self, repo: Repo) {
        if self.is_in_place() {
            self.workspace = repo.root.clone();
        }
        self.repo = repo;
    }
}

/// `Opening` and `Closing` outlast a command only if it was killed; the next one finishes the job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Opening,
    Open,
    Closing(Ending),
    Closed(Ending),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Shipped,
    Killed,
    Purged,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// A linked worktree of the user's repository.
    Worktree,
    /// A repository of its own, with the sealed commit alone.
    Private,
    /// No repository at all.
    Blind,
}

/// Leads from a workspace's path to its record, without trusting anything in the workspace.
#[derive(Serialize, Deserialize)]
struct WorkspaceEntry {
    store: PathBuf,
    spike: String,
}

fn workspace_entry(home: &Path, workspace: &Path) -> PathBuf {
    home.join("workspaces").join(Digest::of(workspace.as_os_str().as_encoded_bytes()).short())
}

const RECORD: &str = "record.json";

impl Store {
    /// The folder of a spike that is not closed.
    pub fn spike_dir(&self, id: &str) -> PathBuf {
        self.dir.join("spikes").join(id)
    }

    pub fn closed_dir(&self, id: &str) -> PathBuf {
        self.dir.join("closed").join(id)
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        let file = self.spike_dir(&record.id).join(RECORD);
        match record.state {
            // Earlier releases remove whatever folder a record names, so it names none.
            _ if record.is_in_place() => {
                files::keep_json(&file, &Record { workspace: PathBuf::new(), ..record.clone() })
            }
            // No one has been told of it yet, so it need not outlast a power cut.
            State::Opening => files::write_json(&file, record).and_then(|()| self.register(record)),
            _ => files::keep_json(&file, record),
        }
    }

    /// Lets commands in the record's workspace find it in this store.
    pub(crate) fn register(&self, record: &Record) -> Result<()> {
        let entry = WorkspaceEntry { store: self.dir.clone(), spike: record.id.clone() };
        files::write_json(&workspace_entry(&self.home, &record.workspace), &entry)
    }

    /// Undoes that, unless another spike has taken the workspace's path since.
    pub(super) fn unregister(&self, record: &Record) -> Result<()> {
        let file = workspace_entry(&self.home, &record.workspace);
        match files::read_json::<WorkspaceEntry>(&file) {
            Ok(entry) if entry.spike != record.id => Ok(()),
            _ => files::remove(&file),
        }
    }

    /// An id that no spike of this repository has had.
    pub(crate) fn unused_id(&self) -> String {
        let is_unused = |id: &String| !self.spike_dir(id).exists() && !self.closed_dir(id).exists();
        std::iter::repeat_with(fresh_id).find(is_unused).unwrap_or_default()
    }

    /// The record of a spike, open or closed.
    pub fn record(&self, id: &str) -> Result<Record> {
        let closed = self.closed_dir(id).join(RECORD);
        let file = if closed.exists() { closed } else { self.spike_dir(id).join(RECORD) };
        let with_workspace = |record: Record| match record.workspace.as_os_str().is_empty() {
            true => Record { workspace: record.repo.root.clone(), ..record },
            false => record,
        };
        let record = files::read_json(&file).map(with_workspace);
        record.map_err(|error| match self.workspace_of_damaged(id) {
            Ok(workspace) if file.exists() => {
                let rescue =
                    workspace.map(|it| format!("copy what you need from {}, then ", it.display()));
                let purge = format!("remove it with `spike-seal kill --purge --id {id}`");
                lost(&error).hint(rescue.unwrap_or_default() + &purge)
            }
            _ => lost(&error),
        })
    }

    /// The ids of the spikes that are not closed.
    pub fn spike_ids(&self) -> Result<Vec<String>> {
        ids_in(&self.dir.join("spikes"))
    }

    pub fn closed_ids(&self) -> Result<Vec<String>> {
        ids_in(&self.dir.join("closed"))
    }

    /// Moves a spike whose workspace is gone out of the list of open ones.
    pub fn close(&self, record: &Record) -> Result<()> {
        self.unregister(record)?;
        let (open, closed) = (self.spike_dir(&record.id), self.closed_dir(&record.id));
        if record.state == State::Opening {
            return files::remove(&open);
        }
        files::remove(&open.join("snapshot"))?;
        self.save(record)?;
        files::make_dir(&self.dir.join("closed"))?;
        fs::rename(&open, closed).cannot("move", &open)
    }

    /// Removes every trace of a spike but its verdicts.
    pub(super) fn forget(&self, id: &str) -> Result<()> {
        self.unregister_by_id(id)?;
        files::remove(&self.closed_dir(id)).and_then(|()| files::remove(&self.spike_dir(id)))
    }

    /// Removes whatever leads from a workspace's path to this spike.
    pub(super) fn unregister_by_id(&self, id: &str) -> Result<()> {
        for file in files::list(&self.home.join("workspaces"))? {
            let entry = files::read_json::<WorkspaceEntry>(&file);
            if entry.is_ok_and(|entry| entry.store == self.dir && entry.spike == id) {
                files::remove(&file)?;
            }
        }
        Ok(())
    }

    /// The spike whose workspace holds `dir`, if there is one.
    pub fn around(dir: &Path) -> Result<Option<(Self, Record)>> {
        let Some((store, id)) = Self::spike_around(dir)? else { return Ok(None) };
        let record = store.record(&id)?;
        // A repository or worktree inside the user's checkout is one of its own.
        let mut below = dir.ancestors().take_while(|folder| *folder != record.workspace);
        let is_nested = record.is_in_place() && below.any(|folder| folder.join(".git").exists());
        Ok((!is_nested).then_some((store, record)))
    }

    /// The same by its id, without reading its record.
    pub(super) fn spike_around(dir: &Path) -> Result<Option<(Self, String)>> {
        let home = home()?;
        let Some(workspace) = dir.ancestors().find(|it| workspace_entry(&home, it).exists()) else {
            return match dir.starts_with(home.join("work")) {
                true => Err(lost(&Error::new(format!(
                    "no spike has its workspace at {}",
                    dir.display()
                )))),
                false => Ok(None),
            };
        };
        let damage = match files::read_json(&workspace_entry(&home, workspace)) {
            Ok(WorkspaceEntry { store, spike }) => {
                return Ok(Some((Self { home, dir: store }, spike)));
            }
            Err(damage) => damage,
        };
        for store in (Self { dir: home.clone(), home }).neighbours()? {
            let mut records =
                store.spike_ids()?.into_iter().filter_map(|id| store.record(&id).ok());
            if let Some(record) = records.find(|record| record.workspace == workspace) {
                return store.register(&record).map(|()| Some((store, record.id)));
            }
        }
        Err(lost(&damage))
    }

    /// When this candidate tree was first handed in: `now`, unless it has been before.
    pub fn hand_in(&self, id: &str, tree: Id, now: Moment) -> Result<Moment> {
        let file = self.spike_dir(id).join("handed-in").join(tree.to_string());
        if file.exists() {
            // If a power cut has emptied the file, its own time is the one that it held.
            let written = || files::age(&file).map(|age| now.before(age));
            return files::read_json(&file).or_else(|damage| written().ok_or(damage));
        }
        files::write_json(&file, &now).map(|()| now)
    }
}

fn ids_in(dir: &Path) -> Result<Vec<String>> {
    let folders = files::list(dir)?.into_iter().filter(|folder| folder.join(RECORD).exists());
    Ok(folders.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).collect())
}

fn lost(cause: &Error) -> Error {
    Error::new(format!("the spike's record is lost: {cause}")).hint(
        "check SPIKE_SEAL_HOME, or name the sealed commit yourself: spike-seal verify --seal REV",
    )
}
