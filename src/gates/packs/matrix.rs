//! `ci/path-matrix.yml`: which pack of tests owns which paths.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fnmatch::Glob;
use super::index::Index;
use crate::gates::document::{Document, Node};
use crate::{Digest, Error, RepoPath, Result, files, text};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_RETRIES: f64 = 20.0;
const MAX_GLOB_BYTES: usize = 4096;

/// What a path without an owner does.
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
    /// Of the decoded text, so that a checkout with other line ends has the same matrix.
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
        let document = Document::yaml(name, &text)?;
        let fields = document.root().fields(&["version", "unmapped", "packs"])?;
        if fields.need("version")?.number()? != 1.0 {
            return Err(fields
                .need("version")?
                .error("only `version: 1` is known to this release"));
        }
        let unmapped = fields.get("unmapped").map_or(Ok(Unmapped::Fail), policy)?;
        let (mut packs, mut ids) = (Vec::new(), BTreeSet::new());
        for node in fields.need("packs")?.items() {
            let pack = pack(&node)?;
            if !ids.insert(pack.id.to_lowercase()) {
                return Err(node.error(format_args!("there is already a pack `{}`", pack.id)));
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

    /// The last pack that matches.
    pub fn owner(&self, path: &RepoPath) -> Option<&Pack> {
        self.index.last_match(path.as_bytes()).map(|at| &self.packs[at])
    }

    pub(super) fn pack(&self, id: &str) -> Option<&Pack> {
        self.packs.iter().find(|pack| pack.id == id)
    }

    /// `FILE:LINE: message`, at one glob of one pack.
    pub(super) fn blame(&self, pack: usize, glob: usize, message: &str) -> Result<String> {
        let steps = ["packs".to_owned(), pack.to_string(), "glob".to_owned(), glob.to_string()];
        Ok(Document::yaml(&self.name, &self.text)?.error(&steps, message).message)
    }
}

fn policy(node: &Node) -> Result<Unmapped> {
    match node.word()?.to_lowercase().as_str() {
        "fail" => Ok(Unmapped::Fail),
        "warn" => Ok(Unmapped::Warn),
        other => Err(node.error(format_args!("`unmapped` is `fail` or `warn`, not `{other}`"))),
    }
}

fn pack(node: &Node) -> Result<Pack> {
    let fields = node.fields(&["id", "glob", "fixtures", "command", "timeout_sec", "flake"])?;
    let globs: Vec<Glob> = fields.need("glob")?.items().iter().map(glob).collect::<Result<_>>()?;
    if globs.is_empty() {
        return Err(fields.need("glob")?.error("a pack needs at least one glob"));
    }
    let flake = fields.get("flake").map(|node| node.fields(&["max_retries", "quarantine_file"]));
    let flake = flake.transpose()?;
    let of_flake = |key| flake.as_ref().and_then(|flake| flake.get(key));
    Ok(Pack {
        id: fields.need("id")?.word()?,
        globs,
        fixtures: fields.get("fixtures").map(path).transpose()?,
        command: command(fields.need("command")?)?,
        timeout: fields.get("timeout_sec").map_or(Ok(DEFAULT_TIMEOUT), timeout)?,
        max_retries: of_flake("max_retries").map_or(Ok(0), retries)?,
        quarantine: of_flake("quarantine_file").map(path).transpose()?,
    })
}

fn glob(node: &Node) -> Result<Glob> {
    let text = node.text()?;
    if text.len() > MAX_GLOB_BYTES {
        return Err(node.error(format_args!("a glob may have at most {MAX_GLOB_BYTES} bytes")));
    }
    // YAML takes these for part of the text, so the glob would quietly match nothing.
    if text.starts_with(['“', '‘']) && text.ends_with(['”', '’']) {
        return Err(node.error("this glob is in curly quotes").hint("use straight ones"));
    }
    Ok(Glob::new(&text))
}

fn command(node: &Node) -> Result<String> {
    let command = node.text()?;
    if command.lines().all(|line| line.trim().is_empty() || line.trim().starts_with('#')) {
        return Err(node.error("this command is only a comment, so it could never fail"));
    }
    Ok(command)
}

fn path(node: &Node) -> Result<RepoPath> {
    RepoPath::new(node.word()?.replace('\\', "/"))
        .map_err(|error| Error { hint: error.hint.clone(), ..node.error(error) })
}

fn timeout(node: &Node) -> Result<Duration> {
    match Duration::try_from_secs_f64(node.number()?) {
        Ok(timeout) if !timeout.is_zero() => Ok(timeout),
        _ => Err(node.error("`timeout_sec` must be a number of seconds above 0")),
    }
}

fn retries(node: &Node) -> Result<usize> {
    match node.number()? {
        count if (0.0..=MAX_RETRIES).contains(&count) && count.fract() == 0.0 => Ok(count as usize),
        _ => Err(node
            .error(format_args!("`max_retries` must be a whole number from 0 to {MAX_RETRIES}"))),
    }
}
