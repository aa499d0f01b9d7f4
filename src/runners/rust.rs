//! Rust: `cargo test` and nextest.

use std::collections::{BTreeMap, BTreeSet};

use super::ecosystem::{Ecosystem, Reader};
use super::report::{Locator, Outcome, Tally, only};
use super::survey::{Suggestion, has_extension};
use crate::{RepoPath, Result};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &[
        "cargo.toml",
        ".cargo/config",
        ".cargo/config.toml",
        "rust-toolchain",
        "rust-toolchain.toml",
        "nextest.toml",
    ],
    // Below a `src` folder, `build.rs` is an ordinary module.
    steers: |path, _| {
        path.rsplit('/').next() == Some("build.rs") && !path.split('/').any(|name| name == "src")
    },
    configurable: &["nextest"],
    inherited_config: &[&["Cargo.toml", "rust-toolchain.toml"]],
    variables: &["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"],
    versions: &[("cargo", "--version"), ("rustc", "--version")],
    is_test: |path| has_extension(path, &["rs"]),
    suggest: |survey| {
        Ok(survey.nearest(&["Cargo.toml"]).map(|at| Suggestion::new("Rust", at, "cargo test")))
    },
    instrument: |launch, _, _| launch.wrap(&["cargo"], include_str!("rust/wrapper.sh")),
    cannot_start: &[
        "error: no test target",
        "error: could not find `Cargo.toml`",
        "error: failed to parse manifest",
        "error: failed to load manifest",
        "error: failed to get `",
        "error: failed to download",
        "error: failed to select a version",
        "error: no matching package",
        "error: no such command",
        "error: package ID specification",
        "error: rustup could not",
        "Usage: cargo ",
    ],
    reader: |_| Some(Box::<Cargo>::default()),
    ..Ecosystem::DEFAULT
};

/// Reads the output of `cargo test`. Nothing counts as passed until its binary has printed a summary.
#[derive(Default)]
struct Cargo {
    /// Whether cargo has built anything, without which a compiler's error is someone's quotation.
    compiling: bool,
    /// Where the latest error of the compiler's points, and whether that line is still to come.
    broken: (Option<String>, bool),
    target: Target,
    running: Option<Binary>,
}

/// What cargo said it was about to run.
#[derive(Default)]
struct Target {
    /// Its root file, relative to its package.
    source: String,
    name: String,
    /// Its executable, relative to the workspace.
    binary: String,
    kind: Kind,
}

#[derive(Default, PartialEq)]
enum Kind {
    #[default]
    Unit,
    Integration,
    Doc,
}

#[derive(Default)]
struct Binary {
    announced: usize,
    /// Each test that began, and the outcome on its line, if its own output did not push that away.
    tests: BTreeMap<String, Option<Outcome>>,
    failed: BTreeSet<String>,
    /// Past `failures:`, lines that look like results are a failed test's captured output.
    in_failures: bool,
}

