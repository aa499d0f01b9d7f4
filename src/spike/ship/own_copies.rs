//! The user's uncommitted copies of what is being shipped. Git would call each a clash.

use std::collections::BTreeSet;

use super::history::Landing;
use crate::envelope::{BASELINE, SEAL};
use crate::git::{Advance, Id, ScratchIndex};
use crate::store::Record;
use crate::{RepoPath, Result, files};

/// Plans the move of the checkout, so that it loses nothing that is not in the seal or the commit.
pub(super) fn plan(record: &Record, candidate: Id, landing: &Landing) -> Result<Advance> {
    let (repo, &Landing { onto, commit }) = (&record.repo, landing);
    let shipped = repo.paths_between(onto, commit)?;
    let mut envelope = repo.paths_between(onto, record.seal)?;
    envelope.retain(|path| path.is_within(&record.envelope) && !shipped.contains(path));
    let mut paths = [&shipped[..], &envelope].concat();
    paths.retain(|path| could_be_a_file(record, path));

    // What the user's files were last known to hold.
    let origin = if record.is_in_place() { candidate } else { record.seal };
    let on_disk = ScratchIndex::of_only(repo, &paths)?.tree()?;
    let file_is = |tree| repo.paths_between(on_disk, tree).map(Matches::except);
    let entry_is = |tree| repo.staged_since(tree).map(Matches::except);
    let [file_is_old, file_is_sealed, file_is_origin, file_is_new] =
        [file_is(onto)?, file_is(record.seal)?, file_is(origin)?, file_is(commit)?];
    let [entry_is_old, entry_is_sealed, entry_is_origin, entry_is_file] =
        [entry_is(onto)?, entry_is(record.seal)?, entry_is(origin)?, entry_is(on_disk)?];
    let new_is_origin = Matches::except(repo.paths_between(origin, commit)?);

    let mut advance = Advance { from: onto, to: commit, kept: Vec::new(), replaced: Vec::new() };
    for path in paths {
        let any = |sets: &[&Matches]| sets.iter().any(|set| set.at(&path));
        let is_ours = [SEAL, BASELINE].iter().any(|name| path == record.envelope.join(name));
        if envelope.contains(&path) {
            // A squash leaves it out. What the user wrote stays on disk, and what `lock` wrote goes.
            match (entry_is_sealed.at(&path), is_ours && file_is_sealed.at(&path)) {
                (true, true) => advance.replaced.push(path),
                (true, false) => advance.kept.push(path),
                (false, _) => {}
            }
            continue;
        }
        let is_clean = entry_is_old.at(&path) && file_is_old.at(&path);
        // As with `git commit FILE`, a staged draft gives way to the edit that is being committed.
        let is_draft = (record.is_in_place() || file_is_origin.at(&path)) && !file_is_old.at(&path);
        let entries = [&entry_is_old, &entry_is_sealed, &entry_is_origin, &entry_is_file];
        if is_clean || !(is_draft || any(&entries)) {
            continue;
        }
        // `init --force` removes these.
        let is_cleared = is_ours && !files::exists(&path.under(&repo.root));
        if !file_is_new.at(&path)
            && (is_cleared || any(&[&file_is_old, &file_is_sealed, &file_is_origin]))
        {
            advance.replaced.push(path);
        } else if any(&[&file_is_new, &new_is_origin]) {
            advance.kept.push(path);
        }
    }
    Ok(advance)
}

/// The paths at which two versions of the project are the same.
struct Matches {
    differing: BTreeSet<RepoPath>,
}

impl Matches {
    fn except(differing: Vec<RepoPath>) -> Self {
        Self { differing: differing.into_iter().collect() }
    }

    fn at(&self, path: &RepoPath) -> bool {
        !self.differing.contains(path)
    }
}

/// Whether the checkout has a file, a link or nothing there, and only folders on the way to it.
fn could_be_a_file(record: &Record, path: &RepoPath) -> bool {
    let kind = |path: &RepoPath| path.under(&record.repo.root).symlink_metadata().ok();
    path.ancestors().skip(1).all(|folder| kind(&folder).is_none_or(|it| it.is_dir()))
        && kind(path).is_none_or(|it| it.is_file() || it.is_symlink())
}
