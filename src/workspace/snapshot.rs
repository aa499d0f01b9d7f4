//! Every file's stat data, and a parallel walk that finds what has changed since.
//!
//! Nothing here reads an index or a cache that someone else could have written.

mod listing;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::format::Version;
use crate::path::MAX_DEPTH;
use crate::{Digest, Error, RepoPath, Result, files};

/// The stat fields that a write changes. The default matches no real file, and stands for "unknown".
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Stat {
    mode: u32,
    inode: u64,
    size: u64,
    mtime: i64,
    /// A process can set mtime back, but not ctime.
    ctime: i64,
}

impl Stat {
    #[allow(clippy::unnecessary_cast, reason = "the field types differ between systems")]
    fn of(raw: &rustix::fs::Stat) -> Self {
        let nanos =
            |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos);
        Self {
            mode: raw.st_mode as u32,
            inode: raw.st_ino as u64,
            size: raw.st_size as u64,
            mtime: nanos(raw.st_mtime as i64, raw.st_mtime_nsec as i64),
            ctime: nanos(raw.st_ctime as i64, raw.st_ctime_nsec as i64),
        }
    }

    fn at(dir: BorrowedFd<'_>, name: &[u8]) -> rustix::io::Result<Self> {
        rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW).map(|raw| Self::of(&raw))
    }

    fn is_dir(&self) -> bool {
        FileType::from_raw_mode(self.mode as _) == FileType::Directory
    }
}

/// A file, or a folder with its entries in name order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Node {
    #[serde(with = "serde_bytes")]
    name: Vec<u8>,
    stat: Stat,
    children: Option<Vec<Node>>,
}

/// The stat data of every file in a folder, at one moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    schema: Version<1>,
    root: Node,
}

/// How a folder differs from its snapshot. A path whose type changed is both gone and new.
#[derive(Debug, Default)]
pub struct Difference {
    /// Files and links that may have been written to.
    pub moved: Vec<RepoPath>,
    /// Files and links that are gone. Those in a removed folder are listed one by one.
    pub gone: Vec<RepoPath>,
    /// Files and folders. What a new folder holds is not listed.
    pub new: Vec<RepoPath>,
    pub unreadable: Vec<RepoPath>,
    /// Folders that are gone, or whose mode changed.
    pub folders: Vec<RepoPath>,
}

impl Difference {
    fn merge(mut self, other: Self) -> Self {
        self.moved.extend(other.moved);
        self.gone.extend(other.gone);
        self.new.extend(other.new);
        self.unreadable.extend(other.unreadable);
        self.folders.extend(other.folders);
        self
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        [&self.moved, &self.gone, &self.new, &self.unreadable, &self.folders].into_iter().flatten()
    }
}

impl Snapshot {
    pub fn take(root: &Path) -> Result<Self> {
        let root_node =
            Node::take(CWD, root.as_os_str().as_encoded_bytes(), 0).cannot("read", root)?;
        let snapshot = Self { schema: Version, root: root_node };
        wait_for_tick(root, snapshot.root.latest())?;
        Ok(snapshot)
    }

