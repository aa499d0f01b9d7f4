//! A private git folder: objects of our own, out of reach of the repository's config and `git gc`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{ObjectType, OdbLookupFlags};

use super::command::require;
use super::{Git, GitRequirement, Id};
use crate::error::Context;
use crate::{Error, Result, files, process};

/// Blobs past this size are never held in memory: git streams them, and they count as binary.
pub const LARGE_BLOB: u64 = 16 << 20;

pub struct Objects {
    dir: PathBuf,
    pub(super) repo: git2::Repository,
}

impl Objects {
    /// Opens the git folder at `dir`, making it if need be. `format` is `sha1` or `sha256`.
    pub fn create(dir: &Path, format: &str) -> Result<Self> {
        if !dir.join("HEAD").exists() {
            // Here, and whenever git fails, so that the usual command pays for no extra call.
            require(GitRequirement::OLDEST)?;
            init_git_dir(dir, format, true)?;
        }
        Self::open(dir)
    }

    pub fn open(dir: &Path) -> Result<Self> {
        process::limit_mapped_packs()?;
        let repo = git2::Repository::open_bare(dir).cannot("open", dir)?;
        Ok(Self { dir: dir.to_owned(), repo })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Starts a call of git in this folder.
    pub fn git(&self) -> Git {
        Git::private(&self.dir).frugal()
    }

    pub(super) fn odb(&self) -> Result<git2::Odb<'_>> {
        self.repo.odb().cannot("open", &self.dir)
    }

    /// Returns those of `ids` that are not stored here.
    pub fn lacking(&self, ids: impl IntoIterator<Item = Id>) -> Result<Vec<Id>> {
        let odb = self.odb()?;
        odb.refresh().cannot("read", &self.dir)?;
        Ok(ids.into_iter().filter(|id| !odb.exists_ext(id.0, OdbLookupFlags::NO_REFRESH)).collect())
    }

    pub fn size(&self, id: Id) -> Result<u64> {
        Ok(self.odb()?.read_header(id.0).map_err(|cause| unreadable(id, &cause))?.0 as u64)
    }

    /// Reads a blob, unless it is longer than `limit`.
    pub fn blob(&self, id: Id, limit: u64) -> Result<Option<Vec<u8>>> {
        if self.size(id)? > limit {
            return Ok(None);
        }
        let blob = self.repo.find_blob(id.0).map_err(|cause| unreadable(id, &cause))?;
        Ok(Some(blob.content().to_vec()))
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<Id> {
        self.odb()?.write(ObjectType::Blob, content).map(Id).cannot("write to", &self.dir)
    }

    /// Returns the id that a blob would have, without storing it.
    pub fn hash_blob(&self, content: &[u8]) -> Result<Id> {
        let hashed =
            git2::Oid::hash_object_ext(ObjectType::Blob, content, self.repo.object_format());
        hashed.map(Id).context("cannot hash a file")
    }

    /// Returns the tree of a commit, or the tree itself.
    pub fn tree_of(&self, id: Id) -> Result<Id> {
        self.read_tree(id).map(|tree| Id(tree.id()))
    }

    pub(super) fn read_tree(&self, id: Id) -> Result<git2::Tree<'_>> {
        let tree = self.repo.find_object(id.0, None).and_then(|object| object.peel_to_tree());
        tree.map_err(|cause| unreadable(id, &cause))
    }

    /// Whether a commit names this parent, even one that a shallow clone lacks.
    pub fn has_parent(&self, commit: Id, parent: &str) -> Result<bool> {
        let odb = self.odb()?;
        let raw = odb.read(commit.0).map_err(|cause| unreadable(commit, &cause))?;
        let mut header =
            raw.data().split(|&byte| byte == b'\n').take_while(|line| !line.is_empty());
        Ok(header.any(|line| line.starts_with(format!("parent {parent}").as_bytes())))
    }

