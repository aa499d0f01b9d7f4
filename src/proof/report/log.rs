//! One pass over a command's output, in bounded memory, for runners that write no report file.

use std::io::{BufRead, BufReader, Read};

use aho_corasick::AhoCorasick;

use super::{Locator, cargo::Cargo, go::Go, maven::Maven};
use crate::envelope::{Results, Unloaded};
use crate::error::Context;
use crate::{Result, text};

/// Longer lines are read in pieces.
const MAX_LINE_BYTES: u64 = 16 << 10;
/// Past this many tests, output is noise or an attack, and the rest is not read.
const MAX_TESTS: usize = 250_000;

/// Signs that a runner never got as far as the tests.
const SYMPTOMS: &[&str] = &[
    "command not found",
    ": not found",
    "No module named pytest",
    "No module named 'pytest'",
    "can't open file",
    "ERROR: usage:",
    "unrecognized arguments",
    "ERROR: file or directory not found",
    "ERROR: not found:",
    "no tests ran",
    "Ran 0 tests",
    "NO TESTS RAN",
    "Missing script:",
    "No tests found",
    "No test files found",
    "Could not find '",
    "bad option:",
    "No rule to make target",
    "No targets specified",
    "error: no test target",
    "error: could not find `Cargo.toml`",
    "error: failed to ",
    "error: no matching package",
    "error: unexpected argument",
    "error: no such command",
    "error: package ID specification",
    "error: rustup could not",
    "go: cannot find main module",
    "go.mod file not found",
    "flag provided but not defined",
    "does not contain main module",
    "BUILD FAILURE",
];
const MISSING_MODULE: &[&str] = &["No module named", "Cannot find module", "Cannot find package"];
const CUT_SHORT: &[&str] = &["! stopping after ", "! Interrupted: "];
const CONFTEST: &str = "ImportError while loading conftest";

#[derive(Debug, Default)]
pub struct Said {
    pub results: Option<Results>,
    pub symptom: Option<String>,
    pub missing_module: Option<String>,
    /// Maven or Gradle ran, and leave their reports in the tree.
    pub jvm_build: bool,
    pub cut_short: bool,
}

pub fn read(output: impl Read, locator: &Locator<'_>) -> Result<Said> {
    let signs: Vec<&str> = [SYMPTOMS, MISSING_MODULE, CUT_SHORT, &[CONFTEST]].concat();
    let mut finder = None;
    let mut output = BufReader::with_capacity(1 << 16, output);
    let (mut cargo, mut go, mut maven) = (Cargo::default(), Go::default(), Maven::default());
    let (mut said, mut results, mut bytes) = (Said::default(), Results::default(), Vec::new());
    while output
        .by_ref()
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut bytes)
        .context("cannot read the log")?
        > 0
    {
        let decoded = String::from_utf8_lossy(&bytes);
        let line =
            if bytes.contains(&0x1b) { text::plain(&decoded) } else { decoded.as_ref().into() };
        let line = line.trim_end();
        cargo.read(line, locator, &mut results)?;
        go.read(line, locator, &mut results)?;
        maven.read(line, locator, &mut results)?;
        let finder = match &mut finder {
            Some(finder) => finder,
            None => finder.insert(AhoCorasick::new(&signs).context("cannot read the log")?),
        };
        for sign in finder.find_overlapping_iter(line).map(|hit| signs[hit.pattern().as_usize()]) {
            if MISSING_MODULE.contains(&sign) {
                said.missing_module.get_or_insert_with(|| text::shorten(line.trim(), 200));
            }
            said.cut_short |= CUT_SHORT.contains(&sign) && line.starts_with('!');
            if sign == CONFTEST && line.starts_with(CONFTEST) {
                results.unloaded.insert(Unloaded { name: "conftest.py".to_owned(), file: None });
                results.cut_short = true;
            } else if SYMPTOMS.contains(&sign) {
                said.symptom.get_or_insert_with(|| text::shorten(line.trim(), 200));
            }
        }
        if results.tests.len() + results.unloaded.len() + cargo.pending() + go.pending() > MAX_TESTS
        {
            results.cut_short = true;
            break;
        }
        bytes.clear();
    }
    let any_runner = [cargo.finish(&mut results), go.finish(&mut results)].contains(&true);
    said.jvm_build = maven.seen;
    said.results = (any_runner || results != Results::default()).then_some(results);
    Ok(said)
}
