//! CMake and ctest. Ctest knows only how each program ended, so its results are by file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::ecosystem::{Ecosystem, Launch, Reader};
use super::report::{Entry, Kind, Locator, Outcome, Tally, only};
use super::survey::{Suggestion, Survey, has_extension};
use crate::format::Edition;
use crate::text::shell_word;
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
    suggest,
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

/// Configures, builds and tests the outermost project that leads to the frozen tests and registers any.
fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let Some(nearest) = survey.nearest(&["CMakeLists.txt"]) else { return Ok(None) };
    let folders: Vec<RepoPath> = survey.upwards().collect();
    let found = folders.into_iter().rev().find_map(|top| {
        let project = Project::read(survey, &top);
        let leads_to_tests = project.commands.iter().any(|command| command.folder == nearest);
        Some((top, project.switches_for_tests(survey).filter(|_| leads_to_tests)?))
    });
    let Some((top, switches)) = found else { return Ok(None) };
    // A folder of its own, so that running the proof by hand leaves the user's build as it is.
    let is_ignored = |path: &str| (survey.is_ignored)(&top.join(path));
    let folder = match is_ignored("build")? || is_ignored("build/proof/CMakeCache.txt")? {
        true => "build=build/proof",
        false => "build=$(mktemp -d)\ntrap 'rm -rf \"$build\"' EXIT",
    };
    let switches: String = switches
        .iter()
        .map(|(name, on)| format!(" -D{}={}", shell_word(name), if *on { "ON" } else { "OFF" }))
        .collect();
    let proof = format!(
        "{folder}\ncmake -S . -B \"$build\"{switches}\n\
         cmake --build \"$build\" --parallel \"$(getconf _NPROCESSORS_ONLN)\"\n\
         (cd \"$build\" && ctest --output-on-failure)"
    );
    Ok(Some(Suggestion::new("CMake", top, proof)))
}

/// The most files of CMake code that are read for a suggestion.
const MAX_SCRIPTS: usize = 500;

/// A variable, and whether it must be on.
type Switch = (String, bool);

/// One command of a project, with the variables that the `if`s around it ask about.
struct Command {
    name: String,
    arguments: Vec<String>,
    folder: RepoPath,
    conditions: Vec<Switch>,
}

/// What can be told of a project by reading it, and not running it.
#[derive(Default)]
struct Project {
    name: Option<String>,
    commands: Vec<Command>,
    /// Each option's default. `None` where that is computed.
    options: BTreeMap<String, Option<bool>>,
    /// Variables that are no options, and so cannot be set from outside.
    computed: BTreeSet<String>,
    /// The project's own functions that register a test.
    registrars: BTreeSet<String>,
    visited: BTreeSet<RepoPath>,
}

impl Project {
    fn read(survey: &Survey<'_>, top: &RepoPath) -> Self {
        let mut project = Self::default();
        project.follow(survey, &top.join("CMakeLists.txt"), top, &[]);
        if project.name.is_some() { project } else { Self::default() }
    }

