//! Runs a pack's command once, and decides the pack's result from its attempts.

use std::fs::File;

use super::matrix::Pack;
use super::quarantine::{Quarantine, Row};
use super::{Attempt, Objection, PackResult, Project, Status, report, steps};
use crate::error::Context;
use crate::format::Edition;
use crate::process::{Env, Job};
use crate::runners::report::{Collector, Locator, Traces};
use crate::runners::setup::{self, Launch};
use crate::{Progress, Result, text};

pub fn run(
    project: &Project,
    pack: &Pack,
    quarantine: &Quarantine,
    number: usize,
    progress: &dyn Progress,
) -> Result<Attempt> {
    progress.step(&match number {
        1 => format!("pack {}: {}", pack.id, pack.command.trim()),
        _ => format!("pack {}: attempt {number} of {}", pack.id, 1 + pack.max_retries),
    });
    let root = &project.root;
    let mut env: Env = std::env::vars_os().collect();
    env.insert("SPIKE_SEAL_PACK".into(), pack.id.clone().into());
    env.insert("SPIKE_SEAL_ATTEMPT".into(), number.to_string().into());
    env.extend(
        pack.fixtures
            .iter()
            .map(|folder| ("SPIKE_SEAL_FIXTURES".into(), folder.under(root).into())),
    );
    let flags = if steps::is_script(&pack.command) { "-ec" } else { "-c" };

    // A new folder for each attempt, so that no earlier report can speak for this one.
    let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
    let [reports, helpers, log] =
        ["reports", "helpers", "log"].map(|name| scratch.path().join(name));
    let launch = &mut Launch { root, other_copies: &[], helpers: &helpers, env: &mut env };
    setup::redirect(launch)?;
    // Quarantine files name tests by the ids of this edition.
    let collector = Collector::new(&reports, launch, Edition::FIRST)?;
    let mut output = File::create(&log).cannot("write", &log)?;
    let job =
        Job::new(["/bin/sh", flags, &pack.command], root).env(env).timeout(Some(pack.timeout));
    let ended = collector.watching(|| job.run(&mut output, progress))?;

    let list = || project.files();
    let locator = &Locator::new(root, &list);
    let traces =
        Traces { log: &log, log_offset: 0, exit_code: ended.exit_code, locator, written: &[] };
    let quarantined = quarantine.rows_for(pack).map(|row| row.test.as_str());
    Ok(report::attempt(ended, collector.finish(&traces)?, quarantined))
}

/// Whether an attempt passed. A reported failure counts even if the command exits 0.
pub fn passed(attempt: &Attempt) -> bool {
    attempt.exit_code == 0
        && !attempt.timed_out
        && attempt.report_problem.is_none()
        && attempt.failed_tests.iter().all(Vec::is_empty)
}

/// Decides a pack's result from its last attempt.
pub fn pack_result(pack: &Pack, attempts: Vec<Attempt>, quarantine: &Quarantine) -> PackResult {
    let last = attempts.last();
    let rows = last.and_then(|last| quarantine_rows(pack, last, quarantine));
    let not_forgiven =
        last.filter(|_| rows.is_some()).and_then(|last| why_not_forgiven(pack, last));
    let (status, forgiven) = match rows {
        _ if last.is_some_and(passed) => (Status::Passed, Vec::new()),
        Some(rows) if not_forgiven.is_none() => (Status::Forgiven, rows),
        _ => (Status::Failed, Vec::new()),
    };
    PackResult { id: pack.id.clone(), status, attempts, forgiven, not_forgiven }
}

/// Returns a reason to think that more went wrong than the tests that were reported as failed.
fn why_not_forgiven(pack: &Pack, attempt: &Attempt) -> Option<String> {
    // Most runners exit 1, nextest 100 and cargo 101. With 0, the command went on to its end.
    if ![0, 1, 100, 101].contains(&attempt.exit_code) {
        return Some(format!("a runner does not exit {} for failed tests", attempt.exit_code));
    }
    let step = text::shorten(&steps::runner_before_last_step(&pack.command)?, 60);
    Some(format!("a failure of `{step}` skips the rest of the command; give each runner a pack"))
}

/// Returns a quarantine row for each failed test, or `None` if one lacks a row or the report is
/// incomplete.
fn quarantine_rows(pack: &Pack, attempt: &Attempt, quarantine: &Quarantine) -> Option<Vec<Row>> {
    if attempt.timed_out || attempt.report_problem.is_some() {
        return None;
    }
    let failed = attempt.failed_tests.as_ref().filter(|failed| !failed.is_empty())?;
    let row_for = |test: &String| {
        let names_it = |row: &&Row| attempt.short_names.get(&row.test).unwrap_or(&row.test) == test;
        quarantine.rows_for(pack).find(names_it).cloned()
    };
    failed.iter().map(row_for).collect()
}

impl PackResult {
    /// Describes the result in a few words.
    pub fn summary(&self) -> String {
        let Some(last) = self.attempts.last() else { return "never started".to_owned() };
        let tests = text::some_of(last.failed_tests.iter().flatten(), 10);
        let what = match self.status {
            Status::Passed => "passed".to_owned(),
            Status::Forgiven => format!("failed only in quarantined tests: {tests}"),
            Status::Failed if last.timed_out => "timed out".to_owned(),
            Status::Failed if tests.is_empty() => format!("exited {}", last.exit_code),
            Status::Failed => format!("exited {}, failing {tests}", last.exit_code),
        };
        let problem = last.report_problem.iter().map(|problem| format!("; {problem}"));
        let problem =
            problem.chain(self.not_forgiven.iter().map(|why| format!("; not forgiven: {why}")));
        let retried =
            (self.attempts.len() > 1).then(|| format!(" (attempt {})", self.attempts.len()));
        std::iter::once(what).chain(problem).chain(retried).collect()
    }

    pub fn objection(&self) -> Option<Objection> {
        let message = format!("pack `{}` {}", self.id, self.summary());
        (self.status == Status::Failed).then(|| Objection::new("pack_failed", message))
    }
}
