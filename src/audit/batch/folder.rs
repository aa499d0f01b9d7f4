//! The folder in which a batch keeps its answers and logs, and which a cluster's nodes share.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{Answer, Task};
use crate::error::Context;
use crate::files::{self, Lock};
use crate::{Digest, Error, Result, store};

/// A batch's folder, locked against other batches.
pub struct BatchFolder {
    pub dir: PathBuf,
    /// Part of every answer's name, so that answers which came with the bundles are never read.
    pub(super) secret: Digest,
    _lock: Lock,
}

impl BatchFolder {
    pub fn take(typed: &Path) -> Result<Self> {
        let dir = files::resolve(typed);
        if !dir.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(&dir).cannot("create", &dir)?;
            files::write(&dir.join(".gitignore"), "*\n")?;
        }
        let lock = Lock::if_free(&dir.join("batch.lock"))?.ok_or_else(|| {
            Error::new(format!("another replay is using {}", dir.display()))
                .hint("wait for it, or name another folder with --dir")
        })?;
        Ok(Self { dir, secret: secret()?, _lock: lock })
    }

    /// Reads the answer that a task has left, if it has.
    pub fn answer(&self, task: &Task) -> Option<Answer> {
        let file = task.answer_file(&self.dir);
        // One that cannot be read counts as "could not judge".
        file.exists().then(|| {
            files::read_json(&file).unwrap_or_else(|error| Answer::lost(task, &error.message))
        })
    }

    /// Reads an earlier run's answer if it is final. Any other is removed, to make way for the next.
    pub(crate) fn reusable_answer(&self, task: &Task) -> Result<Option<Answer>> {
        match self.answer(task).filter(|answer| task.content.is_some() && answer.is_final()) {
            None => files::remove(&task.answer_file(&self.dir)).map(|()| None),
            found => Ok(found),
        }
    }
}

/// Gives the digest of random bytes that stay in the user's own state folder.
fn secret() -> Result<Digest> {
    let dir = store::home()?.join("batch");
    DirBuilder::new().recursive(true).mode(0o700).create(&dir).cannot("create", &dir)?;
    let (_alone, file) = (Lock::exclusive(&dir.join("lock"))?, dir.join("secret"));
    if !file.try_exists().cannot("read", &file)? {
        let (source, mut bytes) = (Path::new("/dev/urandom"), [0; 32]);
        let read = |mut random| std::io::Read::read_exact(&mut random, &mut bytes);
        std::fs::File::open(source).and_then(read).cannot("read", source)?;
        files::replace(&file, bytes)?;
    }
    Digest::of_file(&file)
}
