//! On a host where `/dev/shm` is shared: what an agent may have left there for the proof to read.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::process::confine::SHM;
use crate::{Result, files, text};

/// In the spike's folder: the text of the warning, for each later verdict.
const NOTE: &str = "shm-warning.txt";

/// Our user's files there, each with the time of its last change.
pub struct Shm(BTreeSet<(PathBuf, i64, i64)>);

impl Shm {
    pub fn look() -> Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        let ours = |path: PathBuf| {
            let about = path.symlink_metadata().ok()?;
            (about.is_file() && about.uid() == user)
                .then(|| (path, about.ctime(), about.ctime_nsec()))
        };
        Ok(Self(files::list(Path::new(SHM))?.into_iter().filter_map(ours).collect()))
    }

    /// Notes the files that have changed since. They may as well be another program's, so they are reported and never removed.
    pub fn note_changes(&self, spike_dir: &Path) -> Result<()> {
        let now = Self::look()?;
        let changed: Vec<_> = now.0.difference(&self.0).map(|file| file.0.display()).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let warning = format!(
            "{} changed while the agent ran, and the proof can read {SHM} on this host: check that the diff does not",
            text::escape(&text::some_of(changed, 3))
        );
        files::replace(&spike_dir.join(NOTE), warning)?;
        files::sync(&[spike_dir.join(NOTE)])
    }
}

/// The warning that [`Shm::note_changes`] left for this spike, if any.
pub fn warning(spike_dir: &Path) -> Result<Option<String>> {
    let note = spike_dir.join(NOTE);
    note.exists().then(|| files::read_typed(&note)).transpose()
}
