//! `ci/path-matrix.yml`: which pack of tests owns which paths.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fnmatch::Glob;
use super::index::Index;
use crate::settings::{Table, Value, yaml};
use crate::{Digest, Error, RepoPath, Result, files, text};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_RETRIES: u64 = 20;
const MAX_GLOB_BYTES: usize = 4096;
const PACK_KEYS: [&str; 6] = ["id", "glob", "fixtures", "command", "timeout_sec", "flake"];

/// What happens when a changed path has no pack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unmapped {
    Fail,
    Warn,
}

#[derive(Debug)]
pub struct Pack {
    pub id: String,
    pub globs: Vec<Glob>,
    pub fixtures: Option<RepoPath>,
    pub command: String,
    pub timeout: Duration,
    pub max_retries: usize,
    pub quarantine: Option<RepoPath>,
}

#[derive(Debug)]
pub struct Matrix {
    pub name: String,
    /// The hash of the decoded text, so that a checkout with other line ends has the same matrix.
    pub digest: Digest,
    pub unmapped: Unmapped,
    pub packs: Vec<Pack>,
    index: Index,
    text: String,
}

impl Matrix {
    pub(super) fn load(root: &Path, path: &Path) -> Result<Self> {
        let (file, name) = (root.join(path), path.display().to_string());
        if !files::exists(&file) {
            return Err(Error::new(format!("there is no matrix at {name}")).hint(
                "name one with --matrix FILE; `spike-seal packs draft --all` proposes a first one",
            ));
        }
        Self::parse(&name, &files::read(&file, text::MAX_TYPED_BYTES)?)
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(name, bytes)?;
        let mut top = yaml::parse(name, &text)?.table_of(&["version", "unmapped", "packs"])?;
        let version = top.need("version")?;
        if version.number(1, 1).is_err() {
            return Err(version.at_line("only `version: 1` is known to this release"));
        }
        let unmapped = top.get("unmapped", unmapped)?.unwrap_or(Unmapped::Fail);
        let (mut packs, mut ids) = (Vec::new(), BTreeSet::new());
        for item in top.need("packs")?.items() {
            let mut table = item.table_of(&PACK_KEYS)?;
            let pack = pack(&mut table)?;
            if !ids.insert(pack.id.to_lowercase()) {
                return Err(table.error(format_args!("there is already a pack `{}`", pack.id)));
            }
            packs.push(pack);
        }
        let globs = packs
            .iter()
            .enumerate()
            .flat_map(|(at, pack)| pack.globs.iter().map(move |glob| (at, glob.clone())));
        let index = Index::new(globs.collect())?;
        Ok(Self { name: name.to_owned(), digest: Digest::of(&text), unmapped, packs, index, text })
    }

    /// Returns the pack that owns a path: the last one that matches it.
    pub fn owner(&self, path: &RepoPath) -> Option<&Pack> {
        self.index.last_match(path.as_bytes()).map(|at| &self.packs[at])
    }

    pub(super) fn pack(&self, id: &str) -> Option<&Pack> {
        self.packs.iter().find(|pack| pack.id == id)
    }

    /// Returns the globs of every pack as typed, in order, so that their lines can be named.
    pub(super) fn typed_globs(&self) -> Result<Vec<Value<'_>>> {
        let mut globs = Vec::new();
        for pack in yaml::parse(&self.name, &self.text)?.table()?.need("packs")?.items() {
            globs.extend(pack.table()?.need("glob")?.items());
        }
        Ok(globs)
    }
}

fn unmapped(value: Value) -> Result<Unmapped> {
    match value.word()?.to_lowercase().as_str() {
        "fail" => Ok(Unmapped::Fail),
        "warn" => Ok(Unmapped::Warn),
        other => Err(value.at_line(format_args!("`unmapped` is `fail` or `warn`, not `{other}`"))),
    }
}

fn pack(table: &mut Table) -> Result<Pack> {
    let globs = table.need("glob")?;
    if globs.is_empty_list() {
        return Err(globs.at_line("a pack needs at least one glob"));
    }
    let (max_retries, quarantine) = table.get("flake", flake)?.unwrap_or((0, None));
    Ok(Pack {
        id: table.need("id")?.word()?,
        globs: globs.items().into_iter().map(glob).collect::<Result<_>>()?,
        fixtures: table.get("fixtures", path)?,
        command: command(table.need("command")?)?,
        timeout: table.get("timeout_sec", Value::seconds)?.unwrap_or(DEFAULT_TIMEOUT),
        max_retries,
        quarantine,
    })
}

/// Reads the number of retries and the quarantine file.
fn flake(value: Value) -> Result<(usize, Option<RepoPath>)> {
    let mut table = value.table_of(&["max_retries", "quarantine_file"])?;
    let retries = table.get("max_retries", |value| value.number(0, MAX_RETRIES))?.unwrap_or(0);
    Ok((retries as usize, table.get("quarantine_file", path)?))
}

fn glob(value: Value) -> Result<Glob> {
    let text = value.text()?;
    if text.len() > MAX_GLOB_BYTES {
        return Err(value.at_line(format_args!("a glob may have at most {MAX_GLOB_BYTES} bytes")));
    }
    // YAML takes these for part of the text, so the glob would quietly match nothing.
    if text.starts_with(['“', '‘']) && text.ends_with(['”', '’']) {
        return Err(value.at_line("this glob is in curly quotes").hint("use straight ones"));
    }
    Ok(Glob::new(&text))
}

fn command(value: Value) -> Result<String> {
    let command = value.text()?;
    if command.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#')) {
        return Err(value.at_line("this command is only a comment, so it could never fail"));
    }
    Ok(command)
}

fn path(value: Value) -> Result<RepoPath> {
    RepoPath::new(value.word()?.replace('\\', "/"))
        .map_err(|error| Error { hint: error.hint.clone(), ..value.at_line(error) })
}
