//! The proof for a JavaScript package: its own test script, less the checks around the runner.

use serde_json::Value;

use super::build;
use super::steps::{self, Step, program_name, unquoted};
use crate::runners::survey::{Suggestion, Survey, argument, has_extension};
use crate::{RepoPath, Result};

/// A runner that our hooks can follow, and the signs that a project uses it.
struct Runner {
    /// Its package and program, and its key in `package.json`.
    name: &'static str,
    /// Other programs that run it.
    aliases: &'static [&'static str],
    /// What its tests may import.
    module: &'static str,
    /// Its config files, without their extension.
    config: &'static [&'static str],
    /// How to call it where no script does.
    command: &'static str,
}

const NODE_TEST: &str = "node:test";
const RUNNERS: &[Runner] = &[
    Runner {
        name: "jest",
        aliases: &[],
        module: "@jest/globals",
        config: &["jest.config"],
        command: "jest",
    },
    Runner {
        name: "vitest",
        aliases: &[],
        module: "vitest",
        config: &["vitest.config", "vitest.workspace"],
        command: "vitest run",
    },
    Runner {
        name: "mocha",
        aliases: &["_mocha", "ts-mocha"],
        module: "mocha",
        config: &[".mocharc"],
        command: "mocha",
    },
    Runner { name: "ava", aliases: &[], module: "ava", config: &["ava.config"], command: "ava" },
    Runner { name: "tape", aliases: &[], module: "tape", config: &[], command: "tape" },
    Runner {
        name: NODE_TEST,
        aliases: &["borp"],
        module: NODE_TEST,
        config: &[],
        command: "node --test",
    },
];
const CONFIG_EXTENSIONS: &[&str] =
    &["js", "cjs", "mjs", "ts", "cts", "mts", "json", "jsonc", "yml", "yaml"];

/// Tools whose `test` command runs Jest, and watches unless told not to.
const AROUND_JEST: &[&str] = &["react-scripts", "craco", "react-app-rewired", "tsdx", "dts"];

/// Runners that we cannot follow, but that need only Node and tell a failure by their exit code.
const PLAIN_RUNNERS: &[&str] = &["tap", "uvu", "jasmine", "qunit", "lab"];

/// The programs, packages and modules of runners that we cannot follow.
const OTHER_RUNNERS: &[&str] = &[
    "karma",
    "jasmine",
    "uvu",
    "tap",
    "qunit",
    "lab",
    "@hapi/lab",
    "bun",
    "bun:test",
    "deno",
    "ng",
    "playwright",
    "@playwright/test",
    "cypress",
    "wtr",
    "web-test-runner",
    "cucumber-js",
    "testem",
];

/// Programs that check or print, and make nothing that a test needs.
const CHECKS: &[&str] = &[
    "xo",
    "eslint",
    "prettier",
    "standard",
    "semistandard",
    "ts-standard",
    "biome",
    "oxlint",
    "oxfmt",
    "tslint",
    "jshint",
    "jscs",
    "stylelint",
    "markdownlint",
    "remark",
    "dprint",
    "cspell",
    "eclint",
    "evalmd",
    "tsd",
    "tstyche",
    "dtslint",
    "flow",
    "attw",
    "publint",
    "knip",
    "size-limit",
    "echo",
    "date",
    "exit",
];

/// The checks that run tests of types, and what the names of such tests hold.
const TYPE_RUNNERS: &[(&str, &str)] = &[("tsd", ".test-d."), ("tstyche", ".tst.")];

/// Parts of the name of a script that only checks.
const CHECK_SCRIPTS: &[&str] =
    &["lint", "format", "fmt", "prettier", "typecheck", "type-check", "spell", "audit"];

/// Flags that keep a runner from ending, or from trying every test.
const UNWANTED_FLAGS: &[&str] = &["--watch", "--watchAll", "--bail", "--fail-fast"];

/// The most frozen tests that are read for what they import.
const MAX_READ: usize = 50;

