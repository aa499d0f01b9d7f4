//! CMake and ctest. Ctest knows only how each program ended, so its results are by file.

mod suggest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::ecosystem::{Ecosystem, Launch, Reader};
use super::report::{Entry, Kind, Locator, Outcome, Tally, only};
use super::survey::has_extension;
use crate::format::Edition;
use crate::{RepoPath, Result};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    since: Edition::SECOND,
    config: &["cmake*presets.json", "ctestcustom.*", "dartconfiguration.tcl"],
    // What is in `CMakeFiles` is written by the build.
    steers: |path, _| path.ends_with(".cmake") && !path.contains("cmakefiles/"),
    commands: &["ctest"],
    shared_caches: &["CCACHE_DIR"],
    versions: &[("cmake", "--version"), ("ctest", "--version")],
    is_test: |path| has_extension(path, SOURCES),
    failing_exits: &[8],
    suggest: suggest::suggest,
    instrument,
    cannot_start: &[
        "CMake Error: ",
        "-- Configuring incomplete, errors occurred!",
        "Error: could not load cache",
        "Failed to change working directory to ",
        "No test configuration file found!",
        "No tests were found!!!",
    ],
    reader: |_| Some(Box::<Ctest>::default()),
    ..Ecosystem::DEFAULT
};

const SOURCES: &[&str] = &["c", "cc", "cpp", "cxx", "cu"];

/// Makes ctest name each test, and go on after one has failed.
fn instrument(launch: &mut Launch<'_>, _: &Path, _: Edition) -> Result<()> {
    let script = r#"for word; do
  shift
  case $word in -Q | --quiet | --stop-on-failure) ;; *) set -- "$@" "$word" ;; esac
done
real=$(command -v ctest)
PATH=$wrapped_path exec "$real" "$@"
"#;
    launch.wrap(&["ctest"], script)
}

/// Reads the output of ctest, which `make test` calls by its full path, and of the build before it.
#[derive(Default)]
struct Ctest {
    /// Whether the command calls ctest by name.
    is_called: bool,
    /// Whether it asks for the target `test`, which is ctest's unless the project has a Makefile of its own.
    makes_test: bool,
    /// The targets that could not be built.
    unbuilt: BTreeSet<String>,
    /// How many runs have begun and not ended. A test may call ctest on a project of its own.
    depth: usize,
    run: Run,
    /// The last outcome of each test, over all runs that have ended.
    recorded: BTreeMap<String, Outcome>,
}

/// One call of ctest.
#[derive(Default)]
struct Run {
    announced: usize,
    /// By number, each test that has started, with the outcome of its last attempt.
    tests: BTreeMap<usize, (String, Option<Outcome>)>,
    /// Whether the test that started last has no program.
    lacks_program: bool,
}

impl Reader for Ctest {
    fn command_words(&mut self, words: &[&str]) {
        let has = |names: &[&str]| words.iter().any(|word| names.contains(word));
        let asks_cmake = |pair: &[&str]| matches!(pair, ["--target" | "-t", "test"]);
        self.is_called = words.iter().any(|word| word.rsplit('/').next() == Some("ctest"))
            || words.windows(2).any(asks_cmake);
        self.makes_test = has(&["test"]) && has(&["make", "gmake", "ninja"]) && has(&["cmake"]);
    }

