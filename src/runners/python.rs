//! Python: pytest and unittest.

mod environment;
mod project;
mod syntax;
mod venv;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use self::environment::is_extension;
use self::project::{PYTEST_CONFIG, is_pytest_root, is_test, suggest};
use super::ecosystem::{Ecosystem, Finished, Launch, Material, Reader, ReportFile};
use super::report::{Entry, Kind, Locator, Outcome, Tally, keep_one_case_a_test};
use crate::error::Context;
use crate::format::Edition;
use crate::process::prepend;
use crate::text::shell_word;
use crate::{RepoPath, Result, files};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &[
        "conftest.py",
        "noxfile.py",
        "sitecustomize.*",
        "usercustomize.*",
        "sitecustomize/__init__.py",
        "*.pth",
        "entry_points.txt",
        "pyvenv.cfg",
        ".python-version",
        ".coveragerc",
        "uv.toml",
    ],
    steers,
    shadows,
    runs_before_folder: |path| {
        path.name() == b"__init__.py"
            && path.parent().names().any(|name| matches!(name, b"tests" | b"test"))
    },
    configurable: &["pytest", "tox"],
    inherited_config: &[PYTEST_CONFIG, &[".python-version"]],
    explain_denial,
    caches: &[
        "__pycache__",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".hypothesis",
        ".coverage",
    ],
    stale_output: &["__pycache__"],
    bytecode: Some("__pycache__"),
    builder: |path| is_extension(path).then_some("python setup.py build_ext --inplace"),
    material: |path| {
        let name = path.name();
        let is_named =
            name.starts_with(b"test_") || name.ends_with(b"_test.py") || name == b"tests.py";
        (is_test(path) && is_named).then_some(Material::Test)
    },
    package_folders: &["site-packages"],
    variables: &["VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "PYTHONUSERBASE"],
    commands: &["pytest", "-m unittest", "manage.py test", "tox", "nox"],
    versions: &[
        ("python", "--version"),
        ("python3", "--version"),
        ("pytest", "--version"),
        ("uv", "--version"),
    ],
    is_test,
    suggest,
    names_its_place: venv::names_its_place,
    adapt_borrowed: venv::keep_hooks,
    redirect,
    instrument,
    rewritten_reports: &[WITHOUT_PLUGIN],
    cannot_start: &[
        "ERROR: usage:",
        "ERROR: file or directory not found",
        "ERROR: not found:",
        "no tests ran",
        "Ran 0 tests",
        "NO TESTS RAN",
        "ModuleNotFoundError: No module named 'pytest'",
    ],
    absences: &["No module named", "FileNotFoundError"],
    reader: |edition| Some(Box::new(Python { edition, unittest_failed: false })),
    syntax: Some(&syntax::SYNTAX),
    ..Ecosystem::DEFAULT
};

/// Modules that would be imported in place of the runner, from a folder on its path.
const RUNNER_MODULES: &[&str] = &["pytest", "_pytest", "pluggy", "py", "iniconfig", "unittest"];
/// The plugin and the hook that write events, by the names that they are imported by.
const HOOKS: &[(&str, &str)] = &[
    ("spike_seal_canary", include_str!("python/spike_seal_canary.py")),
    ("spike_seal_events", include_str!("python/spike_seal_events.py")),
    ("spike_seal_pytest", include_str!("python/spike_seal_pytest.py")),
    ("spike_seal_pytest_canary", include_str!("python/spike_seal_pytest_canary.py")),
    ("spike_seal_unittest", include_str!("python/spike_seal_unittest.py")),
];
const FIRST_HOOKS: &[(&str, &str)] =
    &[("spike_seal_pytest", include_str!("python/first_pytest_plugin.py"))];

fn hooks(edition: Edition) -> &'static [(&'static str, &'static str)] {
    if edition >= Edition::SECOND { HOOKS } else { FIRST_HOOKS }
}

const IMPORT_ROOTS: &[&str] = &["src/", "lib/", "tests/", "test/"];

fn steers(path: &str, edition: Edition) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let from_root = IMPORT_ROOTS.iter().find_map(|root| path.strip_prefix(root)).unwrap_or(path);
    let replaces = |module: &&str| {
        from_root.strip_prefix(module).is_some_and(|rest| {
            matches!(rest, "" | ".py" | ".pyc" | "/__init__.py" | "/__init__.pyc")
                || (rest.starts_with('.') && rest.ends_with(".so"))
        })
    };
    // Below a `src` folder, `setup.py` is an ordinary module.
    PYTEST_CONFIG.contains(&name)
        || (name == "setup.py" && !path.split('/').any(|folder| folder == "src"))
        || RUNNER_MODULES.iter().chain(hooks(edition).iter().map(|hook| &hook.0)).any(replaces)
}

