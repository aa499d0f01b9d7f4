//! Saves each version of a report file while a command runs, since a second call overwrites it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{MAX_REPORT_BYTES, junit};
use crate::files;

/// Far less than any runner takes to start and reach its report.
const EVERY: Duration = Duration::from_millis(2);
const MAX_VERSIONS: usize = 10_000;

pub fn during<T>(reports: &[PathBuf; 2], saved: &Path, run: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (mut last, mut count) = ([None; 2], 0);
            while ended.recv_timeout(EVERY) == Err(RecvTimeoutError::Timeout)
                && count < MAX_VERSIONS
            {
                for (report, last) in reports.iter().zip(&mut last) {
                    let now = report
                        .symlink_metadata()
                        .ok()
                        .map(|about| (about.ino(), about.len(), about.ctime(), about.ctime_nsec()));
                    if std::mem::replace(last, now) != now
                        && save(report, &saved.join(format!("{count}.xml"))).is_some()
                    {
                        count += 1;
                    }
                }
            }
        });
        let result = run();
        drop(running);
        result
    })
}

/// A version that is missed can only make tests look absent, which is never a pass.
fn save(report: &Path, copy: &Path) -> Option<()> {
    let bytes = files::read_up_to(files::open_unlinked(report).ok()?, MAX_REPORT_BYTES).ok()?;
    junit::parse(&bytes).ok()??;
    files::write(copy, bytes).ok()
}
