//! The commit that `paths` compares the checkout with, and the file that may name it.

use std::path::Path;

use super::allowlist::path_in_repo;
use crate::envelope::{PathSet, SealedTree};
use crate::error::Context;
use crate::git::{Filters, Id, Objects, Repo};
use crate::rules::Change;
use crate::workspace::{Checkout, IgnoreRule, Scanned, describe};
use crate::{Error, RepoPath, Result, files, text};

/// A commit, with a scratch object store for the scans that are compared with it.
///
/// Git's settings are read once, so that a wrapped command cannot hide its work by changing them.
pub struct Base<'a> {
    pub repo: &'a Repo,
    pub commit: Id,
    tree: Id,
    objects: Objects,
    checkout: Checkout<'a>,
    filters: Filters,
    global_excludes: String,
    _scratch: tempfile::TempDir,
}

impl<'a> Base<'a> {
    pub fn new(repo: &'a Repo, commit: Id) -> Result<Self> {
        let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
        // The scan skips a `.git`, even if the temporary folder is inside the checkout.
        let objects = Objects::over(&scratch.path().join(".git"), repo, commit)?;
        let tree = objects.tree_of(commit)?;
        Ok(Self {
            repo,
            commit,
            tree,
            checkout: Checkout::of(repo)?,
            filters: Filters::capture(repo, &objects, tree)?,
            objects,
            global_excludes: repo.global_excludes()?,
            _scratch: scratch,
        })
    }

    pub fn tree(&self) -> SealedTree<'_> {
        SealedTree { objects: &self.objects, id: self.tree }
    }

    /// Scans the checkout, with all that git would commit: an ignored file added by force too.
    pub fn scan(&self, allowed: &PathSet) -> Result<Scanned> {
        let ignore = IgnoreRule::new(self.tree(), allowed, &[], &self.global_excludes)?;
        let staged = self.repo.staged_since(self.commit)?;
        self.checkout.scan(self.tree(), &ignore, &self.filters, &staged)
    }

    /// Describes how a scan differs from the tree `since`: the base's, or that of an earlier scan.
    pub fn changes(&self, since: Id, now: &Scanned) -> Result<Vec<Change>> {
        describe(SealedTree { objects: &self.objects, id: since }, now)
    }
}

/// Finds the commit that `base` names, and the file that it was read from, if any.
pub fn resolve<'a>(repo: &Repo, base: &'a str) -> Result<(Id, Option<&'a Path>)> {
    let file = Path::new(base);
    if !file.is_file() {
        return Ok((repo.unambiguous_commit(base)?, None));
    }
    // Neither can be preferred, since an agent can make a branch as easily as a file.
    if !base.starts_with(['.', '/']) && repo.find_commit(base)?.is_some() {
        return Err(Error::new(format!("`{base}` is both a revision and a file"))
            .hint(format!("write ./{base} for the file, or give the commit's full name")));
    }
    let text = files::read_typed(file)?;
    let lines = (1..).zip(text.lines().map(str::trim));
    match lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>()[..]
    {
        [(line, revision)] => match repo.unambiguous_commit(revision) {
            Ok(commit) => Ok((commit, Some(file))),
            Err(error) => Err(error.during(format_args!("{base}:{line}"))),
        },
        ref other => {
            Err(Error::at(base, other.get(1).map_or(1, |second| second.0), "expected one revision")
                .hint(format!("write it with: git rev-parse HEAD > {}", text::shell_word(base))))
        }
    }
}

/// Gives the path of the base file if it is tracked and differs from HEAD.
///
/// Moving the base forward would hide all that was committed before it.
pub fn edited_file(repo: &Repo, file: &Path) -> Result<Option<RepoPath>> {
    let (Some(path), Some(head)) = (path_in_repo(&repo.root, file), repo.find_commit("HEAD")?)
    else {
        return Ok(None);
    };
    // A committed link holds no revision; the file that it leads to does.
    let path = match file.is_symlink() && !repo.dirty_paths()?.contains(&path) {
        true => RepoPath::below(&repo.root, &files::resolve(file)),
        false => Some(path),
    };
    let Some(path) = path else { return Ok(None) };
    let Some(committed) = repo.small_file_at(head, &path, text::MAX_TYPED_BYTES)? else {
        return Ok(None);
    };
    let (then, now) = (text::decode(&path, &committed)?, files::read_typed(file)?);
    Ok((!then.split_whitespace().eq(now.split_whitespace())).then_some(path))
}