    /// Reads one script, and those that it includes. `outer` are the conditions of reaching it.
    fn follow(
        &mut self,
        survey: &Survey<'_>,
        file: &RepoPath,
        folder: &RepoPath,
        outer: &[Switch],
    ) {
        if self.visited.len() >= MAX_SCRIPTS || !self.visited.insert(file.clone()) {
            return;
        }
        let (mut open, mut function) = (vec![outer.to_vec()], None);
        for (name, mut arguments) in commands_in(&survey.read(file).unwrap_or_default()) {
            for argument in &mut arguments {
                *argument = argument.replace("${PROJECT_NAME}", self.name.as_deref().unwrap_or(""));
            }
            let first = arguments.first().cloned().unwrap_or_default();
            let default = |at: usize| arguments.get(at).map_or(Some(false), |word| truth(word));
            if matches!(&*name, "elseif" | "else" | "endif") && open.len() > 1 {
                open.pop();
            }
            match &*name {
                "if" | "elseif" => open.push(switches_in(&arguments)),
                "else" => open.push(Vec::new()),
                "project" => _ = self.name.get_or_insert(first.clone()),
                "option" | "cmake_dependent_option" => self.declare(&first, default(2)),
                "set" if arguments.iter().any(|it| it == "BOOL") => {
                    self.declare(&first, default(1))
                }
                "set" => _ = self.computed.insert(first.clone()),
                "include" if first == "CTest" => self.declare("BUILD_TESTING", Some(true)),
                "function" | "macro" => function = Some(first.to_lowercase()),
                "endfunction" | "endmacro" => function = None,
                _ => {}
            }
            if let Some(function) = &function {
                self.registrars.extend(self.registers(&name).then(|| function.clone()));
                continue;
            }
            let conditions = open.concat();
            let inner = first.rsplit("_DIR}/").next().and_then(|path| RepoPath::new(path).ok());
            match (&*name, inner.map(|inner| folder.join(inner.as_bytes()))) {
                ("include", Some(script)) => self.follow(survey, &script, folder, &conditions),
                ("add_subdirectory", Some(mut inner)) => {
                    // A folder that is named by a variable may be the one on the way to the tests.
                    if inner.as_bytes().contains(&b'$') {
                        let is_child = |it: &RepoPath| it.parent() == *folder && it != folder;
                        inner = survey.upwards().find(is_child).unwrap_or(inner);
                    }
                    self.follow(survey, &inner.join("CMakeLists.txt"), &inner, &conditions);
                }
                _ => {}
            }
            self.commands.push(Command { name, arguments, folder: folder.clone(), conditions });
        }
    }

    fn declare(&mut self, option: &str, default: Option<bool>) {
        self.options.entry(option.to_owned()).or_insert(default);
    }

    /// Whether a command registers tests. Those of CMake's modules are known by their names.
    fn registers(&self, command: &str) -> bool {
        command.contains("add_test")
            || command.ends_with("_discover_tests")
            || self.registrars.contains(command)
    }

    /// The conditions of a command that do not hold unless the command line sees to it.
    fn unmet(&self, command: &Command) -> BTreeSet<Switch> {
        let is_unmet = |(name, wanted): &&Switch| match self.options.get(name) {
            Some(Some(default)) => default != wanted,
            Some(None) => name.to_uppercase().contains("TEST"),
            None => *wanted && name.contains("TEST") && !self.computed.contains(name),
        };
        command.conditions.iter().filter(is_unmet).cloned().collect()
    }

    /// The fewest options with which the frozen tests are built and registered. `None` if none are.
    fn switches_for_tests(&self, survey: &Survey<'_>) -> Option<BTreeSet<Switch>> {
        let easiest = |wanted: &dyn Fn(&Command) -> bool| {
            let found = self.commands.iter().filter(|command| wanted(command));
            found.map(|command| self.unmet(command)).min_by_key(BTreeSet::len)
        };
        let mut switches = survey.upwards().find_map(|folder| {
            easiest(&|command| self.registers(&command.name) && command.folder.is_within(&folder))
        })?;
        switches.extend(easiest(&|command| {
            command.name == "enable_testing"
                || (command.name == "include" && command.arguments == ["CTest"])
        })?);
        for test in survey.named_tests() {
            let names_it =
                |word: &String| Path::new(word).file_stem() == test.as_path().file_stem();
            switches.extend(easiest(&|it| it.arguments.iter().any(names_it)).into_iter().flatten());
        }
        Some(switches)
    }
}

/// The value of one of CMake's boolean constants.
fn truth(word: &str) -> Option<bool> {
    match &*word.to_uppercase() {
        "ON" | "TRUE" | "YES" | "Y" | "1" => Some(true),
        "OFF" | "FALSE" | "NO" | "N" | "0" | "" => Some(false),
        _ => None,
    }
}

/// The words of a condition, as switches. Of alternatives, only those that are about tests.
fn switches_in(condition: &[String]) -> Vec<Switch> {
    let has_alternatives = condition.iter().any(|word| word == "OR");
    let before = std::iter::once("").chain(condition.iter().map(String::as_str));
    let switches = condition.iter().zip(before).map(|(word, before)| {
        (word.trim_start_matches("${").trim_end_matches('}').to_owned(), before != "NOT")
    });
    switches.filter(|it| it.0 != "TEST" && (!has_alternatives || it.0.contains("TEST"))).collect()
}

