//! Every ecosystem's reader, and one pass over a command's output in bounded memory.

use std::io::{BufRead, BufReader, Read};

use super::entry::Entry;
use super::junit::TestCase;
use super::locate::Locator;
use super::tally::{Tally, quote};
use crate::error::Context;
use crate::format::Edition;
use crate::runners::ecosystem::Reader;
use crate::runners::known_to;
use crate::{RepoPath, Result, text};

/// Longer lines are read in pieces.
const MAX_LINE_BYTES: u64 = 16 << 10;
/// Past this many tests, output is noise or an attack, and the rest is not read.
pub const MAX_TESTS: usize = 250_000;

/// The readers for one command.
pub struct Readers {
    edition: Edition,
    pub all: Vec<Box<dyn Reader>>,
}

impl Readers {
    pub fn new(edition: Edition) -> Self {
        let all = known_to(edition).filter_map(|ecosystem| (ecosystem.reader)(edition));
        Self { edition, all: all.collect() }
    }

    /// Shows each reader the words of some shell text.
    pub fn read_commands(&mut self, shell_text: &str) {
        let code = shell_text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words = code.flat_map(|line| line.split(|c| " \t;&|()'\"".contains(c)));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        self.all.iter_mut().for_each(|reader| reader.command_words(&words));
    }

    /// Shows each line of `output` to each reader.
    pub fn read_output(
        &mut self,
        output: impl Read,
        locator: &Locator<'_>,
        tally: &mut Tally,
    ) -> Result<()> {
        let cannot_start: Vec<_> = known_to(self.edition).flat_map(|it| it.cannot_start).collect();
        let absences: Vec<_> = known_to(self.edition).flat_map(|it| it.absences).collect();
        let (mut output, mut bytes) = (BufReader::with_capacity(1 << 16, output), Vec::new());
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
            self.all.iter_mut().try_for_each(|reader| reader.line(line, locator, tally))?;
            if cannot_start.iter().any(|start| line.starts_with(*start)) {
                tally.could_not_start(line);
            }
            if tally.absence.is_none() && absences.iter().any(|absence| line.contains(*absence)) {
                tally.absence = Some(quote(line));
            }
            let pending: usize = self.all.iter().map(|reader| reader.pending()).sum();
            if tally.results.tests.len() + tally.results.unloaded.len() + pending > MAX_TESTS {
                tally.results.cut_short = true;
                break;
            }
            bytes.clear();
        }
        self.all.iter_mut().try_for_each(|reader| reader.end_of_output(locator, tally))
    }

    /// Whether a runner ran that leaves its reports in the tree.
    pub fn reports_in_tree(&self) -> bool {
        self.all.iter().any(|reader| reader.reports_in_tree())
    }

    /// Reads the cases of one JUnit report. `base` is the folder that its runner took as the root.
    pub fn read_junit(
        &mut self,
        cases: &[TestCase],
        base: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<Vec<Entry>> {
        let entries = cases.iter().map(|case| Entry::of(case.clone(), base, locator));
        let mut entries = entries.collect::<Result<_>>()?;
        self.all
            .iter_mut()
            .try_for_each(|reader| reader.read_junit(&mut entries, base, locator))?;
        Ok(entries)
    }
}

/// What the readers make of some output, in a project of these files.
#[cfg(test)]
pub fn read_sample(edition: Edition, project: &[&str], output: &str) -> super::tally::Report {
    let list = || project.iter().map(RepoPath::new).collect();
    let (locator, mut tally) = (Locator::new("/room".as_ref(), &list), Tally::default());
    let mut readers = Readers::new(edition);
    match super::junit::parse(output.as_bytes()) {
        Ok(Some(cases)) => {
            let entries = readers.read_junit(&cases, &RepoPath::root(), &locator).unwrap();
            entries.into_iter().for_each(|entry| entry.add_to(&mut tally));
        }
        _ => readers.read_output(output.as_bytes(), &locator, &mut tally).unwrap(),
    }
    tally.into_report()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_that_could_not_start_is_told_from_tests_that_failed() {
        for (output, expected) in [
            ("/usr/bin/python3: No module named pytest", true),
            ("spike_seal/prove.sh: line 9: jest: command not found", true),
            ("make: *** No rule to make target 'test'.  Stop.", true),
            ("AssertionError: not found", false),
            ("sh: 1: tool: not found\nFAILED (failures=1)", false),
        ] {
            let report = read_sample(Edition::CURRENT, &[], output);
            assert_eq!(report.symptom.is_some(), expected, "{output}");
        }
    }
}