    /// Makes a commit of `tree` that has the same id on every host.
    pub fn candidate_commit(&self, tree: Id, parent: Option<Id>) -> Result<Id> {
        let find = |id: Id| self.repo.find_commit(id.0).map_err(|cause| unreadable(id, &cause));
        let when =
            parent.map(find).transpose()?.map_or(1_000_000_000, |commit| commit.time().seconds());
        let who = format!("candidate <candidate@localhost> {when} +0000");
        let parent = parent.map(|id| format!("parent {id}\n")).unwrap_or_default();
        let text = format!("tree {tree}\n{parent}author {who}\ncommitter {who}\n\ncandidate\n");
        let id = self.odb()?.write(ObjectType::Commit, text.as_bytes());
        // A damaged copy is not written again, and only the proof would read it.
        find(Id(id.cannot("write to", &self.dir)?)).map(|commit| Id(commit.id()))
    }

    /// Protects an object from pruning, with a ref under `refs/GROUP/`.
    pub fn keep(&self, group: &str, id: Id) -> Result<()> {
        if self.is_kept(group, id) {
            return Ok(());
        }
        // A plain file, since git's own ref locks would go stale if we were killed.
        files::replace(&self.group(group).join(id.to_string()), format!("{id}\n"))
    }

    pub fn is_kept(&self, group: &str, id: Id) -> bool {
        self.group(group).join(id.to_string()).exists()
    }

    pub fn release(&self, group: &str) -> Result<()> {
        files::remove(&self.group(group))
    }

    /// The files and folders that hold what `tree` has beyond `base`, and its ref. A pack is not
    /// among them, since git syncs those itself.
    pub(crate) fn files_keeping(&self, group: &str, tree: Id, base: Id) -> Result<Vec<PathBuf>> {
        let names = self.objects_of(tree, Some(base))?.into_iter().map(String::from);
        let loose = names.map(|name| self.dir.join("objects").join(&name[..2]).join(&name[2..]));
        let files = loose.chain([self.group(group).join(tree.to_string())]);
        let with_folders =
            files.flat_map(|file| file.ancestors().take(3).map(Path::to_owned).collect::<Vec<_>>());
        Ok(with_folders.collect::<BTreeSet<_>>().into_iter().collect())
    }

    pub(super) fn group(&self, group: &str) -> PathBuf {
        self.dir.join("refs").join(group)
    }

    /// Packs what is kept and deletes the rest. No one else may be writing here.
    pub fn compact(&self) -> Result<()> {
        let leftovers =
            files::list(&self.dir.join("objects/pack"))?.into_iter().chain(files::list(&self.dir)?);
        leftovers
            .filter(|path| files::is_partial(path))
            .try_for_each(|path| files::remove(&path))?;
        self.git().args(["repack", "-adq", "-n", "--window=0", "--no-write-bitmap-index"]).run()?;
        files::remove(&self.dir.join("shallow.lock"))?;
        self.git().args(["prune", "--expire=now"]).run()
    }

    /// Whether enough packs have built up to slow every lookup.
    pub fn is_fragmented(&self) -> Result<bool> {
        Ok(files::list(&self.dir.join("objects/pack"))?.len() > 200)
    }

    pub(super) fn scratch(&self) -> Result<tempfile::TempDir> {
        tempfile::Builder::new()
            .prefix(files::PARTIAL)
            .tempdir_in(&self.dir)
            .cannot("write to", &self.dir)
    }
}

/// Writes the few files that make an empty git folder. HEAD is last, and marks it complete.
pub(super) fn init_git_dir(dir: &Path, format: &str, bare: bool) -> Result<()> {
    ["objects/info", "objects/pack", "refs/heads"]
        .iter()
        .try_for_each(|sub| files::make_dir(&dir.join(sub)))?;
    skeleton(format, bare).iter().try_for_each(|(name, text)| files::replace(&dir.join(name), text))
}

/// The files of an empty git folder, with their text.
pub(super) fn skeleton(format: &str, bare: bool) -> [(&'static str, String); 2] {
    let (version, extensions) = match format {
        "sha1" => (0, String::new()),
        other => (1, format!("[extensions]\n\tobjectformat = {other}\n")),
    };
    let config = format!(
        "[core]\n\trepositoryformatversion = {version}\n\tbare = {bare}\n\tprotectNTFS = false\n\
         \tlooseCompression = 1\n[gc]\n\tauto = 0\n{extensions}"
    );
    [("config", config), ("HEAD", "ref: refs/heads/main\n".to_owned())]
}

fn unreadable(id: Id, cause: &git2::Error) -> Error {
    Error::caused(format_args!("cannot read the git object {id}"), cause.message())
}
