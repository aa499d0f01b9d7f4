//! Reading `go test -v`, `go test -json`, and the JUnit reports that are made from them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::source::{add_unrun, declares_tests, is_test_name};
use crate::error::Context;
use crate::format::Edition;
use crate::runners::ecosystem::{Finished, Reader};
use crate::runners::report::{Entry, Kind, Locator, Outcome, Tally, keep_one_case_a_test};
use crate::{RepoPath, Result};

const VERDICTS: [(&str, Outcome); 3] = [
    ("--- PASS: ", Outcome::Passed),
    ("--- FAIL: ", Outcome::Failed),
    ("--- SKIP: ", Outcome::Skipped),
];

/// A package's tests count once its closing line is printed.
pub struct Go {
    edition: Edition,
    /// Without `-v` only failures are named, which is no list of tests.
    is_verbose: bool,
    has_reported: bool,
    /// gotestsum was told to try failed tests again.
    reruns_failures: bool,
    /// The packages that have not closed. Plain output names none before its end, and is under "".
    open: BTreeMap<String, PackageRun>,
    pending: usize,
    /// Test files that the compiler complained of, and whether each will have a test to report.
    broken: BTreeMap<RepoPath, bool>,
    /// The outcome of each test that the output has named, by id.
    recorded: BTreeMap<String, Outcome>,
    unloaded_packages: BTreeSet<String>,
}

#[derive(Default)]
struct PackageRun {
    begun: Vec<String>,
    ended: Vec<(String, Outcome)>,
    /// Whether the test program has printed `PASS` or `FAIL` since a test last began.
    is_whole: bool,
}

/// A line of `go test -json` that carries a line of the plain output.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JsonOutput {
    #[serde(default)]
    package: String,
    output: String,
}

impl Reader for Go {
    fn command_words(&mut self, words: &[&str]) {
        self.reruns_failures = words.iter().any(|word| word.starts_with("--rerun-fails"));
    }

    fn line(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        if self.edition >= Edition::SECOND
            && ["{\"Time\":", "{\"Action\":", "{\"ImportPath\":"]
                .iter()
                .any(|it| line.starts_with(it))
        {
            // The other events only repeat what the output says.
            let Ok(JsonOutput { package, output }) = serde_json::from_str(line) else {
                return Ok(());
            };
            return self.read(&package, output.trim_end(), locator, tally);
        }
        // Before Go 1.24 a failed build has no event, and gotestsum shows it only in this form.
        let quoted = line.strip_prefix("bad output from test2json: ");
        let line = quoted.filter(|_| self.edition >= Edition::SECOND).unwrap_or(line);
        self.read("", line, locator, tally)
    }

    fn pending(&self) -> usize {
        self.pending
    }

    fn end_of_output(&mut self, _: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        let is_unfinished = self.open.values().any(|run| !run.begun.is_empty());
        tally.results.cut_short |= self.has_reported && is_unfinished;
        Ok(())
    }

    /// gotestsum lists every attempt at a test, and calls a failure outside the tests `TestMain`.
    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<()> {
        let is_gos = |entry: &Entry| entry.file.is_none() && is_test_name(&entry.name);
        if self.edition < Edition::SECOND
            || !entries.iter().all(is_gos)
            || locator.ending_with("go.mod")?.is_empty()
        {
            return Ok(());
        }
        let is_outside =
            |entry: &Entry| entry.name == "TestMain" && entry.case.outcome == Outcome::Failed;
        let tested = entries.iter().filter(|entry| !is_outside(entry));
        let tested: BTreeSet<String> = tested.map(|entry| entry.suites(locator)).collect();
        for entry in entries.iter_mut().filter(|entry| is_outside(entry)) {
            let package = entry.suites(locator);
            entry.kind = if tested.contains(&package) { Kind::FailedHook } else { Kind::Unloaded };
            (entry.scope, entry.name) = (String::new(), format!("the package {package}"));
        }
        if self.reruns_failures {
            let passed = entries.iter().filter(|entry| entry.case.outcome == Outcome::Passed);
            let passed: BTreeSet<String> = passed.map(Entry::id).collect();
            entries.retain(|it| it.case.outcome != Outcome::Failed || !passed.contains(&it.id()));
        }
        keep_one_case_a_test(entries);
        entries.retain(|entry| match entry.kind {
            Kind::Test(outcome) => self.recorded.get(&entry.id()) != Some(&outcome),
            _ => !self.unloaded_packages.contains(&entry.suites(locator)),
        });
        Ok(())
    }

    fn finish(&mut self, command: &Finished<'_>, tally: &mut Tally) -> Result<()> {
        // gotestsum prints a package's failure without the tests that passed before it.
        let tested = tally.results.tests.keys().filter(|id| !self.recorded.contains_key(*id));
        let tested: BTreeSet<&str> = tested.filter_map(|id| id.split("::").next()).collect();
        let mut misread = self.unloaded_packages.clone();
        misread.retain(|package| self.edition >= Edition::SECOND && tested.contains(&**package));
        for package in misread {
            tally.results.unloaded.retain(|failure| failure.name != crashed(&package));
            tally.failed_hook(after_tests(&package), None);
        }
        let asked = |which: &str| {
            let note = command.dir.join(which);
            note.try_exists().cannot("read", &note)
        };
        if asked("go.all")? && !asked("go.some")? {
            add_unrun(&mut tally.results, command.locator.root())?;
        }
        Ok(())
    }
}