    /// Makes a snapshot that lists `files` with no stat data, so that each counts as written to.
    pub fn of_names<'a>(files: impl IntoIterator<Item = &'a RepoPath>) -> Self {
        let mut root = Node { children: Some(Vec::new()), ..Node::default() };
        for path in files {
            path.names().fold(&mut root, |node, name| {
                let children = node.children.get_or_insert_default();
                let at = find(children, name).unwrap_or_else(|at| {
                    children.insert(at, Node { name: name.to_vec(), ..Node::default() });
                    at
                });
                &mut children[at]
            });
        }
        Self { schema: Version, root }
    }

    /// Forgets these paths, so that they will count as new.
    #[must_use]
    pub fn without(mut self, paths: &[RepoPath]) -> Self {
        for path in paths {
            let parent = path.parent().names().try_fold(&mut self.root, |node, name| {
                let children = node.children.as_mut()?;
                find(children, name).ok().map(|at| &mut children[at])
            });
            if let Some(parent) = parent {
                parent.stat.ctime = 0;
                parent
                    .children
                    .iter_mut()
                    .for_each(|children| children.retain(|child| child.name != path.name()));
            }
        }
        self
    }

    pub fn load(file: &Path) -> Result<Self> {
        let bytes = files::read(file, 1 << 30)?;
        let (checksum, body) = bytes.split_at_checked(64).unwrap_or_default();
        if checksum != Digest::of(body).to_string().as_bytes() {
            return Err(Error::new(format!("{} is damaged", file.display())));
        }
        postcard::from_bytes(body).cannot("read", file)
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        let body = postcard::to_stdvec(self).cannot("write", file)?;
        files::replace(file, [Digest::of(&body).to_string().as_bytes(), &body].concat())
    }

    pub fn compare(&self, root: &Path) -> Result<Difference> {
        let dir = open_dir(CWD, root.as_os_str().as_encoded_bytes()).cannot("read", root)?;
        let stat = Stat::of(&rustix::fs::fstat(&dir).cannot("read", root)?);
        Ok(self.root.compare_folder(dir.as_fd(), stat, &RepoPath::root()))
    }

    /// Records these paths as they are now. They must include all that changed in their folders.
    pub fn refresh<'a>(
        &mut self,
        root: &Path,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<()> {
        let dir = open_dir(CWD, root.as_os_str().as_encoded_bytes()).cannot("read", root)?;
        let mut latest = None;
        for path in paths {
            let refreshed = self.root.refresh(dir.as_fd(), &path.names().collect::<Vec<_>>(), 0);
            latest = latest.max(Some(refreshed.cannot("read", &path.under(root))?));
        }
        latest.map_or(Ok(()), |latest| wait_for_tick(root, latest))
    }

    /// Takes a digest of the stat data of every file at or below `path`, less those that `skip` names.
    pub fn fingerprint(path: &Path, skip: fn(&[u8]) -> bool) -> Result<Digest> {
        fn gather(node: &Node, skip: fn(&[u8]) -> bool, out: &mut Vec<u8>) {
            match &node.children {
                Some(children) => children
                    .iter()
                    .filter(|child| !skip(&child.name))
                    .for_each(|child| gather(child, skip, out)),
                None => out.extend(
                    [
                        &node.name[..],
                        &node.stat.inode.to_le_bytes(),
                        &node.stat.ctime.to_le_bytes(),
                    ]
                    .concat(),
                ),
            }
        }
        let mut bytes = Vec::new();
        gather(
            &Node::take(CWD, path.as_os_str().as_encoded_bytes(), 0).cannot("read", path)?,
            skip,
            &mut bytes,
        );
        Ok(Digest::of(bytes))
    }
}

/// The fewest files that one thread takes, so that small folders are not split between threads.
const BATCH: usize = 128;

impl Node {
    fn take(parent: BorrowedFd<'_>, name: &[u8], depth: usize) -> rustix::io::Result<Self> {
        let stat = Stat::at(parent, name)?;
        if !stat.is_dir() {
            return Ok(Self { name: name.to_vec(), stat, children: None });
        }
        let dir = match open_dir(parent, name) {
            Ok(dir) if depth <= MAX_DEPTH => dir,
            Ok(_) | Err(Errno::ACCESS) => {
                return Ok(Self {
                    name: name.to_vec(),
                    stat: Stat::default(),
                    children: Some(Vec::new()),
                });
            }
            Err(other) => return Err(other),
        };
        let names = list(dir.as_fd())?;
        let children = names.par_iter().map(|name| Self::take(dir.as_fd(), name, depth + 1));
        let children = children
            .filter(|child| !matches!(child, Err(Errno::NOENT)))
            .collect::<rustix::io::Result<_>>()?;
        Ok(Self { name: name.to_vec(), stat, children: Some(children) })
    }

    fn entries(&self) -> &[Self] {
        self.children.as_deref().unwrap_or_default()
    }

    fn latest(&self) -> i64 {
        self.entries().iter().map(Self::latest).fold(self.stat.ctime, i64::max)
    }

    fn compare_folder(&self, dir: BorrowedFd<'_>, now: Stat, path: &RepoPath) -> Difference {
        let mut found = Difference::default();
        // An entry cannot be added or removed without changing its folder's ctime.
        if now != self.stat {
            let Ok(names) = list(dir) else {
                return Difference { unreadable: vec![path.clone()], ..found };
            };
            found.new.extend(
                names
                    .iter()
                    .filter(|name| find(self.entries(), name).is_err())
                    .map(|name| path.join(name)),
            );
            found.folders.extend((now.mode != self.stat.mode).then(|| path.clone()));
        }
        let visit = |mut found: Difference, child: &Self| {
            child.compare_entry(dir, path, &mut found);
            found
        };
        let batch =
            if self.entries().iter().any(|child| child.children.is_some()) { 1 } else { BATCH };
        if self.entries().len() <= batch {
            return self.entries().iter().fold(found, visit);
        }
        let parts = self.entries().par_iter().with_min_len(batch).fold(Difference::default, visit);
        found.merge(parts.reduce(Difference::default, Difference::merge))
    }

