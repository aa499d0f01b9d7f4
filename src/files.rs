//! File operations that are bounded, atomic, or safe in a folder that someone else controlled.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Serialize, de::DeserializeOwned};

use crate::error::Context;
use crate::{Error, Result, text};

/// Opens a regular file. A pipe or a device is an error, never a wait.
pub fn open_regular(path: &Path) -> io::Result<File> {
    open_with(path, 0)
}

/// Like [`open_regular`], and a symlink is an error too.
pub fn open_unlinked(path: &Path) -> io::Result<File> {
    open_with(path, libc::O_NOFOLLOW)
}

fn open_with(path: &Path, flags: i32) -> io::Result<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | flags).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

/// Reads to the end, or fails as soon as there are more than `limit` bytes.
pub fn read_up_to(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} KiB",
            limit >> 10
        )));
    }
    Ok(bytes)
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    open_regular(path).and_then(|file| read_up_to(file, limit)).cannot("read", path)
}

/// The last whole lines of a file that fit in `limit` bytes.
pub fn tail(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let mut file = open_regular(path)?;
        let start = file.metadata()?.len().saturating_sub(limit);
        io::Seek::seek(&mut file, io::SeekFrom::Start(start))?;
        let mut bytes = read_up_to(file.take(limit), limit)?;
        let partial =
            if start > 0 { memchr::memchr(b'\n', &bytes).map_or(0, |at| at + 1) } else { 0 };
        Ok::<_, io::Error>(bytes.split_off(partial))
    };
    read().cannot("read", path)
}

/// Reads a file that a person wrote, however it was saved.
pub fn read_typed(path: &Path) -> Result<String> {
    text::decode(path.display(), &read(path, text::MAX_TYPED_BYTES)?)
}

/// Whether anything has this name, a dangling link included.
pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// How long ago a file was last written, if that can be told.
pub fn age(path: &Path) -> Option<std::time::Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// `None` where the cause is only that nothing has the name.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// The entries of a folder in name order; none if it does not exist.
pub fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_present(fs::read_dir(dir)).cannot("list", dir)?.into_iter().flatten();
    let paths: io::Result<Vec<_>> = entries.map(|entry| Ok(entry?.path())).collect();
    let mut paths = paths.cannot("list", dir)?;
    paths.sort();
    Ok(paths)
}

pub fn make_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).cannot("create", path)
}

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    make_dir(parent).map(|()| parent)
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).cannot("set the mode of", path)
}

/// Writes a scratch file in place, making its folder.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, bytes).cannot("write", path)
}

/// The prefix of files and folders that are still being written.
pub const PARTIAL: &str = ".partial-";

pub fn is_partial(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PARTIAL.as_bytes()))
}

/// Replaces a file so that a crash leaves the old content or the new, never a part.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    partial(path, bytes.as_ref())?.persist(path).map(drop).cannot("write", path)
}

/// Writes the file that is to replace `path`.
fn partial(path: &Path, bytes: &[u8]) -> Result<tempfile::NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PARTIAL).permissions(Permissions::from_mode(0o666));
    let mut file = builder.tempfile_in(make_parent(path)?).cannot("write", path)?;
    file.write_all(bytes).cannot("write", path).map(|()| file)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, serde_json::to_string_pretty(value).cannot("write", path)? + "\n")
}

/// Like [`write_json`], and what it wrote outlasts a power cut.
pub(crate) fn keep_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).cannot("write", path)? + "\n";
    let file = partial(path, json.as_bytes())?;
    sync(&[file.path().to_owned()])?;
    file.persist(path).cannot("write", path)?;
    sync(&path.ancestors().skip(1).take(2).map(Path::to_owned).collect::<Vec<_>>())
}

/// Forces those of these files and folders that exist to disk. A file system takes many at once in
/// the time of one, so threads share the list.
pub(crate) fn sync(paths: &[PathBuf]) -> Result<()> {
    const THREADS: usize = 16;
    let one = |path: &PathBuf| match File::open(path).and_then(|file| file.sync_all()) {
        // Some file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => if_present(synced).map(drop).cannot("sync", path),
    };
    std::thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(THREADS).max(1));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(move || share.iter().try_for_each(one))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| Error::new("cannot sync"))?)
    })
}

