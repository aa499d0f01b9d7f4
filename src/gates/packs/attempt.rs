//! One run of a pack's command, and what a series of them comes to.

use std::path::Path;

use super::matrix::Pack;
use super::quarantine::{Quarantine, Row};
use super::{Attempt, Objection, PackResult, Status};
use crate::process::{Env, Job};
use crate::{Progress, Result, text};

pub fn make(root: &Path, pack: &Pack, number: usize, progress: &dyn Progress) -> Result<Attempt> {
    progress.step(&match number {
        1 => format!("pack {}: {}", pack.id, pack.command.trim()),
        _ => format!("pack {}: attempt {number} of {}", pack.id, 1 + pack.max_retries),
    });
    let mut env: Env = std::env::vars_os().collect();
    env.insert("SPIKE_SEAL_PACK".into(), pack.id.clone().into());
    env.insert("SPIKE_SEAL_ATTEMPT".into(), number.to_string().into());
    env.extend(
        pack.fixtures
            .iter()
            .map(|folder| ("SPIKE_SEAL_FIXTURES".into(), folder.under(root).into())),
    );
    // With `-e`, a failure on an early line of a script is not hidden by its last line.
    let flags = if pack.command.trim().contains('\n') { "-ec" } else { "-c" };
    let job =
        Job::new(["/bin/sh", flags, &pack.command], root).env(env).timeout(Some(pack.timeout));
    let ended = job.run(&mut std::io::sink(), progress)?;
    Ok(Attempt {
        exit_code: ended.exit_code,
        timed_out: ended.timed_out,
        seconds: ended.elapsed.as_millis() as f64 / 1000.0,
        failed_tests: None,
        report_problem: None,
    })
}

/// A reported failure counts even where the exit code hides it.
pub fn passed(attempt: &Attempt) -> bool {
    attempt.exit_code == 0 && !attempt.timed_out && attempt.failed_tests.iter().all(Vec::is_empty)
}

/// The last attempt decides.
pub fn conclude(pack: &Pack, attempts: Vec<Attempt>, quarantine: &Quarantine) -> PackResult {
    let (status, forgiven) = match attempts.last() {
        Some(last) if passed(last) => (Status::Passed, Vec::new()),
        last => match last.and_then(|last| excuses(pack, last, quarantine)) {
            Some(rows) => (Status::Forgiven, rows),
            None => (Status::Failed, Vec::new()),
        },
    };
    PackResult { id: pack.id.clone(), status, attempts, forgiven }
}

/// A live row for every failed test, if the report is the whole story.
fn excuses(pack: &Pack, attempt: &Attempt, quarantine: &Quarantine) -> Option<Vec<Row>> {
    // From 126 up, the shell is saying that a program was missing or was killed.
    if attempt.timed_out || attempt.exit_code >= 126 || attempt.report_problem.is_some() {
        return None;
    }
    let failed = attempt.failed_tests.as_ref().filter(|failed| !failed.is_empty())?;
    failed
        .iter()
        .map(|test| quarantine.rows_for(pack).find(|row| row.test == *test).cloned())
        .collect()
}

impl PackResult {
    /// What became of the pack, in a few words.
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
        let retried =
            (self.attempts.len() > 1).then(|| format!(" (attempt {})", self.attempts.len()));
        std::iter::once(what).chain(problem).chain(retried).collect()
    }

    pub fn objection(&self) -> Option<Objection> {
        let message = format!("pack `{}` {}", self.id, self.summary());
        (self.status == Status::Failed).then(|| Objection::new("pack_failed", message))
    }
}
