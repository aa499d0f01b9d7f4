//! Making one command's runners report, and reading all that they left.

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::entry::Kind;
use super::events::{self, Events};
use super::junit::{self, MAX_REPORT_BYTES};
use super::locate::Locator;
use super::output::Readers;
use super::results::Outcome;
use super::tally::{Report, Tally};
use super::{search, watch};
use crate::error::Context;
use crate::format::Edition;
use crate::path::MAX_DEPTH;
use crate::process::{Ended, Fifo};
use crate::runners::ecosystem::{Finished, Launch, ReportFile};
use crate::runners::files::is_package_folder;
use crate::runners::{known_to, setup};
use crate::{Digest, Error, RepoPath, Result, files};

const MAX_EVENT_BYTES: usize = 256 << 20;

/// A command that has run, and what its runners reported.
#[derive(Debug, Clone)]
pub struct CommandRun {
    pub ended: Ended,
    pub report: Report,
}

/// The folder that one command's reports go to.
pub struct Collector {
    dir: PathBuf,
    edition: Edition,
    /// The file system's time when it was made.
    since: (i64, i64),
    /// Where our hooks send their events. The first edition has none.
    pipe: Option<Fifo>,
    taken: Mutex<Taken>,
    shell_text: String,
}

/// What was taken in while the command ran, and is out of its reach.
#[derive(Default)]
struct Taken {
    events: Vec<u8>,
    versions: watch::Versions,
    /// Why some of it could not be kept.
    lost: Option<Error>,
}

/// Where to look when the command has ended.
pub struct Traces<'a> {
    pub log: &'a Path,
    /// Where the command's own output begins in the log.
    pub log_offset: u64,
    pub exit_code: i32,
    pub locator: &'a Locator<'a>,
    /// Files and folders below the locator's root in which the command may have left reports.
    pub written: &'a [RepoPath],
}

impl Collector {
    /// Makes `dir`, which the command must be able to write, and has its runners report there.
    pub fn new(dir: &Path, launch: &mut Launch<'_>, edition: Edition) -> Result<Self> {
        for (variable, folder) in
            [("SPIKE_SEAL_REPORTS", "reports"), ("SPIKE_SEAL_EVENTS", "events")]
        {
            files::make_dir(&dir.join(folder))?;
            launch.env.insert(variable.into(), dir.join(folder).into());
        }
        launch.env.insert("SPIKE_SEAL_JUNIT".into(), dir.join("junit.xml").into());
        setup::instrument(launch, dir, edition)?;
        let made = dir.metadata().cannot("read", dir)?;
        let since = (made.ctime(), made.ctime_nsec());
        let pipe = dir.join("events/pipe");
        let pipe = (edition >= Edition::SECOND).then(|| {
            Fifo::make(&pipe).cannot("make the pipe", &pipe).map_err(|error| {
                error.hint("set SPIKE_SEAL_HOME to a folder on a file system that has named pipes")
            })
        });
        let (taken, shell_text) = Default::default();
        Ok(Self { dir: dir.to_owned(), edition, since, pipe: pipe.transpose()?, taken, shell_text })
    }

    /// Tells the readers what is being run, since a runner that is quiet or never reached says nothing.
    pub fn running(self, shell_text: &str) -> Self {
        Self { shell_text: shell_text.to_owned(), ..self }
    }

    /// The files that a second call of a runner would overwrite.
    fn rewritten(&self) -> Vec<PathBuf> {
        let names = known_to(self.edition).flat_map(|ecosystem| ecosystem.rewritten_reports);
        ["junit.xml"].iter().chain(names).map(|name| self.dir.join(name)).collect()
    }

    /// Calls `run`, taking in each event as it is sent and each report before it is overwritten.
    pub fn watching<T>(&self, run: impl FnOnce() -> T) -> T {
        let reports = || {
            let mut found = self.rewritten();
            if self.edition >= Edition::SECOND {
                // The folder is changing. It is searched again, strictly, at the end.
                _ = self.find_fresh_xml(&self.dir.join("reports"), 0, &mut found);
            }
            found
        };
        let ((result, events), versions) = watch::during(reports, || match &self.pipe {
            Some(pipe) => pipe.during(MAX_EVENT_BYTES, run),
            None => (run(), Ok(Vec::new())),
        });
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        match events.context("the test runners' events could not all be kept") {
            Ok(events) => taken.events.extend(events),
            Err(error) => taken.lost = Some(error),
        }
        match versions.map_err(|it| it.during("the versions of the report could not all be kept")) {
            Ok(versions) => taken.versions.extend(versions),
            Err(error) => taken.lost = Some(error),
        }
        result
    }

