//! The proof that `init` suggests for a CMake project, from a reading of its scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::runners::survey::{Suggestion, Survey};
use crate::text::shell_word;
use crate::{RepoPath, Result};

/// Configures, builds and tests the outermost project that leads to the frozen tests and registers any.
/// Where none does, builds and runs the program that they are part of.
pub fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let Some(nearest) = survey.nearest(&["CMakeLists.txt"]) else { return Ok(None) };
    let read = |top: RepoPath| (Project::read(survey, &top), top);
    let mut projects: Vec<_> = survey.upwards().map(read).collect();
    projects.retain(|(project, _)| project.commands.iter().any(|it| it.folder == nearest));
    let outermost_first = || projects.iter().rev();
    let by_ctest = outermost_first().find_map(|(project, top)| {
        let run = "\n(cd \"$build\" && ctest --output-on-failure)".to_owned();
        Some((project, top, project.switches_for_tests(survey)?, run))
    });
    let by_program = || {
        outermost_first().find_map(|(project, top)| {
            let program = project.program_of_tests(survey)?;
            let name = shell_word(program.arguments.first()?);
            let run = format!(
                " --target {name}\n\"$(find \"$build\" -type f -name {name} | head -n 1)\""
            );
            Some((project, top, project.unmet(program), run))
        })
    };
    let Some((project, top, mut switches, run)) = by_ctest.or_else(by_program) else {
        return Ok(None);
    };
    switches.extend(project.documentation().map(|option| (option.clone(), false)));
    // A folder of its own, so that running the proof by hand leaves the user's build as it is.
    let is_ignored = |path: &str| (survey.is_ignored)(&top.join(path));
    let folder = match is_ignored("build")? || is_ignored("build/proof/CMakeCache.txt")? {
        true => "build=build/proof",
        false => "build=$(mktemp -d)\ntrap 'rm -rf \"$build\"' EXIT",
    };
    let mut switches: String = switches
        .iter()
        .map(|(name, on)| format!(" -D{}={}", shell_word(name), if *on { "ON" } else { "OFF" }))
        .collect();
    if project.predates_cmake_4() {
        switches += " -DCMAKE_POLICY_VERSION_MINIMUM=3.5";
    }
    let proof = format!(
        "{folder}\ncmake -S . -B \"$build\"{switches}\n\
         cmake --build \"$build\" --parallel \"$(getconf _NPROCESSORS_ONLN)\"{run}"
    );
    Ok(Some(Suggestion::new("CMake", top.clone(), proof)))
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
    /// The project's own folders in `CMAKE_MODULE_PATH`.
    module_folders: Vec<RepoPath>,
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
            let place = |word: &str| {
                Some(folder.join(RepoPath::new(word.rsplit("_DIR}/").next()?).ok()?.as_bytes()))
            };
            if arguments.iter().take(2).any(|word| word == "CMAKE_MODULE_PATH") {
                self.module_folders
                    .extend(arguments.iter().flat_map(|it| it.split(';')).filter_map(place));
            }
            match (&*name, place(&first)) {
                ("include", Some(script)) => {
                    let name = format!("{first}.cmake");
                    let module = self
                        .module_folders
                        .iter()
                        .map(|it| it.join(&name))
                        .find(|it| survey.has(it));
                    self.follow(survey, &module.unwrap_or(script), folder, &conditions);
                }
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

    /// The options that build documentation by default, with tools that no test needs.
    fn documentation(&self) -> impl Iterator<Item = &String> {
        let is_about_it = |name: &str| {
            let last = name.rsplit('_').next().unwrap_or(name);
            ["DOC", "DOCS", "DOCUMENTATION"].contains(&last)
                && !name.split('_').any(|word| ["NO", "DISABLE", "SKIP", "WITHOUT"].contains(&word))
        };
        let on = self.options.iter().filter(|(_, default)| **default == Some(true));
        on.map(|(name, _)| name).filter(move |name| is_about_it(name))
    }

    /// Whether a script asks for the rules of a version before 3.5, which CMake 4 refuses.
    fn predates_cmake_4(&self) -> bool {
        let asking = self.commands.iter().filter(|it| it.name == "cmake_minimum_required");
        asking.filter_map(|it| it.arguments.get(1)?.rsplit("...").next()).any(|version| {
            let numbers: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
            !numbers.is_empty() && numbers < vec![3, 5]
        })
    }

    /// The `add_executable` that lists every frozen test, if its target has a plain name.
    fn program_of_tests(&self, survey: &Survey<'_>) -> Option<&Command> {
        let lists = |command: &Command, test: &RepoPath| {
            command
                .arguments
                .iter()
                .any(|word| Path::new(word).file_name() == test.as_path().file_name())
        };
        survey.named_tests().next()?;
        self.commands.iter().find(|command| {
            command.name == "add_executable"
                && command.arguments.first().is_some_and(|name| !name.contains('$'))
                && survey.named_tests().all(|test| lists(command, test))
        })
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
    use crate::runners::suggest::for_project;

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
            (
                "list(APPEND CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR}/cmake)\ninclude(Ours)\n\
                 if(TESTS)\nenable_testing()\nadd_subdirectory(tests)\nendif()",
                "ours(a)",
                Some(" -DTESTS=ON"),
            ),
            (
                "option(P_DOCS \"\" ON)\noption(NO_DOCS \"\" ON)\nenable_testing()\nadd_subdirectory(tests)",
                simple,
                Some(" -DP_DOCS=OFF"),
            ),
            (
                "cmake_minimum_required(VERSION 2.8.12)\nenable_testing()\nadd_subdirectory(tests)",
                simple,
                Some(" -DCMAKE_POLICY_VERSION_MINIMUM=3.5"),
            ),
            (
                "cmake_minimum_required(VERSION 3.0...3.10)\nenable_testing()\nadd_subdirectory(tests)",
                simple,
                Some(""),
            ),
            ("add_subdirectory(tests)", simple, None),
            (
                "if(TESTS)\nadd_subdirectory(tests)\nendif()",
                "add_executable(t a.c)",
                Some(" -DTESTS=ON"),
            ),
            ("add_subdirectory(tests)", "add_executable(t b.c)", None),
            ("enable_testing()\nadd_test(b b)", simple, None),
        ] {
            let top = format!("project(p C)\n{top}");
            let project = [
                ("CMakeLists.txt", &*top),
                ("tests/CMakeLists.txt", inner),
                ("cmake/Ours.cmake", "function(ours)\nadd_test(x)\nendfunction()"),
            ];
            let proof = for_project(&project, &["tests/a.c"]).and_then(|found| found.proof);
            let configure = proof.as_ref().and_then(|proof| proof.lines().nth(1));
            let switches = configure.and_then(|it| it.strip_prefix("cmake -S . -B \"$build\""));
            assert_eq!(switches, expected, "{top}");
        }
        assert_eq!(for_project(&[("Makefile", "all:"), ("go.mod", "")], &["tests/a.c"]), None);
    }
}
