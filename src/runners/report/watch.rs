//! Saves each version of a report file while a command runs, since a second call overwrites it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::junit::{self, MAX_REPORT_BYTES};
use crate::{Error, Result, files};

/// Far less than any runner takes to start and reach its report.
const EVERY: Duration = Duration::from_millis(2);
const MAX_VERSIONS: usize = 10_000;

/// Calls `run`, and meanwhile copies each whole version of `reports` into the folder `saved`.
///
/// The second result is an error if a version was seen and could not be kept.
pub fn during<T>(reports: &[PathBuf], saved: &Path, run: impl FnOnce() -> T) -> (T, Result<()>) {
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || watch(reports, saved, &ended));
        let result = run();
        drop(running);
        (result, watcher.join().unwrap_or_else(|_| Err(Error::new("the watch on them failed"))))
    })
}

fn watch(reports: &[PathBuf], saved: &Path, ended: &Receiver<()>) -> Result<()> {
    let (mut last, mut count) = (vec![None; reports.len()], 0);
    while ended.recv_timeout(EVERY) == Err(RecvTimeoutError::Timeout) {
        for (report, last) in reports.iter().zip(&mut last) {
            let Ok(about) = report.symlink_metadata() else { continue };
            let now = Some((about.ino(), about.len(), about.ctime(), about.ctime_nsec()));
            if std::mem::replace(last, now) == now {
                continue;
            }
            let Some(bytes) = whole_report(report) else { continue };
            if count == MAX_VERSIONS {
                return Err(Error::new(format!("there are more than the limit of {count}")));
            }
            files::write(&saved.join(format!("{count}.xml")), bytes)?;
            count += 1;
        }
    }
    Ok(())
}

/// `None` while it is still being written. The last version is read again, strictly, at the end.
fn whole_report(report: &Path) -> Option<Vec<u8>> {
    let bytes = files::read_up_to(files::open_unlinked(report).ok()?, MAX_REPORT_BYTES).ok()?;
    junit::parse(&bytes).ok()?.map(|_| bytes)
}