impl Reader for Cargo {
    fn line(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        let quoting = self.running.as_ref().is_some_and(|binary| binary.in_failures);
        if let Some(rest) = line.strip_prefix("test result: ") {
            self.conclude(rest, locator, tally)?;
        } else if line.starts_with("error: test failed")
            || line.starts_with("error: doctest failed")
        {
            self.abandon(true, locator, tally)?;
        } else if let Some(target) = Target::parse(line).filter(|_| !quoting) {
            self.abandon(false, locator, tally)?;
            self.target = target;
        } else if let Some(binary) = &mut self.running {
            binary.read(line);
        } else if let Some(count) = line
            .strip_prefix("running ")
            .and_then(|rest| rest.strip_suffix(" tests").or(rest.strip_suffix(" test")))
        {
            self.running =
                count.parse().ok().map(|announced| Binary { announced, ..Binary::default() });
        } else if line.starts_with("   Compiling ") {
            self.compiling = true;
        } else if let Some(place) = line.trim_start().strip_prefix("--> ") {
            if std::mem::take(&mut self.broken.1) {
                self.broken.0 = place.split(':').next().map(str::to_owned);
            }
        } else if let Some(rest) =
            line.strip_prefix("error: could not compile `").filter(|_| self.compiling)
        {
            let name = rest.split_once("(test \"").and_then(|(_, rest)| rest.split('"').next());
            let file = name
                .map(|name| locator.ending_with(&format!("tests/{name}.rs")))
                .transpose()?
                .and_then(only);
            let file = if rest.contains(" test)") { self.broken_tests(locator)? } else { file };
            // Which of several broken targets cargo reaches before it stops is a matter of timing.
            if tally.results.unloaded.is_empty() || file.is_some() {
                tally.results.unloaded.retain(|unloaded| unloaded.file.is_some());
                let name = file.as_ref().map_or_else(
                    || format!("the package {}", rest.split('`').next().unwrap_or(rest)),
                    RepoPath::to_string,
                );
                tally.unloaded(name, file);
            }
            tally.results.cut_short = true;
        } else if line.starts_with("error") {
            self.broken.1 = true;
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.running.as_ref().map_or(0, |binary| binary.tests.len() + binary.failed.len())
    }

    fn end_of_output(&mut self, _: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        tally.results.cut_short |= self.running.is_some() && !self.target.name.is_empty();
        Ok(())
    }
}

impl Cargo {
    /// The file of unit tests that did not compile, if that is where the error was.
    fn broken_tests(&self, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
        let Some(place) = self.broken.0.as_ref().filter(|place| place.contains("test")) else {
            return Ok(None);
        };
        let holds_tests =
            |file: &RepoPath| mentions(&file.under(locator.root()), b"#[test]") == Some(true);
        Ok(locator.file(&RepoPath::root(), place)?.filter(holds_tests))
    }

    /// A binary ended with no summary: it crashed, or the code under test made it exit.
    fn abandon(&mut self, crashed: bool, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        if self.running.take().is_some() {
            tally.results.cut_short = true;
            if crashed {
                let file = self
                    .target
                    .root_file(locator)?
                    .filter(|_| self.target.kind == Kind::Integration);
                tally.unloaded(format!("{}, which crashed", self.target.source), file);
            }
        }
        Ok(())
    }

    /// `summary` reads "ok. 2 passed; 0 failed; 1 ignored; 0 measured; …".
    fn conclude(&mut self, summary: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        let count = |what| {
            summary
                .split([';', '.'])
                .find_map(|part| part.trim().strip_suffix(what)?.trim().parse::<u32>().ok())
                .unwrap_or(0)
        };
        let totals = [
            (Outcome::Passed, count("passed")),
            (Outcome::Failed, count("failed")),
            (Outcome::Ignored, count("ignored")),
        ];
        let total =
            totals.iter().map(|total| total.1 as usize).sum::<usize>() + count("measured") as usize;
        let Some(binary) = self.running.take_if(|binary| binary.announced == total) else {
            return Ok(());
        };
        tally.runner_reported();
        let outcomes =
            binary.tests.iter().map(|(name, outcome)| match binary.failed.contains(name) {
                true => (name, Outcome::Failed),
                false => (name, outcome.unwrap_or(Outcome::Passed)),
            });
        if totals.iter().all(|(kind, total)| {
            outcomes.clone().filter(|test| test.1 == *kind).count() == *total as usize
        }) {
            let root_file = self.target.root_file(locator)?;
            for (name, outcome) in outcomes {
                let (id, file) = self.target.place(name, root_file.as_ref(), locator)?;
                tally.test(id, file, outcome);
            }
        } else {
            // The names were not printed, or do not add up. The counts are still worth holding to.
            let test = tally.results.tests.entry(format!("{}::*", self.target.name)).or_default();
            for (field, total) in
                [&mut test.passed, &mut test.failed, &mut test.skipped].into_iter().zip(totals)
            {
                *field = field.saturating_add(total.1);
            }
        }
        Ok(())
    }
}

impl Binary {
    fn read(&mut self, line: &str) {
        if line == "failures:" || line == "successes:" {
            self.in_failures = true;
        } else if self.in_failures {
            self.failed.extend(
                line.strip_prefix("    ")
                    .filter(|name| self.tests.contains_key(*name))
                    .map(str::to_owned),
            );
        } else if let Some((before, after)) = line.split_once(" ...")
            && let Some(name) =
                before.strip_prefix("test ").or(before.rsplit_once("test ").map(|split| split.1))
        {
            let outcome = match after.trim_start() {
                "FAILED" => Some(Outcome::Failed),
                after => (after == "ignored" || after.starts_with("ignored, "))
                    .then_some(Outcome::Ignored),
            };
            self.tests.insert(name.trim_end_matches(" - should panic").to_owned(), outcome);
        }
    }
}

impl Target {
    /// "Running unittests src/lib.rs (target/debug/deps/rows-0123abcd)", or "Doc-tests rows".
    fn parse(line: &str) -> Option<Self> {
        if let Some(name) = line.strip_prefix("   Doc-tests ") {
            return Some(Self {
                source: "src/lib.rs".to_owned(),
                name: name.to_owned(),
                binary: String::new(),
                kind: Kind::Doc,
            });
        }
        let (source, binary) =
            line.strip_prefix("     Running ")?.strip_suffix(')')?.rsplit_once(" (")?;
        let name = binary.rsplit('/').next()?.rsplit_once('-')?.0.to_owned();
        let (source, kind) = source
            .strip_prefix("unittests ")
            .map_or((source, Kind::Integration), |source| (source, Kind::Unit));
        Some(Self { source: source.to_owned(), name, binary: binary.to_owned(), kind })
    }

