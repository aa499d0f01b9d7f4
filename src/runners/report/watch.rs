//! Keeps the versions of report files in memory while a command runs. A second call of a runner
//! overwrites them, and so can the code under test.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::junit::{self, MAX_REPORT_BYTES};
use crate::{Error, Result, files};

/// Far less than any runner takes to start and reach its report.
const EVERY: Duration = Duration::from_millis(2);
const MAX_KEPT_BYTES: usize = 1 << 30;

/// Whole reports, each with the path at which it was seen.
pub type Versions = Vec<(PathBuf, Vec<u8>)>;

/// Calls `run`, and meanwhile keeps each whole version of the files that `reports` lists.
///
/// The second result is an error if a version was seen and could not be kept.
pub fn during<T>(
    reports: impl Fn() -> Vec<PathBuf> + Send,
    run: impl FnOnce() -> T,
) -> (T, Result<Versions>) {
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || watch(reports, &ended));
        let result = run();
        drop(running);
        (result, watcher.join().unwrap_or_else(|_| Err(Error::new("the watch on them failed"))))
    })
}

fn watch(reports: impl Fn() -> Vec<PathBuf>, ended: &Receiver<()>) -> Result<Versions> {
    let (mut last, mut versions, mut kept, mut pause) = (HashMap::new(), Vec::new(), 0, EVERY);
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let started = Instant::now();
        let reports = reports();
        // A folder of thousands of reports must not take a core from the tests.
        pause = if reports.len() > 100 { EVERY.max(started.elapsed() * 20) } else { EVERY };
        for report in reports {
            let Ok(about) = report.symlink_metadata() else { continue };
            let now = (about.ino(), about.len(), about.ctime(), about.ctime_nsec());
            if last.insert(report.clone(), now) == Some(now) {
                continue;
            }
            let Some(bytes) = whole_report(&report) else { continue };
            kept += bytes.len();
            if kept > MAX_KEPT_BYTES {
                return Err(Error::new(format!("they pass the limit of {MAX_KEPT_BYTES} bytes")));
            }
            versions.push((report, bytes));
        }
    }
    Ok(versions)
}

/// `None` while it is still being written. The last version is read again, strictly, at the end.
fn whole_report(report: &Path) -> Option<Vec<u8>> {
    let bytes = files::read_up_to(files::open_unlinked(report).ok()?, MAX_REPORT_BYTES).ok()?;
    junit::parse(&bytes).ok()?.map(|_| bytes)
}
