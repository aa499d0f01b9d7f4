//! The files that are named to an agent which cannot look for them itself.

use std::ffi::OsString;

use crate::agent::card;
use crate::store::{Record, Sealed};
use crate::{RepoPath, Result, files};

/// How much text each list may hold, since all of it goes to the model in every request.
const MAX_BYTES: u64 = 100_000;

/// The files that may change: all that are allowed by name, and as many others as fit.
pub(super) struct Allowed {
    pub files: Vec<OsString>,
    pub is_complete: bool,
}

pub(super) fn allowed(sealed: &Sealed, record: &Record) -> Result<Allowed> {
    let contract = sealed.valid()?;
    let (mut named, mut others) = (Vec::new(), Vec::new());
    for pattern in contract.allowed.iter() {
        match sealed.tree().matching(pattern)? {
            all if all.iter().all(|path| path == pattern.path()) && !pattern.is_glob() => {
                named.push(pattern.path().clone());
            }
            all => others.extend(all),
        }
    }
    others.retain(|path| !contract.frozen.contains(path) && !contract.held_out.contains(path));
    named.retain(|path| size(record, path).is_some());
    let bytes: u64 = others.iter().filter_map(|path| size(record, path)).sum();
    let files = words(named.into_iter().chain(fitting(record, others)));
    Ok(Allowed { files, is_complete: bytes <= MAX_BYTES })
}

/// Lists the frozen files that the workspace shows and that may not change, as many as fit.
pub(super) fn frozen(sealed: &Sealed, record: &Record) -> Result<Vec<OsString>> {
    let (allowed, mut frozen) = (&sealed.valid()?.allowed, card::visible_frozen(sealed, record)?);
    frozen.retain(|path| !allowed.names(path));
    Ok(words(fitting(record, frozen)))
}

fn fitting(record: &Record, paths: Vec<RepoPath>) -> impl Iterator<Item = RepoPath> {
    let mut left = MAX_BYTES;
    paths.into_iter().filter(move |path| {
        size(record, path).and_then(|size| left.checked_sub(size)).map(|rest| left = rest).is_some()
    })
}

/// The size of a plain file in the workspace, if no link leads to it.
fn size(record: &Record, path: &RepoPath) -> Option<u64> {
    let file = path.under(&files::resolve(&record.workspace));
    let about = file.metadata().ok().filter(|about| about.is_file())?;
    (files::resolve(&file) == file).then_some(about.len())
}

fn words(paths: impl Iterator<Item = RepoPath>) -> Vec<OsString> {
    paths.map(|path| path.as_path().into()).collect()
}
