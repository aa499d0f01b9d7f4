//! The output of one `cargo nextest run`.

use std::collections::BTreeMap;

use super::libtest;
use super::manifest::Target;
use super::suite::Suite;
use crate::Result;
use crate::runners::report::{Entry, Locator, Outcome, Tally};

/// The file that the wrapper leaves in the report folder, once it has asked for each test's output.
pub const WRAPPED: &str = "nextest";

/// A test's binary id and name.
type Key = (String, String);

/// A run that has announced its tests.
#[derive(Default)]
pub struct Run {
    /// Whether a skip may be the work of the profile's filter, and so says nothing of the test.
    is_filtered: bool,
    tests: BTreeMap<Key, Attempt>,
    /// The test whose own output comes now.
    current: Option<Key>,
    failed_scripts: Vec<String>,
    /// As in "2/6 tests run: 1 passed, 1 failed".
    summary: Option<String>,
}

/// The latest attempt at a test.
#[derive(Default)]
struct Attempt {
    outcome: Option<Outcome>,
    /// How often its output shows libtest to begin, and to end with a pass. A test may run itself again.
    begun: usize,
    ended: usize,
    is_named_as_passed: bool,
}

/// A line such as "  TRY 2 PASS [   0.083s] (2/6) rows::split quoted".
struct Status<'a> {
    label: &'a str,
    subject: &'a str,
}

/// What is still needed of the runs that are in the tally.
#[derive(Default)]
pub struct Recorded {
    /// By binary id, the tests that failed.
    failures: BTreeMap<String, Vec<String>>,
    /// The ids of passes for which no test's output was shown.
    unwitnessed: Vec<String>,
}

impl<'a> Status<'a> {
    /// The label fills twelve columns. Captured output is indented, so a quoted line is wider.
    fn parse(line: &'a str) -> Option<Self> {
        let (label, rest) = line.split_once(" [").filter(|split| split.0.len() == 12)?;
        let (time, mut subject) = rest.split_once("] ")?;
        // The round of a stress test, and the count of tests so far.
        for (open, close) in [('[', "] "), ('(', ") ")] {
            let after = subject.strip_prefix(open).and_then(|rest| rest.split_once(close));
            subject = after.map_or(subject, |split| split.1).trim_start();
        }
        let is_time = time.chars().all(|c| c.is_ascii_digit() || " .:>/ms".contains(c));
        is_time.then_some(Self { label: label.trim_start(), subject })
    }

    /// The label, less "TRY 2", "SETUP" and "2/3".
    fn word(&self) -> &str {
        let is_word = |word: &&str| {
            !matches!(*word, "TRY" | "SETUP") && !word.starts_with(|c: char| c.is_ascii_digit())
        };
        self.label.split(' ').find(is_word).unwrap_or_default()
    }

    /// `None` for a test that is still running. Any other label is a failure, such as a signal's name.
    fn outcome(&self) -> Option<Outcome> {
        match self.word() {
            "" | "START" | "RETRY" | "DELAY" | "SLOW" | "SLOW+TMPASS" => None,
            "TERMINATING" | "TRMNTG" => None,
            "PASS" | "LEAK" | "FLAKY" | "TIMEOUT-PASS" | "TMPASS" => Some(Outcome::Passed),
            "SKIP" => Some(Outcome::Ignored),
            word => word.starts_with(|c: char| c.is_ascii_uppercase()).then_some(Outcome::Failed),
        }
    }
}

impl Run {
    /// Reads "Starting 6 tests across 4 binaries (1 test skipped)".
    pub fn announced(line: &str) -> Option<Self> {
        let (tests, rest) = line.strip_prefix("    Starting ")?.split_once(" across ")?;
        tests.split_once(" test")?.0.parse::<usize>().ok()?;
        Some(Self { is_filtered: rest.contains("default-filter"), ..Self::default() })
    }

    pub fn has_ended(&self) -> bool {
        self.summary.is_some()
    }

    pub fn pending(&self) -> usize {
        self.tests.len() + self.failed_scripts.len()
    }

