//! `verify`: finds the seal and the candidate that are meant, has them judged, and files the verdict.

use std::path::Path;

use super::here;
use crate::agent::{network, shared_memory, turns};
pub use crate::compat::verify::*;
use crate::error::Context;
use crate::format::{self, Moment};
use crate::git::{Id, Repo};
use crate::judge::Judge;
use crate::room::Origins;
use crate::rules::{ClockReport, FullVerdict, NetworkReport};
use crate::store::{
    AGENT_LOG, Draft, Layout, Project, Record, Sealed, Selector, Spike, State, candidates_of,
};
use crate::workspace::{Checkout, Scanned, borrow};
use crate::{Error, Progress, RepoPath, Result};

/// Stands for the spike of a candidate that has none.
const UNRECORDED: &str = "unrecorded";

/// Which seal and which candidate are meant. By default, those of the one open spike.
#[derive(Debug, Clone, Default)]
pub struct VerifyOptions {
    pub selector: Selector,
    pub seal: Option<String>,
    pub candidate: Option<String>,
}

/// A candidate that has been handed in: stored, timed, and ready to be judged.
pub struct Submission {
    pub project: Project,
    pub spike: Option<Spike>,
    pub sealed: Sealed,
    pub candidate: Scanned,
    pub candidate_commit: Option<Id>,
    pub clock: Option<ClockReport>,
    pub global_excludes: String,
}

impl Submission {
    /// Hands in the candidate that `options` means, as seen from `dir`.
    pub fn find(dir: &Path, options: &VerifyOptions) -> Result<Self> {
        let VerifyOptions { selector, seal, candidate } = options;
        // With the seal named, a lost record is no obstacle.
        let project = Project::find(dir)
            .or_else(|error| if seal.is_some() { Project::checkout(dir) } else { Err(error) })?;
        let revisions = match &project.here {
            Some(record) if record.layout == Layout::Worktree => {
                Repo { root: record.workspace.clone(), ..project.repo.clone() }
            }
            _ => project.repo.clone(),
        };
        let resolve =
            |name: &Option<String>| name.as_deref().map(|name| revisions.commit(name)).transpose();
        let (seal, commit) = (resolve(seal)?, resolve(candidate)?);
        let record = match seal {
            None => Some(project.choose(selector)?.ok_or_else(|| match selector.id {
                Some(_) => selector.none_open(),
                None => Error::new("no spike is open here, so there is no record of which seal to judge by")
                    .hint("start one with `spike-seal open`, or name the sealed commit: spike-seal verify --seal REV [--candidate REV]"),
            })?),
            Some(seal) => spike_on(&project, selector, seal, commit.is_some())?,
        };
        match (record, seal) {
            (Some(record), _) => {
                let spike = project.hold(&record.id, false)?;
                Self::of_spike(project, spike, commit.map(|commit| (&revisions, commit)))
            }
            (None, Some(seal)) => Self::without_spike(project, selector, &revisions, seal, commit),
            (None, None) => Err(selector.none_open()),
        }
    }

    /// Hands in a spike's workspace, or a commit in its place.
    pub fn of_spike(project: Project, spike: Spike, commit: Option<(&Repo, Id)>) -> Result<Self> {
        let record = &spike.record;
        if record.state != State::Open {
            return Err(Error::new(format!("the spike {} is being closed", record.id))
                .hint("`spike-seal log` lists its verdicts"));
        }
        let sealed = Sealed::import(&project.store, &record.repo, record.seal, &record.envelope)?;
        let writing = project.store.writing_objects()?;
        let candidate = match commit {
            Some((repo, commit)) => from_commit(&sealed, repo, commit, &record.global_excludes)?,
            None => project.store.candidate(record, &sealed)?,
        };
        sealed.objects.keep(&candidates_of(&record.id), candidate.tree)?;
        drop(writing);
        // After the scan, since a file may have been written while it ran.
        let now = Moment::now();
        let since_open = |moment: Moment| format::seconds(moment.since(record.opened_at));
        let clock = ClockReport {
            handed_in: since_open(project.store.hand_in(&record.id, candidate.tree, now)?),
            elapsed: since_open(now),
            total: sealed
                .contract
                .iter()
                .find_map(|contract| contract.policy.clock.total)
                .map(|total| total.as_secs_f64()),
        };
        let global_excludes = record.global_excludes.clone();
        Ok(Self {
            project,
            sealed,
            candidate,
            candidate_commit: commit.map(|commit| commit.1),
            clock: Some(clock),
            global_excludes,
            spike: Some(spike),
        })
    }

    /// Hands in a commit, or the files of this checkout, for a seal that no spike has recorded.
    fn without_spike(
        project: Project,
        selector: &Selector,
        repo: &Repo,
        seal: Id,
        commit: Option<Id>,
    ) -> Result<Self> {
        let sealed = Sealed::import(
            &project.store,
            &project.repo,
            seal,
            &project.envelope(selector.envelope.as_deref())?,
        )?;
        let global_excludes = repo.global_excludes()?;
        let writing = project.store.writing_objects()?;
        let candidate = match commit {
            Some(commit) => from_commit(&sealed, repo, commit, &global_excludes)?,
            None => {
                let ignore = sealed.ignore_rule(&global_excludes)?;
                Checkout::of(repo)?.scan(sealed.tree(), &ignore, &sealed.filters, &[])?
            }
        };
        sealed.objects.keep(&candidates_of(UNRECORDED), candidate.tree)?;
        drop(writing);
        Ok(Self {
            project,
            spike: None,
            sealed,
            candidate,
            candidate_commit: commit,
            clock: None,
            global_excludes,
        })
    }

    /// The record of the spike that it came from, if any.
    pub fn record(&self) -> Option<&Record> {
        self.spike.as_ref().map(|spike| &spike.record)
    }

