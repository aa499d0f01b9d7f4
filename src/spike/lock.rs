//! `lock`: checks that the proof is red, and commits the seal. A refusal leaves everything as it was.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{draft, seal_commit};
pub use crate::compat::lock::*;
use crate::envelope::{Baseline, Expect, SEAL, SealedTree};
use crate::git::Filters;
use crate::judge::{self, SealOptions, SealedDraft, Solution};
use crate::rules::{JudgedBy, SealInfo, may_fail};
use crate::store::{Project, Sealed};
use crate::{Digest, Error, Progress, RepoPath, Result, files};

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
    &LockAddenda { solution, skips_hooks }: &LockAddenda<'_>,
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
    let solution = solution.map(|typed| Solution::read(repo, head, folder, typed)).transpose()?;
    project.recover_aloud(progress)?;
    project.sweep()?;
    let objects = store.objects(head)?;
    if objects.is_fragmented()? {
        store.compact(&objects)?;
    }
    let _writing = store.writing_objects()?;
    let (draft, exam, paths) = draft::draft(project, &objects, folder)?;
    let filters = Filters::capture(repo, &objects, draft)?;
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
        SealedTree { objects: &objects, id: draft },
        &exam,
        how,
        progress,
    )?;

    let _changing = store.changing_checkout()?;
    let commit = seal_commit::commit(
        project,
        &exam,
        &sealed,
        paths,
        head,
        seal_commit::Committing { sign: options.sign.as_deref(), skips_hooks },
        progress,
    )?;
    objects.import(repo, commit)?;
    Sealed::remember(store, commit, folder, &filters)?;
    store.tag(repo);
    for path in
        sealed.seal.files.keys().filter(|path| path.is_within(folder)).chain([&folder.join(SEAL)])
    {
        let file = path.under(&repo.root);
        files::set_mode(&file, if crate::process::is_executable(&file) { 0o555 } else { 0o444 })?;
    }
    let SealedDraft { seal, baseline, messages, proved_sandbox, .. } = sealed;
    proved_sandbox.map_or(Ok(()), |it| files::write(&store.proved_sandbox(commit, it), ""))?;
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
        envelope: folder.clone(),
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
    Ok(FullLocked { base, judged_by, targets, may_fail, guard })
}
