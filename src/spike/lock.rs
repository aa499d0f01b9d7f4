//! `lock`: checks that the proof is red, and commits the seal. A refusal leaves everything as it was.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

pub use super::baseline::ALREADY_PASSES;
use super::sealed::hash_files;
use super::{Project, Sealed, baseline, vet};
use crate::envelope::{
    BASELINE, Baseline, Exam, Expect, HYPOTHESIS, POLICY, SEAL, Seal, SealedTree,
};
use crate::error::Context;
use crate::format::Moment;
use crate::git::{Edits, Entry, Filters, Id, Mode, Objects};
use crate::proof::environment::Origins;
use crate::proof::sandbox::Sandbox;
use crate::proof::{Bench, Room};
use crate::rules::SealInfo;
use crate::workspace::{IgnoreRule, is_cache};
use crate::{Digest, Error, Progress, RepoPath, Result, files, text};

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub expect: Expect,
    /// An SSH key to sign the commit with.
    pub sign: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Locked {
    pub claim: String,
    pub envelope: RepoPath,
    pub seal: SealInfo,
    pub baseline: Baseline,
    pub test_by_test: bool,
    pub frozen: Vec<RepoPath>,
    pub allowed: Vec<String>,
    /// The clock's total, in seconds.
    pub total: Option<f64>,
}

/// The two files that `lock` adds to an envelope, and the tree that holds them.
pub struct Stamp {
    pub tree: Id,
    pub seal: Seal,
    pub baseline: Baseline,
}

/// How a tree is to be sealed.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub head: Id,
    pub expect: Expect,
    pub filters: &'a Filters,
    /// For a tree that holds an agent's unreviewed work.
    pub sandbox: Option<&'a Sandbox>,
}

