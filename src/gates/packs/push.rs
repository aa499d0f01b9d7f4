//! What the pre-push hook checks: the commits being pushed, whatever is checked out.

use std::collections::BTreeSet;

use super::base::Base;
use super::{Changed, Matrix, Project, Record};
use crate::git::{Id, Repo};
use crate::{Error, RepoPath, Result, text};

/// Resolves each ref that would bring changes to the remote. `updates` is what git gives a hook.
pub fn check_push(
    project: &Project,
    remote: Option<&str>,
    updates: &str,
) -> Result<Vec<(String, Record)>> {
    let repo = project.repo()?;
    let mut records = Vec::new();
    for line in updates.lines().filter(|line| !line.is_empty()) {
        // From the right, since the source may be any revision, with spaces in it.
        let [old, name, new, _] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err(Error::new(format!(
                "`{line}` is not a line that git gives a pre-push hook"
            )));
        };
        let is_deletion = new.parse::<Id>()?.to_string().bytes().all(|digit| digit == b'0');
        if is_deletion || name.starts_with("refs/notes/") {
            continue;
        }
        let commit = match repo.find_commit(new)? {
            Some(commit) => commit,
            None if name.starts_with("refs/tags/") => continue, // A tag on a blob or a tree.
            None => repo.commit(new)?,
        };
        let bases = fork_points(repo, remote, old, commit)?;
        let paths = new_paths(repo, &bases, commit)?;
        if !paths.is_empty() {
            let matrix = matrix_at(project, commit, &bases)?;
            records.push((
                name.to_owned(),
                Record::resolve(&matrix, Changed::listed(paths, Some(commit))),
            ));
        }
    }
    Ok(records)
}

/// Returns the commit's merge bases with the remote's copy of its ref and with the target branch.
fn fork_points(repo: &Repo, remote: Option<&str>, old: &str, commit: Id) -> Result<Vec<Id>> {
    let target = match Base::explicit(repo, None)? {
        Some(base) => Some(base),
        None => Base::remote_default(repo, remote)?,
    };
    let mut tips: Vec<Id> =
        repo.find_commit(old)?.into_iter().chain(target.map(|base| base.tip)).collect();
    if tips.is_empty() {
        tips = repo.remote_tips()?;
    }
    let bases = tips.into_iter().map(|tip| repo.merge_bases(tip, commit));
    Ok(bases.collect::<Result<Vec<_>>>()?.concat())
}

/// Returns the paths that differ from every base, so that merging the target branch in adds none.
fn new_paths(repo: &Repo, bases: &[Id], commit: Id) -> Result<BTreeSet<RepoPath>> {
    let mut common: Option<BTreeSet<RepoPath>> = None;
    for base in bases.iter().collect::<BTreeSet<_>>() {
        let paths = repo.paths_between(*base, commit)?.into_iter();
        common = Some(
            paths.filter(|path| common.as_ref().is_none_or(|all| all.contains(path))).collect(),
        );
    }
    common.map_or_else(|| Ok(repo.paths_in(commit)?.into_iter().collect()), Ok)
}

/// Loads the pushed commit's own matrix. History from before there was one gets the checkout's.
fn matrix_at(project: &Project, commit: Id, bases: &[Id]) -> Result<Matrix> {
    let (repo, Some(path)) = (project.repo()?, project.matrix_in_tree()) else {
        return project.matrix();
    };
    if let Some(bytes) = repo.small_file_at(commit, &path, text::MAX_TYPED_BYTES)? {
        return Matrix::parse(&path.to_string(), &bytes)
            .map_err(|error| error.during(format_args!("in commit {}", commit.short())));
    }
    for base in bases {
        if repo.object_at(*base, &path)?.is_some() {
            return Err(Error::new(format!("commit {} no longer has {path}", commit.short()))
                .hint("restore it; or, if the gate is being retired, push with --no-verify"));
        }
    }
    project.matrix()
}
