//! Which runner a Python project uses, and the command that runs its frozen tests.

use std::collections::BTreeSet;
use std::path::Path;

use super::environment::{Environment, generated};
use crate::runners::survey::{Suggestion, Survey, argument, has_extension};
use crate::text::shell_word;
use crate::{RepoPath, Result, process};

/// The files that pytest takes its settings from.
pub const PYTEST_CONFIG: &[&str] = &[
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];
/// Other files, and folders of files, that say what a project installs and runs.
const MANIFESTS: &[&str] =
    &["setup.py", "noxfile.py", "tox.toml", "Makefile", "justfile", "Pipfile", "hatch.toml"];
const MANIFEST_FOLDERS: &[&str] = &["requirements", ".github/workflows"];
/// The most test files that are read.
const MAX_SAMPLES: usize = 200;

/// Whether pytest would take this folder as the project's root.
pub fn is_pytest_root(folder: &Path) -> bool {
    PYTEST_CONFIG.iter().chain(&["setup.py"]).any(|name| folder.join(name).exists())
}

pub fn is_test(path: &RepoPath) -> bool {
    has_extension(path, &["py"])
        && (path.name().starts_with(b"test") || path.name().ends_with(b"_test.py"))
}

pub fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let is_project = |folder: &RepoPath| {
        is_pytest_root(&folder.under(survey.root)) || is_django_site(survey, folder)
    };
    let found = survey.upwards().find(is_project);
    // With no manifest, the project is where the user stands, unless that is among its tests.
    let is_above_tests = survey.start != *survey.here && survey.start.is_within(survey.here);
    let is_package = survey.has(&survey.here.join("__init__.py"));
    let bare = if is_above_tests && !is_package { survey.here.clone() } else { RepoPath::root() };
    let Some(folder) = found.or_else(|| (!survey.tests.is_empty()).then_some(bare)) else {
        return Ok(None);
    };
    let environment = Environment::find(survey, &folder)?;
    let project = Project::read(survey, folder, environment)?;
    let (proof, mut guards) = match project.runner()? {
        Some(Runner::Pytest) => project.pytest()?,
        Some(Runner::Unittest) => (project.unittest()?, project.unittest_guard()?),
        Some(Runner::Django) => {
            (project.django(), vec![format!("{} manage.py test", project.python)])
        }
        None => (None, Vec::new()),
    };
    guards.retain(|guard| Some(guard) != proof.as_ref());
    let Project { folder, environment, .. } = project;
    let build = environment.build(survey, &folder)?;
    let Environment { mut borrow, setup, read, .. } = environment;
    borrow.extend(generated(survey, &folder));
    let setup = setup.into_iter().chain(build).collect();
    Ok(Some(Suggestion { language: "Python", folder, proof, guards, borrow, setup, read }))
}

fn is_django_site(survey: &Survey<'_>, folder: &RepoPath) -> bool {
    survey.read(&folder.join("manage.py")).is_some_and(|text| text.contains("django"))
}

enum Runner {
    Pytest,
    Unittest,
    Django,
}

struct Project<'a> {
    survey: &'a Survey<'a>,
    folder: RepoPath,
    /// Shell text that starts its Python, from `folder`.
    python: String,
    environment: Environment,
    /// The frozen tests that exist or, if none does, the tests near them. Each has its text.
    samples: Vec<(RepoPath, String)>,
    /// The text of its config and manifests, less the lines that are comments.
    manifests: String,
}

impl<'a> Project<'a> {
    fn read(survey: &'a Survey<'a>, folder: RepoPath, environment: Environment) -> Result<Self> {
        let texts = |paths: Vec<RepoPath>| -> Vec<_> {
            let read = |path: RepoPath| survey.read(&path).map(|text| (path, text));
            paths.into_iter().filter_map(read).take(MAX_SAMPLES).collect()
        };
        let mut samples = texts(survey.tests.clone());
        for near in [survey.start.clone(), folder.join("tests"), folder.join("test")] {
            if samples.is_empty() {
                samples = texts(survey.children(&near)?.into_iter().filter(is_test).collect());
            }
        }
        let mut paths = survey.children(&folder)?;
        paths.retain(|path| {
            let name = String::from_utf8_lossy(path.name());
            name.contains("requirements")
                || PYTEST_CONFIG.contains(&&*name)
                || MANIFESTS.contains(&&*name)
        });
        for name in MANIFEST_FOLDERS {
            paths.extend(survey.children(&folder.join(name))?);
        }
        let manifests = texts(paths);
        let lines = manifests.iter().flat_map(|(_, text)| text.lines());
        let lines: Vec<_> = lines.filter(|line| !line.trim_start().starts_with('#')).collect();
        let python = format!("{}{}", environment.activation, environment.python);
        Ok(Self { survey, folder, python, environment, samples, manifests: lines.join("\n") })
    }