pub fn lock(
    project: &Project,
    folder: &RepoPath,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Locked> {
    let (repo, store) = (&project.repo, &project.store);
    // A killed `lock` may have left git still committing.
    drop(store.changing_checkout()?);
    let head = repo.head()?;
    repo.require_ready_to_commit()?;
    if let Some(key) = request.sign.as_ref().filter(|key| !key.is_file()) {
        return Err(Error::new(format!("the key {} does not exist", key.display()))
            .hint("name an SSH private key, or the public half of one that your agent holds"));
    }
    project.recover()?;
    project.sweep()?;
    let objects = store.objects(head)?;
    if objects.is_fragmented()? {
        store.compact(&objects)?;
    }
    let _writing = store.writing_objects()?;
    let (draft, exam, paths) = draft(project, &objects, folder)?;
    let filters = Filters::capture(repo, &objects, draft)?;
    let terms = Terms { head, expect: request.expect, filters: &filters, sandbox: None };
    let stamp =
        stamp(project, SealedTree { objects: &objects, id: draft }, &exam, terms, progress)?;

    let _changing = store.changing_checkout()?;
    let commit = commit(project, &exam, &stamp, paths, (head, request), progress)?;
    objects.import(repo, commit)?;
    Sealed::remember(store, commit, folder, &filters)?;
    for path in
        stamp.seal.files.keys().filter(|path| path.is_within(folder)).chain([&folder.join(SEAL)])
    {
        let file = path.under(&repo.root);
        files::set_mode(&file, if crate::process::is_executable(&file) { 0o555 } else { 0o444 })?;
    }
    let Stamp { seal, baseline, .. } = stamp;
    Ok(Locked {
        claim: exam.hypothesis.claim.clone(),
        envelope: folder.clone(),
        test_by_test: baseline.proof.results.is_some(),
        baseline,
        frozen: seal.files.keys().cloned().collect(),
        seal: SealInfo {
            commit,
            sha256: Digest::of(seal.to_bytes()),
            head: seal.head,
            sealed_at: seal.sealed_at,
        },
        allowed: exam.allowed.iter().map(ToString::to_string).collect(),
        total: exam.policy.clock.total.map(|total| total.as_secs_f64()),
    })
}

/// HEAD with the envelope and the frozen paths as they are on disk, and the paths that this takes.
fn draft(
    project: &Project,
    objects: &Objects,
    folder: &RepoPath,
) -> Result<(Id, Exam, Vec<RepoPath>)> {
    let repo = &project.repo;
    let is_file = |path: &RepoPath| {
        path.under(&repo.root).symlink_metadata().is_ok_and(|found| !found.is_dir())
    };
    let import = |paths: &BTreeSet<RepoPath>| {
        let tree = repo.draft_tree(&paths.iter().cloned().collect::<Vec<_>>())?;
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

    let strays: Vec<&RepoPath> = dirty
        .iter()
        .filter(|path| {
            !exam.frozen.contains(path)
                && !exam.policy.setup.borrow.iter().any(|lent| path.is_within(lent))
        })
        .collect();
    if !strays.is_empty() {
        return Err(Error::new(format!(
            "the tree has uncommitted changes outside the envelope and the frozen paths: {}",
            text::some_of(strays, 5)
        ))
        .hint("commit or stash them, so that the seal says what the agent starts from"));
    }
    paths.extend(dirty.into_iter().filter(|path| exam.frozen.contains(path)));
    paths.extend(exam.frozen.iter().map(|pattern| pattern.path().clone()).filter(is_file));
    let tree = import(&paths)?;
    Ok((tree, Exam::read(SealedTree { objects, id: tree }, folder)?, paths.into_iter().collect()))
}

/// Vets a tree that has an envelope and no seal, runs its proof, and seals it. No checkout is touched.
///
/// The caller holds the store's lock for writing objects.
pub fn stamp(
    project: &Project,
    draft: SealedTree<'_>,
    exam: &Exam,
    Terms { head, expect, filters, sandbox }: Terms<'_>,
    progress: &dyn Progress,
) -> Result<Stamp> {
    vet::vet(exam, draft, progress)?;
    let objects = draft.objects;
    let ignore = IgnoreRule::new(
        draft,
        &exam.allowed,
        &exam.policy.setup.borrow,
        &project.repo.global_excludes()?,
    )?;
    progress.step("making a clean room");
    let mut room = project.pool().take(draft, &exam.folder, filters)?;
    let log = project.store.draft()?;
    let origins = Origins { checkout: Some(&project.repo.root), workspace: None };
    let commit = objects.candidate_commit(draft.id, None)?;
    let bench = Bench {
        exam,
        sealed: draft,
        commit,
        ignore: &ignore,
        origins,
        sandbox,
        log: &log.proof_log(),
        progress,
    };
    let baseline = baseline::establish(bench, &mut room, expect, filters)?;

    let add = |room: &mut Room<'_>, tree: Id, name: &str, content: &[u8]| {
        let entry = Entry { mode: Mode::File, id: objects.write_blob(content)? };
        let tree = objects.edit(tree, &Edits::from([(exam.folder.join(name), Some(entry))]))?;
        room.rebase(tree).map(|()| tree)
    };
    let tree = add(&mut room, draft.id, BASELINE, &baseline.to_bytes()?)?;
    let frozen = exam.frozen_files(SealedTree { objects, id: tree })?.into_iter().collect();
    let seal = Seal {
        head: head.to_string(),
        sealed_at: Moment::now().to_string(),
        files: hash_files(&room.root(), frozen)?,
    };
    Ok(Stamp { tree: add(&mut room, tree, SEAL, &seal.to_bytes())?, seal, baseline })
}

/// Writes the seal into the checkout and commits it, or puts everything back.
fn commit(
    project: &Project,
    exam: &Exam,
    stamp: &Stamp,
    mut paths: Vec<RepoPath>,
    (head, request): (Id, &Request),
    progress: &dyn Progress,
) -> Result<Id> {
    let repo = &project.repo;
    let moved = |what: &str| {
        Error::new(format!("{what} changed while the proof ran"))
            .hint("run `spike-seal lock` again")
    };
    if repo.head()? != head {
        return Err(moved("HEAD"));
    }
    let written = [
        (exam.folder.join(BASELINE), stamp.baseline.to_bytes()?),
        (exam.folder.join(SEAL), stamp.seal.to_bytes()),
    ];
    let before = written.iter().map(|(path, _)| {
        let file = path.under(&repo.root);
        let found = files::if_present(
            file.metadata().and_then(|about| Ok((std::fs::read(&file)?, about.permissions()))),
        )
        .cannot("read", &file)?;
        Ok((file, found))
    });
    let (before, index) = (before.collect::<Result<Vec<_>>>()?, repo.save_index()?);
    paths.extend(written.iter().map(|file| file.0.clone()));
    let attempt = || {
        files::list(&exam.folder.under(&repo.root))?
            .iter()
            .filter(|file| files::is_partial(file))
            .try_for_each(|file| files::remove(file))?;
        written
            .iter()
            .try_for_each(|(path, content)| files::replace(&path.under(&repo.root), content))?;
        if repo.stage(&paths)? != stamp.tree {
            return Err(moved("a frozen or staged file"));
        }
        let message = format!("seal: {}", text::escape(&exam.hypothesis.claim));
        let commit = repo.commit_index(&message, request.sign.as_deref()).map_err(|error| {
            match error.hint {
                Some(_) => error,
                None => error.hint("satisfy the hook or mend the signing set-up, then lock again"),
            }
        })?;
        let altered = repo.paths_between(stamp.tree, commit)?;
        if altered.is_empty() {
            return Ok(commit);
        }
        repo.undo_commit(commit, head)?;
        Err(Error::new(format!(
            "a git hook changed {} while committing, so the seal would not match",
            text::some_of(altered, 5)
        ))
        .hint(
            "the commit was undone and the hook's edit is in your tree; review it, then lock again",
        ))
    };
    let commit = attempt().inspect_err(|_| {
        let restore =
            |(file, found): &(PathBuf, Option<(Vec<u8>, std::fs::Permissions)>)| match found {
                Some((content, mode)) => files::replace(file, content).and_then(|()| {
                    std::fs::set_permissions(file, mode.clone()).cannot("restore", file)
                }),
                None => files::remove(file),
            };
        if let Err(error) = before.iter().try_for_each(restore).and_then(|()| index.restore()) {
            progress.warn(&format!("could not put everything back: {error}"));
        }
    })?;
    let touched: Vec<RepoPath> = repo
        .dirty_paths()?
        .into_iter()
        .filter(|path| stamp.seal.files.contains_key(path))
        .collect();
    if !touched.is_empty() {
        progress.warn(&format!(
            "a git hook changed {} in your tree; the seal holds the version from before",
            text::some_of(touched, 5)
        ));
    }
    Ok(commit)
}
