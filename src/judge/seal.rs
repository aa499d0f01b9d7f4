//! Sealing a tree: its baseline and its seal are made in a room, and no checkout is touched.

use super::{baseline, lint};
use crate::envelope::{BASELINE, Exam, Expect, FullBaseline, SEAL, Seal, SealedTree};
use crate::format::{Edition, Moment};
use crate::git::{Edits, Entry, Filters, Id, Mode};
use crate::room::{Origins, Room, TrialContext};
use crate::sandbox::Sandbox;
use crate::store::{Project, hash_files};
use crate::workspace::IgnoreRule;
use crate::workspace::borrow::Lender;
use crate::{Progress, Result, rules};

/// The two files that sealing adds to an envelope, and the tree that holds them.
pub struct SealedDraft {
    pub tree: Id,
    pub seal: Seal,
    pub baseline: FullBaseline,
}

/// How a tree is to be sealed.
#[derive(Clone, Copy)]
pub struct SealOptions<'a> {
    pub head: Id,
    /// `None` seals the proof as whichever colour it is.
    pub expect: Option<Expect>,
    pub filters: &'a Filters,
    /// For a tree that holds an agent's unreviewed work.
    pub sandbox: Option<&'a Sandbox>,
    /// How many of the proof's tests passed before the new one was added, if that is known.
    pub passed_before: Option<u64>,
}

/// Checks a tree that has an envelope and no seal, runs its proof, and seals it.
///
/// The caller holds the store's lock for writing objects.
pub fn seal_tree(
    project: &Project,
    draft: SealedTree<'_>,
    exam: &Exam,
    SealOptions { head, expect, filters, sandbox, passed_before }: SealOptions<'_>,
    progress: &dyn Progress,
) -> Result<SealedDraft> {
    lint::lint(exam, draft, progress)?;
    let objects = draft.objects;
    let ignore = IgnoreRule::new(
        draft,
        &exam.allowed,
        &exam.policy.setup.borrow,
        &project.repo.global_excludes()?,
    )?;
    Lender::new(Some(&project.repo.root), &exam.policy.setup.borrow)?.warn_of_links(progress);
    progress.step("making a clean room");
    let mut room = project.pool().take(draft, &exam.folder, filters)?;
    let log = project.store.draft()?;
    let origins = Origins { checkout: Some(&project.repo.root), workspace: None };
    let commit = objects.candidate_commit(draft.id, None)?;
    let context = TrialContext {
        exam,
        edition: Edition::CURRENT,
        sealed: draft,
        commit,
        ignore: &ignore,
        origins,
        sandbox,
        log: &log.proof_log(),
        progress,
    };
    let mut baseline = baseline::establish(context, &mut room, expect, filters)?;
    baseline.addenda.min_passed = rules::lock::min_passed(&baseline.base.proof, passed_before);

    let add = |room: &mut Room<'_>, tree: Id, name: &str, content: &[u8]| {
        let entry = Entry { mode: Mode::File, id: objects.write_blob(content)? };
        let tree = objects.edit(tree, &Edits::from([(exam.folder.join(name), Some(entry))]))?;
        room.rebase(tree).map(|()| tree)
    };
    let tree = add(&mut room, draft.id, BASELINE, &baseline.to_bytes()?)?;
    let frozen = exam.frozen_files(SealedTree { objects, id: tree })?.into_iter().collect();
    let seal = Seal {
        head: head.to_string(),
        sealed_at: Moment::now().to_string(),
        files: hash_files(&room.root(), frozen)?,
    };
    Ok(SealedDraft { tree: add(&mut room, tree, SEAL, &seal.to_bytes())?, seal, baseline })
}
