//! A first guess at the proof, from the files that mark each kind of project.

use std::path::Path;

use crate::text::shell_word;
use crate::{files, process};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Suggestion {
    pub language: &'static str,
    pub proof: String,
    /// An ignored folder of dependencies that the proof needs.
    pub borrow: Option<&'static str>,
}

/// `frozen` are the tests that the user named, relative to `dir`.
pub fn suggest(dir: &Path, frozen: &[String]) -> Option<Suggestion> {
    let has = |name: &str| dir.join(name).exists();
    let named = |extensions: &[&str]| -> Vec<&String> {
        frozen
            .iter()
            .filter(|path| {
                dir.join(path).is_file()
                    && extensions.iter().any(|extension| path.ends_with(extension))
            })
            .collect()
    };
    let plain =
        |language, proof: &str| Suggestion { language, proof: proof.to_owned(), borrow: None };
    let python_tests: Vec<&String> = named(&[".py"])
        .into_iter()
        .filter(|path| {
            path.rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with("test") || name.ends_with("_test.py"))
        })
        .collect();
    if !python_tests.is_empty() {
        Some(python(dir, &python_tests))
    } else if has("Cargo.toml") {
        Some(plain("Rust", "cargo test"))
    } else if has("go.mod") {
        Some(plain("Go", "go test -v -count=1 ./..."))
    } else if has("pom.xml") {
        Some(plain("Maven", "mvn -B test -Dmaven.test.failure.ignore=true"))
    } else if ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini"]
        .into_iter()
        .any(has)
    {
        Some(python(dir, &[]))
    } else if has("package.json") {
        Some(node(dir))
    } else {
        let holds_python = |folder: &str| {
            files::list(&dir.join(folder))
                .iter()
                .flatten()
                .any(|file| file.extension().is_some_and(|extension| extension == "py"))
        };
        [".", "tests", "test", "src"].into_iter().any(holds_python).then(|| python(dir, &[]))
    }
}

fn python(dir: &Path, tests: &[&String]) -> Suggestion {
    let borrow =
        [".venv", "venv"].into_iter().find(|venv| dir.join(venv).join("pyvenv.cfg").exists());
    let on_path = if process::on_path("python").is_some() { "python" } else { "python3" };
    let python = borrow.map_or(on_path.to_owned(), |venv| format!("{venv}/bin/python"));
    let tests: String = tests
        .iter()
        .map(|path| {
            format!(
                " {}",
                shell_word(&if path.starts_with('-') {
                    format!("./{path}")
                } else {
                    path.to_string()
                })
            )
        })
        .collect();
    Suggestion { language: "Python", proof: format!("{python} -m pytest -q{tests}"), borrow }
}

/// An agent or a person runs the proof too, and then no report is asked for.
fn node(dir: &Path) -> Suggestion {
    let manifest = files::read_typed(&dir.join("package.json")).unwrap_or_default();
    let proof = if manifest.contains("\"vitest\"") {
        r#"npx --no-install vitest run --reporter=default --reporter=junit --outputFile.junit="${SPIKE_SEAL_JUNIT:-/dev/null}""#
    } else if manifest.contains("\"jest-junit\"") {
        r#"JEST_JUNIT_OUTPUT_FILE="${SPIKE_SEAL_JUNIT:-/dev/null}" npx --no-install jest --reporters=default --reporters=jest-junit"#
    } else if manifest.contains("\"mocha\"") {
        r#"npx --no-install mocha --reporter xunit --reporter-option output="${SPIKE_SEAL_JUNIT-}""#
    } else if manifest.contains("\"jest\"") {
        "npm test"
    } else {
        r#"node --test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination="${SPIKE_SEAL_JUNIT:-/dev/null}""#
    };
    Suggestion {
        language: "Node",
        proof: proof.to_owned(),
        borrow: dir.join("node_modules").is_dir().then_some("node_modules"),
    }
}
