//! Object names, and what a tree says about one path.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The full name of a commit, tree or blob, in either hash format.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id(pub(super) git2::Oid);

impl Id {
    pub fn short(&self) -> String {
        self.to_string()[..10].to_owned()
    }

    /// `sha1` or `sha256`, as `git init --object-format` takes it.
    pub fn format(&self) -> &'static str {
        self.0.object_format().str()
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = hex::decode(text).ok().filter(|bytes| matches!(bytes.len(), 20 | 32));
        let id = bytes.and_then(|bytes| git2::Oid::from_bytes(&bytes).ok());
        id.map(Self).ok_or_else(|| Error::new(format!("`{text}` is not a full git object name")))
    }
}

impl TryFrom<String> for Id {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        hex::encode(id.0.as_bytes())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from(*self))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The five things that a tree can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File = 0o100644,
    Executable = 0o100755,
    Link = 0o120000,
    Tree = 0o040000,
    Submodule = 0o160000,
}

impl Mode {
    pub(super) fn from_raw(raw: i32) -> Self {
        match raw & 0o170000 {
            0o040000 => Self::Tree,
            0o120000 => Self::Link,
            0o160000 => Self::Submodule,
            _ if raw & 0o100 != 0 => Self::Executable,
            _ => Self::File,
        }
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub mode: Mode,
    pub id: Id,
}
