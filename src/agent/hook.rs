//! `hook`: tells an agent at once that a write would fail it. Early feedback; `verify` is the referee.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::card;
use crate::envelope::Pattern;
use crate::error::Context;
use crate::git::LARGE_BLOB;
use crate::rules::{Change, ChangeKind, ChangeRules, Finding};
use crate::store::{Layout, Record, Sealed, Store};
use crate::workspace::{IgnoreRule, excludes_for};
use crate::{Error, RepoPath, Result, files};

/// The read-only folder beside a running agent's `HOME` and `TMPDIR`, and the rules in it.
pub(super) const GIVEN_FOLDER: &str = "share";
pub(super) const RULES_FILE: &str = "paths.json";

/// Tools that name a file and do not write it.
const READERS: &[&str] = &["read", "notebookread", "view", "glob", "grep", "ls", "read_file"];
/// Tools whose call must name a file.
const WRITERS: &[&str] = &["Write", "Edit", "MultiEdit", "NotebookEdit", "write_file", "replace"];
const PATCH_LINES: &[&str] =
    &["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

/// A copy of the path rules that needs no store, and names nothing that the agent cannot see.
#[derive(Serialize, Deserialize)]
pub(super) struct HookRules {
    root: PathBuf,
    rules: ChangeRules,
    tracked: BTreeSet<RepoPath>,
    ignore_files: BTreeMap<RepoPath, String>,
    global_excludes: String,
    borrowed: Vec<RepoPath>,
}

impl HookRules {
    pub fn of(record: &Record, sealed: &Sealed) -> Result<Self> {
        let contract = sealed.valid()?;
        let mut rules = ChangeRules::of(contract, contract.edition());
        let mut tracked: BTreeSet<RepoPath> = sealed
            .objects
            .files(sealed.tree, &RepoPath::root())?
            .into_iter()
            .map(|file| file.0)
            .collect();
        if record.layout == Layout::Blind {
            tracked = tracked
                .iter()
                .map(|path| record.disguise.visible(path).clone())
                .filter(|path| files::exists(&path.under(&record.workspace)))
                .collect();
            let shows = |pattern: &&Pattern| {
                !contract.held_out.names(pattern.path())
                    && !pattern.base().is_root()
                    && pattern.base().under(&record.workspace).is_dir()
            };
            let folders = contract.frozen.iter().filter(shows).cloned();
            rules.frozen = card::visible_frozen(sealed, record)?
                .into_iter()
                .map(Pattern::literal)
                .chain(folders)
                .collect();
        }
        let mut ignore_files = BTreeMap::new();
        for path in tracked.iter().filter(|path| path.name() == b".gitignore") {
            let content = sealed.objects.file(sealed.tree, path, LARGE_BLOB)?.unwrap_or_default();
            ignore_files.insert(path.clone(), String::from_utf8_lossy(&content).into_owned());
        }
        let global_excludes = excludes_for(contract.edition(), &record.global_excludes);
        Ok(Self {
            root: record.workspace.clone(),
            rules,
            tracked,
            ignore_files,
            global_excludes,
            borrowed: contract.policy.setup.borrow.clone(),
        })
    }

    /// The rules that `run` gave the agent, if it started this one in a workspace that holds `file`.
    fn given(file: &Path) -> Result<Option<Self>> {
        let beside = ["TMPDIR", "HOME"].into_iter().filter_map(|name| {
            Some(
                PathBuf::from(std::env::var_os(name)?)
                    .parent()?
                    .join(GIVEN_FOLDER)
                    .join(RULES_FILE),
            )
        });
        for copy in beside.filter(|copy| copy.exists()) {
            let hook: Self = files::read_json(&copy)?;
            if file.starts_with(&hook.root) {
                return Ok(Some(hook));
            }
        }
        Ok(None)
    }

    /// The rules for the workspace that holds `file`, if one does.
    fn find(file: &Path) -> Result<Option<Self>> {
        if let Some(given) = Self::given(file)? {
            return Ok(Some(given));
        }
        let Some((store, record)) = Store::around(file)? else { return Ok(None) };
        Self::of(&record, &Sealed::import(&store, &record.repo, record.seal, &record.envelope)?)
            .map(Some)
    }

    fn check(&self, file: &Path) -> Result<Option<Finding>> {
        let Some(path) = RepoPath::below(&self.root, file) else { return Ok(None) };
        let copies =
            |path: &RepoPath| Ok(self.ignore_files.get(path).map(|text| text.clone().into_bytes()));
        let ignore = IgnoreRule::reading(
            copies,
            &self.rules.allowed,
            &self.borrowed,
            &self.global_excludes,
        )?;
        Ok(match self.tracked.contains(&path) {
            true => self.rules.check(&Change::new(path, ChangeKind::Modified)),
            false if ignore.leaves_out(&path, false)? => None,
            false => self.rules.check(&Change::new(path, ChangeKind::Added)),
        })
    }
}

/// Whether this process is an agent's that `run` started in the workspace around `dir`.
pub(crate) fn is_under_run(dir: &Path) -> Result<bool> {
    HookRules::given(dir).map(|rules| rules.is_some())
}

/// A write that `verify` would fail.
pub struct Refusal {
    pub finding: Finding,
    pub allowed: Vec<String>,
}

/// Judges one tool call, given as the JSON that the agent sends to its pre-tool hook.
pub fn check(call: &[u8]) -> Result<Option<Refusal>> {
    let call: Value = serde_json::from_slice(call).context("the hook's input is not JSON")?;
    let (Some(tool), input @ (Value::Object(_) | Value::String(_))) =
        (call["tool_name"].as_str(), &call["tool_input"])
    else {
        return Err(Error::new("the hook's input has no tool_name and tool_input")
            .hint("`spike-seal hook --settings` prints how to install it"));
    };
    if READERS.contains(&tool.to_lowercase().as_str()) {
        return Ok(None);
    }
    let patch = [input, &input["command"], &input["input"]]
        .into_iter()
        .filter_map(Value::as_str)
        .filter(|_| tool == "apply_patch");
    let patched = patch
        .flat_map(str::lines)
        .filter_map(|line| PATCH_LINES.iter().find_map(|start| line.trim().strip_prefix(start)));
    let named: Vec<&str> = [&input["file_path"], &input["notebook_path"]]
        .into_iter()
        .filter_map(Value::as_str)
        .chain(patched)
        .collect();
    if named.is_empty() && WRITERS.contains(&tool) {
        return Err(Error::new(format!("the {tool} call names no file")));
    }
    for name in named {
        let file = files::resolve(&Path::new(call["cwd"].as_str().unwrap_or(".")).join(name));
        let Some(hook) = HookRules::find(&file)? else { continue };
        if let Some(finding) = hook.check(&file)? {
            return Ok(Some(Refusal {
                finding,
                allowed: hook.rules.allowed.iter().map(ToString::to_string).collect(),
            }));
        }
    }
    Ok(None)
}