pub fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let read = |test: &RepoPath| Some((test.clone(), survey.read(test)?));
    let texts: Vec<_> = survey.tests.iter().take(MAX_READ).filter_map(read).collect();
    let imported = |module: &str| texts.iter().any(|(_, text)| imports(text, module));
    let wanted = only(|runner| imported(runner.module));
    let mut packages: Vec<Package<'_>> =
        survey.upwards().filter_map(|folder| Package::read(survey, folder, wanted)).collect();
    if packages.is_empty() && wanted.is_some_and(|runner| runner.name == NODE_TEST) {
        packages.push(Package { survey, folder: RepoPath::root(), manifest: Value::Null, wanted });
    }
    let Some(nearest) = packages.first() else { return Ok(None) };
    // A member of a workspace may leave its tests to the package above it.
    let speaking = packages.iter().find_map(|package| Some((package, package.proof()?)));
    let (package, proof) =
        speaking.unwrap_or_else(|| (nearest, wanted.and_then(|runner| nearest.bare(runner))));
    // Yarn's Plug'n'Play has no folder of packages to borrow.
    let is_called = |other: &str| {
        let name = other.rsplit('/').next().unwrap_or(other);
        PLAIN_RUNNERS.contains(&name)
            && proof.iter().any(|it| it.split(' ').any(|word| word == name))
    };
    let unsure = OTHER_RUNNERS.iter().any(|other| imported(other) && !is_called(other))
        || survey.nearest(&[".pnp.cjs", ".pnp.js"]).is_some();
    let proof = proof.filter(|_| !unsure);
    let builds_itself = proof.as_ref().is_some_and(|proof| proof.contains("&&"));
    // These runners were given the frozen tests, and can find all of them by themselves.
    let finds_all = ["node --test", "mocha"].into_iter().find(|command| {
        let bare = RUNNERS.iter().find(|it| it.command == *command).and_then(|it| package.bare(it));
        proof.is_some() && proof == bare
    });
    let above = survey.upwards().map(|folder| folder.join("node_modules"));
    let mut borrow: Vec<RepoPath> = above.filter(|packages| survey.has(packages)).collect();
    // Each member of a workspace may have packages of its own, and a build may write its version.
    let top = borrow.last().map_or_else(|| package.folder.clone(), RepoPath::parent);
    let is_needed = |path: &&RepoPath| {
        let is_version = has_extension(path, &["js", "ts", "json", "mjs", "cjs"])
            && String::from_utf8_lossy(path.name()).to_lowercase().contains("version");
        path.is_within(&top) && (path.name() == b"node_modules" || is_version)
    };
    let others: Vec<_> =
        survey.ignored.iter().filter(is_needed).filter(|it| !borrow.contains(it)).collect();
    borrow.extend(others.into_iter().cloned());
    Ok(Some(Suggestion {
        language: "Node",
        folder: package.folder.clone(),
        proof: proof.map(|proof| package.with_programs_on_path(proof)),
        guards: finds_all
            .map(|it| package.with_programs_on_path(it.to_owned()))
            .into_iter()
            .collect(),
        borrow,
        setup: build::commands(survey, &package.folder, &texts, builds_itself)?,
        read: Vec::new(),
    }))
}

/// Whether a line that is not indented imports the module. Others may be code that a test quotes.
fn imports(text: &str, module: &str) -> bool {
    let spellings =
        ["require(", "from "].map(|how| ['\'', '"'].map(|q| format!("{how}{q}{module}{q}")));
    let mut statements = text.lines().filter(|line| !line.starts_with([' ', '\t', '/']));
    statements.any(|line| spellings.iter().flatten().any(|spelling| line.contains(spelling)))
}

/// The one runner that fits, if just one does.
fn only(fits: impl Fn(&Runner) -> bool) -> Option<&'static Runner> {
    let mut found = RUNNERS.iter().filter(|runner| fits(runner));
    found.next().filter(|_| found.next().is_none())
}

