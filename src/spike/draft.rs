//! The tree that `lock` is to seal: HEAD, with the envelope and the frozen paths as they are on disk.

use std::collections::BTreeSet;

use crate::envelope::{BASELINE, Exam, HYPOTHESIS, POLICY, PathSet, SEAL, SealedTree};
use crate::format::Edition;
use crate::git::{Id, Objects, ScratchIndex};
use crate::store::Project;
use crate::workspace::{IgnoreRule, excludes_for, is_cache};
use crate::{Error, RepoPath, Result, files, text};

/// That tree, with its exam.
pub(super) struct Draft {
    pub tree: Id,
    pub exam: Exam,
    /// What was taken from disk.
    pub paths: Vec<RepoPath>,
    /// The other uncommitted changes.
    pub left_out: Vec<RepoPath>,
}

impl Draft {
    /// Refuses if it leaves out uncommitted changes.
    pub fn require_clean(&self) -> Result<()> {
        if self.left_out.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!(
            "the tree has uncommitted changes outside the envelope and the frozen paths: {}",
            text::some_of(&self.left_out, 5)
        ))
        .hint(
            "commit them if the agent needs them, or leave them out of the seal with --allow-dirty",
        ))
    }
}

pub(super) fn draft(project: &Project, objects: &Objects, folder: &RepoPath) -> Result<Draft> {
    let repo = &project.repo;
    let is_file = |path: &RepoPath| {
        path.under(&repo.root).symlink_metadata().is_ok_and(|found| !found.is_dir())
    };
    let import = |paths: &BTreeSet<RepoPath>| {
        let tree = ScratchIndex::of_only(repo, &Vec::from_iter(paths.iter().cloned()))?.tree()?;
        objects.import(repo, tree)?;
        objects.edit(tree, &[SEAL, BASELINE].map(|name| (folder.join(name), None)).into())
    };
    let is_litter =
        |path: &RepoPath| path.names().any(is_cache) || files::is_partial(path.as_path());
    let dirty: Vec<RepoPath> =
        repo.dirty_paths()?.into_iter().filter(|path| !is_litter(path)).collect();
    // These are sealed even where an ignore rule would hide them.
    let mut paths: BTreeSet<RepoPath> = [HYPOTHESIS, POLICY, super::init::PROVE]
        .iter()
        .map(|name| folder.join(name))
        .filter(is_file)
        .collect();
    paths.extend(dirty.iter().filter(|path| path.is_within(folder)).cloned());
    if repo.is_ignored(&folder.join(HYPOTHESIS).under(&repo.root))? {
        let inside = files::list(&folder.under(&repo.root))?;
        paths.extend(
            inside
                .iter()
                .filter_map(|file| RepoPath::below(&repo.root, file))
                .filter(|path| is_file(path) && !is_litter(path)),
        );
    }
    let exam = Exam::read(SealedTree { objects, id: import(&paths)? }, folder)?;

    // Borrowed paths and an agent's own files are no part of the tree.
    let (nothing, excludes) = (PathSet::default(), excludes_for(Edition::CURRENT, ""));
    let litter = IgnoreRule::reading(|_| Ok(None), &nothing, &exam.policy.setup.borrow, &excludes)?;
    let mut left_out = Vec::new();
    for path in dirty.iter().filter(|path| !exam.frozen.contains(path)) {
        left_out.extend((!litter.leaves_out(path, false)?).then(|| path.clone()));
    }
    drop(litter);
    paths.extend(dirty.into_iter().filter(|path| exam.frozen.contains(path)));
    paths.extend(exam.frozen.iter().map(|pattern| pattern.path().clone()).filter(is_file));
    let tree = import(&paths)?;
    let exam = Exam::read(SealedTree { objects, id: tree }, folder)?;
    Ok(Draft { tree, exam, paths: paths.into_iter().collect(), left_out })
}