/// The `X.py` over which Python prefers this file: `X/__init__.py`, or a compiled `X.*.so`.
fn shadows(path: &RepoPath) -> Option<RepoPath> {
    let stem = match path.name() {
        b"__init__.py" | b"__init__.pyc" => path.parent(),
        name if name.ends_with(b".so") => {
            path.parent().join(name.split(|&byte| byte == b'.').next()?)
        }
        _ => return None,
    };
    RepoPath::new([stem.as_bytes(), b".py"].concat()).ok()
}

fn explain_denial(config: &Path, log: &str) -> Option<String> {
    let denied = format!("Permission denied: '{}'", config.parent()?.display());
    (PYTEST_CONFIG.iter().any(|name| config.ends_with(name)) && log.contains(&denied)).then(|| {
        format!(
            "pytest takes the folder of {} for the project's, and may not list it: commit an empty pytest.ini and lock again, remove that file",
            config.display()
        )
    })
}

/// Puts a `sitecustomize` on `PYTHONPATH`, which points editable installs at the command's own tree.
fn redirect(launch: &mut Launch<'_>) -> Result<()> {
    let places = std::iter::once(&launch.root).chain(launch.other_copies);
    let places: Vec<&[u8]> = places.map(|path| path.as_os_str().as_bytes()).collect();
    files::write(&launch.helpers.join("places"), places.join(&0))?;
    files::write(
        &launch.helpers.join("sitecustomize.py"),
        include_str!("python/sitecustomize.py"),
    )?;
    prepend(launch.env, "PYTHONPATH", launch.helpers, ":");
    Ok(())
}

/// Adds our hooks, and flags that still give a report where pytest's plugins are turned off.
fn instrument(launch: &mut Launch<'_>, dir: &Path, edition: Edition) -> Result<()> {
    for (module, source) in hooks(edition) {
        files::write(&launch.helpers.join(format!("{module}.py")), source)?;
    }
    for (name, content) in [
        (
            "spike_seal_pytest-1.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: spike-seal-pytest\nVersion: 1\n",
        ),
        (
            "spike_seal_pytest-1.dist-info/entry_points.txt",
            "[pytest11]\nspike_seal = spike_seal_pytest\n",
        ),
    ] {
        files::write(&launch.helpers.join(name), content)?;
    }
    files::make_dir(&dir.join("pytest"))?;
    launch.env.insert("SPIKE_SEAL_PYTEST".into(), dir.join("pytest").into());
    launch.env.insert("SPIKE_SEAL_SITE".into(), launch.helpers.into());
    let report = shell_word(&format!("--junitxml={}", dir.join(WITHOUT_PLUGIN).display()));
    let flags = format!("{report} --continue-on-collection-errors --maxfail=0");
    prepend(launch.env, "PYTEST_ADDOPTS", flags, " ");
    // A stray config above a project that has none would put the room's path in every id.
    let root = launch.root;
    if root.ancestors().find(|folder| is_pytest_root(folder)).is_some_and(|found| found != root) {
        let own_root = shell_word(&format!("--rootdir={}", root.display()));
        prepend(launch.env, "PYTEST_ADDOPTS", own_root, " ");
    }
    launch.wrap(&["python", "python3", "pytest"], include_str!("python/wrapper.sh"))
}

/// pytest expands the variable, so a pytest that a test starts writes elsewhere.
const WITHOUT_PLUGIN: &str = "pytest/${PYTEST_CURRENT_TEST}/report.xml";

struct Python {
    edition: Edition,
    /// unittest ran tests, and some failed.
    unittest_failed: bool,
}

impl Reader for Python {
    fn line(&mut self, line: &str, _: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        tally.stopped_early |= line.starts_with('!')
            && ["! stopping after ", "! Interrupted: "].iter().any(|sign| line.contains(sign));
        self.unittest_failed |=
            line.starts_with("FAILED (failures=") || line.starts_with("FAILED (errors=");
        if line.starts_with("ImportError while loading conftest") {
            tally.unloaded("conftest.py".to_owned(), None);
            tally.results.cut_short = true;
        }
        if self.edition >= Edition::SECOND
            && line.starts_with("ImportError: Couldn't import Django")
        {
            tally.could_not_start(line);
        }
        if let Some((program, said)) = line.split_once(": ")
            && let Some(program) = program.rsplit('/').next()
            && program.starts_with("python")
            && !program.contains(' ')
            && ["No module named", "can't open file"].iter().any(|fault| said.contains(fault))
        {
            tally.could_not_start(line);
        }
        Ok(())
    }