    fn compare_entry(&self, parent: BorrowedFd<'_>, above: &RepoPath, found: &mut Difference) {
        let path = || above.join(&self.name);
        match Stat::at(parent, &self.name) {
            Err(Errno::NOENT) => self.mark_gone(path(), found),
            Err(_) => found.unreadable.push(path()),
            Ok(now) if now.is_dir() != self.children.is_some() => {
                self.mark_gone(path(), found);
                found.new.push(path());
            }
            Ok(now) if now.is_dir() => match open_dir(parent, &self.name) {
                Ok(dir) => {
                    *found =
                        std::mem::take(found).merge(self.compare_folder(dir.as_fd(), now, &path()))
                }
                Err(_) => found.unreadable.push(path()),
            },
            Ok(now) => found.moved.extend((now != self.stat).then(path)),
        }
    }

    fn mark_gone(&self, path: RepoPath, found: &mut Difference) {
        self.entries().iter().for_each(|child| child.mark_gone(path.join(&child.name), found));
        if self.children.is_some() { &mut found.folders } else { &mut found.gone }.push(path);
    }

    /// Reads the path `names` again, and gives the latest ctime that it saw.
    fn refresh(
        &mut self,
        dir: BorrowedFd<'_>,
        names: &[&[u8]],
        depth: usize,
    ) -> rustix::io::Result<i64> {
        self.stat = Stat::of(&rustix::fs::fstat(dir)?);
        let Some((name, below)) = names.split_first() else { return Ok(self.stat.ctime) };
        let children = self.children.get_or_insert_default();
        let place = find(children, name);
        if let Some(at) =
            place.ok().filter(|&at| !below.is_empty() && children[at].children.is_some())
            && let Ok(inner) = open_dir(dir, name)
        {
            return Ok(children[at].refresh(inner.as_fd(), below, depth + 1)?.max(self.stat.ctime));
        }
        let at = place.inspect(|&at| _ = children.remove(at)).unwrap_or_else(|at| at);
        match Self::take(dir, name, depth + 1) {
            Ok(node) => {
                children.insert(at, node);
                Ok(children[at].latest().max(self.stat.ctime))
            }
            Err(Errno::NOENT) => Ok(self.stat.ctime),
            Err(other) => Err(other),
        }
    }
}

fn find(children: &[Node], name: &[u8]) -> Result<usize, usize> {
    children.binary_search_by(|child| child.name[..].cmp(name))
}

fn open_dir(parent: BorrowedFd<'_>, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    rustix::fs::openat(
        parent,
        name,
        OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )
}

fn list(dir: BorrowedFd<'_>) -> rustix::io::Result<Vec<Vec<u8>>> {
    let names =
        Dir::read_from(dir)?.map(|entry| entry.map(|entry| entry.file_name().to_bytes().to_vec()));
    let mut names = names
        .filter(|name| !matches!(name.as_deref(), Ok(b"." | b"..")))
        .collect::<rustix::io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}

/// Waits until the file system's clock has passed `latest`: a write in the same tick would not show.
fn wait_for_tick(root: &Path, latest: i64) -> Result<()> {
    let probe = tempfile::tempfile_in(root).cannot("write to", root)?;
    let give_up = Instant::now() + Duration::from_secs(5);
    for attempt in 0.. {
        if Stat::of(&rustix::fs::fstat(&probe).cannot("read", root)?).ctime > latest {
            return Ok(());
        }
        if Instant::now() > give_up {
            break;
        }
        std::thread::sleep(Duration::from_micros(if attempt == 0 { 0 } else { 500 }));
        probe.set_modified(std::time::SystemTime::now()).cannot("write to", root)?;
    }
    Err(Error::new(format!(
        "the clock of the file system at {} is standing still or has gone back",
        root.display()
    ))
    .hint("set SPIKE_SEAL_HOME to a folder on a local disk"))
}