    /// Reads the command's output and reports.
    ///
    /// The command could write to all of them, so one that cannot be read makes the report
    /// malformed: a fail for the candidate, and not an error.
    pub fn finish(self, traces: &Traces<'_>) -> Result<Report> {
        let Traces { log, log_offset, exit_code, locator, written } = *traces;
        let mut output = files::open_regular(log).cannot("read", log)?;
        output.seek(SeekFrom::Start(log_offset)).cannot("read", log)?;
        let mut gathered = Gathered {
            command: Finished { exit_code, dir: &self.dir, locator },
            readers: Readers::new(self.edition),
            tally: Tally::default(),
            events: Events::default(),
            seen: BTreeSet::new(),
        };
        gathered.readers.read_commands(&self.shell_text);
        gathered.readers.read_output(output, locator, &mut gathered.tally)?;
        if let Err(error) = self.read_reports(&mut gathered, written) {
            gathered.tally.malformed(error.message);
        }
        let Gathered { command, mut readers, mut tally, .. } = gathered;
        search::place_by_name(&mut tally.results, locator, self.edition)?;
        for reader in &mut readers.all {
            if let Err(error) = reader.finish(&command, &mut tally) {
                tally.malformed(error.message);
            }
        }
        tally.results.cut_short |= tally.stopped_early && exit_code != 0 && tally.has_report();
        Ok(tally.into_report())
    }

    fn read_reports(&self, gathered: &mut Gathered<'_>, written: &[RepoPath]) -> Result<()> {
        let taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(error) = &taken.lost {
            return Err(error.clone());
        }
        gathered
            .add_events(&taken.events)
            .map_err(|error| error.during("the record of a test runner"))?;
        let mut reports = Vec::new();
        for reader in &mut gathered.readers.all {
            reader.reported_by_events(&gathered.events.runners);
            reader.read_records(&gathered.command, &mut gathered.tally)?;
            for report in reader.repeated_reports(&gathered.command)? {
                let bytes = read_if_present(&report).map_err(|error| error.during("a report"))?;
                gathered.seen.insert(Digest::of(&bytes));
            }
            reports.extend(reader.reports(&gathered.command)?);
        }
        let (folder, mut handed_in) = (self.dir.join("reports"), self.rewritten());
        self.find_fresh_xml(&folder, 0, &mut handed_in)?;
        let from_root = |path| ReportFile { path, base: RepoPath::root() };
        reports.extend(handed_in.into_iter().map(from_root));
        reports.iter().try_for_each(|report| gathered.add_junit(report))?;
        for (path, bytes) in &taken.versions {
            let Some(cases) = gathered.parse_once(bytes)? else { continue };
            if path.starts_with(&folder) {
                gathered.add_erased_failures(&cases)?;
            } else {
                gathered.add_cases(&cases, &RepoPath::root())?;
            }
        }
        // Beside another report they may be a test's own data, so they need only be whole.
        let are_counted = !gathered.tally.has_report() || gathered.readers.reports_in_tree();
        if !are_counted && self.edition < Edition::SECOND {
            return Ok(());
        }
        let mut left = Vec::new();
        for path in written {
            let searched =
                self.find_fresh_xml(&path.under(gathered.command.locator.root()), 0, &mut left);
            // Tests make folders that cannot be searched, and that matters only where reports are sought.
            searched.or_else(|error| if are_counted { Err(error) } else { Ok(()) })?;
        }
        // These were not handed to us, so XML of another kind is just a file, well-formed or not.
        for path in left {
            let mut head = Vec::new();
            let read =
                files::open_unlinked(&path).and_then(|it| it.take(1 << 16).read_to_end(&mut head));
            match (are_counted, junit::starts_like_a_report(&head)) {
                (true, true) => gathered.add_junit(&from_root(path))?,
                (true, false) => _ = read.cannot("read", &path)?,
                (false, true) => _ = gathered.read_junit(&path)?,
                (false, false) => {}
            }
        }
        Ok(())
    }

