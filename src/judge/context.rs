//! What the trials of a sealed commit need, from the commit and the place where they run.

use std::path::Path;

use crate::envelope::{PolicyAddenda, SealedTree};
use crate::git::{Filters, Id};
use crate::room::{Origins, Pool, Room, TrialContext};
use crate::sandbox::Sandbox;
use crate::store::{Project, Sealed};
use crate::workspace::IgnoreRule;
use crate::{Progress, Result, files};

/// What is being sealed, and from where.
#[derive(Clone, Copy)]
pub struct Sealing<'a> {
    pub project: &'a Project,
    pub context: TrialContext<'a>,
    pub policy: &'a PolicyAddenda,
    pub filters: &'a Filters,
    pub head: Id,
    /// Whether a known solution will show that the exam can be passed.
    pub has_solution: bool,
}

impl Sealing<'_> {
    /// Calls `run` with a room of `tree` that is then removed, with all that was put in it.
    pub fn in_passing_room<T>(
        &self,
        tree: SealedTree<'_>,
        run: impl FnOnce(&mut Room<'_>) -> Result<T>,
    ) -> Result<T> {
        let (folder, _held) = self.project.store.passing_draft()?;
        let pool = Pool(folder.dir().join("rooms"));
        let result = run(&mut pool.take(tree, &self.context.exam.folder, self.filters)?);
        files::remove(&pool.0).and(result)
    }
}

/// The context for trials of `sealed`. It is an error if its seal is broken.
pub fn of_sealed<'a>(
    sealed: &'a Sealed,
    ignore: &'a IgnoreRule<'a>,
    origins: Origins<'a>,
    sandbox: Option<&'a Sandbox>,
    log: &'a Path,
    progress: &'a dyn Progress,
) -> Result<TrialContext<'a>> {
    let contract = sealed.valid()?;
    Ok(TrialContext {
        exam: contract,
        edition: contract.edition(),
        sealed: sealed.tree(),
        commit: sealed.info.commit,
        tag: contract.tag(),
        ignore,
        origins,
        sandbox,
        log,
        progress,
    })
}
