//! Paths inside a repository.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// The most folders that a path may pass through.
pub const MAX_DEPTH: usize = 256;

/// A path from the root of a tree: any bytes, `/` between names, and no way out of the tree.
///
/// The empty path is the root itself.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub fn root() -> Self {
        Self(Vec::new())
    }

    /// Accepts `./`, doubled and trailing slashes; refuses absolute paths and `..`.
    pub fn new(path: impl AsRef<[u8]>) -> Result<Self> {
        let path = path.as_ref();
        let names: Vec<&[u8]> =
            path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")).collect();
        if path.starts_with(b"/") || names.contains(&&b".."[..]) || path.contains(&0) {
            let shown = String::from_utf8_lossy(path);
            return Err(Error::new(format!("`{shown}` is not a path inside the repository"))
                .hint("write it relative to the repository root, without `..`"));
        }
        Ok(Self(names.join(&b'/')))
    }

    /// Where `path` lies below `root`, if it does.
    pub fn below(root: &Path, path: &Path) -> Option<Self> {
        Self::new(path.strip_prefix(root).ok()?.as_os_str().as_bytes()).ok()
    }

    /// Appends a name that a folder or a checked tree listed, or a path that is already valid.
    #[must_use]
    pub fn join(&self, name: impl AsRef<[u8]>) -> Self {
        match (self.is_root(), name.as_ref()) {
            (true, name) => Self(name.to_vec()),
            (false, b"") => self.clone(),
            (false, name) => Self([&self.0, &b"/"[..], name].concat()),
        }
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// This path on disk, in the tree at `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        if self.is_root() { root.to_owned() } else { root.join(self.as_path()) }
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    pub fn name(&self) -> &[u8] {
        self.names().next_back().unwrap_or_default()
    }

    /// The folder that holds this path. The root's parent is the root.
    #[must_use]
    pub fn parent(&self) -> Self {
        Self(self.0[..memchr::memrchr(b'/', &self.0).unwrap_or(0)].to_vec())
    }

    /// The folders above this path, from the root down.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = Self> + '_ {
        let root = (!self.is_root()).then_some(0);
        root.into_iter()
            .chain(memchr::memchr_iter(b'/', &self.0))
            .map(|end| Self(self.0[..end].to_vec()))
    }

    /// Whether this is `folder` or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        folder.is_root()
            || self
                .0
                .strip_prefix(&folder.0[..])
                .is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }

    /// Whether git would refuse to hold this path, because a name in it is git's own.
    pub fn is_git_internal(&self) -> bool {
        self.names().any(|name| name.eq_ignore_ascii_case(b".git"))
    }

    /// Undoes the quoting of `Display`.
    fn unquote(text: &str) -> Result<Self> {
        let Some(quoted) = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
            return Self::new(text);
        };
        let mut pieces = quoted.split("\\x");
        let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
        for piece in pieces {
            let byte = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
            bytes.push(byte.ok_or_else(|| Error::new(format!("bad escape in the path {text}")))?);
            bytes.extend(&piece.as_bytes()[2..]);
        }
        Self::new(bytes)
    }
}

/// The path itself; one that is not UTF-8 is put in quotes, with `\xNN` for the odd bytes.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match std::str::from_utf8(&self.0) {
            Ok(text) if !text.starts_with('"') => f.pad(text),
            _ => {
                f.write_str("\"")?;
                for chunk in self.0.utf8_chunks() {
                    f.write_str(&chunk.valid().replace('\\', "\\x5c"))?;
                    chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
                }
                f.write_str("\"")
            }
        }
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}`")
    }
}

impl AsRef<[u8]> for RepoPath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for RepoPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::unquote(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_json() {
        for name in [&b"caf\xe9\\x41"[..], b"\"quoted\"", b"two\nlines", b"a\\x41"] {
            let path = RepoPath::new(name).unwrap();
            let json = serde_json::to_string(&path).unwrap();
            assert_eq!(serde_json::from_str::<RepoPath>(&json).unwrap(), path);
        }
    }

    #[test]
    fn no_path_leaves_the_tree() {
        assert!(["/etc", "../a", "a/../b"].iter().all(|path| RepoPath::new(path).is_err()));
        assert_eq!(RepoPath::new("./a//b/").unwrap().to_string(), "a/b");
        assert!(!RepoPath::new("src2/a").unwrap().is_within(&RepoPath::new("src").unwrap()));
    }
}
