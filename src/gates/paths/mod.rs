//! The change rules without a seal: only the listed paths of the checkout may change.

mod allowlist;
mod checkout;
mod offstage;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::envelope::Changes;
use crate::error::Context;
use crate::git::{Id, Repo};
use crate::process::{Input, Job};
use crate::rules::note::Note;
use crate::rules::{self, Change, ChangeKind, Code, Finding, PathRules, Ruling};
use crate::{Error, Progress, RepoPath, Result, files, text};
use allowlist::Allowlist;
use checkout::Checkout;

pub struct Gate {
    pub allowlist: PathBuf,
    pub limits: Changes,
    /// Where the four-line note goes.
    pub note: Option<PathBuf>,
    pub claim: String,
}

#[derive(Debug, Serialize)]
pub struct Judgement {
    pub verdict: Ruling,
    pub base: Id,
    pub changes: Vec<Change>,
    /// New paths that the ignore rule left out; at most 100.
    pub ignored: Vec<RepoPath>,
    pub findings: Vec<Finding>,
    /// Of the wrapped command.
    pub command_exit_code: Option<i32>,
}

impl Judgement {
    fn reject(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.findings.extend(findings);
        self.findings.sort_by_key(|finding| finding.code);
        if !self.findings.is_empty() {
            self.verdict = Ruling::Fail;
        }
    }
}

impl Gate {
    /// Judges the checkout as it is. `base` is a revision, or a file that holds one.
    pub fn check(&self, base: &str) -> Result<Judgement> {
        let repo = self.begin()?;
        let (commit, base_file) = allowlist::base_commit(&repo, base)?;
        let checkout = Checkout::new(&repo, commit)?;
        let list = Allowlist::read(&self.allowlist, &repo.root, checkout.base())?;
        let now = checkout.scan(&list.entries)?;
        let mut changes = checkout.changes(checkout.base().id, &now)?;
        let own = self.own_files(&repo, base_file);
        changes.retain(|change| !own.contains(&change.path) || list.places.contains(&change.path));
        let mut judgement = self.judge(&repo, &list, commit, changes, now.ignored, &own)?;
        if let Some(file) = base_file {
            judgement.reject(offstage::moved_base(&repo, file)?);
        }
        self.finish(judgement)
    }

    /// Runs a command in a clean checkout, and judges what it leaves, however it ends.
    pub fn wrap(
        &self,
        argv: &[OsString],
        on_terminal: bool,
        progress: &dyn Progress,
    ) -> Result<Judgement> {
        let repo = self.begin()?;
        let head = repo.head()?;
        let checkout = Checkout::new(&repo, head)?;
        let list = Allowlist::read(&self.allowlist, &repo.root, checkout.base())?;
        let (own, before) = (self.own_files(&repo, None), checkout.scan(&list.entries)?);
        let found = checkout.changes(checkout.base().id, &before)?;
        // The command may commit a list that was not yet committed.
        let new_list =
            list.places.iter().filter(|path| found.iter().any(|change| change.path == **path));
        let exempt: Vec<RepoPath> = new_list.chain(&own).cloned().collect();
        require_clean(&repo, found, &[&own[..], &list.places].concat())?;

        let input = if on_terminal { Input::Terminal } else { super::piped_input()? };
        let ended =
            Job::new(argv, Path::new(".")).input(input).run(&mut std::io::sink(), progress)?;

        let now = checkout.scan(&list.entries)?;
        let mut changes = checkout.changes(before.tree, &now)?;
        changes.retain(|change| !own.contains(&change.path));
        let mut judgement = self.judge(&repo, &list, head, changes, now.ignored, &exempt)?;
        judgement.command_exit_code = Some(ended.exit_code);
        // The scan misses a list that is ignored, or is outside the repository.
        if !list.is_unchanged()
            && !judgement.findings.iter().any(|found| found.code == Code::FrozenChanged)
        {
            let message = format!("the allowlist {} was changed", self.allowlist.display());
            judgement.reject([Finding::new(Code::FrozenChanged, message, "restore it")]);
        }
        self.finish(judgement)
    }

