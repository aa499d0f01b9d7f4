//! Gathering what the test runners of one command reported, by file and in their output.

mod cargo;
mod go;
pub mod junit;
mod locate;
mod log;
mod maven;
mod symptoms;
mod watch;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use locate::Locator;
pub use log::read as read_log;

use super::environment::{Origins, prepend};
use super::shims;
use crate::envelope::{Results, Unloaded};
use crate::error::Context;
use crate::path::MAX_DEPTH;
use crate::process::Env;
use crate::text::shell_word;
use crate::{Digest, RepoPath, Result, files};

/// The largest report that is read.
pub const MAX_REPORT_BYTES: u64 = 64 << 20;

/// pytest expands this in a report's path, so a pytest that a test starts writes elsewhere.
const OUTERMOST: &str = "${PYTEST_CURRENT_TEST}";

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

/// The folder that one command's reports go to.
pub struct Collector {
    dir: PathBuf,
    /// The file system's time when it was made.
    since: (i64, i64),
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
    /// Makes `dir`, and sets up `env` for a command that runs in `root`.
    ///
    /// The command must be able to read `helpers` and write `dir`.
    pub fn new(
        dir: &Path,
        helpers: &Path,
        origins: Origins<'_>,
        root: &Path,
        env: &mut Env,
    ) -> Result<Self> {
        ["reports", "pytest"].iter().try_for_each(|folder| files::make_dir(&dir.join(folder)))?;
        let made = dir.metadata().cannot("read", dir)?;
        let collector = Self { dir: dir.to_owned(), since: (made.ctime(), made.ctime_nsec()) };
        let [junit, pytest] = collector.overwritten();
        env.insert("SPIKE_SEAL_JUNIT".into(), junit.into());
        env.insert("SPIKE_SEAL_REPORTS".into(), dir.join("reports").into());
        env.insert("SPIKE_SEAL_PYTEST".into(), dir.join("pytest").into());
        env.insert("SPIKE_SEAL_GO".into(), dir.join("go").into());
        let report = shell_word(&format!("--junitxml={}", pytest.display()));
        prepend(
            env,
            "PYTEST_ADDOPTS",
            format!("{report} --continue-on-collection-errors --maxfail=0"),
            " ",
        );
        if let Some(own_root) = pytest_root(root) {
            prepend(env, "PYTEST_ADDOPTS", own_root, " ");
        }
        shims::redirect_python(helpers, origins, root, env)?;
        shims::wrap_runners(helpers, env)?;
        Ok(collector)
    }

    /// The two files that a second call of a runner would overwrite.
    fn overwritten(&self) -> [PathBuf; 2] {
        [self.dir.join("junit.xml"), self.dir.join("pytest").join(OUTERMOST).join("report.xml")]
    }

    /// Calls `run`, saving each report before it can be overwritten.
    pub fn watching<T>(&self, run: impl FnOnce() -> T) -> T {
        watch::during(&self.overwritten(), &self.dir.join("earlier"), run)
    }

    pub fn finish(self, traces: &Traces<'_>) -> Result<Report> {
        let mut output = files::open_regular(traces.log).cannot("read", traces.log)?;
        std::io::Seek::seek(&mut output, std::io::SeekFrom::Start(traces.log_offset))
            .cannot("read", traces.log)?;
        let said = log::read(output, traces.locator)?;
        let mut report = Report {
            results: said.results,
            symptom: said.symptom,
            absence: said.absence,
            malformed: None,
        };
        let by_pytest = files::list(&self.dir.join("pytest")).unwrap_or_default();
        let mut handed_in: Vec<PathBuf> =
            by_pytest.iter().filter(|file| is_xml(file)).cloned().collect();
        handed_in.extend(self.overwritten());
        self.fresh_xml(&self.dir.join("earlier"), 0, &mut handed_in);
        self.fresh_xml(&self.dir.join("reports"), 0, &mut handed_in);
        let mut seen = BTreeSet::new();
        for file in handed_in {
            if let Err(error) = add(&file, &mut seen, &mut report, traces.locator) {
                report.malformed = Some(
                    error
                        .during(format_args!(
                            "the report {}",
                            file.file_name().unwrap_or_default().display()
                        ))
                        .message,
                );
            }
        }
        if report.results.is_none() || said.jvm_build {
            let mut left = Vec::new();
            traces
                .written
                .iter()
                .for_each(|path| self.fresh_xml(&path.under(traces.locator.root()), 0, &mut left));
            // These were not handed to us, so one that is no report is just a file.
            left.iter().for_each(|file| _ = add(file, &mut seen, &mut report, traces.locator));
        }
        if by_pytest.iter().any(|file| file.extension() == Some(OsStr::new("unfinished"))) {
            let results = report.results.get_or_insert_default();
            results.cut_short = true;
            if traces.exit_code != 0 && !results.has_failure() {
                results.unloaded.insert(Unloaded {
                    name: "pytest, which did not run to its end".to_owned(),
                    file: None,
                });
            }
        }
        report
            .results
            .iter_mut()
            .for_each(|results| results.cut_short |= said.cut_short && traces.exit_code != 0);
        report.results.iter_mut().try_for_each(|results| traces.locator.search_by_name(results))?;
        if self.dir.join("go.all").exists() && !self.dir.join("go.some").exists() {
            let root = traces.locator.root();
            report.results.iter_mut().try_for_each(|results| go::add_unrun(results, root))?;
        }
        Ok(report)
    }

    /// Adds the XML files at or below `path` that were written while the command ran.
    fn fresh_xml(&self, path: &Path, depth: usize, found: &mut Vec<PathBuf>) {
        let Ok(about) = path.symlink_metadata() else { return };
        if about.is_dir()
            && depth < MAX_DEPTH
            && !path.ends_with("node_modules")
            && !path.ends_with("site-packages")
        {
            files::list(path)
                .iter()
                .flatten()
                .for_each(|child| self.fresh_xml(child, depth + 1, found));
        } else if about.is_file()
            && is_xml(path)
            && (about.ctime(), about.ctime_nsec()) >= self.since
        {
            found.push(path.to_owned());
        }
    }
}

/// Without this flag, a stray config above a project that has none would put the room's path in every id.
fn pytest_root(root: &Path) -> Option<String> {
    let configs = ["pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py"];
    let configured =
        root.ancestors().find(|folder| configs.iter().any(|name| folder.join(name).exists()));
    (configured? != root).then(|| shell_word(&format!("--rootdir={}", root.display())))
}

fn is_xml(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}

/// Adds one report, unless it is absent, empty, or a copy of one already added.
fn add(
    file: &Path,
    seen: &mut BTreeSet<Digest>,
    report: &mut Report,
    locator: &Locator<'_>,
) -> Result<()> {
    let Some(opened) = files::if_present(files::open_unlinked(file)).context("cannot be read")?
    else {
        return Ok(());
    };
    let bytes = files::read_up_to(opened, MAX_REPORT_BYTES).context("cannot be read")?;
    if bytes.is_empty() || !seen.insert(Digest::of(&bytes)) {
        return Ok(());
    }
    let Some(cases) = junit::parse(&bytes)? else { return Ok(()) };
    let pytest_root = files::read(&file.with_extension("root"), 4096).ok();
    let base = pytest_root
        .and_then(|root| RepoPath::below(locator.root(), Path::new(OsStr::from_bytes(&root))));
    junit::record(
        &cases,
        &base.unwrap_or_default(),
        locator,
        report.results.get_or_insert_default(),
    )
}
