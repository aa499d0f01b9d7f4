//! JavaScript and TypeScript: Jest, Vitest, Mocha, node:test, tape and AVA.

use super::ecosystem::{Ecosystem, Reader};
use super::report::{Entry, Kind, Locator, Outcome};
use super::survey::{Suggestion, Survey, has_extension};
use crate::{RepoPath, Result, files, text};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &[
        "package.json",
        ".npmrc",
        ".yarnrc*",
        ".pnpmfile.cjs",
        ".nvmrc",
        "node.config.json",
        "jest.config.*",
        "jest.setup.*",
        "vitest.config.*",
        "vitest.workspace.*",
        "vitest.setup.*",
        "vite.config.*",
        ".mocharc*",
        "babel.config.*",
        ".babelrc*",
        "karma.conf.*",
        "playwright.config.*",
        "ava.config.*",
        "bunfig.toml",
        "deno.json*",
    ],
    configurable: &["jest", "vitest", "mocha"],
    inherited_config: &[&["package.json"]],
    package_folders: &["node_modules"],
    variables: &["NVM_DIR", "VOLTA_HOME"],
    versions: &[("node", "--version"), ("npm", "--version")],
    is_test: |path| has_extension(path, EXTENSIONS),
    suggest,
    cannot_start: &[
        "npm error Missing script:",
        "npm ERR! Missing script:",
        "No tests found",
        "No test files found",
        "Could not find '",
        "node: bad option:",
    ],
    absences: &["Cannot find module", "Cannot find package", "ENOENT"],
    reader: |_| Some(Box::new(Node)),
    searched: EXTENSIONS,
    ..Ecosystem::DEFAULT
};

const EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "ts", "mts", "cts", "jsx", "tsx"];

fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let Some(folder) = survey.nearest(&["package.json"]) else { return Ok(None) };
    let manifest = survey.read(&folder.join("package.json")).unwrap_or_default();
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
    let borrow = Some(folder.join("node_modules")).filter(|packages| survey.has(packages));
    Ok(Some(Suggestion {
        borrow: borrow.into_iter().collect(),
        ..Suggestion::new("Node", folder, proof)
    }))
}

struct Node;

impl Reader for Node {
    /// Node gives every test the class "test", so only its suites tell tests apart.
    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<()> {
        for entry in entries.iter_mut().filter(|entry| entry.case.class == "test") {
            if entry.name != "test" {
                entry.scope = entry.suites(locator);
            }
            // Node reports a file as a test of its own only when the file reported no tests.
            let Some(script) = script_named(entry, locator)? else { continue };
            entry.kind = match entry.case.outcome {
                Outcome::Failed if uses_node_test(locator, &script) => Kind::Unloaded,
                Outcome::Passed if uses_node_test(locator, &script) => Kind::Test(Outcome::Skipped),
                outcome => Kind::WholeFile(outcome),
            };
            (entry.name, entry.file) = (script.to_string(), Some(script));
        }
        Ok(())
    }
}

/// The script that a case outside any suite is named after, if it is.
fn script_named(entry: &Entry, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
    let extension = entry.name.rsplit_once('.').map(|(_, extension)| extension);
    let runnable = extension.is_some_and(|it| EXTENSIONS.contains(&it) && !it.ends_with('x'));
    match runnable && entry.case.suites.is_empty() {
        true => locator.file(&RepoPath::root(), &entry.name),
        false => Ok(None),
    }
}

fn uses_node_test(locator: &Locator<'_>, file: &RepoPath) -> bool {
    let content = files::read(&file.under(locator.root()), text::MAX_TYPED_BYTES);
    content.is_ok_and(|content| memchr::memmem::find(&content, b"node:test").is_some())
}
