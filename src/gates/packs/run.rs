//! Runs the packs of a record.

use std::collections::BTreeSet;
use std::path::Path;

use super::matrix::Pack;
use super::quarantine::Quarantine;
use super::{Matrix, Project, Record, attempt};
use crate::workspace::is_cache;
use crate::{Error, Progress, RepoPath, Result, files, text};

/// Runs every pack of the record in `file`, whatever fails, and saves after each attempt.
pub fn run(project: &Project, file: &Path, progress: &dyn Progress) -> Result<Record> {
    let mut record = Record::read(file)?;
    // First, so that a refused or interrupted run cannot leave an earlier pass standing.
    if !std::mem::take(&mut record.results).is_empty() {
        record.write(file)?;
    }
    let matrix = project.matrix_for(&record.matrix_path)?;
    let packs = selected(&record, &matrix)?;
    record.tested = project.head()?;
    if let Some(stale) = record.why_stale(record.tested, &matrix) {
        return Err(Error::new(stale).hint("run `spike-seal packs resolve` again"));
    }
    let quarantine = Quarantine::load(&project.root, &matrix, progress)?;
    packs.iter().try_for_each(|pack| require_fixtures(project, pack))?;
    record.uncommitted = uncommitted(project, &matrix, &packs, file)?;
    for (paths, what) in
        [(&record.unknown, "no pack owns"), (&record.uncommitted, "uncommitted changes in")]
    {
        if !paths.is_empty() {
            progress.warn(&format!(
                "this record will not be admitted: {what} {}",
                text::some_of(paths, 5)
            ));
        }
    }
    record.write(file)?;
    for (done, pack) in packs.into_iter().enumerate() {
        let mut attempts = Vec::new();
        while attempts.len() <= pack.max_retries && !attempts.last().is_some_and(attempt::passed) {
            attempts.push(attempt::run(project, pack, &quarantine, attempts.len() + 1, progress)?);
            record.results.truncate(done);
            record.results.push(attempt::pack_result(pack, attempts.clone(), &quarantine));
            record.write(file)?;
        }
    }
    Ok(record)
}

fn selected<'a>(record: &Record, matrix: &'a Matrix) -> Result<Vec<&'a Pack>> {
    let find = |id: &String| {
        matrix.pack(id).ok_or_else(|| {
            Error::new(format!(
                "unknown pack id `{id}`: it is in the record, but not in {}",
                matrix.name
            ))
            .hint("run `spike-seal packs resolve` again")
        })
    };
    record.packs.iter().collect::<BTreeSet<_>>().into_iter().map(find).collect()
}

pub fn require_fixtures(project: &Project, pack: &Pack) -> Result<()> {
    match &pack.fixtures {
        Some(folder) if !folder.under(&project.root).is_dir() => Err(Error::new(format!(
            "the fixtures folder of pack `{}` is missing: {folder}",
            pack.id
        ))
        .hint("restore it, or correct `fixtures` in the matrix")),
        _ => Ok(()),
    }
}

/// Lists edited tracked files, and new files that these packs own or rely on. With any of them, a
/// pass says nothing about the commit. Other new files are what CI leaves lying about.
fn uncommitted(
    project: &Project,
    matrix: &Matrix,
    packs: &[&Pack],
    record: &Path,
) -> Result<Vec<RepoPath>> {
    let Ok(repo) = project.repo() else { return Ok(Vec::new()) };
    let record = RepoPath::below(&project.root, &files::resolve(record));
    let new: BTreeSet<RepoPath> = repo.untracked_paths()?.into_iter().collect();
    let is_used = |path: &RepoPath| {
        let owner = matrix.owner(path).map(|pack| &pack.id);
        !path.names().any(is_cache)
            && packs.iter().any(|pack| {
                owner == Some(&pack.id)
                    || pack.quarantine.as_ref() == Some(path)
                    || pack.fixtures.as_ref().is_some_and(|folder| path.is_within(folder))
            })
    };
    let mut paths = repo.dirty_paths()?;
    paths.retain(|path| Some(path) != record.as_ref() && (!new.contains(path) || is_used(path)));
    Ok(paths)
}
