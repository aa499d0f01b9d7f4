//! `spike::lock`

use crate::envelope::{Baseline, Exam, Expect, Seal, SealedTree};
use crate::git::{Filters, Id};
use crate::judge::{SealOptions, seal_tree};
pub use crate::rules::lock::ALREADY_PASSES;
use crate::sandbox::Sandbox;
pub use crate::spike::lock::LockOptions as Request;
use crate::spike::lock::{LockAddenda, Locked, seal_and_commit};
use crate::store::Project;
use crate::{Progress, RepoPath, Result};

/// The two files that `lock` adds to an envelope, and the tree that holds them.
pub struct Stamp {
    pub tree: Id,
    pub seal: Seal,
    pub baseline: Baseline,
}

/// How a tree is to be sealed.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub head: Id,
    pub expect: Expect,
    pub filters: &'a Filters,
    /// For a tree that holds an agent's unreviewed work.
    pub sandbox: Option<&'a Sandbox>,
}

pub fn lock(
    project: &Project,
    folder: &RepoPath,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Locked> {
    seal_and_commit(project, folder, request, &LockAddenda::default(), progress)
        .map(|full| full.base)
}

/// Seals a tree that has an envelope and no seal.
pub fn stamp(
    project: &Project,
    draft: SealedTree<'_>,
    exam: &Exam,
    Terms { head, expect, filters, sandbox }: Terms<'_>,
    progress: &dyn Progress,
) -> Result<Stamp> {
    let options = SealOptions {
        head,
        expect: Some(expect),
        filters,
        sandbox,
        passed_before: None,
        solution: None,
    };
    let sealed = seal_tree(project, draft, exam, options, progress)?;
    Ok(Stamp { tree: sealed.tree, seal: sealed.seal, baseline: sealed.baseline.base })
}