/// Each command of some CMake code, in lower case, with its arguments.
fn commands_in(mut code: &str) -> Vec<(String, Vec<String>)> {
    let (mut commands, mut depth, mut name) = (Vec::<(String, Vec<String>)>::new(), 0_usize, "");
    while let Some(first) = code.chars().next() {
        let through = |end: &str| code.find(end).map_or(code.len(), |at| at + end.len());
        let mut escaped = false;
        let is_closing_quote = |c| !std::mem::replace(&mut escaped, c == '\\') && c == '"';
        let length = match first {
            '#' if code.starts_with("#[[") => through("]]"),
            '#' => through("\n"),
            '"' => code[1..].find(is_closing_quote).map_or(code.len(), |at| at + 2),
            _ => code.find(|c: char| c.is_whitespace() || "()\"".contains(c)).unwrap_or(code.len()),
        };
        let token;
        (token, code) = code.split_at(length.max(first.len_utf8()));
        match (first, depth, commands.last_mut()) {
            ('(', 0, _) => commands.push((name.to_lowercase(), Vec::new())),
            ('#' | '(' | ')', ..) => {}
            _ if first.is_whitespace() => {}
            (_, 1.., Some(command)) => command.1.push(token.trim_matches('"').to_owned()),
            _ => name = token,
        }
        depth = (depth + usize::from(first == '(')).saturating_sub(usize::from(first == ')'));
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::report::collect_sample;
    use crate::runners::suggest::for_project;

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

    #[test]
    fn init_turns_on_just_the_options_that_the_frozen_test_needs() {
        let simple = "add_test(a a)";
        for (top, inner, expected) in [
            ("enable_testing()\nadd_subdirectory(tests)", simple, Some("")),
            (
                "include(CTest)\nif(BUILD_TESTING)\nadd_subdirectory(tests)\nendif()",
                simple,
                Some(""),
            ),
            (
                "OPTION(${PROJECT_NAME}_CHECKS \"a \\\" (\")\nIF (p_CHECKS AND NOT WIN32) # )\n\
                 enable_testing()\nadd_subdirectory(${CMAKE_SOURCE_DIR}/tests)\nendif()",
                simple,
                Some(" -Dp_CHECKS=ON"),
            ),
            (
                "option(NO_TESTS \"\" ON)\nfunction(check)\nadd_test(x)\nendfunction()\n\
                 if(NOT NO_TESTS)\nenable_testing()\nadd_subdirectory(${each})\nendif()",
                "check(a)",
                Some(" -DNO_TESTS=OFF"),
            ),
            (
                "option(SLOW \"\" OFF)\noption(UTILS \"\" OFF)\nenable_testing()\nadd_subdirectory(tests)",
                "if(SLOW)\nadd_test(b v)\nelse()\nadd_test(b b)\nendif()\nif(UTILS)\nset(more a)\nendif()",
                Some(" -DUTILS=ON"),
            ),
            ("enable_testing()\nadd_subdirectory(tests)", "#[[\nadd_test(a a)\n]] a(\"", None),
            ("add_subdirectory(tests)", simple, None),
            ("enable_testing()\nadd_test(b b)", simple, None),
        ] {
            let top = format!("project(p C)\n{top}");
            let project = [("CMakeLists.txt", &*top), ("tests/CMakeLists.txt", inner)];
            let proof = for_project(&project, &["tests/a.c"]).and_then(|found| found.proof);
            let configure = proof.as_ref().and_then(|proof| proof.lines().nth(1));
            let switches = configure.and_then(|it| it.strip_prefix("cmake -S . -B \"$build\""));
            assert_eq!(switches, expected, "{top}");
        }
        assert_eq!(for_project(&[("Makefile", "all:"), ("go.mod", "")], &["tests/a.c"]), None);
    }
}
