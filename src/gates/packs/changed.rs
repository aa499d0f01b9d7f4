//! The list of changed paths.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Project;
use super::base::Base;
use crate::git::{Id, Repo};
use crate::{Error, RepoPath, Result, files, text};

pub enum Source {
    /// What HEAD changed since it left this base, or the default one.
    Base(Option<String>),
    /// A list that someone else made.
    List(PathBuf),
    /// Every tracked file.
    Everything,
}

#[derive(Default)]
pub struct Changed {
    pub paths: BTreeSet<RepoPath>,
    pub base: Option<Base>,
    pub merge_base: Option<Id>,
    pub head: Option<Id>,
}

impl Changed {
    pub fn find(project: &Project, source: &Source) -> Result<Self> {
        let paths = match source {
            Source::Base(given) => {
                let repo = project.repo()?;
                let head = repo.head()?;
                return Self::since(repo, Base::choose(repo, given.as_deref())?, head);
            }
            Source::List(file) => read_list(file)?,
            Source::Everything => project.repo()?.tracked_paths()?,
        };
        Ok(Self::listed(paths, project.head()?))
    }

    pub fn listed(paths: impl IntoIterator<Item = RepoPath>, head: Option<Id>) -> Self {
        Self { paths: paths.into_iter().collect(), head, ..Self::default() }
    }

    pub(super) fn since(repo: &Repo, base: Base, head: Id) -> Result<Self> {
        let merge_base = base.merge_base(repo, head)?;
        let listed = Self::listed(repo.paths_between(merge_base, head)?, Some(head));
        Ok(Self { base: Some(base), merge_base: Some(merge_base), ..listed })
    }
}

/// Reads names that end in NUL, as from `git diff -z`; or one a line, in git's quotes or not.
fn read_list(file: &Path) -> Result<Vec<RepoPath>> {
    let mut bytes = crate::gates::read_stream(file, files::MAX_RECORD_BYTES)?;
    if encoding_rs::Encoding::for_bom(&bytes).is_some() {
        bytes = text::decode(file.display(), &bytes)?.into_bytes();
    }
    let separator = b"\0\n\r".iter().copied().find(|end| bytes.contains(end)).unwrap_or(b'\n');
    let mut paths = Vec::new();
    for (line, name) in (1..).zip(bytes.split(|byte| *byte == separator)) {
        let path = match name.strip_suffix(b"\r").unwrap_or(name) {
            _ if separator == 0 => RepoPath::new(name),
            blank if blank.trim_ascii().is_empty() => continue,
            [b'"', quoted @ .., b'"'] => unquote(quoted).and_then(RepoPath::new),
            plain => RepoPath::new(plain),
        };
        paths.push(path.map_err(|error| error.during(format_args!("{}:{line}", file.display())))?);
    }
    paths.retain(|path| !path.is_root());
    Ok(paths)
}

fn unquote(mut rest: &[u8]) -> Result<Vec<u8>> {
    const ESCAPES: (&[u8], &[u8]) = (b"abtnvfr\"\\", b"\x07\x08\t\n\x0b\x0c\r\"\\");
    let mut name = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return Ok(name),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', letter, after @ ..] => {
                let known = memchr::memchr(*letter, ESCAPES.0);
                (ESCAPES.1[known.ok_or_else(|| Error::new("bad escape in a quoted name"))?], after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}