struct Package<'a> {
    survey: &'a Survey<'a>,
    folder: RepoPath,
    manifest: Value,
    /// The runner that the frozen tests import.
    wanted: Option<&'static Runner>,
}

impl<'a> Package<'a> {
    fn read(
        survey: &'a Survey<'a>,
        folder: RepoPath,
        wanted: Option<&'static Runner>,
    ) -> Option<Self> {
        let manifest = serde_json::from_str(&survey.read(&folder.join("package.json"))?).ok()?;
        Some(Self { survey, folder, manifest, wanted })
    }

    /// `None` if the package says nothing of its tests, and `Some(None)` if we cannot be sure of them.
    fn proof(&self) -> Option<Option<String>> {
        let scripts = &self.manifest["scripts"];
        let names = scripts.as_object().into_iter().flat_map(|scripts| scripts.keys());
        let mut all = ["test"].into_iter().chain(names.clone().map(String::as_str));
        if let Some(proof) = all.find_map(|name| self.of_types(&steps::of_script(scripts, name)?)) {
            return Some(Some(proof));
        }
        // Another script counts only for tests that say which runner they need.
        let others = names.filter(|name| self.wanted.is_some() && name.starts_with("test"));
        let mut candidates = ["test"].into_iter().chain(others.map(String::as_str));
        if let Some(proof) =
            candidates.find_map(|name| self.up_to_runner(steps::of_script(scripts, name)?))
        {
            return Some(Some(proof));
        }
        let runner = self.only_runner();
        match steps::of_script(scripts, "test") {
            Some(steps) if steps.iter().any(|step| OTHER_RUNNERS.contains(&step.program())) => {
                Some(match self.wanted {
                    Some(runner) => self.bare(runner),
                    None => self.up_to_plain_runner(&steps),
                })
            }
            // The script runs the tests in a way of its own, and knows their flags best.
            Some(steps) if steps.iter().any(|step| self.may_run_tests(step)) => {
                let kept = steps.iter().filter(|step| !self.is_check(step));
                Some(runner.map(|_| self.spell_all(kept)))
            }
            None if scripts["test"].is_string() => Some(runner.map(|_| "npm test".to_owned())),
            _ => runner.map(|runner| self.bare(runner)),
        }
    }

    /// The step that runs tests of types, where nothing else is frozen.
    fn of_types(&self, steps: &[Step]) -> Option<String> {
        let frozen = self.survey.frozen;
        let holds_all = |mark: &str| frozen.iter().all(|path| path.to_string().contains(mark));
        let runs_all = |step: &&Step| {
            let is_given = |path: &RepoPath| step.words.iter().any(|it| self.path(it) == *path);
            TYPE_RUNNERS.iter().any(|(program, mark)| step.program() == *program && holds_all(mark))
                || (step.program() == "tsc" && self.is_check(step) && frozen.iter().all(is_given))
        };
        steps.iter().find(runs_all).filter(|_| !frozen.is_empty()).map(|step| self.spell(step))
    }

    /// The path that a word of a script names.
    fn path(&self, word: &str) -> RepoPath {
        self.folder.join(unquoted(word).trim_start_matches("./").trim_end_matches('/'))
    }

    /// Whether the step calls a task runner, or a script of the project's own, for its tests.
    fn may_run_tests(&self, step: &Step) -> bool {
        let names_tests = step.words.iter().any(|word| word.contains("test"));
        !self.is_check(step)
            && self.runner_of(step).is_none()
            && (names_tests || ["make", "gulp", "grunt"].contains(&step.program()))
    }

