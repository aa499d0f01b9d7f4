//! Cargo's own output: what it could not compile, and which binary or subcommand it is running.

use std::cell::OnceCell;

use super::manifest::{self, Target, TargetKind};
use super::suite::{Kind, Suite, holds_tests, mentions};
use super::{libtest, nextest};
use crate::format::Edition;
use crate::runners::ecosystem::{Finished, Reader};
use crate::runners::report::{Entry, Locator, Outcome, Tally, only};
use crate::{RepoPath, Result, files};

/// What an error says, from the second edition on, when cargo or nextest never got to the tests.
const CANNOT_START: &[&str] = &[
    "requires the features",
    "does not contain this feature",
    "none of the selected packages contains",
    "no library targets found",
    "no bin target named",
    "because --locked was passed",
    "but --locked was passed",
    "not supported by the following package",
    "believes it's in a workspace",
    "Unrecognized option",
    "creating test list failed",
    "failed to parse nextest config",
    "failed to parse filterset",
    "not found (known profiles",
    "requires nextest version",
];

/// Reads `cargo test` and nextest. Nothing counts as passed until its run has printed a summary.
pub struct Cargo {
    edition: Edition,
    targets: OnceCell<Vec<Target>>,
    /// Whether cargo has built anything, without which a compiler's error is someone's quotation.
    compiling: bool,
    /// The file that the compiler's latest error points to.
    error_file: Option<String>,
    /// Whether the line that names that file is still to come.
    in_error: bool,
    suite: Suite,
    /// Whether the suite has been announced, and has neither begun a run nor failed.
    is_silent: bool,
    any_stayed_silent: bool,
    any_summary: bool,
    running: Option<libtest::Run>,
    nextest: Option<nextest::Run>,
    nextest_recorded: nextest::Recorded,
}

impl Reader for Cargo {
    fn line(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        if self.is_second() && self.read_nextest(line, locator, tally)? {
            return Ok(());
        }
        let quoting = self.running.as_ref().is_some_and(libtest::Run::is_quoting);
        if let Some(summary) = libtest::Summary::parse(line) {
            self.conclude(&summary, locator, tally)?;
        } else if line.starts_with("error: test failed")
            || line.starts_with("error: doctest failed")
        {
            self.end_suite(true, locator, tally);
        } else if let Some(suite) = self.announced(line).filter(|_| !quoting) {
            self.end_suite(false, locator, tally);
            self.is_silent = self.is_second() && suite.kind != Kind::Doc;
            self.suite = suite.located(self.targets(locator)?, locator)?;
        } else if let Some(run) = &mut self.running {
            run.read(line);
        } else if let Some(count) = libtest::announcement(line) {
            (self.running, self.is_silent) = (Some(libtest::Run::new(count, self.edition)), false);
        } else if line.ends_with(" benchmarks") || line.ends_with(" benchmark") {
            // The end of `--list`.
            self.is_silent = false;
        } else {
            self.read_build(line, locator, tally)?;
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.running.as_ref().map_or(0, libtest::Run::pending)
            + self.nextest.as_ref().map_or(0, nextest::Run::pending)
    }

    fn end_of_output(&mut self, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        self.end_nextest(locator, tally)?;
        // A run that cargo never announced may be some other program's words.
        if !self.suite.name.is_empty() {
            self.end_suite(false, locator, tally);
        }
        // With no summary at all, the binaries' output was sent elsewhere.
        tally.results.cut_short |= self.any_stayed_silent && self.any_summary;
        Ok(())
    }

    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        _: &Locator<'_>,
    ) -> Result<()> {
        entries.retain(|entry| !(self.is_second() && self.nextest_recorded.repeats(entry)));
        Ok(())
    }

    fn finish(&mut self, command: &Finished<'_>, tally: &mut Tally) -> Result<()> {
        if files::exists(&command.dir.join(nextest::WRAPPED)) {
            self.nextest_recorded.withdraw_unwitnessed(tally);
        }
        Ok(())
    }
}

impl Cargo {
    pub fn new(edition: Edition) -> Self {
        Self {
            edition,
            targets: OnceCell::new(),
            compiling: false,
            error_file: None,
            in_error: false,
            suite: Suite::default(),
            is_silent: false,
            any_stayed_silent: false,
            any_summary: false,
            running: None,
            nextest: None,
            nextest_recorded: nextest::Recorded::default(),
        }
    }

    fn is_second(&self) -> bool {
        self.edition >= Edition::SECOND
    }

    /// The project's targets. The first edition reads no manifest, and so knows of none.
    fn targets(&self, locator: &Locator<'_>) -> Result<&[Target]> {
        if let Some(targets) = self.targets.get() {
            return Ok(targets);
        }
        let targets = if self.is_second() { manifest::all_targets(locator)? } else { Vec::new() };
        Ok(self.targets.get_or_init(|| targets))
    }

    fn announced(&self, line: &str) -> Option<Suite> {
        Suite::announced_verbosely(line).filter(|_| self.is_second()).or(Suite::announced(line))
    }

    /// Returns whether the line was nextest's. All libtest output within its run is.
    fn read_nextest(
        &mut self,
        line: &str,
        locator: &Locator<'_>,
        tally: &mut Tally,
    ) -> Result<bool> {
        if let Some(run) = nextest::Run::announced(line).filter(|_| self.running.is_none()) {
            self.end_suite(false, locator, tally);
            self.end_nextest(locator, tally)?;
            self.nextest = Some(run);
            return Ok(true);
        }
        let has_ended = self.nextest.as_ref().is_some_and(nextest::Run::has_ended);
        if has_ended && ["   Compiling ", "    Finished "].iter().any(|it| line.starts_with(it)) {
            self.end_nextest(locator, tally)?;
        }
        Ok(self.nextest.as_mut().map(|run| run.read(line)).is_some())
    }

