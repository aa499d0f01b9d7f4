//! `lock`: checks that the proof is red, and commits the seal. A refusal leaves everything as it was.

use std::path::PathBuf;

use serde::Serialize;

use super::{draft, seal_commit};
pub use crate::compat::lock::*;
use crate::envelope::{Baseline, Expect, SEAL, SealedTree};
use crate::git::Filters;
use crate::judge::{self, SealOptions, SealedDraft};
use crate::rules::{JudgedBy, SealInfo};
use crate::store::{Project, Sealed};
use crate::{Digest, Error, Progress, RepoPath, Result, files};

#[derive(Debug, Clone, Default)]
pub struct LockOptions {
    pub expect: Expect,
    /// An SSH key to sign the commit with.
    pub sign: Option<PathBuf>,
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
}

/// Seals the envelope in `folder`, and commits it with the frozen paths.
pub(crate) fn seal_and_commit(
    project: &Project,
    folder: &RepoPath,
    options: &LockOptions,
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
    let how = SealOptions { head, expect, filters: &filters, sandbox: None, passed_before: None };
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
        options.sign.as_deref(),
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
    let SealedDraft { seal, baseline, .. } = sealed;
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
    Ok(FullLocked { base, judged_by: JudgedBy::of(test_by_test, baseline.addenda.by_file) })
}
