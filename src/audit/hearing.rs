//! Judging a seal and a candidate that belong to no repository here, in a scratch folder.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::envelope::Exam;
use crate::error::Context;
use crate::git::Id;
use crate::judge::Judge;
use crate::room::{Origins, Pool};
use crate::rules::{Change, ClockReport, Oddity, Verdict};
use crate::sandbox::{ExtraPaths, Sandbox, SandboxSite};
use crate::store::{PROOF_LOG, Project, Sealed, Store};
use crate::workspace::{self, Scanned};
use crate::{Error, Progress, RepoPath, Result, files};

/// A private temporary folder. It is removed even if a proof has write-protected a part of it.
pub(super) struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("spike-seal-").permissions(Permissions::from_mode(0o700));
        let dir = builder.tempdir().context("cannot make a temporary folder")?;
        Ok(Self(files::resolve(&dir.keep())))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn store(&self) -> Store {
        Store::scratch(&self.0.join("store"))
    }

    pub fn log(&self) -> PathBuf {
        self.0.join(PROOF_LOG)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = files::remove(&self.0);
    }
}

/// What was seen when the candidate was handed in, and cannot be found again from its tree.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Facts {
    pub commit: Option<Id>,
    pub clock: Option<ClockReport>,
    pub oddities: Vec<Change>,
}

impl Facts {
    pub fn of(verdict: &Verdict) -> Self {
        let seen = |change: &&Change| change.oddity.is_some_and(Oddity::is_outside_tree);
        Self {
            commit: verdict.candidate.commit,
            clock: verdict.clock,
            oddities: verdict.changes.iter().filter(seen).cloned().collect(),
        }
    }
}

pub(super) struct Hearing<'a> {
    sealed: &'a Sealed,
    candidate: Scanned,
    facts: Facts,
    excludes: &'a str,
    scratch: &'a Scratch,
    /// The checkout that lends borrowed paths.
    lender: Option<&'a Project>,
}

impl<'a> Hearing<'a> {
    pub fn new(
        sealed: &'a Sealed,
        tree: Id,
        excludes: &'a str,
        mut facts: Facts,
        scratch: &'a Scratch,
        lender: Option<&'a Project>,
    ) -> Result<Self> {
        let candidate = Scanned {
            oddities: std::mem::take(&mut facts.oddities),
            ..Scanned::of_tree(sealed.tree(), tree, &sealed.ignore_rule(excludes)?)?
        };
        // When it was handed in is a recorded fact. How long it had is for the seal to say.
        let total = sealed.contract.iter().find_map(|contract| contract.policy.clock.total);
        facts.clock.iter_mut().for_each(|clock| clock.total = total.map(|all| all.as_secs_f64()));
        Ok(Self { sealed, candidate, facts, excludes, scratch, lender })
    }

    pub fn tree(&self) -> Id {
        self.candidate.tree
    }

    pub fn changes(&self) -> Result<Vec<Change>> {
        workspace::describe(self.sealed.tree(), &self.candidate)
    }

    /// The verdict, if the rules settle it.
    pub fn without_running(&self) -> Result<Option<Verdict>> {
        self.with_case(None, |case| case.judge_without_running())
    }

    /// The verdict. A confined proof gets `grants`, and none of the paths that its policy asks for.
    pub fn judge(&self, grants: Option<&ExtraPaths>, progress: &dyn Progress) -> Result<Verdict> {
        let sandbox = grants.map(|grants| self.sandbox(grants)).transpose()?;
        self.with_case(sandbox.as_ref(), |case| case.judge(progress))
    }

    /// The end of the proof's output; nothing if it has not run.
    pub fn log_tail(&self) -> Result<String> {
        let log = self.scratch.log();
        let bytes = if log.exists() { files::tail(&log, 1 << 20)? } else { Vec::new() };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn sandbox(&self, grants: &ExtraPaths) -> Result<Sandbox> {
        let mut exam = Exam::clone(self.sealed.valid()?);
        self.lender.iter().try_for_each(|lender| vet_loans(lender, &exam.policy.setup.borrow))?;
        let asked = &mut exam.policy.sandbox;
        (asked.read, asked.write, asked.home) = Default::default();
        let mut protected = self.lender.map(Project::protected).transpose()?.unwrap_or_default();
        protected.push(self.scratch.dir().to_owned());
        // A host with no home folder has no records to protect.
        protected.extend(crate::store::home());
        let site = SandboxSite { checkout: self.checkout(), protected, after_agent: false };
        Sandbox::plan(Some(&exam), grants, site)
    }

    fn checkout(&self) -> Option<&Path> {
        self.lender.map(|project| project.repo.root.as_path())
    }

    fn with_case<T>(&self, sandbox: Option<&Sandbox>, judge: impl FnOnce(&Judge<'_>) -> T) -> T {
        judge(&Judge {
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

/// The checkout may be a clone of the stranger's own repository. A link or a virtual environment
/// that is committed there could make a borrowed path lead anywhere on this host.
fn vet_loans(lender: &Project, borrowed: &[RepoPath]) -> Result<()> {
    if borrowed.is_empty() {
        return Ok(());
    }
    for tracked in lender.repo.tracked_paths()? {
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
