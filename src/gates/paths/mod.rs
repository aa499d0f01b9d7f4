//! The change rules without a seal: only the listed paths of the checkout may change.

mod allowlist;
mod base;
mod git_state;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::envelope::Changes;
use crate::error::Context;
use crate::git::{Id, Repo};
use crate::process::{Input, Job};
use crate::rules::gate::GateFacts;
use crate::rules::note::Note;
use crate::rules::{Change, ChangeKind, Finding, MAX_IGNORED, Ruling};
use crate::{Error, Progress, RepoPath, Result, files, text};
use allowlist::Allowlist;
use base::Base;

/// The settings of one run of `paths`.
pub struct Gate {
    pub allowlist: PathBuf,
    pub limits: Changes,
    /// Where the four-line note goes.
    pub note: Option<PathBuf>,
    pub claim: String,
}

/// The result of `paths`, as `--json` prints it.
#[derive(Debug, Serialize)]
pub struct Judgement {
    pub verdict: Ruling,
    pub base: Id,
    pub changes: Vec<Change>,
    /// New paths that the ignore rule left out; at most 100.
    pub ignored: Vec<RepoPath>,
    pub findings: Vec<Finding>,
    /// The exit code of the wrapped command, if there was one.
    pub command_exit_code: Option<i32>,
}

/// What one form of the gate saw, before the facts that both need are added.
struct Observation<'a> {
    changes: Vec<Change>,
    ignored: Vec<RepoPath>,
    /// Paths that may be committed or staged without a change on disk.
    exempt: &'a [RepoPath],
    edited_base_file: Option<RepoPath>,
    allowlist_was_edited: bool,
    command_exit_code: Option<i32>,
}

impl Gate {
    /// Judges the checkout as it is. `base` is a revision, or a file that holds one.
    pub fn check(&self, base: &str) -> Result<Judgement> {
        let repo = self.begin()?;
        let (commit, base_file) = base::resolve(&repo, base)?;
        let base = Base::new(&repo, commit)?;
        let list = Allowlist::read(&self.allowlist, &repo.root, base.tree())?;
        let now = base.scan(&list.entries)?;
        let mut changes = base.changes(base.tree().id, &now)?;
        let own = self.own_files(&repo, base_file);
        changes.retain(|change| !own.contains(&change.path) || list.paths.contains(&change.path));
        let seen = Observation {
            changes,
            ignored: now.ignored,
            exempt: &own,
            edited_base_file: base_file.map_or(Ok(None), |file| base::edited_file(&repo, file))?,
            allowlist_was_edited: false,
            command_exit_code: None,
        };
        self.judge(&base, &list, seen)
    }

    /// Runs a command in a clean checkout, and judges what it leaves, however it ends.
    pub fn wrap(
        &self,
        argv: &[OsString],
        on_terminal: bool,
        progress: &dyn Progress,
    ) -> Result<Judgement> {
        let repo = self.begin()?;
        let base = Base::new(&repo, repo.head()?)?;
        let list = Allowlist::read(&self.allowlist, &repo.root, base.tree())?;
        let (own, before) = (self.own_files(&repo, None), base.scan(&list.entries)?);
        let found = base.changes(base.tree().id, &before)?;
        // The command may commit a list that was not yet committed.
        let new_list =
            list.paths.iter().filter(|path| found.iter().any(|change| change.path == **path));
        let exempt: Vec<RepoPath> = new_list.chain(&own).cloned().collect();
        require_clean(&repo, found, &[&own[..], &list.paths].concat())?;

        let input = if on_terminal { Input::Terminal } else { super::piped_input()? };
        let ended =
            Job::new(argv, Path::new(".")).input(input).run(&mut std::io::sink(), progress)?;

        let now = base.scan(&list.entries)?;
        let mut changes = base.changes(before.tree, &now)?;
        changes.retain(|change| !own.contains(&change.path));
        let seen = Observation {
            changes,
            ignored: now.ignored,
            exempt: &exempt,
            edited_base_file: None,
            // The scan misses a list that is ignored, or is outside the repository.
            allowlist_was_edited: !list.is_unchanged(),
            command_exit_code: Some(ended.exit_code),
        };
        self.judge(&base, &list, seen)
    }

    fn begin(&self) -> Result<Repo> {
        self.note.as_deref().map(remove_old_note).transpose()?;
        Repo::discover(Path::new("."))
    }

    /// Lists the note and the base file, which are no part of the change.
    fn own_files(&self, repo: &Repo, base_file: Option<&Path>) -> Vec<RepoPath> {
        let own = self.note.as_deref().into_iter().chain(base_file);
        own.filter_map(|file| allowlist::path_in_repo(&repo.root, file)).collect()
    }

    /// Adds what git knows, has the rules decide, and writes the note.
    fn judge(&self, base: &Base<'_>, list: &Allowlist, seen: Observation<'_>) -> Result<Judgement> {
        let Observation { changes, mut ignored, exempt, command_exit_code, .. } = seen;
        let (repo, base) = (base.repo, base.commit);
        let facts = GateFacts {
            allowed: &list.entries,
            allowlist_paths: &list.paths,
            limits: &self.limits,
            changes: &changes,
            changed_only_in_git: &git_state::changed_only_in_git(repo, base, &changes, exempt)?,
            locally_ignored: &git_state::locally_ignored(repo, &changes, &list.entries)?,
            edited_base_file: seen.edited_base_file.as_ref(),
            edited_allowlist: seen.allowlist_was_edited.then_some(&self.allowlist),
        };
        let (verdict, findings) = facts.decide();
        if let Some(file) = &self.note {
            let note = Note {
                claim: &self.claim,
                ruling: verdict,
                exit_code: command_exit_code,
                changes: &changes,
                findings: &findings,
            };
            files::replace(file, note.to_string())?;
        }
        ignored.truncate(MAX_IGNORED);
        Ok(Judgement { verdict, base, changes, ignored, findings, command_exit_code })
    }
}

/// Removes an earlier note, so that its SHIP cannot outlive a run that fails to judge.
pub(crate) fn remove_old_note(note: &Path) -> Result<()> {
    let Some(found) = files::if_present(note.symlink_metadata()).cannot("read", note)? else {
        return Ok(());
    };
    // An editor may have saved it again in any encoding.
    let is_note = |bytes: Vec<u8>| {
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        text.trim().is_empty() || text.starts_with("HYPOTHESIS:")
    };
    if !found.is_file() || !is_note(files::read(note, 2 * text::MAX_TYPED_BYTES)?) {
        return Err(Error::new(format!("{} exists, and is not a note", note.display()))
            .hint("give --note a file of its own"));
    }
    files::remove(note)
}

/// Refuses a checkout that already has changes.
///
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
