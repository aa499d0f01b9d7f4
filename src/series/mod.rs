//! A sequence of blind checkpoints, each a spike that starts where the last one passed.

mod draft;
mod journal;
mod leaks;
mod metric;
pub(crate) mod options;
mod plan;
mod report;
mod seal;
mod start;
mod state;
mod turn;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

pub use journal::{Journal, Row};
pub use plan::Plan;
pub use report::{Report, Summary};

use crate::agent::RunOptionsAddenda;
pub use crate::compat::series::*;
use crate::store::Project;
use crate::{Error, Progress, Result, files, text};
use journal::RunsFolder;
use options::SeriesOptions;
use state::Series;

/// Runs the checkpoints that are left. The reports are brought up to date after each.
pub fn run(
    project: &Project,
    plan: &Plan,
    options: &SeriesOptions,
    progress: &dyn Progress,
) -> Result<Summary> {
    run_with(project, plan, options, RunOptionsAddenda::default(), progress)
}

/// The same, with the options that `run` has gained since.
pub(crate) fn run_with(
    project: &Project,
    plan: &Plan,
    options: &SeriesOptions,
    for_run: RunOptionsAddenda,
    progress: &dyn Progress,
) -> Result<Summary> {
    let progress = &WarnOnce { warned: Mutex::default(), progress };
    let base = start::check(project, options)?;
    let addenda = plan.policy_addenda()?;
    // Refused now, before anything has changed.
    addenda.network.tightened(for_run.network)?;
    let runs = RunsFolder::lock(&project.store, plan, options.branch.as_deref())?;
    project.mend(progress)?;
    project.recover_aloud(progress)?;
    let journal = start::journal(project, plan, options, &runs, base, progress)?;
    let out = files::resolve(options.out.as_ref().unwrap_or(&journal.dir));
    // The logs in the reports quote the earlier tests.
    let sentinels = plan.secrets().into_iter().chain(Report::files(&out)).collect();
    let withheld = leaks::revealing_variables(plan);
    leaks::warn(plan, options, &withheld, progress);
    let mut series =
        Series { project, plan, addenda, options, for_run, progress, journal, sentinels, withheld };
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
    /// Whether the last checkpoint failed, and the series is not to go on after a failure.
    fn has_stopped(&self) -> bool {
        let last = self.journal.rows.last();
        !self.options.keep_going && last.is_some_and(|row| !row.outcome().is_carried())
    }

    /// Recovers from a killed run, and counts the checkpoints that are not to be run again.
    fn resume(&mut self) -> Result<usize> {
        let finished = self.journal.rows.len();
        let failed = self.journal.rows.last().is_some_and(|row| !row.outcome().is_carried());
        let retrying = self.options.retry && failed && finished <= self.plan.checkpoints.len();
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
}

/// Gives each warning once, and not at every checkpoint.
struct WarnOnce<'a> {
    warned: Mutex<BTreeSet<String>>,
    progress: &'a dyn Progress,
}

impl Progress for WarnOnce<'_> {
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

    fn running(&self, elapsed: Duration, left: Option<Duration>) {
        self.progress.running(elapsed, left);
    }

    fn ended(&self) {
        self.progress.ended();
    }
}
