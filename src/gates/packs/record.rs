//! The record that `resolve` writes, `run` adds to, and `admit` reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::quarantine::Row;
use super::{Changed, Matrix, Objection, Unmapped};
use crate::error::Context;
use crate::git::Id;
use crate::settings::json::Document;
use crate::{Digest, Error, RepoPath, Result, files, text};

const SCHEMA: u32 = 1;

/// The changed paths, their packs and the results. `run` needs only `packs`, so a script may write
/// its own record; `admit` needs all of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(default = "schema")]
    pub schema: u32,
    #[serde(default)]
    pub changed: Vec<RepoPath>,
    pub packs: Vec<String>,
    #[serde(default)]
    pub unknown: Vec<RepoPath>,
    pub unmapped_policy: Option<Unmapped>,
    #[serde(default)]
    pub matrix_path: String,
    pub matrix_sha256: Option<Digest>,
    #[serde(default)]
    pub owners: BTreeMap<RepoPath, String>,
    /// What the base was called. It and the next two are null for a list that was handed in.
    pub base_name: Option<String>,
    pub base: Option<Id>,
    pub merge_base: Option<Id>,
    pub head: Option<Id>,
    /// The commit that was checked out when the packs ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<Id>,
    /// Where the checkout then differed from that commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<RepoPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<PackResult>,
}

fn schema() -> u32 {
    SCHEMA
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    /// It failed, but only in tests that are quarantined.
    Forgiven,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PackResult {
    pub id: String,
    pub status: Status,
    pub attempts: Vec<Attempt>,
    /// The quarantine rows that excused the last attempt.
    #[serde(default)]
    pub forgiven: Vec<Row>,
    /// Why it failed although every failed test has a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_forgiven: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub exit_code: i32,
    pub timed_out: bool,
    pub seconds: f64,
    /// Null where the command left no test report.
    pub failed_tests: Option<Vec<String>>,
    /// Why the report cannot stand for the whole pack, if it cannot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report_problem: Option<String>,
    /// For each quarantine row that gives only the end of a failed test's id, that id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub short_names: BTreeMap<String, String>,
}

impl Record {
    pub fn resolve(matrix: &Matrix, changed: Changed) -> Self {
        let (mut owners, mut unknown) = (BTreeMap::new(), Vec::new());
        for path in &changed.paths {
            match matrix.owner(path) {
                Some(pack) => _ = owners.insert(path.clone(), pack.id.clone()),
                None => unknown.push(path.clone()),
            }
        }
        Self {
            schema: SCHEMA,
            changed: changed.paths.into_iter().collect(),
            packs: owners.values().collect::<BTreeSet<_>>().into_iter().cloned().collect(),
            unknown,
            unmapped_policy: Some(matrix.unmapped),
            matrix_path: matrix.name.clone(),
            matrix_sha256: Some(matrix.digest),
            owners,
            base_name: changed.base.as_ref().map(|base| base.name.clone()),
            base: changed.base.map(|base| base.tip),
            merge_base: changed.merge_base,
            head: changed.head,
            tested: None,
            uncommitted: Vec::new(),
            results: Vec::new(),
        }
    }

    pub fn read(file: &Path) -> Result<Self> {
        let parse = || {
            let text = text::decode(file.display(), &files::read(file, files::MAX_RECORD_BYTES)?)?;
            let document = Document::json(file.display(), &text)?;
            if document.value.get("schema").is_some_and(|schema| *schema != SCHEMA) {
                return Err(document.error(&["schema".into()], "this release reads only schema 1"));
            }
            serde_json::from_str(&text).context(format_args!("{} is not a record", file.display()))
        };
        parse().map_err(|error: Error| {
            error.hint("write it with `spike-seal packs resolve --out FILE`")
        })
    }

    /// Removes an earlier record, so that it cannot stand in for one that fails to be made.
    pub fn withdraw(file: &Path) -> Result<()> {
        if Self::read(file).is_ok() { files::remove(&files::resolve(file)) } else { Ok(()) }
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        // Replacing is a rename, which must never land on a device or a link to one.
        if files::exists(file) && (!file.is_file() || file.starts_with("/dev/stdout")) {
            return Err(Error::new(format!("{} is not a regular file", file.display()))
                .hint("name a file for the record; `resolve` prints it as well"));
        }
        files::write_json(&files::resolve(file), self)
    }

    pub fn unmapped(&self) -> Vec<Objection> {
        let objection = |path: &RepoPath| {
            let spaced = path.as_bytes().trim_ascii() != path.as_bytes();
            let note = if spaced { "(the name starts or ends with a space)" } else { "" };
            Objection::new("unmapped_path", format!("no pack owns {path} {note}").trim_end())
                .about(path)
        };
        self.unknown.iter().map(objection).collect()
    }

    /// Says why the record is not for this commit and this matrix, if it is not.
    pub(super) fn why_stale(&self, head: Option<Id>, matrix: &Matrix) -> Option<String> {
        if let Some(recorded) = self.head.filter(|recorded| Some(*recorded) != head) {
            let head = head.map_or("no commit".to_owned(), |head| head.short());
            return Some(format!(
                "the record is for commit {}, but {head} is checked out",
                recorded.short()
            ));
        }
        let differs = self.matrix_sha256.is_some_and(|recorded| recorded != matrix.digest);
        differs.then(|| format!("{} is not the matrix that the record was made from", matrix.name))
    }
}