    fn runner(&self) -> Result<Option<Runner>> {
        let mut words = self.manifests.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        let names_pytest = words.any(|it| it == "pytest" || it.starts_with("pytest-"));
        let has_own_config = |name: &&str| name.contains("pytest") && self.has(name);
        let is_configured = PYTEST_CONFIG.iter().any(has_own_config)
            || ["[pytest]", "[tool:pytest]", "[tool.pytest"]
                .iter()
                .any(|it| self.manifests.contains(it));
        let has_conftest = self.test_folders().any(|at| self.survey.has(&at.join("conftest.py")));
        let runs_unittest = self.manifests.contains("-m unittest");
        if has_conftest || self.samples.iter().any(|(_, text)| needs_pytest(text)) {
            return Ok(Some(Runner::Pytest));
        }
        let prefers_pytest = is_configured || (names_pytest && !runs_unittest);
        if !self.has_test_cases()? {
            // Either the tests are yet to be written, or nothing in them looks like a test.
            let is_unwritten = self.samples.is_empty();
            return Ok(if prefers_pytest {
                Some(Runner::Pytest)
            } else if is_django_site(self.survey, &self.folder) {
                is_unwritten.then_some(Runner::Django)
            } else if runs_unittest {
                Some(Runner::Unittest)
            } else {
                (is_unwritten && self.can_import("pytest")?).then_some(Runner::Pytest)
            });
        }
        Ok(if prefers_pytest && self.can_import("pytest")? {
            Some(Runner::Pytest)
        } else if is_django_site(self.survey, &self.folder) {
            Some(Runner::Django)
        } else if self.imports("django") {
            // These need settings, which only the project's own script or pytest's config gives.
            prefers_pytest.then_some(Runner::Pytest)
        } else {
            Some(Runner::Unittest)
        })
    }

    /// Whether the tests are unittest's, if only by a base class from a file beside them.
    fn has_test_cases(&self) -> Result<bool> {
        let has_class = |text: &str| text.lines().any(|line| line.starts_with("class "));
        if self.samples.iter().any(|(_, text)| {
            text.contains("def load_tests(") || (has_class(text) && text.contains("TestCase"))
        }) {
            return Ok(true);
        }
        let Some((test, _)) = self.samples.iter().find(|(_, text)| has_class(text)) else {
            return Ok(false);
        };
        let beside = self.survey.children(&test.parent())?.into_iter();
        let beside = beside.filter(|path| has_extension(path, &["py"])).take(MAX_SAMPLES);
        Ok(beside.filter_map(|path| self.survey.read(&path)).any(|text| text.contains("TestCase")))
    }

    /// The proof, and the guards.
    fn pytest(&self) -> Result<(Option<String>, Vec<String>)> {
        let has_path = self.manifests.lines().any(|line| line.starts_with("pythonpath"));
        let mut roots = if has_path { Vec::new() } else { self.source_roots()? };
        // As after `pipx install pytest`. Unlike `python -m`, it does not import from its folder.
        let stands_alone = !self.environment.is_own
            && process::on_path("pytest").is_some()
            && !self.can_import("pytest")?;
        roots.extend(stands_alone.then(|| self.folder.clone()));
        let pytest =
            if stands_alone { "pytest".to_owned() } else { format!("{} -m pytest", self.python) };
        // A part of the suite would never reach the project's floor of coverage.
        let has_floor = self.manifests.contains("--cov") && self.can_import("pytest_cov")?;
        let all = format!(
            "{}{pytest} -q{}",
            self.python_path(&roots),
            if has_floor { " --no-cov" } else { "" }
        );
        // A project may have pytest collect files of other names.
        let has_tests = |path: &RepoPath| {
            has_extension(path, &["py"])
                && path.name() != b"conftest.py"
                && self.survey.read(path).is_some_and(|text| is_collected(&text))
        };
        let is_named =
            |path: &&RepoPath| self.survey.named_tests().any(|it| it == *path) || has_tests(path);
        let mut named: Vec<&RepoPath> = self.survey.frozen.iter().filter(is_named).collect();
        // Where only data is frozen, its tests are in the folder around it.
        let is_for_tests =
            |at: &RepoPath| at.name().starts_with(b"test") && at.parent() == self.folder;
        let around = self.survey.upwards().find(is_for_tests);
        let has_data_only =
            self.survey.tests.is_empty() && named.is_empty() && !self.samples.is_empty();
        named.extend(around.as_ref().filter(|_| has_data_only));
        let of = |paths: &[&RepoPath]| -> String {
            let arguments = paths.iter().map(|path| format!(" {}", argument(path, &self.folder)));
            std::iter::once(all.clone()).chain(arguments).collect()
        };
        let start = &self.survey.start;
        let nearby =
            (!named.is_empty() && !has_data_only && *start != self.folder).then(|| of(&[start]));
        Ok((Some(of(&named)), std::iter::once(all.clone()).chain(nearby).collect()))
    }

