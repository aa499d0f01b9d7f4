//! The output of `go test -v`. A package's tests count once its closing line has been printed.

use super::Locator;
use crate::envelope::{Outcome, Results, Unloaded};
use crate::{RepoPath, Result};

#[derive(Default)]
pub(super) struct Go {
    seen: bool,
    /// Without `-v` only failures are named, which is no list of tests.
    verbose: bool,
    ended: Vec<(String, Outcome)>,
    begun: usize,
    /// Test files that the compiler complained of.
    broken: Vec<RepoPath>,
}

impl Go {
    pub fn read(&mut self, line: &str, locator: &Locator<'_>, results: &mut Results) -> Result<()> {
        if line.starts_with("=== RUN   ") {
            self.verbose = true;
            self.begun += 1;
        } else if let Some((verdict, rest)) =
            line.split_once("--- ").and_then(|(_, rest)| rest.split_once(": "))
        {
            let outcome =
                [("PASS", Outcome::Passed), ("FAIL", Outcome::Failed), ("SKIP", Outcome::Skipped)]
                    .into_iter()
                    .find(|known| known.0 == verdict);
            self.ended.extend(
                outcome
                    .zip(rest.rsplit_once(" ("))
                    .map(|((_, outcome), (name, _))| (name.to_owned(), outcome)),
            );
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            self.conclude(rest, line.starts_with("FAIL"), results);
        } else if let Some((stem, _)) =
            line.split_once("_test.go:").filter(|(stem, _)| !stem.contains([' ', '\t']))
        {
            self.broken.extend(
                locator
                    .file(&RepoPath::root(), &format!("{stem}_test.go"))?
                    .filter(|file| !self.broken.contains(file)),
            );
        }
        Ok(())
    }

    fn conclude(&mut self, rest: &str, failed: bool, results: &mut Results) {
        let package = rest.split([' ', '\t']).next().unwrap_or(rest);
        let (ended, begun) = (std::mem::take(&mut self.ended), std::mem::take(&mut self.begun));
        if rest.ends_with("[build failed]") || rest.ends_with("[setup failed]") {
            let files = self
                .broken
                .drain(..)
                .map(|file| Unloaded { name: file.to_string(), file: Some(file) })
                .collect::<Vec<_>>();
            let whole = files
                .is_empty()
                .then(|| Unloaded { name: format!("the package {package}"), file: None });
            results.unloaded.extend(files.into_iter().chain(whole));
            results.cut_short = true;
        } else if self.verbose {
            self.seen = true;
            // A panic ends the package, and the tests after it never begin.
            results.cut_short |= begun > ended.len();
            if failed && ended.iter().all(|test| test.1 != Outcome::Failed) {
                results.unloaded.insert(Unloaded {
                    name: format!("the package {package}, which crashed"),
                    file: None,
                });
            }
            ended.into_iter().for_each(|(name, outcome)| {
                results.record(format!("{package}::{name}"), None, outcome)
            });
        }
    }

    pub fn pending(&self) -> usize {
        self.ended.len()
    }

    /// Says whether any package's tests were listed.
    pub fn finish(self, results: &mut Results) -> bool {
        results.cut_short |= self.seen && self.begun > 0;
        self.seen
    }
}