    /// The network that its agent had, unless that was open.
    fn network(&self) -> Result<Option<NetworkReport>> {
        self.record().map_or(Ok(None), |record| network::so_far(&self.project.store, &record.id))
    }

    /// Judges here, and files the verdict.
    pub(crate) fn judge_here(&self, progress: &dyn Progress) -> Result<FullVerdict> {
        let (project, record) = (&self.project, self.record());
        let checkout = record.map_or(&project.repo, |record| &record.repo).root.as_path();
        let confined = record.and_then(|record| record.confinement.as_ref());
        let sandbox = confined.zip(self.sealed.contract.as_ref().ok());
        let sandbox =
            sandbox.map(|(extra, exam)| project.sandbox(exam, extra, checkout)).transpose()?;
        let mode = self.network()?.unwrap_or_default().mode;
        let sandbox = sandbox.map(|sandbox| sandbox.narrowed(mode));
        let draft = project.store.draft()?;
        let judge = Judge {
            sealed: &self.sealed,
            candidate: &self.candidate,
            candidate_commit: self.candidate_commit,
            clock: self.clock,
            global_excludes: &self.global_excludes,
            origins: Origins {
                checkout: Some(checkout),
                workspace: record.filter(|it| !it.is_in_place()).map(|it| it.workspace.as_path()),
            },
            sandbox: sandbox.as_ref(),
            pool: &project.pool(),
            log: &draft.proof_log(),
        };
        let writing = project.store.writing_objects()?;
        let verdict = judge.verdict(progress)?;
        drop(writing);
        self.file_verdict(draft, verdict)
    }

    /// Adds what the spike's record knows to a verdict on this submission, and files it.
    pub(crate) fn file_verdict(
        &self,
        mut draft: Draft,
        mut full: FullVerdict,
    ) -> Result<FullVerdict> {
        let (store, verdict) = (&self.project.store, &mut full.base);
        let with_agent = self.record().filter(|record| record.agent.is_some());
        full.addenda.agent = with_agent.map_or(Ok(None), |it| turns::latest(store, &it.id))?;
        let had = self.network()?;
        if had.is_some()
            && verdict.proof.is_some()
            && verdict.sandbox.as_ref().is_none_or(|it| it.network)
        {
            verdict.warnings.push("the agent had no open network, but this proof did".into());
        }
        full.addenda.network = had.or(with_agent.map(|_| NetworkReport::default()));
        if let Some(record) = self.record() {
            (verdict.spike, verdict.agent) = (Some(record.id.clone()), record.agent.clone());
            let borrowed: Vec<RepoPath> = record.borrowed.keys().cloned().collect();
            // If one can no longer be read, all get the warning.
            let now = borrow::fingerprints(&record.repo.root, &borrowed).unwrap_or_default();
            let altered =
                record.borrowed.iter().filter(|(path, then)| now.get(*path) != Some(then));
            verdict.warnings.extend(altered.map(|(path, _)| {
                format!(
                    "the borrowed path {path} has changed since `open`, and the proof trusts it"
                )
            }));
            let earlier = here::earlier_edits(store, record, &self.sealed, verdict)?;
            verdict.warnings.extend(earlier);
            if record.is_in_place() {
                here::spare_own_work(verdict);
            }
            verdict.warnings.extend(shared_memory::warning(&store.spike_dir(&record.id))?);
            let log = store.spike_dir(&record.id).join(AGENT_LOG);
            if log.try_exists().cannot("read", &log)? {
                let kept = draft.dir().join(AGENT_LOG);
                std::fs::hard_link(&log, &kept)
                    .or_else(|_| std::fs::copy(&log, &kept).map(drop))
                    .cannot("keep", &log)?;
            }
        }
        let group = candidates_of(self.record().map_or(UNRECORDED, |record| &record.id));
        let Sealed { objects, tree, .. } = &self.sealed;
        draft.relies_on = objects.files_keeping(&group, self.candidate.tree, *tree)?;
        store.file_verdict(draft, full)
    }
}

/// Finds the open spike that `--seal` refers to, if it refers to one.
fn spike_on(
    project: &Project,
    selector: &Selector,
    seal: Id,
    has_candidate: bool,
) -> Result<Option<Record>> {
    if project.here.is_none() && selector.id.is_none() {
        // From the checkout, a named commit stands alone; without one, an open spike's workspace is meant.
        let any =
            !has_candidate && project.spikes(selector)?.0.iter().any(|record| record.seal == seal);
        if !any {
            return Ok(None);
        }
    }
    match project.choose(selector)?.ok_or_else(|| selector.none_open())? {
        record if record.seal == seal => Ok(Some(record)),
        _ if has_candidate && selector.id.is_none() => Ok(None),
        record => Err(Error::new(format!(
            "the spike {} was opened on the seal {}, not {}",
            record.id,
            record.seal.short(),
            seal.short()
        ))
        .hint("leave out --seal")),
    }
}

/// Takes the tree of a commit that descends from the seal as the candidate.
fn from_commit(sealed: &Sealed, repo: &Repo, commit: Id, global_excludes: &str) -> Result<Scanned> {
    let seal = sealed.info.commit;
    if !repo.is_ancestor(seal, commit)? {
        let hint = if repo.is_shallow() {
            "this clone is shallow: run `git fetch --unshallow`"
        } else {
            "rebase it onto the seal"
        };
        return Err(Error::new(format!(
            "the candidate {} does not descend from the seal {}",
            commit.short(),
            seal.short()
        ))
        .hint(hint));
    }
    sealed.objects.borrow_commit(repo, commit)?;
    Scanned::of_tree(
        sealed.tree(),
        sealed.objects.tree_of(commit)?,
        &sealed.ignore_rule(global_excludes)?,
    )
}