    /// Every test in the frozen tests' folder, where only some of them are frozen.
    fn unittest_guard(&self) -> Result<Vec<String>> {
        let Some(test) = self.survey.named_tests().next() else { return Ok(Vec::new()) };
        let top = self.import_root(test);
        let outermost = test.ancestors().find(|at| at.parent() == top && self.is_package(at));
        let start = outermost.unwrap_or_else(|| test.parent());
        let [start, top] = [&start, &top].map(|folder| argument(folder, &self.folder));
        let pattern = if test.name().starts_with(b"test") { "" } else { " -p '*test*.py'" };
        let python = format!("{}{}", self.python_path(&self.source_roots()?), self.python);
        Ok(vec![format!("{python} -m unittest discover -s {start} -t {top}{pattern}")])
    }

    fn unittest(&self) -> Result<Option<String>> {
        let mut roots = self.source_roots()?;
        let named: Vec<_> = self.survey.named_tests().collect();
        let by_name = !named.is_empty() && named.len() == self.survey.tests.len();
        let tests = if by_name { named } else { self.samples.iter().map(|it| &it.0).collect() };
        let tops: BTreeSet<_> = tests.iter().map(|test| self.import_root(test)).collect();
        let start = tests.first().and_then(|first| {
            first.ancestors().rev().find(|folder| tests.iter().all(|test| test.is_within(folder)))
        });
        let Some(start) = start else { return Ok(None) };
        let top = tops.first().filter(|top| tops.len() == 1 && start.is_within(top));
        let is_found = |test: &&RepoPath| {
            let mut between = test.ancestors().filter(|at| Some(at) != top && at.is_within(&start));
            between.all(|folder| self.is_package(&folder))
        };
        let arguments = match top.filter(|_| !by_name && tests.iter().all(is_found)) {
            Some(top) => {
                let is_usual = tests.iter().all(|test| test.name().starts_with(b"test"));
                let [start, top] = [&start, top].map(|folder| argument(folder, &self.folder));
                let pattern = if is_usual { "" } else { " -p '*test*.py'" };
                Some(format!(" discover -s {start} -t {top}{pattern}"))
            }
            None => {
                roots.extend(tops.into_iter().filter(|top| *top != self.folder));
                module_names(tests.iter().map(|test| (*test, self.import_root(test))))
            }
        };
        let python_path = self.python_path(&roots);
        Ok(arguments
            .map(|arguments| format!("{python_path}{} -m unittest{arguments}", self.python)))
    }

    fn django(&self) -> Option<String> {
        let named: Vec<_> = self.survey.named_tests().collect();
        let labels = match named.len() == self.survey.tests.len() {
            true => module_names(named.into_iter().map(|test| (test, self.folder.clone())))?,
            false => format!(" {}", argument(&self.survey.start, &self.folder)),
        };
        Some(format!("{} manage.py test{labels}", self.python))
    }

    /// The folder from which a test is imported: the one above its outermost package.
    fn import_root(&self, test: &RepoPath) -> RepoPath {
        let is_relative =
            |(path, text): &(RepoPath, String)| path == test && text.contains("\nfrom .");
        if !self.is_package(&test.parent()) && self.samples.iter().any(is_relative) {
            return self.folder.clone();
        }
        let outside = |at: &RepoPath| *at == self.folder || !self.is_package(at);
        test.ancestors().rev().find(outside).unwrap_or_else(RepoPath::root)
    }

