//! Whether what stands at a workspace's path is the workspace that we made there.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Layout, Record, State, Store, tag};
use crate::format::Version;
use crate::git::{Id, Repo};
use crate::workspace::Snapshot;
use crate::{Digest, Result, files, text};

const PLACE: &str = "place.json";
/// In a git folder that we made: the id of its spike.
const MARK: &str = "spike-seal-id";

/// Where a workspace was made. It is kept beside the record, and serves if that is damaged.
#[derive(Serialize, Deserialize)]
pub(crate) struct Place {
    schema: Version<1>,
    pub repo: Repo,
    pub workspace: PathBuf,
    identity: Option<Identity>,
    /// The token of the repository's tag, which tells it from another that later takes its path.
    pub owner: Option<Digest>,
    /// Of the repository's hooks, for a worktree, which shares them.
    hooks: Option<Digest>,
}

/// A new folder often gets the inode of a removed one, but not its time of birth too.
#[derive(PartialEq, Serialize, Deserialize)]
struct Identity {
    inode: u64,
    born: SystemTime,
}

impl Identity {
    fn of(folder: &Path) -> Option<Self> {
        let about = folder.symlink_metadata().ok()?;
        Some(Self { inode: about.ino(), born: about.created().ok()? })
    }
}

/// What is provably a spike's own, and so may be removed.
#[derive(Default)]
pub(crate) struct Belongings {
    pub workspace: Option<PathBuf>,
    /// Its worktree's folder in the repository's git folder.
    pub registration: Option<PathBuf>,
}

/// Marks a git folder as this spike's.
pub(crate) fn mark_git_folder(git_dir: &Path, id: &str) -> Result<()> {
    files::replace(&git_dir.join(MARK), id)
}

pub(super) fn is_marked(git_dir: &Path, id: &str) -> bool {
    files::read(&git_dir.join(MARK), 64).is_ok_and(|mark| mark == id.as_bytes())
}

/// A digest of the hooks, and of the lines of the repository's config that put others in their place.
fn hooks_of(repo: &Repo) -> Digest {
    let read = |file: &Path| files::read(file, text::MAX_TYPED_BYTES).unwrap_or_default();
    let config = String::from_utf8_lossy(&read(&repo.common_dir.join("config"))).to_lowercase();
    let lines = config.lines().filter(|line| line.contains("hookspath")).map(Vec::from);
    let hooks = files::list(&repo.common_dir.join("hooks")).unwrap_or_default();
    Digest::of(lines.chain(hooks.iter().map(|hook| read(hook))).collect::<Vec<_>>().join(&0))
}

impl Store {
    /// Notes that the folder which is now at the record's path is its workspace.
    pub(crate) fn note_place(&self, record: &Record) -> Result<()> {
        let (repo, workspace) = (record.repo.clone(), record.workspace.clone());
        let hooks = (record.layout == Layout::Worktree).then(|| hooks_of(&repo));
        let (identity, owner) =
            (Identity::of(&workspace), tag::Tag::read(&repo.common_dir).map(|tag| tag.token));
        let place = Place { schema: Version, repo, workspace, identity, owner, hooks };
        files::write_json(&self.spike_dir(&record.id).join(PLACE), &place)
    }

    /// Brings the note up to date after the repository has moved.
    pub(super) fn renew_place(&self, record: &Record) -> Result<()> {
        let Some(place) = self.place(&record.id) else { return Ok(()) };
        let owner = tag::Tag::read(&record.repo.common_dir).map(|tag| tag.token);
        let place = Place { repo: record.repo.clone(), owner, ..place };
        files::write_json(&self.spike_dir(&record.id).join(PLACE), &place)
    }

    /// `None` for a spike of the first release, or if the file is damaged.
    pub(crate) fn place(&self, id: &str) -> Option<Place> {
        files::read_json(&self.spike_dir(id).join(PLACE)).ok()
    }

    /// Whether the hooks that a closed spike's worktree shared are not what they were at `open`.
    pub(crate) fn hooks_changed(&self, id: &str) -> bool {
        let place = files::read_json::<Place>(&self.closed_dir(id).join(PLACE));
        place.is_ok_and(|place| place.hooks.is_some_and(|then| then != hooks_of(&place.repo)))
    }

    pub(crate) fn belongings(&self, record: &Record) -> Result<Belongings> {
        if record.is_in_place() {
            return Ok(Belongings::default());
        }
        // Such a worktree has no mark, or has none yet.
        let unmarked = record.state == State::Opening || self.place(&record.id).is_none();
        let begun_at = unmarked.then_some(record.seal);
        let is_closing = matches!(record.state, State::Closing(_));
        self.find_belongings(&record.id, &record.repo, &record.workspace, begun_at, is_closing)
    }

    /// `begun_at` is the commit by which to know a worktree that has no mark.
    pub(super) fn find_belongings(
        &self,
        id: &str,
        repo: &Repo,
        workspace: &Path,
        begun_at: Option<Id>,
        is_closing: bool,
    ) -> Result<Belongings> {
        let began_there = |git_dir: &Path| {
            let texts =
                ["HEAD", "logs/HEAD"].map(|name| std::fs::read_to_string(git_dir.join(name)));
            begun_at
                .is_some_and(|seal| texts.iter().flatten().any(|it| it.contains(&seal.to_string())))
        };
        let mut registered = repo.worktree_folders(workspace)?.into_iter();
        let registration = registered.find(|it| is_marked(it, id) || began_there(it));
        let git_dir = workspace.join(".git");
        let is_linked =
            registration.is_some() && Repo::linked_git_folder(workspace) == registration;
        let is_same_folder = || {
            let identity = self.place(id).and_then(|place| place.identity);
            // Emptied and given to another repository, it is that repository's.
            identity.is_some()
                && identity == Identity::of(workspace)
                && (is_closing || !git_dir.is_dir())
        };
        let has_our_files = || {
            let snapshot = Snapshot::load(&self.spike_dir(id).join("snapshot"));
            snapshot.is_ok_and(|snapshot| snapshot.shares_a_file_with(workspace))
        };
        let is_ours = workspace.symlink_metadata().is_ok_and(|found| found.is_dir())
            && (is_linked || is_marked(&git_dir, id) || is_same_folder() || has_our_files());
        Ok(Belongings { workspace: is_ours.then(|| workspace.to_owned()), registration })
    }
}
