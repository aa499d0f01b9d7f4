//! `proof::{Bench, Ran}`, and the methods that gave or took them.

use std::path::{Path, PathBuf};

use super::report::Report;
use super::rules::Admitted;
use crate::envelope::{Exam, Observed, SealedTree};
use crate::format::Edition;
use crate::git::Id;
use crate::process::Ended;
use crate::room::{Origins, Room, Trial, TrialContext};
use crate::sandbox::Sandbox;
use crate::workspace::IgnoreRule;
use crate::{Progress, Result};

/// All that stays the same between the trials of one exam.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub exam: &'a Exam,
    pub sealed: SealedTree<'a>,
    /// A commit of the sealed tree, at which the room's history stops.
    pub commit: Id,
    pub ignore: &'a IgnoreRule<'a>,
    pub origins: Origins<'a>,
    pub sandbox: Option<&'a Sandbox>,
    /// Output is appended here.
    pub log: &'a Path,
    pub progress: &'a dyn Progress,
}

/// A command that has run.
#[derive(Debug)]
pub struct Ran {
    pub ended: Ended,
    pub report: Report,
}

impl Ran {
    pub fn observed(&self) -> Observed {
        Observed { exit_code: self.ended.exit_code, results: self.report.results.clone() }
    }
}

impl<'a> Bench<'a> {
    /// Begins a trial of the sealed tree itself.
    pub fn baseline(self, room: &mut Room<'_>) -> Result<Trial<'a>> {
        self.context()?.begin_sealed(room)
    }

    /// Begins a trial of a candidate. `tree` must be the one whose changes were admitted.
    pub fn candidate(
        self,
        room: &mut Room<'_>,
        tree: Id,
        admitted: &Admitted<'_>,
    ) -> Result<Trial<'a>> {
        self.context()?.begin_listed(room, tree, admitted.changes())
    }

    fn context(self) -> Result<TrialContext<'a>> {
        let Self { exam, sealed, commit, ignore, origins, sandbox, log, progress } = self;
        let baseline = sealed.baseline(&exam.folder)?.transpose()?;
        let edition = baseline.map_or(Edition::FIRST, |baseline| baseline.addenda.edition);
        Ok(TrialContext {
            exam,
            edition,
            sealed,
            commit,
            tag: None,
            ignore,
            origins,
            sandbox,
            log,
            progress,
        })
    }
}

impl Trial<'_> {
    /// Runs the proof or the guard, and gathers its reports.
    pub fn run(&mut self, room: &Room<'_>, what: &str, command: &str) -> Result<Ran> {
        let run = self.run_tests(room, what, command)?;
        Ok(Ran { ended: run.ended, report: Report::of(run.report) })
    }
}

impl Room<'_> {
    /// A folder beside the tree for one proof's reports and temporary files.
    pub fn annex(&self) -> PathBuf {
        self.scratch()
    }
}
