//! `lock`: checks that the proof is red, and commits the seal. A refusal leaves everything as it was.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::commit_hooks;
use super::draft::{self, Draft};
use super::seal_commit::SealCommit;
use super::subject::{self, Subject};
pub use crate::compat::lock::*;
use crate::envelope::{Baseline, Expect, SealedTree};
use crate::git::{Filters, Id, Objects};
use crate::judge::{self, SealOptions, SealedDraft, Solution};
use crate::rules::{JudgedBy, SealInfo, may_fail};
use crate::store::{DETACHED_TRAILER, DetachedRef, Project, Sealed, Selector};
use crate::{Digest, Error, Progress, RepoPath, Result, files, text};

#[derive(Debug, Clone, Default)]
pub struct LockOptions {
    pub expect: Expect,
    /// An SSH key to sign the commit with.
    pub sign: Option<PathBuf>,
}

/// The options that came after `LockOptions` was released.
#[derive(Default)]
pub(crate) struct LockAddenda<'a> {
    /// A known fix: a revision, or a patch file.
    pub solution: Option<&'a Path>,
    /// Commit without the `pre-commit` and `commit-msg` hooks.
    pub skips_hooks: bool,
    /// Keep the seal under a ref of its own, and leave the checkout alone.
    pub detaches: bool,
    /// Leave other uncommitted changes out of the seal, in place of refusing.
    pub allows_dirty: bool,
    pub subject: Option<&'a Subject>,
}

#[derive(Debug, Serialize)]
pub struct Locked {
    pub claim: String,
    pub envelope: RepoPath,
    pub seal: SealInfo,
    pub baseline: Baseline,
    pub test_by_test: bool,
    pub frozen: Vec<RepoPath>,
    pub allowed: Vec<String>,
    /// The clock's total, in seconds.
    pub total: Option<f64>,
}

/// All that `lock --json` prints.
#[derive(Debug, Serialize)]
pub(crate) struct FullLocked {
    #[serde(flatten)]
    pub base: Locked,
    pub judged_by: JudgedBy,
    /// What must turn green.
    pub targets: Vec<Target>,
    /// The tests that count for nothing.
    pub may_fail: Vec<String>,
    /// The guard's command, whether it was set or chosen.
    pub guard: Option<String>,
    /// The uncommitted changes that are not in the seal.
    pub left_out: Vec<RepoPath>,
    /// The ref of a detached seal.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
}

/// A failing test, or a file that did not load.
#[derive(Debug, Serialize)]
pub(crate) struct Target {
    pub test: String,
    /// The line of the runner's output that says why, if one was found.
    pub message: Option<String>,
}

/// Seals the envelope in `folder`, and commits it with the frozen paths.
pub(crate) fn seal_and_commit(
    project: &Project,
    folder: &RepoPath,
    options: &LockOptions,
    addenda: &LockAddenda<'_>,
    progress: &dyn Progress,
) -> Result<FullLocked> {
    let (repo, store) = (&project.repo, &project.store);
    // A killed `lock` may have left git still committing.
    drop(store.changing_checkout()?);
    let head = repo.head()?;
    repo.require_ready_to_commit()?;
    if let Some(key) = options.sign.as_ref().filter(|key| !key.is_file()) {
        return Err(Error::new(format!("the key {} does not exist", key.display()))
            .hint("name an SSH private key, or the public half of one that your agent holds"));
    }
    let solution =
        addenda.solution.map(|typed| Solution::read(repo, head, folder, typed)).transpose()?;
    project.recover_aloud(progress)?;
    project.sweep()?;
    let objects = store.objects(head)?;
    if objects.is_fragmented()? {
        store.compact(&objects)?;
    }
    let _writing = store.writing_objects()?;
    let (draft, message) = prepare(project, &objects, folder, addenda, progress)?;
    let filters = Filters::capture(repo, &objects, draft.tree)?;
    let expect = Some(options.expect);
    let how = SealOptions {
        head,
        expect,
        filters: &filters,
        sandbox: None,
        passed_before: None,
        solution: solution.as_ref(),
    };
    let sealed = judge::seal_tree(
        project,
        SealedTree { objects: &objects, id: draft.tree },
        &draft.exam,
        how,
        progress,
    )?;

    let _changing = store.changing_checkout()?;
    let (objects, message, sign) = (&objects, &message, options.sign.as_deref());
    let commit = SealCommit { repo, objects, draft: &draft, sealed: &sealed, head, message, sign };
    let commit =
        if addenda.detaches { commit.detach()? } else { commit.put_on_branch(progress)? };
    objects.import(repo, commit)?;
    Sealed::remember(store, commit, folder, &filters)?;
    store.tag(repo);
    if let Some(sandbox) = sealed.proved_sandbox {
        files::write(&store.proved_sandbox(commit, sandbox), "")?;
    }
    let (mut open, _damaged) = project.spikes(&Selector::default())?;
    open.retain(|record| record.envelope == *folder && record.repo.root == repo.root);
    if !open.is_empty() {
        let ids = text::some_of(open.iter().map(|record| &record.id), 5);
        progress.warn(&format!(
            "these open spikes keep their earlier seal: {ids}; `spike-seal kill` ends one"
        ));
    }
    let reference = addenda.detaches.then(|| DetachedRef::of(repo, folder).name);
    Ok(describe(draft, sealed, commit, reference))
}