    /// In a workspace, the package's folder is most likely named after it.
    fn root_file(&self, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
        let mut found = locator.ending_with(&self.source)?;
        if found.len() > 1 {
            let named = |path: &RepoPath| {
                path.parent()
                    .names()
                    .any(|name| String::from_utf8_lossy(name).replace('-', "_") == self.name)
            };
            let at_root = |path: &RepoPath| path.as_bytes() == self.source.as_bytes();
            let any_named = found.iter().any(named);
            found.retain(|path| if any_named { named(path) } else { at_root(path) });
        }
        Ok(only(found))
    }

    /// A module can be declared inline, in place of the file of its name. Rustc lists what it read.
    fn was_built_from(&self, file: &RepoPath, locator: &Locator<'_>) -> bool {
        let lists = file.ancestors().map(|folder| {
            (folder.under(locator.root()).join(format!("{}.d", self.binary)), folder)
        });
        let mut answers = lists.filter_map(|(list, folder)| {
            let tail = file.as_path().strip_prefix(folder.as_path()).ok()?.to_str()?;
            mentions(&list, format!("{}:", tail.replace(' ', "\\ ")).as_bytes())
        });
        answers.next().unwrap_or(true)
    }

    /// A test's id, and the file that holds it.
    fn place(
        &self,
        name: &str,
        root_file: Option<&RepoPath>,
        locator: &Locator<'_>,
    ) -> Result<(String, Option<RepoPath>)> {
        if self.kind == Kind::Doc {
            let file = locator.file(&RepoPath::root(), name.split(" - ").next().unwrap_or(name))?;
            // The line number moves whenever the code above it does.
            return Ok((
                name.split(" (line ").next().unwrap_or(name).trim_end_matches(" -").to_owned(),
                file,
            ));
        }
        let modules: Vec<&str> = name.split("::").collect();
        let spellings = (1..modules.len())
            .rev()
            .map(|length| modules[..length].join("/"))
            .flat_map(|stem| [format!("{stem}.rs"), format!("{stem}/mod.rs")]);
        let mut files =
            spellings.filter_map(|tail| Some(root_file?.parent().join(RepoPath::new(tail).ok()?)));
        let is_source = |file: &RepoPath| {
            file.under(locator.root()).is_file() && self.was_built_from(file, locator)
        };
        let file = files.find(is_source).or(root_file.cloned());
        let scope = if self.kind == Kind::Integration { &self.source } else { &self.name };
        Ok((format!("{scope}::{name}"), file))
    }
}

/// `None` if the file cannot be read.
fn mentions(file: &std::path::Path, text: &[u8]) -> Option<bool> {
    let content = crate::files::read(file, crate::text::MAX_TYPED_BYTES).ok()?;
    Some(memchr::memmem::find(&content, text).is_some())
}
