//! `ship`: commits the stored candidate that passed, never the workspace as it is now.

mod choice;
mod history;
mod messages;
mod own_copies;

use serde::Serialize;

pub use self::history::export;
use self::history::{Landing, Shipment, has_in_history};
pub use self::messages::{
    ATTESTATION_TRAILER, EXCLUDES_TRAILER, PROVED_TRAILER, VERDICT_TRAILER, excludes_trailer,
};
pub(crate) use self::messages::{SQUASHED_TRAILER, commit_message};
use super::here;
use super::kill::{self, Closed};
use super::subject::Subject;
pub use crate::compat::ship::*;
use crate::git::{Id, Repo};
use crate::rules::FullVerdict;
use crate::rules::signs::Sign;
use crate::store::{DetachedRef, Ending, Project, Record, Sealed, Selector, State};
use crate::{Error, Progress, RepoPath, Result};

/// Where the change lands, and in what form.
#[derive(Default)]
pub(crate) struct ShipOptions {
    /// A new branch, in place of the current one.
    pub branch: Option<String>,
    /// One commit with the tests and the fix, and no envelope.
    pub squash: bool,
    pub subject: Option<Subject>,
}

/// A candidate that has been shipped, as `--json` prints it.
#[derive(Debug, Serialize)]
pub struct Shipped {
    #[serde(flatten)]
    pub closed: Closed,
    pub verdict_id: String,
    /// Where the branch now is.
    pub commit: Id,
    pub branch: Option<String>,
    /// Whether its tree is the very one that was proved; after a squash, but for the envelope.
    pub exact: bool,
}

/// All that `ship --json` prints of it.
#[derive(Debug, Serialize)]
pub(crate) struct FullShipped {
    #[serde(flatten)]
    pub base: Shipped,
    pub signs: Vec<Sign>,
    pub squashed: bool,
    /// What the commit changes.
    pub files: Vec<RepoPath>,
    /// The other spikes on its seal.
    pub still_open: Vec<String>,
}

/// Commits the candidate that passed to the current branch, and closes its spike.
pub fn ship(project: &Project, selector: &Selector, progress: &dyn Progress) -> Result<Shipped> {
    ship_in_full(project, selector, &ShipOptions::default(), progress).map(|full| full.base)
}

/// The same, with options, and the signs that its verdict had.
pub(crate) fn ship_in_full(
    project: &Project,
    selector: &Selector,
    options: &ShipOptions,
    progress: &dyn Progress,
) -> Result<FullShipped> {
    let mut spike = project.hold(&choice::spike(project, selector)?.id, true)?;
    let verdict = choice::verdict(project, &spike.record, selector, progress)?;
    spike.record.move_to(destination(project, &spike.record, progress)?);
    let commit = land(project, &mut spike.record, &verdict, options, progress)?;
    let Record { repo, envelope, seal, .. } = spike.record.clone();
    let differing = repo.paths_between(verdict.candidate.tree, commit)?;
    let exact = differing.iter().all(|path| options.squash && path.is_within(&envelope));
    if !exact {
        progress.warn("the branch has moved since the seal, so the merged result is not what was proved; run the tests on it");
    }
    let detached = DetachedRef::of(&repo, &envelope);
    if detached.current(commit)?.is_some_and(|(latest, _)| latest != seal) {
        progress.warn(&format!(
            "{envelope} has been locked again, and this work passed only the earlier seal {}",
            seal.short()
        ));
    }
    let files = repo.paths_between(repo.commit(&format!("{commit}^"))?, commit)?;
    let closed = detached
        .remove_if(|detached| *detached == seal)
        .and_then(|()| kill::close(project, spike, Ending::Shipped))
        .map_err(|error| {
            let commit = commit.short();
            error.during(format_args!("shipped as {commit}, but the spike is not yet closed"))
        })?;
    let branch = options.branch.clone().or(repo.branch()?);
    let others = project.spikes(&Selector::default())?.0.into_iter();
    Ok(FullShipped {
        base: Shipped { closed, verdict_id: verdict.base.id, commit, branch, exact },
        signs: verdict.addenda.signs.unwrap_or_default(),
        squashed: options.squash,
        files,
        still_open: others.filter(|other| other.seal == seal).map(|other| other.id).collect(),
    })
}

/// Saves the workspace's other work, and puts the candidate on its branch. Returns the commit.
fn land(
    project: &Project,
    record: &mut Record,
    verdict: &FullVerdict,
    options: &ShipOptions,
    progress: &dyn Progress,
) -> Result<Id> {
    let (store, repo) = (&project.store, record.repo.clone());
    let _changing = store.changing_checkout()?;
    let tip = match &options.branch {
        Some(name) => repo.branch_tip(name)?,
        None => Some(repo.head()?),
    };
    if record.state != State::Closing(Ending::Purged) {
        store.save_work(record)?;
    }
    // A `ship` that was killed may already have moved the branch.
    if let Some((commit, tip)) = record.shipped_as.zip(tip)
        && has_in_history(&repo, tip, commit)?
    {
        return Ok(commit);
    }
    if record.state != State::Open {
        return Err(
            Error::new(format!("the spike {} has been killed", record.id)).hint("open another")
        );
    }
    match &options.branch {
        Some(name) => repo.require_new_branch(name).and_then(|()| repo.require_identity())?,
        None => repo.require_ready_to_commit().and_then(|()| repo.require_no_bisect())?,
    }
    let sealed = Sealed::import(store, &repo, record.seal, &record.envelope)?;
    let _writing = store.writing_objects()?;
    here::earlier_edits(store, record, &sealed, verdict)?.iter().for_each(|it| progress.warn(it));
    let shipment = Shipment::export(record, &sealed, verdict, options.subject.as_ref())?;
    let begin = |commit| store.save(&Record { shipped_as: Some(commit), ..record.clone() });
    let commit = if let Some(name) = &options.branch {
        let commit = if options.squash { shipment.squashed()? } else { shipment.proved()? };
        begin(commit)?;
        repo.move_branch(name, None, commit).map(|()| commit)?
    } else {
        let head = repo.head()?;
        let landing = match options.squash {
            true => shipment.squashed_into(head)?,
            false => Landing { onto: head, commit: shipment.merged_into(head, progress)? },
        };
        begin(landing.commit)?;
        repo.advance(&own_copies::plan(record, verdict.candidate.tree, &landing)?)?;
        landing.commit
    };
    record.shipped_as = Some(commit);
    Ok(commit)
}

/// Finds the checkout that the spike was opened from or, if that is gone, the one that this runs in.
fn destination(project: &Project, record: &Record, progress: &dyn Progress) -> Result<Repo> {
    let is_there = |repo: &Repo| repo.root.join(".git").exists();
    if is_there(&record.repo) {
        return Ok(record.repo.clone());
    }
    let gone = format!("the checkout {} is gone", record.repo.root.display());
    if !is_there(&project.repo) {
        return Err(Error::new(gone).hint(format!(
            "in another checkout of the repository, run `spike-seal ship --id {}`",
            record.id
        )));
    }
    progress.warn(&format!("{gone}, so this ships into {}", project.repo.root.display()));
    Ok(project.repo.clone())
}