    /// Adds the XML files at or below `path` that were written while the command ran.
    fn find_fresh_xml(&self, path: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
        let Some(about) = files::if_present(path.symlink_metadata()).cannot("read", path)? else {
            return Ok(());
        };
        if !about.is_dir() {
            let is_xml = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("xml"));
            let is_fresh = (about.ctime(), about.ctime_nsec()) >= self.since;
            found.extend((about.is_file() && is_xml && is_fresh).then(|| path.to_owned()));
            return Ok(());
        }
        if is_package_folder(path.file_name().unwrap_or_default().as_encoded_bytes()) {
            return Ok(());
        }
        if depth == MAX_DEPTH {
            return Err(Error::new(format!(
                "reports are nested past the limit of {MAX_DEPTH} folders"
            )));
        }
        files::list(path)?.iter().try_for_each(|child| self.find_fresh_xml(child, depth + 1, found))
    }
}

/// What has been read of one command so far.
struct Gathered<'a> {
    command: Finished<'a>,
    readers: Readers,
    tally: Tally,
    events: Events,
    /// Of the JUnit reports, so that a copy of one is not counted twice.
    seen: BTreeSet<Digest>,
}

impl Gathered<'_> {
    fn add_events(&mut self, sent: &[u8]) -> Result<()> {
        let Finished { exit_code, locator, .. } = self.command;
        let mut records = events::records(sent)?.into_values();
        records.try_for_each(|it| self.events.read(&it, exit_code, locator, &mut self.tally))
    }

    /// The cases of one report, unless it is absent, empty, or a copy of one already read.
    fn read_junit(&mut self, path: &Path) -> Result<Option<Vec<junit::TestCase>>> {
        let name = path.file_name().unwrap_or_default().display();
        let named = |error: Error| error.during(format_args!("the report {name}"));
        read_if_present(path).and_then(|bytes| self.parse_once(&bytes)).map_err(named)
    }

    fn parse_once(&mut self, bytes: &[u8]) -> Result<Option<Vec<junit::TestCase>>> {
        if bytes.is_empty() || !self.seen.insert(Digest::of(bytes)) {
            return Ok(None);
        }
        junit::parse(bytes)
    }

    fn add_junit(&mut self, ReportFile { path, base }: &ReportFile) -> Result<()> {
        self.read_junit(path)?.map_or(Ok(()), |cases| self.add_cases(&cases, base))
    }

    /// Adds the failures of an overwritten report whose tests no longer show one. The rest may be
    /// a draft, or stand in for a report until the runner has ended.
    fn add_erased_failures(&mut self, cases: &[junit::TestCase]) -> Result<()> {
        for entry in self.readers.read_junit(cases, &RepoPath::root(), self.command.locator)? {
            let known = self.tally.results.tests.get(&entry.id());
            if matches!(entry.kind, Kind::Test(Outcome::Failed) | Kind::WholeFile(Outcome::Failed))
                && known.is_some_and(|test| test.failed == 0)
            {
                entry.add_to(&mut self.tally);
            }
        }
        Ok(())
    }

    fn add_cases(&mut self, cases: &[junit::TestCase], base: &RepoPath) -> Result<()> {
        self.tally.runner_reported();
        let entries = self.readers.read_junit(cases, base, self.command.locator)?;
        let new = entries.into_iter().filter(|entry| !self.events.already_reported(entry));
        new.for_each(|entry| entry.add_to(&mut self.tally));
        Ok(())
    }
}

fn read_if_present(file: &Path) -> Result<Vec<u8>> {
    let read =
        files::open_unlinked(file).and_then(|file| files::read_up_to(file, MAX_REPORT_BYTES));
    Ok(files::if_present(read).context("cannot be read")?.unwrap_or_default())
}

/// The report of a command with this text, which printed `output` and left these files in the tree.
#[cfg(test)]
pub fn collect_sample(
    edition: Edition,
    shell_text: &str,
    tree: &[(&str, &str)],
    output: &str,
) -> Report {
    let top = tempfile::tempdir().unwrap();
    let [root, dir, helpers, log] = ["room", "own", "helpers", "log"].map(|it| top.path().join(it));
    let env = &mut crate::process::Env::new();
    let mut launch = Launch { root: &root, other_copies: &[], helpers: &helpers, env };
    let collector = Collector::new(&dir, &mut launch, edition).unwrap().running(shell_text);
    let rooted = |text: &str| text.replace("/room", &root.to_string_lossy());
    tree.iter().for_each(|(path, text)| files::write(&root.join(path), rooted(text)).unwrap());
    files::write(&log, rooted(output)).unwrap();
    let list = || tree.iter().map(|file| RepoPath::new(file.0)).collect();
    let (locator, written) = (&Locator::new(&root, &list), &[RepoPath::root()]);
    collector.finish(&Traces { log: &log, log_offset: 0, exit_code: 1, locator, written }).unwrap()
}