    /// The folders of a layout such as `src/`, which Python does not look in by itself.
    fn source_roots(&self) -> Result<Vec<RepoPath>> {
        let mut roots = Vec::new();
        for name in ["src", "lib"] {
            let root = self.folder.join(name);
            let inside = self.survey.children(&root)?;
            let holds_import = inside.iter().any(|child| {
                let name = String::from_utf8_lossy(child.name());
                self.imports(name.strip_suffix(".py").unwrap_or(&name))
            });
            // The tests may reach the code through a helper, or the code may be yet to be written.
            let is_usual = name == "src"
                && self.survey.has(&root)
                && !self.is_package(&root)
                && !self.imports("src")
                && (inside.iter().any(|it| has_extension(it, &["py"]) || self.is_package(it))
                    || inside.iter().all(|it| it.name().starts_with(b".")));
            roots.extend((holds_import || is_usual).then_some(root));
        }
        // Any other layout shows in the allowed paths. An installed copy must not come before it.
        for allowed in self.survey.allowed {
            let near =
                allowed.ancestors().chain([allowed.clone()]).chain(self.survey.children(allowed)?);
            for package in near.filter(|it| self.is_package(it) && it.is_within(&self.folder)) {
                let (root, name) = (package.parent(), String::from_utf8_lossy(package.name()));
                let is_new =
                    root != self.folder && !roots.contains(&root) && !self.is_package(&root);
                roots.extend((is_new && self.imports(&name)).then_some(root));
            }
        }
        Ok(roots)
    }

    /// An assignment to put before a command, so that it imports from these folders first.
    fn python_path(&self, roots: &[RepoPath]) -> String {
        let from_here = |root| match root == &self.folder {
            true => "\"$PWD\"".to_owned(),
            false => format!("\"$PWD\"/{}", argument(root, &self.folder)),
        };
        let first = roots.iter().enumerate().filter(|(at, root)| !roots[..*at].contains(root));
        match first.map(|(_, root)| from_here(root)).collect::<Vec<_>>().join(":") {
            none if none.is_empty() => none,
            roots => format!("PYTHONPATH={roots}${{PYTHONPATH:+:$PYTHONPATH}} "),
        }
    }

    fn can_import(&self, module: &str) -> Result<bool> {
        self.environment.can_import(module, self.survey, &self.folder)
    }

    /// The folders from the project's own down to each test's.
    fn test_folders(&self) -> impl Iterator<Item = RepoPath> {
        let above = self.samples.iter().flat_map(|(test, _)| test.ancestors());
        let folders: BTreeSet<_> = above.chain(self.survey.upwards()).collect();
        folders.into_iter().filter(|folder| folder.is_within(&self.folder))
    }

    fn imports(&self, package: &str) -> bool {
        self.samples.iter().any(|(_, text)| imports(text, package))
    }

    fn is_package(&self, folder: &RepoPath) -> bool {
        self.survey.has(&folder.join("__init__.py"))
    }

    fn has(&self, name: &str) -> bool {
        self.survey.has(&self.folder.join(name))
    }
}

/// Whether a file has an `import` or a `from` of this top-level package.
fn imports(source: &str, package: &str) -> bool {
    source.lines().map(str::trim_start).any(|line| {
        let rest = line.strip_prefix("import ").or(line.strip_prefix("from "));
        rest.and_then(|rest| rest.split([' ', '.', ',', ';']).next()) == Some(package)
    })
}

/// Whether a file uses pytest, or has tests that unittest would not find.
fn needs_pytest(source: &str) -> bool {
    let is_plain_class = |line: &str| {
        let name = line.strip_prefix("class ").and_then(|rest| rest.split_once(':'));
        let name = name.map(|(name, _)| name.trim_end_matches("(object)").trim_end_matches("()"));
        // Beside a `TestCase`, it is a mixin.
        name.is_some_and(|name| name.starts_with("Test") && !name.contains('('))
            && !source.contains("TestCase")
    };
    // `test_suite` is how setuptools used to ask for unittest's tests.
    let is_function = |line: &str| {
        let line = line.trim_start_matches("async ");
        line.starts_with("def test") && !line.starts_with("def test_suite(")
    };
    imports(source, "pytest")
        || source.lines().any(|line| is_function(line) || is_plain_class(line))
}

/// Whether pytest would find a test in this file. One that holds only mixins has none.
fn is_collected(source: &str) -> bool {
    let starts_tests = |line: &str| {
        ["def test", "async def test", "class Test"].iter().any(|start| line.starts_with(start))
            || (line.starts_with("class ") && line.contains('('))
    };
    source.contains("def test") && source.lines().any(starts_tests)
}