impl Go {
    pub fn new(edition: Edition) -> Self {
        Self {
            edition,
            is_verbose: false,
            has_reported: false,
            reruns_failures: false,
            open: BTreeMap::new(),
            pending: 0,
            broken: BTreeMap::new(),
            recorded: BTreeMap::new(),
            unloaded_packages: BTreeSet::new(),
        }
    }

    /// Takes a line of plain output. `stream` is its package, where that is known.
    fn read(
        &mut self,
        stream: &str,
        line: &str,
        locator: &Locator<'_>,
        tally: &mut Tally,
    ) -> Result<()> {
        if let Some(name) = self.after(line, "=== RUN   ") {
            self.is_verbose = true;
            let run = self.run_of(stream);
            run.begun.push(name.to_owned());
            run.is_whole = false;
        } else if let Some(ended) = self.verdict_in(line) {
            self.run_of(stream).ended.push(ended);
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            let run = self.open.remove(stream).unwrap_or_default();
            self.pending -= run.begun.len() + run.ended.len();
            self.close(run, rest, line.starts_with("FAIL"), tally);
        } else if let ("PASS" | "FAIL", Some(run)) = (line, self.open.get_mut(stream)) {
            run.is_whole = true;
        } else if let Some((stem, _)) = line.split_once("_test.go:")
            && !stem.contains([' ', '\t'])
        {
            let file = locator.file(&RepoPath::root(), &format!("{stem}_test.go"))?;
            if let Some(file) = file.filter(|file| !self.broken.contains_key(file)) {
                let owes_pass =
                    self.edition < Edition::SECOND || declares_tests(&file.under(locator.root()))?;
                self.broken.insert(file, owes_pass);
            }
        }
        Ok(())
    }

    /// The run of a package, to which one name is about to be added.
    fn run_of(&mut self, stream: &str) -> &mut PackageRun {
        self.pending += 1;
        self.open.entry(stream.to_owned()).or_default()
    }

    /// What follows one of Go's marks. A test's last output may stand before it, with no newline.
    fn after<'a>(&self, line: &'a str, mark: &str) -> Option<&'a str> {
        match self.edition >= Edition::SECOND {
            true => line.rsplit_once(mark).map(|split| split.1),
            false => line.strip_prefix(mark),
        }
    }

    /// The name and the outcome in "--- PASS: TestA (0.00s)".
    fn verdict_in(&self, line: &str) -> Option<(String, Outcome)> {
        let line = &line[line.find("--- ")?..];
        let found =
            VERDICTS.iter().filter_map(|(mark, outcome)| Some((self.after(line, mark)?, *outcome)));
        let (rest, outcome) = found.min_by_key(|(rest, _)| rest.len())?;
        Some((rest.rsplit_once(" (")?.0.to_owned(), outcome))
    }

    /// Takes a package's closing line, less its first word.
    fn close(&mut self, run: PackageRun, rest: &str, failed: bool, tally: &mut Tally) {
        let package = rest.split([' ', '\t']).next().unwrap_or(rest);
        if rest.ends_with("[build failed]") || rest.ends_with("[setup failed]") {
            if self.broken.is_empty() {
                tally.unloaded(format!("the package {package}"), None);
            }
            for (file, owes_pass) in std::mem::take(&mut self.broken) {
                tally.unloaded(file.to_string(), owes_pass.then_some(file));
            }
            self.unloaded_packages.insert(package.to_owned());
            tally.results.cut_short = true;
            return;
        }
        let is_first_edition = self.edition < Edition::SECOND;
        // A package that crashes before its first test gives no sign of `-v`.
        if !self.is_verbose && (is_first_edition || !failed || !run.ended.is_empty()) {
            return;
        }
        let PackageRun { begun, mut ended, is_whole } = run;
        if is_first_edition {
            tally.results.cut_short |= begun.len() > ended.len();
        } else {
            tally.results.cut_short |= !is_whole && !begun.is_empty();
            ended = one_result_a_test(begun, ended, failed);
        }
        if failed && ended.iter().all(|test| test.1 != Outcome::Failed) {
            match is_whole && !is_first_edition {
                true => tally.failed_hook(after_tests(package), None),
                false => tally.unloaded(crashed(package), None),
            }
            self.unloaded_packages.insert(package.to_owned());
        }
        for (name, outcome) in ended {
            let id = format!("{package}::{name}");
            self.recorded.insert(id.clone(), outcome);
            tally.test(id, None, outcome);
        }
        self.has_reported = true;
        tally.runner_reported();
    }
}

fn crashed(package: &str) -> String {
    format!("the package {package}, which crashed")
}

fn after_tests(package: &str) -> String {
    format!("the package {package}, after its tests")
}

/// The worst outcome of each test that began. In a package that failed, a test that never ended is a failure.
fn one_result_a_test(
    begun: Vec<String>,
    ended: Vec<(String, Outcome)>,
    failed: bool,
) -> Vec<(String, Outcome)> {
    let mut results = BTreeMap::new();
    // A failure's own message may quote the result of a test that is not this run's.
    let real: BTreeSet<&String> = begun.iter().collect();
    for (name, outcome) in ended.into_iter().filter(|(name, _)| real.contains(name)) {
        let known = results.entry(name).or_insert(outcome);
        if *known != Outcome::Failed && outcome != Outcome::Passed {
            *known = outcome;
        }
    }
    for name in begun.into_iter().filter(|name| failed && !name.contains('/')) {
        results.entry(name).or_insert(Outcome::Failed);
    }
    results.into_iter().collect()
}
