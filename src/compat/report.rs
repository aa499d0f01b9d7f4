//! `proof::report`, which reads as the first edition does.

use std::io::Read;
use std::path::Path;

use crate::Result;
use crate::format::Edition;
use crate::process::Env;
use crate::room::Origins;
use crate::runners::report::{self, Locator, Readers, Results, Tally, Traces};
use crate::runners::setup::{self, Launch};

/// What one command's runners said.
#[derive(Debug, Default)]
pub struct Report {
    /// `None` where only the exit code is known.
    pub results: Option<Results>,
    /// A line of output which shows that a runner could not do its job.
    pub symptom: Option<String>,
    /// A line of output about a package, program or file that could not be found.
    pub absence: Option<String>,
    /// Why a report could not be read. Such a command is never green.
    pub malformed: Option<String>,
}

impl Report {
    pub(super) fn of(
        report::Report { results, symptom, absence, malformed, .. }: report::Report,
    ) -> Self {
        Self { results, symptom, absence, malformed }
    }

    pub(super) fn to_current(&self) -> report::Report {
        report::Report {
            results: self.results.clone(),
            symptom: self.symptom.clone(),
            absence: self.absence.clone(),
            malformed: self.malformed.clone(),
            ..Default::default()
        }
    }
}

/// The folder that one command's reports go to.
pub struct Collector(report::Collector);

impl Collector {
    /// Makes `dir`, and sets up `env` for a command that runs in `root`.
    pub fn new(
        dir: &Path,
        helpers: &Path,
        origins: Origins<'_>,
        root: &Path,
        env: &mut Env,
    ) -> Result<Self> {
        let other_copies: Vec<&Path> = origins.iter().collect();
        let launch = &mut Launch { root, other_copies: &other_copies, helpers, env };
        setup::redirect(launch)?;
        report::Collector::new(dir, launch, Edition::FIRST).map(Self)
    }

    /// Calls `run`, saving each report before it can be overwritten.
    pub fn watching<T>(&self, run: impl FnOnce() -> T) -> T {
        self.0.watching(run)
    }

    pub fn finish(self, traces: &Traces<'_>) -> Result<Report> {
        self.0.finish(traces).map(Report::of)
    }
}

/// What a command's output says by itself.
#[derive(Debug, Default)]
pub struct LogSummary {
    pub results: Option<Results>,
    pub symptom: Option<String>,
    pub absence: Option<String>,
    /// Maven or Gradle ran, and leave their reports in the tree.
    pub jvm_build: bool,
    /// pytest said that it stopped early.
    pub cut_short: bool,
}

pub fn read_log(output: impl Read, locator: &Locator<'_>) -> Result<LogSummary> {
    let (mut readers, mut tally) = (Readers::new(Edition::FIRST), Tally::default());
    readers.read_output(output, locator, &mut tally)?;
    let cut_short = tally.stopped_early;
    let report::Report { results, symptom, absence, .. } = tally.into_report();
    Ok(LogSummary { results, symptom, absence, jvm_build: readers.reports_in_tree(), cut_short })
}

pub mod junit {
    use super::{Edition, Locator, Readers, Result, Results, Tally};
    use crate::RepoPath;
    pub use crate::runners::report::junit::{TestCase as Case, parse};

    /// Adds the cases to `results`. `base` is the folder that the runner took as its root.
    pub fn record(
        cases: &[Case],
        base: &RepoPath,
        locator: &Locator<'_>,
        results: &mut Results,
    ) -> Result<()> {
        let entries = Readers::new(Edition::FIRST).read_junit(cases, base, locator)?;
        let mut tally = Tally::default();
        tally.results = std::mem::take(results);
        entries.into_iter().for_each(|entry| entry.add_to(&mut tally));
        *results = tally.results;
        Ok(())
    }
}