/// Each test's dotted name from its root, after a space. `None` if one has none of its own.
fn module_names<'a>(tests: impl Iterator<Item = (&'a RepoPath, RepoPath)>) -> Option<String> {
    let mut names = BTreeSet::new();
    for (test, root) in tests {
        let path =
            test.as_path().strip_prefix(root.as_path()).ok()?.to_str()?.strip_suffix(".py")?;
        let is_new = names.insert(format!(" {}", shell_word(&path.replace('/', "."))));
        if !is_new || path.contains('.') || path.starts_with('-') {
            return None;
        }
    }
    Some(names.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use crate::files;
    use crate::runners::suggest::for_folder;

    const CASE: &str = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): ...";
    const FUNCTION: &str = "import rows\ndef test_a(): ...";
    const TEST: &str = "tests/test_a.py";

    /// The proof, with `py` for the Python of a virtual environment that has pytest or has not.
    fn proof(project: &[(&str, &str)], frozen: &str, has_pytest: bool) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        let python = format!("#!/bin/sh\nexit {}", u8::from(!has_pytest));
        for (path, text) in
            [(".venv/pyvenv.cfg", ""), (".venv/bin/python", &python)].iter().chain(project)
        {
            files::write(&root.path().join(path), text).unwrap();
        }
        files::set_mode(&root.path().join(".venv/bin/python"), 0o755).unwrap();
        let proof = for_folder(root.path(), &[frozen], &[])?.proof?;
        let activated = r#"PATH="$PWD"/.venv/bin:$PATH .venv/bin/python"#;
        Some(proof.replace(activated, "py").replace("${PYTHONPATH:+:$PYTHONPATH}", ""))
    }

    #[test]
    fn the_runner_is_the_projects_own() {
        let pytest = Some("py -m pytest -q tests/test_a.py");
        let unittest = Some("py -m unittest tests.test_a");
        let django = "from django.test import TestCase\nclass A(TestCase): ...";
        let both = "[testenv]\ndeps = pytest\ncommands = python -m unittest";
        for (test, other, has_pytest, expected) in [
            (FUNCTION, ("tox.ini", both), false, pytest),
            ("class TestA:\n    def test_a(self): ...", ("a", ""), false, pytest),
            (CASE, ("a", ""), true, unittest),
            (CASE, ("tox.ini", both), true, unittest),
            (CASE, ("requirements-dev.txt", "pytest>=8"), true, pytest),
            (CASE, ("requirements-dev.txt", "pytest>=8"), false, unittest),
            (CASE, ("Makefile", "# no pytest\nclean:\n\trm -r .pytest_cache"), true, unittest),
            (CASE, ("pyproject.toml", "[tool.pytest.ini_options]"), true, pytest),
            (CASE, ("tests/conftest.py", ""), false, pytest),
            ("from .base import B\nclass A(B): ...", ("tests/base.py", CASE), true, unittest),
            (django, ("manage.py", "import django"), true, Some("py manage.py test tests.test_a")),
            (django, ("a", ""), true, None),
            ("assert 1 + 1 == 3", ("a", ""), true, None),
        ] {
            let found = proof(&[("tests/__init__.py", ""), (TEST, test), other], TEST, has_pytest);
            assert_eq!(found.as_deref(), expected, "{test} with {other:?}");
        }
    }

    #[test]
    fn the_tests_and_the_code_can_be_imported() {
        let (case, package) = ((TEST, CASE), ("tests/__init__.py", ""));
        for (project, frozen, expected) in [
            (&[case][..], TEST, r#"PYTHONPATH="$PWD"/tests py -m unittest test_a"#),
            (&[case], "tests", "py -m unittest discover -s tests -t tests"),
            (&[case, package], "tests/test_*.py", "py -m unittest discover -s tests -t ./"),
            (&[case, package], "tests/test_new.py", "py -m unittest tests.test_new"),
            (
                &[("tests/a_test.py", CASE), package],
                "tests",
                "py -m unittest discover -s tests -t ./ -p '*test*.py'",
            ),
            (
                &[case, package, ("tests/deep/test_b.py", CASE)],
                "tests",
                r#"PYTHONPATH="$PWD"/tests/deep py -m unittest test_b tests.test_a"#,
            ),
            (
                &[(TEST, FUNCTION), ("src/rows/__init__.py", "")],
                "tests",
                r#"PYTHONPATH="$PWD"/src py -m pytest -q"#,
            ),
            (
                &[
                    ("setup.py", ""),
                    (TEST, FUNCTION),
                    ("tests/base.py", "class Base:\n def test_a(self): ..."),
                ],
                "tests/base.py",
                "py -m pytest -q tests",
            ),
            (
                &[("setup.py", ""), (TEST, FUNCTION), ("tests/more.py", FUNCTION)],
                "tests/more.py",
                "py -m pytest -q tests/more.py",
            ),
            (
                &[(TEST, FUNCTION), ("lib/rows.py", "")],
                "tests",
                r#"PYTHONPATH="$PWD"/lib py -m pytest -q"#,
            ),
            (
                &[(TEST, "from src.rows import a\ndef test_a(): ..."), ("src/rows.py", "")],
                "tests",
                "py -m pytest -q",
            ),
        ] {
            assert_eq!(proof(project, frozen, true).as_deref(), Some(expected));
        }
    }
}
