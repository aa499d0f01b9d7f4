//! The running record of what one command's runners said, and the report that it becomes.

use std::collections::BTreeSet;

use super::results::{Outcome, Results, Unloaded};
use crate::{RepoPath, text};

/// What one command's runners said.
#[derive(Debug, Clone, Default)]
pub struct Report {
    /// `None` where only the exit code is known.
    pub results: Option<Results>,
    /// The names in `results.unloaded` that are a failed hook or teardown, and hid no test.
    pub failed_hooks: BTreeSet<String>,
    /// Whether some result stands for a whole file or program.
    pub by_file: bool,
    /// A line of output which shows that a runner could not do its job.
    pub symptom: Option<String>,
    /// A line of output about a package, program or file that could not be found.
    pub absence: Option<String>,
    /// Why a report could not be read. Such a command is never green.
    pub malformed: Option<String>,
    pub canaries: Canaries,
}

/// How our own tests that must fail were reported, each by the style of its assertion.
#[derive(Debug, Clone, Default)]
pub struct Canaries {
    pub failed: BTreeSet<String>,
    pub passed: BTreeSet<String>,
}

#[cfg(test)]
impl Report {
    /// One line for a table test: each `id@file=OUTCOMES`, then what else is amiss.
    pub fn outline(&self) -> String {
        let at =
            |file: &Option<RepoPath>| file.as_ref().map_or(String::new(), |it| format!("@{it}"));
        let results = self.results.clone().unwrap_or_default();
        let tests = results.tests.iter().map(|(id, test)| {
            let skip = if test.ignored { "I" } else { "S" };
            let counts = [("P", test.passed), ("F", test.failed), (skip, test.skipped)];
            let outcomes = counts.map(|(mark, count)| mark.repeat(count as usize)).concat();
            format!("{id}{}={outcomes}", at(&test.file))
        });
        let unloaded = results.unloaded.iter().map(|Unloaded { name, file }| {
            let kind = if self.failed_hooks.contains(name) { "hook" } else { "unloaded" };
            format!("{name}{}={kind}", at(file))
        });
        let unstarted = self.symptom.is_some() && !results.has_failure();
        let flags =
            [("cut short", results.cut_short), ("by file", self.by_file), ("unstarted", unstarted)];
        let flags = flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0.to_owned());
        tests.chain(unloaded).chain(flags).collect::<Vec<_>>().join("; ")
    }
}

/// A [`Report`] that readers are still adding to.
#[derive(Debug, Default)]
pub struct Tally {
    pub results: Results,
    pub symptom: Option<String>,
    pub absence: Option<String>,
    /// A runner said that it stopped before its last test. That counts only if the command failed.
    pub stopped_early: bool,
    failed_hooks: BTreeSet<String>,
    by_file: bool,
    malformed: Option<String>,
    canaries: Canaries,
    reported: bool,
}

impl Tally {
    /// Records a test's result. Call it once a test, with the runner's last attempt.
    pub fn test(&mut self, id: String, file: Option<RepoPath>, outcome: Outcome) {
        self.results.record(id, file, outcome);
    }

    /// Records the result of a whole file or program, whose runner does not name the tests in it.
    pub fn whole_file(&mut self, id: String, file: Option<RepoPath>, outcome: Outcome) {
        self.by_file = true;
        self.test(id, file, outcome);
    }

    /// Records a failure that hid tests, such as a load or a build. After the fix, a test that the
    /// baseline does not list must pass, from `file` if that is known.
    pub fn unloaded(&mut self, name: String, file: Option<RepoPath>) {
        self.failed_hooks.remove(&name);
        self.results.unloaded.insert(Unloaded { name, file });
    }

    /// Records a failure that hid no test, such as a teardown. It need only be gone after the fix.
    pub fn failed_hook(&mut self, name: String, file: Option<RepoPath>) {
        if self.results.unloaded.insert(Unloaded { name: name.clone(), file }) {
            self.failed_hooks.insert(name);
        }
    }

    /// Records the result of a test that must fail. It is in no count.
    pub fn canary(&mut self, style: &str, outcome: Outcome) {
        match outcome {
            Outcome::Failed => _ = self.canaries.failed.insert(quote(style)),
            Outcome::Passed => _ = self.canaries.passed.insert(quote(style)),
            Outcome::Skipped | Outcome::Ignored => {}
        }
    }

    /// Records that a runner started and never reached its end.
    pub fn did_not_finish(&mut self, runner: &str, exit_code: i32) {
        self.results.cut_short = true;
        if exit_code != 0 && !self.results.has_failure() {
            self.unloaded(format!("{runner}, which did not run to its end"), None);
        }
    }

    /// Keeps the first line which shows that a runner could not do its job.
    pub fn could_not_start(&mut self, line: &str) {
        self.symptom.get_or_insert_with(|| quote(line));
    }

    /// Records that a report cannot be used, and why.
    pub fn malformed(&mut self, why: String) {
        self.malformed.get_or_insert(why);
    }

    /// Records that a runner listed its tests, even if there were none.
    pub fn runner_reported(&mut self) {
        self.reported = true;
    }

    /// Whether more is known than the exit code.
    pub fn has_report(&self) -> bool {
        self.reported || self.results != Results::default()
    }

    pub fn into_report(self) -> Report {
        let has_report = self.has_report();
        let Self { results, symptom, absence, failed_hooks, by_file, malformed, canaries, .. } =
            self;
        let results = has_report.then_some(results);
        Report { results, failed_hooks, by_file, symptom, absence, malformed, canaries }
    }
}

/// A line of output, short enough for a message.
pub fn quote(line: &str) -> String {
    text::shorten(line.trim(), 200)
}