/// The largest record, baseline or verdict that is read back.
pub const MAX_RECORD_BYTES: u64 = 64 << 20;

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&read(path, MAX_RECORD_BYTES)?).cannot("read", path)
}

pub fn link(target: &Path, path: &Path) -> Result<()> {
    make_parent(path)?;
    symlink(target, path).cannot("create the link", path)
}

/// Removes a file, a link or a whole tree, however deep or write-protected. Links are not followed.
pub fn remove(path: &Path) -> Result<()> {
    match if_present(path.symlink_metadata()).cannot("remove", path)? {
        None => Ok(()),
        Some(found) if !found.is_dir() => {
            if_present(fs::remove_file(path)).map(drop).cannot("remove", path)
        }
        Some(_) => remove_dir(path),
    }
}

fn remove_dir(path: &Path) -> Result<()> {
    // The standard library recurses once for each level, so give it room.
    let removed = std::thread::scope(|scope| {
        let roomy = std::thread::Builder::new().stack_size(256 << 20);
        let thread = roomy.spawn_scoped(scope, || fs::remove_dir_all(path));
        thread.is_ok_and(|thread| matches!(thread.join(), Ok(Ok(()))))
    });
    if removed {
        return Ok(());
    }
    // These two cope with locked folders, and with depths that use up our descriptors.
    let script = r#"chmod -R u+rwx -- "$1" 2>/dev/null; rm -rf -- "$1""#;
    let run = duct::cmd!("sh", "-c", script, "sh", path).stdin_null().stderr_capture().unchecked();
    let done = run.run().cannot("remove", path)?;
    if done.status.success() {
        return Ok(());
    }
    let cause = text::shorten(String::from_utf8_lossy(&done.stderr).trim(), 200);
    Err(Error::caused(format_args!("cannot remove {}", path.display()), cause))
}

/// Copies a file, a link or a tree, keeping modes and file times. Pipes and sockets are dropped.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let found = from.symlink_metadata().cannot("read", from)?;
    if found.is_symlink() {
        link(&fs::read_link(from).cannot("read", from)?, to)
    } else if found.is_dir() {
        make_dir(to)?;
        list(from)?
            .iter()
            .try_for_each(|child| copy(child, &to.join(child.file_name().unwrap_or_default())))
    } else if found.is_file() {
        make_parent(to)?;
        let timed = |_| File::open(to)?.set_modified(found.modified()?);
        fs::copy(from, to).and_then(timed).cannot("copy", from)
    } else {
        Ok(())
    }
}

/// An absolute path with its links resolved, as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    if let Ok(real) = absolute.canonicalize() {
        return real;
    }
    match (absolute.parent(), absolute.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        (Some(parent), None) => resolve(parent).parent().unwrap_or(Path::new("/")).to_owned(),
        _ => absolute,
    }
}

/// A lock on a file, released when it is dropped or when its holders die.
///
/// Git children inherit it, so that after a SIGKILL the next command waits for them to finish.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    fn open(path: &Path) -> Result<File> {
        make_parent(path)?;
        let file = OpenOptions::new().create(true).append(true).open(path).cannot("lock", path)?;
        rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty()).cannot("lock", path)?;
        Ok(file)
    }

    pub fn exclusive(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock().cannot("lock", path).map(|()| Self(file))
    }

    pub fn shared(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.lock_shared().cannot("lock", path).map(|()| Self(file))
    }

    /// The exclusive lock, unless someone holds it.
    pub fn if_free(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error).cannot("lock", path),
        }
    }

    /// Lets others in to read, without letting go.
    pub fn share(&self) -> Result<()> {
        self.0.lock_shared().context("cannot share a lock")
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a daemon that git started may still hold a copy.
        _ = self.0.unlock();
    }
}