    /// The steps that prepare and run the tests. `None` if none of them is a runner that we know.
    fn up_to_runner(&self, mut steps: Vec<Step>) -> Option<String> {
        let runs_them = |step: &Step| match (self.runner_of(step), self.wanted) {
            (Some(runner), Some(wanted)) => {
                runner.name == wanted.name || [runner.name, wanted.name] == [NODE_TEST, "tape"]
            }
            (Some(_), None) => true,
            (None, _) => self.runs_frozen_file(step),
        };
        steps.truncate(steps.iter().rposition(runs_them)? + 1);
        let prepares = |step: &Step| {
            self.runner_of(step).is_none()
                && !self.is_check(step)
                && !OTHER_RUNNERS.contains(&step.program())
        };
        let (last, earlier) = steps.split_last()?;
        // Every runner runs, though an earlier one fails.
        let spell = |step: &Step| match runs_them(step) {
            true => Some(format!("{{ {} || status=$?; }}", self.spell(step))),
            false => prepares(step).then(|| self.spell(step)),
        };
        let exit = earlier.iter().any(runs_them).then(|| "exit \"${status:-0}\"".to_owned());
        let all = earlier.iter().filter_map(spell).chain([self.spell(last)]).chain(exit);
        Some(all.collect::<Vec<_>>().join(" && "))
    }

    /// The same for a runner that is judged by its exit code.
    fn up_to_plain_runner(&self, steps: &[Step]) -> Option<String> {
        let is_plain = |step: &Step| PLAIN_RUNNERS.contains(&step.program());
        let steps = &steps[..=steps.iter().rposition(is_plain)?];
        let is_needed = |step: &&Step| {
            is_plain(step) || !(self.is_check(step) || OTHER_RUNNERS.contains(&step.program()))
        };
        Some(self.spell_all(steps.iter().filter(is_needed)))
    }