    fn line(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        let is_end = (line.contains("% tests passed") && line.starts_with(char::is_numeric))
            || line.starts_with("Total Tests: ")
            || line == "No tests were found!!!";
        if line.starts_with("Test project /") {
            self.depth += 1;
        } else if self.depth == 0 {
            self.unbuilt.extend(unbuilt_target(line).map(str::to_owned));
        } else if is_end {
            self.depth -= 1;
            if self.depth == 0 && !line.starts_with("Total") {
                self.record_run(locator, tally)?;
            }
        } else if self.depth == 1 {
            self.run.read(line, !self.unbuilt.is_empty(), tally);
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.run.tests.len() + self.unbuilt.len()
    }

    fn end_of_output(&mut self, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        if self.depth > 0 && !self.run.tests.is_empty() {
            self.record_run(locator, tally)?;
            tally.results.cut_short = true;
        }
        // If ctest ran all the same, it has listed the tests that were not built.
        if self.unbuilt.is_empty() || !self.recorded.is_empty() {
            return Ok(());
        }
        // A proof that runs its programs itself will report nothing once they build.
        if self.is_called || (self.makes_test && locator.ending_with("Makefile")?.is_empty()) {
            for target in &self.unbuilt {
                tally.unloaded(format!("the target {target}"), source_of(target, locator)?);
            }
            tally.results.cut_short = true;
        }
        Ok(())
    }

    /// `--output-junit` gives a test's name as its class too, and calls one that was not built skipped.
    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<()> {
        let is_ours = |entry: &mut Entry| {
            entry.case.status.is_some() && entry.case.name.as_ref() == Some(&entry.case.class)
        };
        for mut entry in entries.extract_if(.., is_ours).collect::<Vec<_>>() {
            let (name, case) = (entry.case.class.clone(), &entry.case);
            let outcome = match case.outcome {
                _ if case.status.as_deref() == Some("disabled") => Outcome::Ignored,
                Outcome::Skipped if !case.message.starts_with("SKIP_") => Outcome::Failed,
                outcome => outcome,
            };
            let is_new = |known: &Outcome| case.outcome == Outcome::Failed && *known != outcome;
            if self.recorded.get(&name).is_none_or(is_new) {
                (entry.file, entry.kind) = (source_of(&name, locator)?, Kind::WholeFile(outcome));
                (entry.scope, entry.name) = (String::new(), name);
                entries.push(entry);
            }
        }
        Ok(())
    }
}

impl Ctest {
    fn record_run(&mut self, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        let run = std::mem::take(&mut self.run);
        tally.runner_reported();
        tally.results.cut_short |= run.tests.len() < run.announced;
        for (name, outcome) in run.tests.into_values() {
            let Some(outcome) = outcome else {
                tally.results.cut_short = true;
                continue;
            };
            self.recorded.insert(name.clone(), outcome);
            // GoogleTest and Catch2 register this in place of the tests of a program that is not built.
            if name.contains("_NOT_BUILT") && outcome == Outcome::Failed {
                tally.unloaded(name, None);
            } else {
                let file = source_of(&name, locator)?;
                tally.whole_file(name, file, outcome);
            }
        }
        Ok(())
    }
}

impl Run {
    /// Takes "    Start  3: name", or " 3/12 Test  #3: name ....***Failed  0.01 sec".
    fn read(&mut self, line: &str, build_failed: bool, tally: &mut Tally) {
        if line.starts_with("Could not find executable ") {
            self.lacks_program = true;
            if !build_failed {
                tally.could_not_start(line);
            }
        }
        let Some((head, rest)) = line.split_once(": ") else { return };
        let words: Vec<&str> = head.split([' ', '#']).filter(|word| !word.is_empty()).collect();
        let Some((Ok(number), words)) = words.split_last().map(|it| (it.0.parse(), it.1)) else {
            return;
        };
        match words {
            ["Start"] => {
                self.tests.insert(number, (rest.to_owned(), None));
                self.lacks_program = false;
            }
            // An attempt that will be repeated has no count before it, and nor has its repetition.
            ["Test" | "MemCheck"] | [_, "Test" | "MemCheck"] => {
                // Only a test that is running can end: a later line is its own output.
                let Some((_, outcome @ None)) = self.tests.get_mut(&number) else { return };
                // A program that nothing tried to build is the command's fault, and is not red.
                let never_built = self.lacks_program && !build_failed;
                *outcome = match rest.rsplit_once("***").map(|split| split.1) {
                    None => rest.contains("   Passed ").then_some(Outcome::Passed),
                    Some(how) if how.starts_with("Skipped") => Some(Outcome::Skipped),
                    Some(how) if how.starts_with("Not Run (Disabled)") => Some(Outcome::Ignored),
                    Some(how) if how.starts_with("Not Run") && never_built => {
                        Some(Outcome::Skipped)
                    }
                    Some(_) => Some(Outcome::Failed),
                };
                let total = words[0].split_once('/').and_then(|split| split.1.parse().ok());
                self.announced = self.announced.max(total.unwrap_or(0));
            }
            _ => {}
        }
    }
}

/// The target of `make[2]: *** [CMakeFiles/a.dir/build.make:76: …] Error 1`, or of Ninja's `FAILED: …`.
fn unbuilt_target(line: &str) -> Option<&str> {
    fn in_path(path: &str) -> Option<&str> {
        let folder = path.rsplit_once(".dir/")?.0;
        Some(folder.rsplit_once("CMakeFiles/")?.1)
    }
    match line.strip_prefix("FAILED: ") {
        Some(outputs) => {
            let output = outputs.split(' ').find(|word| !word.starts_with("[code="))?;
            in_path(output).or(output.rsplit('/').next().filter(|name| !name.contains('.')))
        }
        None => in_path(line.split_once(": *** [")?.1),
    }
}

/// The one test source that is named after a test or a target.
fn source_of(name: &str, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
    for stem in [name.to_owned(), format!("test_{name}"), format!("{name}_test")] {
        let mut found = Vec::new();
        for extension in SOURCES {
            found.extend(locator.ending_with(&format!("{stem}.{extension}"))?);
        }
        // A test is often named after the source that it tests.
        found.retain(|file| file.to_string().to_lowercase().contains("test"));
        if !found.is_empty() {
            return Ok(only(found));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::report::collect_sample;

    const BROKEN: &str = "gmake[2]: *** [CMakeFiles/a.dir/build.make:76: a] Error 1\n";

    /// A run in which the test `a` starts once for each of `ends`.
    fn run(ends: &[&str]) -> String {
        let attempts = ends.iter().map(|end| format!("    Start  1: a\n{end}  0.01 sec\n"));
        let attempts = attempts.collect::<String>().replace("=>", "1/1 Test  #1: a .......");
        format!("Test project /b\n{attempts}\n50% tests passed, 1 tests failed out of 2\n")
    }

    fn read(command: &str, output: &str, junit: &str) -> String {
        let tree = [("src/a.c", ""), ("tests/a.c", ""), ("b/junit.xml", junit)];
        collect_sample(Edition::SECOND, command, &tree, output).outline().replace("@tests/a.c", "@")
    }

    #[test]
    fn each_program_is_judged_by_its_last_attempt() {
        let (passed, failed) = ("a@=P; by file", "a@=F; by file");
        let missing = "Could not find executable /b/a\n=>***Not Run";
        let nested = format!("=>***Failed\n{}", run(&["=>   Passed"]));
        for (output, expected) in [
            (run(&["=>***Failed", "    Test  #1: a ...   Passed"]), passed),
            (run(&["    Test  #1: a ...   Passed", "=>***Timeout"]), failed),
            (run(&["=>***Exception: SegFault\n=>   Passed"]), failed),
            (run(&["1: =>   Passed 0 sec\nFailed test dependencies: up\n=>***Not Run"]), failed),
            (run(&[&nested]), failed),
            (run(&["=>***Skipped"]), "a@=S; by file"),
            (run(&["=>***Not Run (Disabled)"]), "a@=I; by file"),
            (run(&["1/2 Test #1: a ...   Passed"]), "a@=P; cut short; by file"),
            (run(&[missing]), "a@=S; by file; unstarted"),
            (BROKEN.to_owned() + &run(&[missing]), failed),
            ("Test project /b\n    Start 1: a".to_owned(), "cut short"),
            ("Test project /b\nNo tests were found!!!".to_owned(), "unstarted"),
            (
                "Test project /b\n  Test #1: a\nTotal Tests: 1\n".to_owned()
                    + &run(&["=>***Failed"]),
                failed,
            ),
        ] {
            assert_eq!(read("", &output, ""), expected, "{output}");
        }
    }

    #[test]
    fn a_target_that_does_not_build_owes_a_pass_only_if_ctest_would_have_run() {
        let owed = "the target a@=unloaded; cut short";
        for (command, output, expected) in [
            ("cmake --build b && ctest", BROKEN, owed),
            ("cmake -B b; make -C b all test", BROKEN, owed),
            ("cmake --build b -t test", "FAILED: [code=1] t/CMakeFiles/a.dir/a.c.o", owed),
            ("ctest", "FAILED: tests/a", owed),
            ("cmake --build b && b/a", BROKEN, ""),
            ("ctest", "make: *** [Makefile:3: a] Error 1", ""),
        ] {
            assert_eq!(read(command, output, ""), expected, "{command}");
        }
    }

    #[test]
    fn a_junit_report_is_by_program_too() {
        for (case, expected) in [
            ("status='run'>", "a@=P; by file"),
            ("status='notrun'><skipped message='SKIP_RETURN_CODE=77'/>", "a@=S; by file"),
            ("status='notrun'><skipped message='Fixture dependency failed'/>", "a@=F; by file"),
        ] {
            let xml = format!(
                "<testsuite><testcase name='a' classname='a' {case}</testcase></testsuite>"
            );
            assert_eq!(read("", "", &xml), expected);
        }
    }
}
