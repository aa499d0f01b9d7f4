//! Sealing a tree: its baseline and its seal are made in a room, and no checkout is touched.

use super::context::Sealing;
use super::solution::Solution;
use super::{baseline, lint};
use crate::envelope::{BASELINE, Exam, Expect, FullBaseline, SEAL, Seal, SealedTree};
use crate::format::{Edition, Moment};
use crate::git::{Edits, Entry, Filters, Id, Mode};
use crate::room::{Origins, Room, TrialContext};
use crate::sandbox::Sandbox;
use crate::store::{Project, hash_files};
use crate::workspace::borrow::Lender;
use crate::workspace::{IgnoreRule, excludes_for};
use crate::{Digest, Progress, RepoPath, Result, rules};

/// The two files that sealing adds to an envelope, and the tree that holds them.
pub struct SealedDraft {
    pub tree: Id,
    pub seal: Seal,
    pub baseline: FullBaseline,
    /// Why the first few failures failed, by their id.
    pub messages: Vec<(String, String)>,
    /// The digest of a sandbox in which the proof gave this baseline.
    pub proved_sandbox: Option<Digest>,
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
    pub solution: Option<&'a Solution>,
}

/// Checks a tree that has an envelope and no seal, runs its proof, and seals it.
///
/// The caller holds the store's lock for writing objects.
pub fn seal_tree(
    project: &Project,
    draft: SealedTree<'_>,
    exam: &Exam,
    SealOptions { head, expect, filters, sandbox, passed_before, solution }: SealOptions<'_>,
    progress: &dyn Progress,
) -> Result<SealedDraft> {
    let at_head = |path: &RepoPath| Ok(project.repo.object_at(head, path)?.is_some());
    lint::lint(exam, draft, &at_head, progress)?;
    let (objects, policy) = (draft.objects, &exam.policy_addenda(draft)?);
    let ignore = IgnoreRule::new(
        draft,
        &exam.allowed,
        &exam.policy.setup.borrow,
        &excludes_for(Edition::CURRENT, &project.repo.global_excludes()?),
    )?;
    Lender::new(Some(&project.repo.root), &exam.policy.setup.borrow)?.warn_of_links(progress);
    progress.step("making a clean room");
    let mut room = project.pool().take(draft, &exam.folder, filters)?;
    let log = project.store.draft()?;
    let origins = Origins { checkout: Some(&project.repo.root), workspace: None };
    let commit = objects.candidate_commit(draft.id, None)?;
    let tag = project.repo.nearest_tag(head)?;
    let context = TrialContext {
        exam,
        edition: Edition::CURRENT,
        sealed: draft,
        commit,
        tag: tag.as_deref(),
        ignore: &ignore,
        origins,
        sandbox,
        log: &log.proof_log(),
        progress,
    };
    let sealing =
        Sealing { project, context, policy, filters, head, has_solution: solution.is_some() };
    let mut established = baseline::establish(sealing, &mut room, expect)?;
    solution.map_or(Ok(()), |solution| solution.check(sealing, &mut established))?;
    let baseline::Established { mut baseline, messages, proved_sandbox, .. } = established;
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
    let tree = add(&mut room, tree, SEAL, &seal.to_bytes())?;
    Ok(SealedDraft { tree, seal, baseline, messages, proved_sandbox })
}
