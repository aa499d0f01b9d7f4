//! A sequence of blind checkpoints, each a spike that starts where the last one passed.

mod draft;
mod hints;
mod journal;
mod metric;
mod plan;
mod report;
mod seal;
mod start;
mod tally;
mod turn;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;

pub use journal::{Journal, Outcome, Row};
pub use plan::Plan;
pub use report::{Report, Summary};

use crate::sandbox::ExtraPaths;
use crate::store::Project;
use crate::{Digest, Error, Progress, RepoPath, Result, files, text};
use journal::{Inputs, Shelf};
use plan::Checkpoint;

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub command: Vec<OsString>,
    pub given: ExtraPaths,
    pub envelope: RepoPath,
    pub branch: Option<String>,
    /// The revision to start from, in place of HEAD.
    pub from: Option<String>,
    /// The folder for the reports, in place of the journal's own.
    pub out: Option<PathBuf>,
    pub keep_going: bool,
    /// Give the agent another turn at the checkpoint that failed last.
    pub retry: bool,
    pub restart: bool,
}

struct Series<'a> {
    project: &'a Project,
    plan: &'a Plan,
    request: &'a Request,
    progress: &'a dyn Progress,
    journal: Journal,
    sentinels: Vec<PathBuf>,
    withheld: Vec<OsString>,
}

/// Runs the checkpoints that are left. The reports are brought up to date after each.
pub fn run(
    project: &Project,
    plan: &Plan,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Summary> {
    let progress = &Once { warned: Mutex::default(), progress };
    let base = start::check(project, request)?;
    let shelf = Shelf::take(&project.store, plan, request.branch.as_deref())?;
    project.recover()?;
    let journal = start::journal(project, plan, request, &shelf, base, progress)?;
    let out = files::resolve(request.out.as_ref().unwrap_or(&journal.dir));
    // The logs in the reports quote the earlier tests.
    let sentinels = plan.secrets().into_iter().chain(Report::files(&out)).collect();
    let withheld = hints::telling_variables(plan);
    hints::warn(plan, request, &withheld, progress);
    let mut series = Series { project, plan, request, progress, journal, sentinels, withheld };
    let mut report = Report::new(out);
    let first = series.resume()?;
    for checkpoint in &plan.checkpoints[first..] {
        if series.has_stopped() && checkpoint.number > series.journal.rows.len() {
            break;
        }
        report.write(plan, &series.journal)?;
        let place = format!("{}/{}", checkpoint.number, plan.checkpoints.len());
        progress.step(&format!("[{place}] {}", checkpoint.title()));
        series
            .take_turn(checkpoint)
            .map_err(|error| error.during(format_args!("checkpoint {place}")))?;
        let row = &series.journal.rows[checkpoint.number - 1];
        progress.step(&format!("[{place}] {} after {}", row.outcome(), text::seconds(row.seconds)));
    }
    report.write(plan, &series.journal)
}

impl Series<'_> {
    fn has_stopped(&self) -> bool {
        let last = self.journal.rows.last();
        !self.request.keep_going && last.is_some_and(|row| !row.outcome().is_carried())
    }

    /// Puts right what a killed run left, and says how many checkpoints are not to be run again.
    fn resume(&mut self) -> Result<usize> {
        let finished = self.journal.rows.len();
        let failed = self.journal.rows.last().is_some_and(|row| !row.outcome().is_carried());
        let retrying = self.request.retry && failed && finished <= self.plan.checkpoints.len();
        self.journal.require_same(self.plan, finished - usize::from(retrying))?;
        let last_seal = |journal: &Journal| journal.rows.last().map(|row| row.turn.seal);
        let before = last_seal(&self.journal);
        self.recover()?;
        self.place_branch()?;
        // A verdict that was just recovered is the retry, or the failure that no one has seen yet.
        let recovered = last_seal(&self.journal) != before;
        let kept = self.journal.rows.len() - usize::from(retrying && !recovered);
        let is_over = kept == self.plan.checkpoints.len()
            || (kept == self.journal.rows.len() && self.has_stopped());
        if let Some(row) = self.journal.rows.last().filter(|_| is_over && !recovered) {
            let (then, now) = (&row.turn.inputs, self.inputs(&self.plan.checkpoints[kept - 1]));
            if *then != now {
                let what = if then.agent == now.agent { "policy or metric" } else { "agent" };
                let or =
                    if failed { ", or try the failed checkpoint again with --retry" } else { "" };
                return Err(Error::new(format!(
                    "{} has been run with another {what}",
                    self.plan.name
                ))
                .hint(format!("begin again with --restart or another --branch{or}")));
            }
        }
        if kept > 0 {
            let branch = &self.journal.header.branch;
            self.progress
                .step(&format!("{} already finished on {branch}", text::count(kept, "checkpoint")));
        }
        Ok(kept)
    }

    fn inputs(&self, checkpoint: &Checkpoint) -> Inputs {
        let words: Vec<&[u8]> =
            self.request.command.iter().map(|word| word.as_encoded_bytes()).collect();
        let metric = self.plan.metric.as_deref().unwrap_or_default();
        Inputs {
            checkpoint: checkpoint.fingerprint(),
            terms: self.plan.fingerprint(),
            policy: Digest::of(format!("{}\0{metric}", draft::policy_text(&self.plan.policy))),
            agent: Digest::of(words.join(&0)),
        }
    }
}

/// Gives each warning once, and not at every checkpoint.
struct Once<'a> {
    warned: Mutex<BTreeSet<String>>,
    progress: &'a dyn Progress,
}

impl Progress for Once<'_> {
    fn step(&self, what: &str) {
        self.progress.step(what);
    }

    fn warn(&self, what: &str) {
        if self.warned.lock().is_ok_and(|mut warned| warned.insert(what.to_owned())) {
            self.progress.warn(what);
        }
    }

    fn output(&self, bytes: &[u8]) {
        self.progress.output(bytes);
    }
}