    fn runner_of(&self, step: &Step) -> Option<&'static Runner> {
        let name = match step.program() {
            "node" | "tsx" if step.has("--test") => NODE_TEST,
            "node" | "tsx" | "ts-node" | "babel-node" => {
                let mut installed =
                    step.words[1..].iter().filter(|it| it.contains("node_modules/"));
                program_name(installed.next_back()?)
            }
            program if AROUND_JEST.contains(&program) && step.has("test") => "jest",
            program => program,
        };
        RUNNERS.iter().find(|runner| runner.name == name || runner.aliases.contains(&name))
    }

    /// Whether the step runs a frozen test, or the folder of them, as a program.
    fn runs_frozen_file(&self, step: &Step) -> bool {
        let names_test = |word: &String| {
            let path = self.path(word);
            let tests = || self.survey.tests.iter();
            let is_index = path.name().starts_with(b"index.") && self.wanted.is_some();
            tests().any(|test| {
                *test == path
                    || test.to_string() == format!("{path}.js")
                    || test.parent() == if is_index { path.parent() } else { path.clone() }
            })
        };
        ["node", "tsx", "ts-node", "babel-node"].contains(&step.program())
            && step.words[1..].iter().any(names_test)
    }

    fn is_check(&self, step: &Step) -> bool {
        let emits_nothing = || {
            let config = self.survey.read(&self.folder.join("tsconfig.json")).unwrap_or_default();
            let config: String = config.split_whitespace().collect();
            step.has("--noEmit") || (step.words.len() == 1 && config.contains("\"noEmit\":true"))
        };
        CHECKS.contains(&step.program())
            || (["tsc", "vue-tsc"].contains(&step.program()) && emits_nothing())
            || step.scripts.iter().any(|name| CHECK_SCRIPTS.iter().any(|part| name.contains(part)))
    }

    fn spell_all<'s>(&self, steps: impl Iterator<Item = &'s Step>) -> String {
        steps.map(|step| self.spell(step)).collect::<Vec<_>>().join(" && ")
    }

    /// The step as shell text.
    fn spell(&self, step: &Step) -> String {
        let mut words = step.words.clone();
        if let Some(runner) = self.runner_of(step) {
            // A number after `--bail` is its value, and the two stay together.
            let has_value =
                |at: usize| step.words.get(at + 1).is_some_and(|it| it.parse::<u32>().is_ok());
            let wanted =
                |(at, word): &(usize, String)| !UNWANTED_FLAGS.contains(&&**word) || has_value(*at);
            words = words.into_iter().enumerate().filter(wanted).map(|(_, word)| word).collect();
            // Checking types is no test, unless the frozen tests are tests of types.
            let of_types = |test: &RepoPath| test.to_string().contains("-d.");
            words.retain(|word| word != "--typecheck" || self.survey.tests.iter().any(of_types));
            if step.program() == "vitest" && !step.has("run") && !step.has("--run") {
                let replaces = words.get(1).is_some_and(|word| word == "watch" || word == "dev");
                words.splice(1..1 + usize::from(replaces), ["run".to_owned()]);
            } else if runner.name == "jest" && AROUND_JEST.contains(&step.program()) {
                words.push("--watchAll=false".to_owned());
            }
        }
        let instrumenter = if self.loads_through_nyc(step) { &step.instrumenter[..] } else { &[] };
        [&step.variables, instrumenter, &words].concat().join(" ")
    }

    /// Whether nyc is told to load something, such as a compiler, that the tests may need.
    fn loads_through_nyc(&self, step: &Step) -> bool {
        let files = [".nycrc", ".nycrc.json", ".nycrc.yml", ".nycrc.yaml", "nyc.config.js"];
        let configs = files.iter().filter_map(|name| self.survey.read(&self.folder.join(name)));
        let given = [self.manifest["nyc"].to_string(), step.instrumenter.join(" ")];
        configs.chain(given).any(|text| text.contains("require") || text.contains("extends"))
    }

    /// The one runner that the tests, the config files or else the dependencies point to.
    fn only_runner(&self) -> Option<&'static Runner> {
        let depends = |name: &str| {
            ["devDependencies", "dependencies"]
                .iter()
                .any(|list| !self.manifest[list][name].is_null())
        };
        match self.wanted {
            Some(runner) => Some(runner)
                .filter(|it| self.configures(it) || depends(it.name) || it.name == NODE_TEST),
            None => only(|runner| self.configures(runner)).or_else(|| {
                only(|runner| depends(runner.name))
                    .filter(|_| !OTHER_RUNNERS.iter().any(|other| depends(other)))
            }),
        }
    }

    fn configures(&self, runner: &Runner) -> bool {
        let has = |stem: &&str| {
            CONFIG_EXTENSIONS
                .iter()
                .any(|end| self.survey.has(&self.folder.join(format!("{stem}.{end}"))))
        };
        !self.manifest[runner.name].is_null() || runner.config.iter().any(has)
    }

    /// The runner's own command. Those that would not find the frozen tests are given them.
    fn bare(&self, runner: &Runner) -> Option<String> {
        let tests = &self.survey.tests;
        if !["mocha", "tape", NODE_TEST].contains(&runner.name) {
            return Some(runner.command.to_owned());
        }
        // Nothing says how other files are to be compiled.
        let runnable = tests.iter().all(|test| has_extension(test, &["js", "cjs", "mjs"]));
        let files: Vec<_> = tests.iter().map(|test| argument(test, &self.folder)).collect();
        let mut command = format!("{} {}", runner.command, files.join(" "));
        if runner.name == NODE_TEST {
            // Before version 21 it expands no globs, so the shell must.
            command = command.replace('*', "'*'");
        }
        (runnable || self.configures(runner)).then(|| command.trim_end().to_owned())
    }

    /// Gives the proof the `PATH` that npm would. Unlike npx, a shell tells a missing program by its
    /// exit code, and asks no registry for it.
    fn with_programs_on_path(&self, proof: String) -> String {
        let needs_none =
            !proof.contains("&&") && ["node ", "npm "].iter().any(|it| proof.starts_with(it));
        if needs_none {
            return proof;
        }
        let above = self.folder.ancestors().rev().enumerate();
        let installed = above.filter(|(_, folder)| self.survey.has(&folder.join("node_modules")));
        let depths = [0].into_iter().chain(installed.map(|(at, _)| at + 1));
        let folders: String =
            depths.map(|up| format!("$PWD/{}node_modules/.bin:", "../".repeat(up))).collect();
        format!("export PATH=\"{folders}$PATH\"; {proof}")
    }
}

#[cfg(test)]
mod tests;