    pub fn read(&mut self, line: &str) {
        let Some(status) = Status::parse(line) else { return self.read_test_output(line) };
        let outcome = status.outcome();
        if status.label == "Summary" {
            (self.summary, self.current) = (Some(status.subject.to_owned()), None);
        } else if status.label.starts_with("SETUP") {
            let script = status.subject.split(':').next().unwrap_or_default();
            let failed = outcome == Some(Outcome::Failed) && !self.has_ended();
            self.failed_scripts.extend(failed.then(|| script.to_owned()));
        } else if let Some((binary, name)) = status.subject.split_once(' ') {
            let key = (binary.to_owned(), name.trim_start().to_owned());
            match outcome {
                Some(Outcome::Failed) => {
                    self.tests.insert(key, Attempt { outcome, ..Attempt::default() });
                    self.current = None;
                }
                // The list after the summary repeats what has been said.
                _ if self.has_ended() => {}
                Some(Outcome::Ignored) if self.is_filtered => {}
                // Captured output follows the result, and with `--no-capture` it follows the start.
                _ if outcome.is_some() || matches!(status.word(), "START" | "RETRY") => {
                    let attempt = self.tests.entry(key.clone()).or_default();
                    attempt.outcome = outcome.or(attempt.outcome);
                    self.current = Some(key);
                }
                _ => {}
            }
        }
    }

    fn read_test_output(&mut self, line: &str) {
        let Some(key) = &self.current else { return };
        let Some(attempt) = self.tests.get_mut(key) else { return };
        let line = line.trim_start();
        attempt.begun += usize::from(libtest::announcement(line).is_some());
        let summary = libtest::Summary::parse(line);
        attempt.ended += usize::from(summary.is_some_and(|it| it.totals[0].1 > 0));
        let passed = line.strip_suffix(" ... ok").map(|it| it.trim_end_matches(" - should panic"));
        attempt.is_named_as_passed |=
            passed.and_then(|it| it.strip_suffix(&key.1)).is_some_and(|it| it.ends_with("test "));
    }

    /// Puts the run in the tally. A test that exited 0 before its end counts as skipped.
    pub fn record(
        self,
        targets: &[Target],
        locator: &Locator<'_>,
        tally: &mut Tally,
        recorded: &mut Recorded,
    ) -> Result<()> {
        tally.runner_reported();
        self.compare_with_summary(tally);
        for script in self.failed_scripts {
            tally.unloaded(format!("the setup script {script}"), None);
        }
        let shows_output = self.tests.values().any(|attempt| attempt.begun > 0);
        let mut suites = BTreeMap::new();
        for ((binary, name), attempt) in self.tests {
            let Some(mut outcome) = attempt.outcome else { continue };
            let suite = suites
                .entry(binary.clone())
                .or_insert_with(|| Suite::of_binary_id(&binary, targets, locator));
            let (id, file) = suite.place(&name, locator)?;
            let finished = attempt.is_named_as_passed || attempt.ended >= attempt.begun.max(1);
            let may_be_silent = suite.has_own_main && attempt.begun == 0;
            if outcome == Outcome::Passed && !finished && !may_be_silent {
                match shows_output {
                    true => outcome = Outcome::Skipped,
                    false => recorded.unwitnessed.push(id.clone()),
                }
            }
            let failures = recorded.failures.entry(binary).or_default();
            failures.extend((outcome == Outcome::Failed).then_some(name));
            tally.test(id, file, outcome);
        }
        Ok(())
    }

    fn compare_with_summary(&self, tally: &mut Tally) {
        let Some(summary) = &self.summary else {
            tally.results.cut_short = true;
            return;
        };
        // A stress test counts its rounds instead.
        let Some((ran, counts)) = summary.split_once(" run: ") else { return };
        let passed = counts.split_once(" passed").and_then(|split| split.0.parse::<u32>().ok());
        let named = self.tests.values().filter(|it| it.outcome == Some(Outcome::Passed)).count();
        let unnamed = passed.and_then(|passed| passed.checked_sub(u32::try_from(named).ok()?));
        tally.results.cut_short |= ran.contains('/') || unnamed.is_none();
        if let Some(unnamed) = unnamed.filter(|&count| count > 0) {
            let rest = tally.results.tests.entry("nextest::*".to_owned()).or_default();
            rest.passed = rest.passed.saturating_add(unnamed);
        }
    }
}

impl Recorded {
    /// Whether a case of nextest's own JUnit report only repeats its output. A new failure never does.
    pub fn repeats(&self, entry: &Entry) -> bool {
        let case = &entry.case;
        if case.class.starts_with("@setup-script:") {
            return !self.failures.is_empty() || case.outcome != Outcome::Failed;
        }
        self.failures.get(&case.class).is_some_and(|failed| {
            case.outcome != Outcome::Failed || case.name.iter().any(|name| failed.contains(name))
        })
    }

    /// Counts as skipped the passes that printed nothing, though nextest was asked to show it.
    pub fn withdraw_unwitnessed(&self, tally: &mut Tally) {
        for id in &self.unwitnessed {
            if let Some(test) = tally.results.tests.get_mut(id) {
                (test.passed, test.skipped) = (test.passed.saturating_sub(1), test.skipped + 1);
            }
        }
    }
}