    /// Takes an earlier note away, so that its SHIP cannot outlive a run that fails to judge.
    fn begin(&self) -> Result<Repo> {
        if let Some(note) = self.note.as_ref().filter(|note| files::exists(note)) {
            let is_file = note.symlink_metadata().cannot("read", note)?.is_file();
            let is_note = |text: String| text.trim().is_empty() || text.starts_with("HYPOTHESIS:");
            if !is_file || !files::read_typed(note).is_ok_and(is_note) {
                return Err(Error::new(format!("{} exists, and is not a note", note.display()))
                    .hint("give --note a file of its own"));
            }
            files::remove(note)?;
        }
        Repo::discover(Path::new("."))
    }

    /// The gate's own files are no part of the change.
    fn own_files(&self, repo: &Repo, base_file: Option<&Path>) -> Vec<RepoPath> {
        let own = self.note.as_deref().into_iter().chain(base_file);
        own.filter_map(|file| allowlist::place(&repo.root, file)).collect()
    }

    fn judge(
        &self,
        repo: &Repo,
        list: &Allowlist,
        base: Id,
        changes: Vec<Change>,
        mut ignored: Vec<RepoPath>,
        exempt: &[RepoPath],
    ) -> Result<Judgement> {
        let paths = PathRules {
            frozen: list.frozen(),
            allowed: list.entries.clone(),
            ..PathRules::default()
        };
        let (verdict, findings) = match rules::admit(&paths, &self.limits, &changes) {
            _ if changes.is_empty() => (Ruling::NoChange, Vec::new()),
            Ok(_) => (Ruling::Pass, Vec::new()),
            Err(findings) => (Ruling::Fail, findings.into_iter().map(without_a_seal).collect()),
        };
        ignored.truncate(100);
        let undone = offstage::undone(repo, base, &paths, &changes, exempt)?;
        let mut judgement =
            Judgement { verdict, base, changes, ignored, findings, command_exit_code: None };
        offstage::explain_ignored(repo, &mut judgement)?;
        judgement.reject(undone);
        Ok(judgement)
    }

    fn finish(&self, judgement: Judgement) -> Result<Judgement> {
        if let Some(file) = &self.note {
            let Judgement { verdict, changes, findings, command_exit_code, .. } = &judgement;
            let note = Note {
                claim: &self.claim,
                ruling: *verdict,
                exit_code: *command_exit_code,
                changes,
                findings,
            };
            files::replace(file, note.to_string())?;
        }
        Ok(judgement)
    }
}

/// New files that only this clone ignores, as through `.git/info/exclude`, may be there already.
fn require_clean(repo: &Repo, found: Vec<Change>, exempt: &[RepoPath]) -> Result<()> {
    let hidden = found
        .into_iter()
        .filter(|change| change.kind != ChangeKind::Added || change.oddity.is_some());
    let mut dirty: std::collections::BTreeSet<RepoPath> =
        hidden.map(|change| change.path).collect();
    dirty.extend(repo.dirty_paths()?);
    dirty.retain(|path| !exempt.contains(path) && !path.names().any(crate::workspace::is_cache));
    if dirty.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("the tree is not clean: {}", text::some_of(dirty, 10)))
        .hint("commit or stash these first, so that every change is the command's"))
}

/// The rules speak of a seal and a policy file, and here there is neither.
fn without_a_seal(mut finding: Finding) -> Finding {
    let hint = match finding.code {
        Code::FrozenChanged => {
            finding.message = "the allowlist is not as it was at the base".to_owned();
            "restore it; to change it, commit it before the work starts, or keep it outside the repository"
        }
        Code::BinaryChange => "undo it, or pass --allow-binary",
        Code::MissingPath => "make that change too, or drop --require-all and REQUIRE_ALL",
        Code::LineBudget => "make a smaller change, or raise --max-lines",
        _ => return finding,
    };
    Finding { hint: hint.to_owned(), ..finding }
}
