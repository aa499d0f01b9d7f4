//! One pass over a command's output, in bounded memory, for runners that write no report file.

use std::io::{BufRead, BufReader, Read};

use super::{Locator, cargo::Cargo, go::Go, maven::Maven, symptoms};
use crate::envelope::{Results, Unloaded};
use crate::error::Context;
use crate::{Result, text};

/// Longer lines are read in pieces.
const MAX_LINE_BYTES: u64 = 16 << 10;
/// Past this many tests, output is noise or an attack, and the rest is not read.
const MAX_TESTS: usize = 250_000;

const CUT_SHORT: &[&str] = &["! stopping after ", "! Interrupted: "];
const CONFTEST: &str = "ImportError while loading conftest";

#[derive(Debug, Default)]
pub struct Said {
    pub results: Option<Results>,
    pub symptom: Option<String>,
    pub absence: Option<String>,
    /// Maven or Gradle ran, and leave their reports in the tree.
    pub jvm_build: bool,
    pub cut_short: bool,
}

pub fn read(output: impl Read, locator: &Locator<'_>) -> Result<Said> {
    let mut tests_failed = false;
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
        let quoted = || text::shorten(line.trim(), 200);
        said.symptom = said.symptom.or_else(|| symptoms::is_symptom(line).then(quoted));
        said.absence = said.absence.or_else(|| symptoms::speaks_of_absence(line).then(quoted));
        said.cut_short |= line.starts_with('!') && CUT_SHORT.iter().any(|sign| line.contains(sign));
        tests_failed |= symptoms::is_failed_run(line);
        if line.starts_with(CONFTEST) {
            results.unloaded.insert(Unloaded { name: "conftest.py".to_owned(), file: None });
            results.cut_short = true;
        }
        if results.tests.len() + results.unloaded.len() + cargo.pending() + go.pending() > MAX_TESTS
        {
            results.cut_short = true;
            break;
        }
        bytes.clear();
    }
    let any_runner = [cargo.finish(&mut results), go.finish(&mut results)].contains(&true);
    said.symptom.take_if(|_| tests_failed);
    said.jvm_build = maven.seen;
    said.results = (any_runner || results != Results::default()).then_some(results);
    Ok(said)
}
