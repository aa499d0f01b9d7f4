//! The Python that a project's tests run in, and the ignored files that they need.

use std::path::Path;
use std::time::Duration;

use crate::process::{self, Job};
use crate::progress::Silent;
use crate::runners::survey::{Survey, argument, has_extension};
use crate::text::shell_word;
use crate::{RepoPath, Result, files};

/// A project's Python, and what a room needs in order to have it.
#[derive(Default)]
pub struct Environment {
    /// Shell text that starts it, from the project's folder.
    pub python: String,
    /// An assignment to put before it, so that a program which a test starts is the environment's.
    pub activation: String,
    /// Whether it is the project's own, and not just the one on `PATH`.
    pub is_own: bool,
    pub borrow: Vec<RepoPath>,
    /// The command that makes it, if it does not exist yet.
    pub setup: Option<String>,
    pub read: Vec<String>,
}

/// Whether this is a compiled module.
pub fn is_extension(path: &RepoPath) -> bool {
    let name = String::from_utf8_lossy(path.name());
    name.ends_with(".so") && [".cpython-", ".abi3", ".pypy"].iter().any(|tag| name.contains(tag))
}

impl Environment {
    /// Takes the first of: a virtual environment in the checkout, the active one, Poetry's, one that
    /// tox or nox has made, one that uv, Poetry or tox can make, and the Python on `PATH`.
    pub fn find(survey: &Survey<'_>, folder: &RepoPath) -> Result<Self> {
        let has = |name: &str| survey.nearest(&[name]).is_some();
        let plain = if process::on_path("python").is_some() { "python" } else { "python3" };
        let plain = Self { python: plain.to_owned(), ..Self::default() };
        let borrowed = |venv: RepoPath| Self {
            python: argument(&venv.join("bin/python"), folder),
            activation: format!("PATH=\"$PWD\"/{}:$PATH ", argument(&venv.join("bin"), folder)),
            is_own: true,
            borrow: vec![venv],
            ..Self::default()
        };
        let around: Vec<RepoPath> = survey.upwards().filter(|it| folder.is_within(it)).collect();
        let is_venv = |venv: &RepoPath| survey.has(&venv.join("pyvenv.cfg"));
        let active = std::env::var_os("VIRTUAL_ENV").map(|it| files::resolve(it.as_ref()));
        let active_here = active.as_ref().and_then(|it| RepoPath::below(survey.root, it));
        let usual = around.iter().flat_map(|above| [".venv", "venv"].map(|name| above.join(name)));
        let others = survey.ignored.iter().filter(|it| around.contains(&it.parent())).cloned();
        if let Some(venv) = active_here.into_iter().chain(usual).chain(others).find(is_venv) {
            return Ok(borrowed(venv));
        }
        if active.is_some() {
            return Ok(plain);
        }
        let uses_poetry = has("poetry.lock") && process::on_path("poetry").is_some();
        if uses_poetry && let Some(venv) = poetrys(survey, folder)? {
            let python = shell_word(&format!("{venv}/bin/python"));
            let activation = format!("PATH={}:$PATH ", shell_word(&format!("{venv}/bin")));
            let read = vec![venv];
            return Ok(Self { python, activation, is_own: true, read, ..Self::default() });
        }
        for made in around.iter().flat_map(|above| [".tox", ".nox"].map(|name| above.join(name))) {
            let inside = survey.children(&made)?.into_iter().rev();
            let has_pytest =
                |venv: &RepoPath| is_venv(venv) && survey.has(&venv.join("bin/pytest"));
            if let Some(venv) = inside.into_iter().find(has_pytest) {
                return Ok(borrowed(venv));
            }
        }
        let made = |venv: &RepoPath, setup: &str| Self {
            borrow: Vec::new(),
            setup: Some(setup.to_owned()),
            ..borrowed(venv.clone())
        };
        let lock = survey.nearest(&["uv.lock", "poetry.lock"]);
        let venv = lock.unwrap_or_else(|| folder.clone()).join(".venv");
        let tox = folder.join(".tox/py");
        let is_ignored = |venv: &RepoPath| (survey.is_ignored)(&venv.join("pyvenv.cfg"));
        let uses_tox = (has("tox.ini") || has("tox.toml")) && process::on_path("tox").is_some();
        Ok(if has("uv.lock") && process::on_path("uv").is_some() && is_ignored(&venv)? {
            made(&venv, &format!("uv sync --frozen --quiet{}", test_dependencies(survey, folder)))
        } else if uses_poetry && is_ignored(&venv)? {
            made(&venv, "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --quiet")
        } else if uses_tox && is_ignored(&tox)? && !plain.can_import("pytest", survey, folder)? {
            made(&tox, "tox -q -e py --notest")
        } else {
            plain
        })
    }

    /// An environment that is yet to be made is taken to have what the project asks for.
    pub fn can_import(&self, module: &str, survey: &Survey<'_>, folder: &RepoPath) -> Result<bool> {
        let ask = format!("import importlib.util as u, sys; sys.exit(not u.find_spec('{module}'))");
        let command = format!("{} -B -c {}", self.python, shell_word(&ask));
        Ok(self.setup.is_some() || output_of(&command, &folder.under(survey.root))?.is_some())
    }