    fn end_of_output(&mut self, _: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        // Whatever else the tests printed, they ran.
        tally.symptom.take_if(|_| self.unittest_failed);
        Ok(())
    }

    /// The plugin leaves a copy of each report that the proof asked pytest for.
    fn repeated_reports(&self, command: &Finished<'_>) -> Result<Vec<PathBuf>> {
        match self.edition >= Edition::SECOND {
            true => left_by_plugin(command, "repeated"),
            false => Ok(Vec::new()),
        }
    }

    /// The first edition's plugin leaves a report for each call, and beside it the call's root folder.
    fn reports(&self, command: &Finished<'_>) -> Result<Vec<ReportFile>> {
        let mut reports = Vec::new();
        for path in left_by_plugin(command, "xml")? {
            let note = path.with_extension("root");
            let read = files::open_regular(&note).and_then(|file| files::read_up_to(file, 4096));
            let root = files::if_present(read).cannot("read", &note)?.unwrap_or_default();
            let base = RepoPath::below(command.locator.root(), OsStr::from_bytes(&root).as_ref());
            reports.push(ReportFile { path, base: base.unwrap_or_default() });
        }
        Ok(reports)
    }

    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        base: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<()> {
        // A module that could not be imported, or that skipped itself, is a case named after it.
        for entry in entries.iter_mut().filter(|it| it.case.message.starts_with("collection ")) {
            if entry.case.class.is_empty() {
                *entry = Entry::in_class(entry.case.clone(), &entry.name, base, locator)?;
            }
            entry.stand_for_class();
            if entry.case.outcome == Outcome::Failed {
                entry.kind = Kind::Unloaded;
            }
        }
        // pytest writes a further case for a failed teardown, and a passing one for each rerun.
        let is_pytests = entries.iter().all(|entry| entry.case.suites == ["pytest"]);
        if self.edition >= Edition::SECOND && is_pytests {
            keep_one_case_a_test(entries);
        }
        Ok(())
    }

    fn finish(&mut self, command: &Finished<'_>, tally: &mut Tally) -> Result<()> {
        if !left_by_plugin(command, "unfinished")?.is_empty() {
            tally.did_not_finish("pytest", command.exit_code);
        }
        Ok(())
    }
}

fn left_by_plugin(command: &Finished<'_>, extension: &str) -> Result<Vec<PathBuf>> {
    let mut found = files::list(&command.dir.join("pytest"))?;
    found.retain(|file| file.extension() == Some(OsStr::new(extension)));
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::report::read_sample;

    #[test]
    fn a_report_of_pytests_has_one_case_a_test_from_the_second_edition_on() {
        let case = |inside| format!("<testcase classname='a' name='t'>{inside}</testcase>");
        for (cases, first, second) in [
            (["<failure/>", "<error/>"], (0, 2, 0), (0, 1, 0)),
            (["", "<failure/>"], (1, 1, 0), (0, 1, 0)),
            (["<failure/>", ""], (1, 1, 0), (0, 1, 0)),
            (["", "<skipped/>"], (1, 0, 1), (0, 0, 1)),
            (["", ""], (2, 0, 0), (1, 0, 0)),
        ] {
            let xml = format!("<testsuite name='pytest'>{}</testsuite>", cases.map(case).concat());
            for (edition, expected) in [(Edition::FIRST, first), (Edition::SECOND, second)] {
                let test = &read_sample(edition, &["a.py"], &xml).results.unwrap().tests["a.py::t"];
                assert_eq!((test.passed, test.failed, test.skipped), expected, "{cases:?}");
            }
        }
    }

    #[test]
    fn a_module_named_like_a_hook_steers_only_seals_that_use_the_hook() {
        for (path, first) in [("spike_seal_pytest.py", true), ("src/spike_seal_events.py", false)] {
            assert_eq!(
                (steers(path, Edition::FIRST), steers(path, Edition::SECOND)),
                (first, true)
            );
        }
    }
}
