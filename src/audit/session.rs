//! Judging a seal and a candidate that belong to no repository here, in a scratch folder.

use std::path::Path;

use super::scratch::Scratch;
use crate::envelope::{Exam, NetworkMode};
use crate::git::Id;
use crate::judge::{Judge, search};
use crate::room::{Origins, Pool};
use crate::rules::replay::Contents;
use crate::rules::{Change, ClockReport, FullVerdict, Oddity, Verdict};
use crate::sandbox::{ExtraPaths, Sandbox, SandboxSite};
use crate::store::{Project, Sealed};
use crate::workspace::{self, Scanned};
use crate::{Error, Progress, RepoPath, Result, files};

/// What was seen when the candidate was handed in, and cannot be found again from its tree.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HandInFacts {
    pub commit: Option<Id>,
    pub clock: Option<ClockReport>,
    pub oddities: Vec<Change>,
}

impl HandInFacts {
    /// Takes them from a recorded verdict.
    pub fn of(verdict: &Verdict) -> Self {
        let seen = |change: &&Change| change.oddity.is_some_and(Oddity::is_outside_tree);
        Self {
            commit: verdict.candidate.commit,
            clock: verdict.clock,
            oddities: verdict.changes.iter().filter(seen).cloned().collect(),
        }
    }
}

/// A seal and a candidate from elsewhere, ready to be judged on this host.
pub(super) struct ReplaySession<'a> {
    sealed: &'a Sealed,
    /// The candidate tree before the ignore rule.
    given_tree: Id,
    candidate: Scanned,
    facts: HandInFacts,
    excludes: &'a str,
    scratch: &'a Scratch,
    /// The checkout that borrowed paths come from, if this runs in one.
    project: Option<&'a Project>,
    /// The narrowest network that the proof is known to have had, which `--network` may have set.
    pub network: NetworkMode,
}

impl<'a> ReplaySession<'a> {
    pub fn new(
        sealed: &'a Sealed,
        tree: Id,
        excludes: &'a str,
        mut facts: HandInFacts,
        scratch: &'a Scratch,
        project: Option<&'a Project>,
    ) -> Result<Self> {
        let candidate = Scanned {
            oddities: std::mem::take(&mut facts.oddities),
            ..Scanned::of_tree(sealed.tree(), tree, &sealed.ignore_rule(excludes)?)?
        };
        // The record gives the time of the hand-in, but only the seal can give the limit.
        let total = sealed.contract.iter().find_map(|contract| contract.policy.clock.total);
        facts.clock.iter_mut().for_each(|clock| clock.total = total.map(|all| all.as_secs_f64()));
        let network = NetworkMode::Open;
        Ok(Self { sealed, given_tree: tree, candidate, facts, excludes, scratch, project, network })
    }

    /// Describes the seal and the candidate, for comparing with a verdict that claims to be about them.
    pub fn contents(&self) -> Result<Contents<'a>> {
        let (sealed, contract) = (self.sealed.tree(), self.sealed.contract.as_ref().ok());
        let changes = workspace::describe(sealed, &self.candidate)?;
        let search =
            contract.map(|it| search(it, sealed, self.candidate.tree, &changes)).transpose()?;
        Ok(Contents {
            seal: &self.sealed.info,
            claim: self.sealed.claim(),
            contract,
            trees: [self.given_tree, self.candidate.tree],
            changes,
            signs: search.unwrap_or_default().review().signs.clone(),
        })
    }

    /// Gives the verdict if the rules decide it without a run, and `None` if the proof must.
    pub fn verdict_without_running(&self) -> Result<Option<FullVerdict>> {
        self.with_judge(None, |judge| judge.verdict_without_running())
    }

    /// Gives the verdict. A confined proof gets `grants`, and none of the paths that its policy asks for.
    pub fn verdict(
        &self,
        grants: Option<&ExtraPaths>,
        progress: &dyn Progress,
    ) -> Result<FullVerdict> {
        let sandbox = grants.map(|grants| self.sandbox(grants)).transpose()?;
        self.with_judge(sandbox.as_ref(), |judge| judge.verdict(progress))
    }

    /// Reads the end of the proof's output. It is empty if the proof has not run.
    pub fn log_tail(&self) -> Result<String> {
        let log = self.scratch.log();
        let bytes = if log.exists() { files::tail(&log, 1 << 20)? } else { Vec::new() };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn sandbox(&self, grants: &ExtraPaths) -> Result<Sandbox> {
        let mut exam = Exam::clone(self.sealed.valid()?);
        self.project
            .iter()
            .try_for_each(|project| require_untracked(project, &exam.policy.setup.borrow))?;
        let asked = &mut exam.policy.sandbox;
        (asked.read, asked.write, asked.home) = Default::default();
        let mut protected = self.project.map(Project::protected).transpose()?.unwrap_or_default();
        protected.push(self.scratch.dir().to_owned());
        // This fails only where there is no home folder, and so no records to protect.
        protected.extend(crate::store::home().ok());
        let site = SandboxSite { checkout: self.checkout(), protected, after_agent: false };
        Sandbox::plan(Some(&exam), grants, site).map(|sandbox| sandbox.narrowed(self.network))
    }

    fn checkout(&self) -> Option<&Path> {
        self.project.map(|project| project.repo.root.as_path())
    }

    fn with_judge<T>(&self, sandbox: Option<&Sandbox>, ask: impl FnOnce(&Judge<'_>) -> T) -> T {
        ask(&Judge {
            sealed: self.sealed,
            candidate: &self.candidate,
            candidate_commit: self.facts.commit,
            clock: self.facts.clock,
            global_excludes: self.excludes,
            origins: Origins { checkout: self.checkout(), workspace: None },
            sandbox,
            pool: &Pool(self.scratch.store().rooms()),
            log: &self.scratch.log(),
        })
    }
}

/// Refuses a borrowed path that git tracks in the checkout.
///
/// The checkout may be a clone of the stranger's own repository. A link or a virtual environment
/// that is committed there could make a borrowed path lead anywhere on this host.
fn require_untracked(project: &Project, borrowed: &[RepoPath]) -> Result<()> {
    if borrowed.is_empty() {
        return Ok(());
    }
    for tracked in project.repo.tracked_paths()? {
        let overlaps = |path: &&RepoPath| tracked.is_within(path) || path.is_within(&tracked);
        if let Some(path) = borrowed.iter().find(overlaps) {
            let message =
                format!("the borrowed path {path} is not yours to lend: git tracks {tracked}");
            return Err(Error::new(message)
                .hint("replay from a checkout where you made that path yourself"));
        }
    }
    Ok(())
}
