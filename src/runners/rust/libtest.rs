//! The output of one run of libtest, Rust's own test harness.

use std::collections::{BTreeMap, BTreeSet};

use crate::format::Edition;
use crate::runners::report::Outcome;

/// A run that has announced its tests and has not yet printed its summary.
pub struct Run {
    edition: Edition,
    announced: usize,
    /// Each test that began, and the outcome on its line, if its own output did not push that away.
    tests: BTreeMap<String, Option<Outcome>>,
    /// How often each name began again. A macro such as `quickcheck!` can register a test twice.
    repeats: BTreeMap<String, usize>,
    failed: BTreeSet<String>,
    section: Section,
}

/// Past the results, lines that look like them are a test's captured output.
#[derive(PartialEq)]
enum Section {
    Results,
    Successes,
    Failures,
}

/// The counts of "test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured; …".
pub struct Summary {
    pub totals: [(Outcome, u32); 3],
    measured: u32,
}

/// The count of "running 2 tests".
pub fn announcement(line: &str) -> Option<usize> {
    let rest = line.strip_prefix("running ")?;
    rest.strip_suffix(" tests").or(rest.strip_suffix(" test"))?.parse().ok()
}

impl Summary {
    pub fn parse(line: &str) -> Option<Self> {
        let rest = line.strip_prefix("test result: ")?;
        let count = |what| {
            rest.split([';', '.'])
                .find_map(|part| part.trim().strip_suffix(what)?.trim().parse::<u32>().ok())
                .unwrap_or(0)
        };
        let totals = [
            (Outcome::Passed, count("passed")),
            (Outcome::Failed, count("failed")),
            (Outcome::Ignored, count("ignored")),
        ];
        Some(Self { totals, measured: count("measured") })
    }
}

impl Run {
    pub fn new(announced: usize, edition: Edition) -> Self {
        let (tests, repeats, failed) = Default::default();
        Self { edition, announced, tests, repeats, failed, section: Section::Results }
    }

    /// Whether the lines that come now may be a test's captured output.
    pub fn is_quoting(&self) -> bool {
        self.section != Section::Results
    }

    pub fn pending(&self) -> usize {
        self.tests.len() + self.failed.len()
    }

    pub fn read(&mut self, line: &str) {
        let is_second = self.edition >= Edition::SECOND;
        if line == "successes:" && is_second {
            // A failed test's output may hold this line, and the list of failures comes last.
            if self.section == Section::Results {
                self.section = Section::Successes;
            }
        } else if line == "failures:" || line == "successes:" {
            self.section = Section::Failures;
            if is_second {
                self.failed.clear();
            }
        } else if self.section == Section::Failures {
            let name = line.strip_prefix("    ").filter(|name| self.tests.contains_key(*name));
            self.failed.extend(name.map(str::to_owned));
        } else if self.section == Section::Results
            && let Some((name, after)) = self.split_result(line)
        {
            // What is left of a colour's reset, once its escape character is gone.
            let after = if is_second { after.replace("(B", "") } else { after.to_owned() };
            let outcome = match after.trim_start() {
                "FAILED" => Some(Outcome::Failed),
                after => (after == "ignored" || after.starts_with("ignored, "))
                    .then_some(Outcome::Ignored),
            };
            let name = name.trim_end_matches(" - should panic");
            if self.tests.insert(name.to_owned(), outcome).is_some() && is_second {
                *self.repeats.entry(name.to_owned()).or_default() += 1;
            }
        }
    }

    /// The name and what follows it in "test NAME ... ok". With `--nocapture`, anything may precede it.
    fn split_result<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let by_path = line.match_indices(" ...").find_map(|(at, dots)| {
            let (before, name) = line[..at].trim_end_matches(" - should panic").rsplit_once(' ')?;
            before.ends_with("test").then_some((name, &line[at + dots.len()..]))
        });
        // Doctests, and those of other harnesses, have spaces in their names.
        by_path.filter(|_| self.edition >= Edition::SECOND).or_else(|| {
            let (before, after) = line.split_once(" ...")?;
            let name = before.strip_prefix("test ").or(before.rsplit_once("test ").map(|it| it.1));
            Some((name?, after))
        })
    }

    /// Whether this is the run's own summary, and not one that a test printed.
    pub fn ends_with(&self, summary: &Summary) -> bool {
        let counts = summary.totals.iter().map(|total| total.1).chain([summary.measured]);
        counts.map(|count| count as usize).sum::<usize>() == self.announced
    }

    /// Each test's outcome. `None` if the names were not printed, or do not add up to the summary.
    pub fn outcomes(&self, summary: &Summary) -> Option<Vec<(&str, Outcome)>> {
        let outcomes = self.tests.iter().map(|(name, outcome)| match self.failed.contains(name) {
            true => (name.as_str(), Outcome::Failed),
            false => (name.as_str(), outcome.unwrap_or(Outcome::Passed)),
        });
        let times = |name: &str| 1 + self.repeats.get(name).unwrap_or(&0);
        let repeated = outcomes.clone().flat_map(|test| std::iter::repeat_n(test, times(test.0)));
        let adds_up = |tests: &Vec<(&str, Outcome)>| {
            let count = |kind| tests.iter().filter(|test| test.1 == kind).count();
            summary.totals.iter().all(|(kind, total)| count(*kind) == *total as usize)
        };
        Some(outcomes.collect())
            .filter(adds_up)
            .or_else(|| Some(repeated.collect()).filter(adds_up))
    }
}