/// Returns the tree to seal and the commit's message, once the user's hooks have had their say.
fn prepare(
    project: &Project,
    objects: &Objects,
    folder: &RepoPath,
    addenda: &LockAddenda<'_>,
    progress: &dyn Progress,
) -> Result<(Draft, String)> {
    let (repo, mut draft) = (&project.repo, draft::draft(project, objects, folder)?);
    if !addenda.allows_dirty {
        draft.require_clean()?;
    }
    let subjects = subject::for_seal(&repo.root, &draft.exam.hypothesis.claim, addenda.subject)?;
    if addenda.detaches {
        // It may yet reach a branch, so the hook chooses between subjects. It cannot refuse them.
        let choices = if addenda.skips_hooks || subjects.len() == 1 { &[] } else { &subjects[..] };
        let mut liked = choices.iter().filter(|it| repo.run_message_hooks(it, true).is_ok());
        let subject = liked.next().unwrap_or(&subjects[0]);
        return Ok((draft, format!("{subject}\n\n{DETACHED_TRAILER}\n")));
    }
    // First, since a formatter's edits stay even if the lock is refused.
    let messages = subjects.into_iter().map(|subject| subject + "\n");
    let message = commit_hooks::accepted_message(repo, messages, !addenda.skips_hooks)?;
    if !addenda.skips_hooks {
        let rewritten = commit_hooks::format_and_check(repo, &draft.paths)?;
        if !rewritten.is_empty() {
            let rewritten = text::some_of(rewritten, 5);
            progress.warn(&format!(
                "your pre-commit hook rewrote {rewritten}, so that is the form to be sealed"
            ));
            draft = draft::draft(project, objects, folder)?;
        }
    }
    Ok((draft, message))
}

/// Says what has been sealed.
fn describe(
    draft: Draft,
    sealed: SealedDraft,
    commit: Id,
    reference: Option<String>,
) -> FullLocked {
    let (Draft { exam, left_out, .. }, SealedDraft { seal, baseline, messages, .. }) =
        (draft, sealed);
    let addenda = &baseline.addenda;
    let failures = baseline.base.proof.results.iter().flat_map(|results| results.failures());
    let forgiven = failures.map(|failure| failure.0).filter(|id| may_fail::covers(addenda, id));
    let counted = may_fail::discount(addenda, baseline.base.proof.clone()).results;
    let target = |test: &String| {
        let message = messages.iter().find(|(id, _)| id == test).map(|found| found.1.clone());
        Target { test: test.clone(), message }
    };
    let targets = counted.iter().flat_map(|it| it.failures()).map(|it| target(it.0)).collect();
    let may_fail: BTreeSet<&String> = forgiven.chain(&addenda.left_out).collect();
    let may_fail = may_fail.into_iter().cloned().collect();
    let guard = addenda.guard_command.clone().or(exam.policy.proof.guard.clone());
    let test_by_test = baseline.base.proof.results.is_some();
    let base = Locked {
        claim: exam.hypothesis.claim.clone(),
        envelope: exam.folder.clone(),
        test_by_test,
        baseline: baseline.base,
        frozen: seal.files.keys().cloned().collect(),
        seal: SealInfo {
            commit,
            sha256: Digest::of(seal.to_bytes()),
            head: seal.head,
            sealed_at: seal.sealed_at,
        },
        allowed: exam.allowed.iter().map(ToString::to_string).collect(),
        total: exam.policy.clock.total.map(|total| total.as_secs_f64()),
    };
    let judged_by = JudgedBy::of(test_by_test, baseline.addenda.by_file);
    FullLocked { base, judged_by, targets, may_fail, guard, left_out, reference }
}