    /// The command that compiles the project's extension modules in place, if it has any.
    pub fn build(&self, survey: &Survey<'_>, folder: &RepoPath) -> Result<Option<String>> {
        let script = survey.read(&folder.join("setup.py"));
        let is_built = survey.ignored.iter().any(|it| it.is_within(folder) && is_extension(it));
        let python = &self.python;
        Ok(if !is_built {
            None
        } else if script.is_some() && self.can_import("setuptools", survey, folder)? {
            // setuptools does not notice that a header has changed.
            let is_source =
                |it: &RepoPath| has_extension(it, &["py", "c", "pyx", "md", "rst", "txt"]);
            let force = if survey.allowed.iter().all(is_source) { "" } else { " --force" };
            Some(format!("{python} setup.py -q build_ext --inplace{force}"))
        } else if self.borrow.is_empty() {
            // An install would change an environment that is the user's own.
            None
        } else if self.can_import("pip", survey, folder)? {
            Some(format!("{python} -m pip install -q --no-deps -e ."))
        } else {
            Some(format!("uv pip install -q --python {python} --no-deps -e ."))
        })
    }
}

/// The ignored modules that a build has written into the project's packages, such as `_version.py`.
pub fn generated(survey: &Survey<'_>, folder: &RepoPath) -> Vec<RepoPath> {
    let is_generated = |path: &&RepoPath| {
        let name = String::from_utf8_lossy(path.name()).to_lowercase();
        let is_version = name.contains("version") || name.contains("about");
        let is_module = has_extension(path, &["py"]) || !name.contains('.');
        path.is_within(folder) && is_version && is_module && path.under(survey.root).is_file()
    };
    survey.ignored.iter().filter(is_generated).cloned().collect()
}

/// uv's flag for the group or the extra that has pytest, unless that is `dev`, which it takes anyway.
fn test_dependencies(survey: &Survey<'_>, folder: &RepoPath) -> String {
    let manifest = survey.read(&folder.join("pyproject.toml")).unwrap_or_default();
    let manifest: toml::Table = manifest.parse().unwrap_or_default();
    let extras = manifest.get("project").and_then(|it| it.get("optional-dependencies"));
    let found = [("group", manifest.get("dependency-groups")), ("extra", extras)]
        .into_iter()
        .find_map(|(flag, lists)| {
            let (name, _) = lists?
                .as_table()?
                .iter()
                .find(|(_, list)| list.to_string().contains("\"pytest"))?;
            Some(format!(" --{flag} {}", shell_word(name)))
        });
    found.filter(|flag| flag != " --group dev").unwrap_or_default()
}

/// Succeeds where something is installed beyond what every new environment has.
const IS_FILLED: &str = "import importlib.metadata as m, sys; \
    sys.exit(all(d.metadata['Name'] in ('pip', 'setuptools', 'wheel') for d in m.distributions()))";

/// The environment that Poetry keeps for this project outside it. `poetry lock` leaves an empty one.
fn poetrys(survey: &Survey<'_>, folder: &RepoPath) -> Result<Option<String>> {
    let said = output_of("poetry env info --path", &folder.under(survey.root))?.unwrap_or_default();
    let is_venv =
        |line: &&str| line.starts_with('/') && Path::new(line).join("pyvenv.cfg").exists();
    let Some(venv) = said.lines().map(str::trim).find(is_venv) else { return Ok(None) };
    let ask = format!("{}/bin/python -I -B -c {}", shell_word(venv), shell_word(IS_FILLED));
    Ok(output_of(&ask, survey.root)?.map(|_| venv.to_owned()))
}

/// What a command prints, if it succeeds.
fn output_of(command: &str, dir: &Path) -> Result<Option<String>> {
    let mut output = Vec::new();
    let job = Job::shell(command, dir).timeout(Some(Duration::from_secs(30)));
    let ended = job.run(&mut output, &Silent)?;
    Ok(ended.succeeded().then(|| String::from_utf8_lossy(&output).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uv_is_asked_for_the_list_that_has_pytest() {
        for (manifest, expected) in [
            ("[project.optional-dependencies]\ndocs = ['a']\ntest = ['pytest>8']", " --extra test"),
            ("[dependency-groups]\ntests = ['pytest']", " --group tests"),
            ("[dependency-groups]\ndev = ['pytest']", ""),
            ("not TOML", ""),
        ] {
            let (top, here) = (tempfile::tempdir().unwrap(), &RepoPath::root());
            files::write(&top.path().join("pyproject.toml"), manifest).unwrap();
            let survey = Survey {
                root: top.path(),
                here,
                start: here.clone(),
                frozen: &[],
                tests: Vec::new(),
                allowed: &[],
                ignored: &[],
                is_ignored: &|_| Ok(false),
                committed: &|_| Ok(String::new()),
            };
            assert_eq!(test_dependencies(&survey, here), expected);
        }
    }
}