    fn end_nextest(&mut self, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        let Some(run) = self.nextest.take() else { return Ok(()) };
        let mut recorded = std::mem::take(&mut self.nextest_recorded);
        run.record(self.targets(locator)?, locator, tally, &mut recorded)?;
        self.nextest_recorded = recorded;
        Ok(())
    }

    /// Takes a line from outside any run of tests.
    fn read_build(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        if line.starts_with("   Compiling ") {
            self.compiling = true;
        } else if let Some(place) = line.trim_start().strip_prefix("--> ") {
            if std::mem::take(&mut self.in_error) {
                self.error_file = place.split(':').next().map(str::to_owned);
            }
        } else if let Some(rest) =
            line.strip_prefix("error: could not compile `").filter(|_| self.compiling)
        {
            let package = rest.split('`').next().unwrap_or(rest);
            let file = match self.broken_target(package, rest, locator)? {
                Some(target) => self.broken_file_of(target, locator)?,
                None => self.guess_broken_file(rest, locator)?,
            };
            // Which of several broken targets cargo reaches before it stops is a matter of timing.
            if tally.results.unloaded.is_empty() || file.is_some() {
                tally.results.unloaded.retain(|unloaded| unloaded.file.is_some());
                let whole = || format!("the package {package}");
                tally.unloaded(file.as_ref().map_or_else(whole, RepoPath::to_string), file);
            }
            tally.results.cut_short = true;
        } else if line.starts_with("error") {
            self.in_error = true;
            if self.is_second() && CANNOT_START.iter().any(|cause| line.contains(cause)) {
                tally.could_not_start(line);
            }
        }
        Ok(())
    }

    /// The integration test of "could not compile `rows` (test "split")".
    fn broken_target(
        &self,
        package: &str,
        message: &str,
        locator: &Locator<'_>,
    ) -> Result<Option<&Target>> {
        let is_it = |target: &&Target| {
            (target.package.as_str(), target.kind) == (package, TargetKind::Test)
                && Some(target.name.as_str()) == test_named_in(message)
        };
        Ok(self.targets(locator)?.iter().find(is_it))
    }

    /// The file that owes a pass: where the error was, or else the root, if there are tests in it.
    fn broken_file_of(&self, target: &Target, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
        let pointed = self.error_file.as_deref().map(|file| locator.ending_with(file));
        let own = pointed.transpose()?.into_iter().flatten();
        let own = own.filter(|file| file.is_within(&target.root_file.parent()));
        let mut files = own.chain([target.root_file.clone()]);
        Ok(files.find(|file| holds_tests(file, locator) || !target.harness))
    }

    /// The file that owes a pass, for unit tests or a target that no manifest tells of.
    fn guess_broken_file(&self, message: &str, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
        if !message.contains(" test)") {
            let Some(name) = test_named_in(message) else { return Ok(None) };
            return Ok(only(locator.ending_with(&format!("tests/{name}.rs"))?));
        }
        let Some(place) = self.error_file.as_ref().filter(|place| place.contains("test")) else {
            return Ok(None);
        };
        let has_tests =
            |file: &RepoPath| mentions(&file.under(locator.root()), "#[test]") == Some(true);
        Ok(locator.file(&RepoPath::root(), place)?.filter(has_tests))
    }

    /// Takes the end of a binary, which may have come before its summary or even its first word.
    fn end_suite(&mut self, failed: bool, locator: &Locator<'_>, tally: &mut Tally) {
        let Suite { source, root_file, kind, has_own_main, .. } = &self.suite;
        let is_silent = std::mem::take(&mut self.is_silent);
        if self.running.take().is_some() {
            tally.results.cut_short = true;
            if failed {
                let owes_pass = |file: &RepoPath| {
                    *kind == Kind::Integration && (!self.is_second() || holds_tests(file, locator))
                };
                tally.unloaded(
                    format!("{source}, which crashed"),
                    root_file.clone().filter(owes_pass),
                );
            }
        } else if is_silent && !has_own_main {
            self.any_stayed_silent = true;
        } else if is_silent && failed {
            // It may be a harness of its own, which will name its tests once it gets that far.
            tally.unloaded(source.clone(), root_file.clone());
        } else if is_silent {
            tally.whole_file(source.clone(), root_file.clone(), Outcome::Passed);
        }
    }

    fn conclude(
        &mut self,
        summary: &libtest::Summary,
        locator: &Locator<'_>,
        tally: &mut Tally,
    ) -> Result<()> {
        let Some(run) = self.running.take_if(|run| run.ends_with(summary)) else { return Ok(()) };
        self.any_summary = true;
        tally.runner_reported();
        let Some(outcomes) = run.outcomes(summary) else {
            // The counts are still worth holding to.
            let test = tally.results.tests.entry(format!("{}::*", self.suite.name)).or_default();
            let fields = [&mut test.passed, &mut test.failed, &mut test.skipped];
            for (field, total) in fields.into_iter().zip(summary.totals) {
                *field = field.saturating_add(total.1);
            }
            return Ok(());
        };
        for (name, outcome) in outcomes {
            let (id, file) = self.suite.place(name, locator)?;
            tally.test(id, file, outcome);
        }
        Ok(())
    }
}

/// The name in `(test "split")`.
fn test_named_in(message: &str) -> Option<&str> {
    message.split_once("(test \"")?.1.split('"').next()
}
