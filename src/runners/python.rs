//! Python: pytest and unittest.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::ecosystem::{Ecosystem, Finished, Launch, Reader, ReportFile};
use super::report::{Entry, Kind, Locator, Outcome, Tally};
use super::survey::{Suggestion, Survey, argument, has_extension};
use crate::error::Context;
use crate::format::Edition;
use crate::process::{self, prepend};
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
    package_folders: &["site-packages"],
    variables: &["VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "PYTHONUSERBASE"],
    versions: &[
        ("python", "--version"),
        ("python3", "--version"),
        ("pytest", "--version"),
        ("uv", "--version"),
    ],
    is_test,
    suggest,
    adapt_borrowed: wrap_virtual_environment,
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
    reader: |_| Some(Box::<Python>::default()),
    ..Ecosystem::DEFAULT
};

/// The files that pytest takes its settings from.
const PYTEST_CONFIG: &[&str] = &[
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];

/// Whether pytest would take this folder as the project's root.
fn is_pytest_root(folder: &Path) -> bool {
    PYTEST_CONFIG.iter().chain(&["setup.py"]).any(|name| folder.join(name).exists())
}

/// Modules that would be imported in place of the runner, from a folder on its path.
const RUNNER_MODULES: &[&str] =
    &["pytest", "_pytest", "pluggy", "py", "iniconfig", "unittest", "spike_seal_pytest"];
const IMPORT_ROOTS: &[&str] = &["src/", "lib/", "tests/", "test/"];

fn steers(path: &str, _: Edition) -> bool {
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
        || RUNNER_MODULES.iter().any(replaces)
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

fn is_test(path: &RepoPath) -> bool {
    has_extension(path, &["py"])
        && (path.name().starts_with(b"test") || path.name().ends_with(b"_test.py"))
}

fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let project = survey.upwards().find(|folder| is_pytest_root(&folder.under(survey.root)));
    let Some(folder) = project.or_else(|| (!survey.tests.is_empty()).then(RepoPath::root)) else {
        return Ok(None);
    };
    let mut environments = [".venv", "venv"].into_iter().map(|name| folder.join(name));
    let venv = environments.find(|venv| survey.has(&venv.join("pyvenv.cfg")));
    let python = match &venv {
        Some(venv) => argument(&venv.join("bin/python"), &folder),
        None if process::on_path("python").is_some() => "python".to_owned(),
        None => "python3".to_owned(),
    };
    let tests: String =
        survey.named_tests().map(|test| format!(" {}", argument(test, &folder))).collect();
    let suggestion = Suggestion::new("Python", folder, format!("{python} -m pytest -q{tests}"));
    Ok(Some(Suggestion { borrow: venv.into_iter().collect(), ..suggestion }))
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

/// Adds our pytest plugin, and flags that still give a report where plugins are turned off.
fn instrument(launch: &mut Launch<'_>, dir: &Path, _: Edition) -> Result<()> {
    for (name, content) in [
        ("spike_seal_pytest.py", include_str!("python/spike_seal_pytest.py")),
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

/// If `lent` is a link to a virtual environment, puts a copy in its place whose programs keep our
/// folder on `PYTHONPATH`. A proof that calls them by path and sets that variable would lose it.
fn wrap_virtual_environment(lent: &Path) -> Result<()> {
    let real = files::resolve(lent);
    if !lent.is_symlink() || !real.join("pyvenv.cfg").is_file() {
        return Ok(());
    }
    files::remove(lent)?;
    let inside = files::list(&real)?.into_iter().filter(|entry| !entry.ends_with("bin"));
    for entry in inside.chain(files::list(&real.join("bin"))?) {
        let twin = lent.join(entry.strip_prefix(&real).unwrap_or(&entry));
        let quoted = |path: &Path| shell_word(&path.to_string_lossy());
        match twin.strip_prefix(lent).ok().and_then(Path::to_str).unwrap_or_default() {
            "bin/activate" => files::write(
                &twin,
                format!(". {}\nPATH={}:$PATH\n", quoted(&entry), quoted(&lent.join("bin"))),
            )?,
            "bin/python" | "bin/python3" | "bin/pytest" => {
                let keep = r#"[ -z "${SPIKE_SEAL_SITE-}" ] || export PYTHONPATH="$SPIKE_SEAL_SITE${PYTHONPATH:+:$PYTHONPATH}""#;
                files::write(
                    &twin,
                    format!("#!/bin/sh\n{keep}\nexec {} \"$@\"\n", quoted(&entry)),
                )?;
                files::set_mode(&twin, 0o755)?;
            }
            _ => files::link(&entry, &twin)?,
        }
    }
    Ok(())
}

#[derive(Default)]
struct Python {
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

    /// The plugin leaves a report for each call, and beside it the call's root folder.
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
