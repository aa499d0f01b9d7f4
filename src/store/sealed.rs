//! A sealed commit, copied into the store and checked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{DetachedRef, Project, Store};
use crate::envelope::{Contract, HYPOTHESIS, Hypothesis, Mismatch, SEAL, Seal, SealedTree};
use crate::error::Context;
use crate::git::{Filters, Id, Objects, Repo};
use crate::rules::SealInfo;
use crate::workspace::{IgnoreRule, excludes_for, follow_link};
use crate::{Digest, Error, Progress, RepoPath, Result, files, text};

/// A sealed commit in the store, with its contract or the reasons why it has none.
pub struct Sealed {
    pub objects: Objects,
    pub tree: Id,
    pub folder: RepoPath,
    pub filters: Filters,
    pub info: SealInfo,
    pub contract: Result<Contract, Vec<Mismatch>>,
}

impl Sealed {
    /// The envelope's detached seal, or else the last first-parent commit that changed its seal.
    pub fn latest(project: &Project, folder: &RepoPath, progress: &dyn Progress) -> Result<Self> {
        let (repo, head) = (&project.repo, project.repo.head()?);
        let (commit, made_on) = match DetachedRef::of(repo, folder).current(head)? {
            Some(detached) => detached,
            None => last_on_branch(repo, head, folder).map(|commit| (commit, commit))?,
        };
        if made_on != head {
            let moved = match repo.is_ancestor(made_on, head)? {
                true => text::count(repo.commits_between(made_on, head)?, "commit") + " ahead of",
                false => "on another line of history than".to_owned(),
            };
            progress.warn(&format!("HEAD is {moved} the seal {}, and the spike starts from the seal; lock again to start from HEAD", commit.short()));
        }
        let sealed = Self::import(&project.store, repo, commit, folder)?;
        if repo.is_shallow()
            && repo.find_commit(&format!("{commit}^"))?.is_none()
            && !sealed.objects.has_parent(commit, &sealed.info.head)?
        {
            progress.warn(&format!("this clone is shallow, and {} may be later than the commit that `lock` made; `git fetch --unshallow` settles it", commit.short()));
        }
        let on_disk =
            files::read(&folder.join(HYPOTHESIS).under(&repo.root), text::MAX_TYPED_BYTES);
        let then =
            sealed.objects.file(sealed.tree, &folder.join(HYPOTHESIS), text::MAX_TYPED_BYTES);
        let [now, then] = [on_disk.ok(), then.ok().flatten()].map(|bytes| hypothesis_in(&bytes?));
        if sealed.contract.is_ok() && now.zip(then).is_some_and(|(now, then)| now != then) {
            progress.warn(&format!("{folder}/{HYPOTHESIS} has changed since it was sealed, and the spike follows the seal; run `spike-seal lock` to seal the new one"));
        }
        Ok(sealed)
    }

    /// Copies `commit` in from `repo`, unless the store has it, and checks its seal.
    pub fn import(store: &Store, repo: &Repo, commit: Id, folder: &RepoPath) -> Result<Self> {
        let objects = store.objects(commit)?;
        let known = filters_file(store, commit);
        let filters = match files::read_json::<Filters>(&known) {
            Ok(filters) if objects.has_imported(commit) => filters.run_in(repo),
            captured => {
                let _writing = store.writing_objects()?;
                store.note_whereabouts(repo);
                objects.import(repo, commit)?;
                let capture = |_| Filters::capture(repo, &objects, objects.tree_of(commit)?);
                let filters = captured.or_else(capture)?.run_in(repo);
                files::write_json(&known, &filters)?;
                filters
            }
        };
        let sealed = Self::check(store, objects, commit, folder, filters)?;
        let needed = sealed
            .contract
            .iter()
            .find_map(Contract::baseline)
            .map(|baseline| baseline.filters.clone());
        // Forget what was captured, so that the filter is seen once it has been set up.
        needed
            .iter()
            .flatten()
            .try_for_each(|name| sealed.filters.require(name))
            .inspect_err(|_| _ = files::remove(&known))?;
        Ok(sealed)
    }

    /// Checks the seal of a commit that `objects` already holds.
    pub fn check(
        store: &Store,
        objects: Objects,
        commit: Id,
        folder: &RepoPath,
        filters: Filters,
    ) -> Result<Self> {
        let tree = SealedTree { objects: &objects, id: objects.tree_of(commit)? };
        let path = folder.join(SEAL);
        let bytes = objects.file(tree.id, &path, files::MAX_RECORD_BYTES)?.ok_or_else(|| {
            Error::new(format!("the commit {} is not sealed: it has no {path}", commit.short()))
                .hint("name the commit that `lock` made, and its envelope with --envelope")
        })?;
        let mut info = SealInfo {
            commit,
            sha256: Digest::of(&bytes),
            head: String::new(),
            sealed_at: String::new(),
        };
        let contract = match Seal::parse("line", &bytes) {
            Err(error) => Err(vec![Mismatch {
                path,
                why: format!("cannot be read: {}", error.message.replacen(':', " ", 1)),
            }]),
            Ok(seal) => {
                (info.head, info.sealed_at) = (seal.head.clone(), seal.sealed_at.clone());
                // A commit never changes, so its files need hashing only once.
                let checked = checked_file(store, commit, folder);
                let hash = |seal: &Seal| {
                    if checked.exists() {
                        Ok(seal.files.clone())
                    } else {
                        hash_in_scratch(store, tree, seal, &filters)
                    }
                };
                let contract = Contract::check(seal, tree, folder, hash)?;
                if contract.is_ok() && !checked.exists() {
                    files::write(&checked, "")?;
                }
                contract
            }
        };
        let tree = tree.id;
        Ok(Self { objects, tree, folder: folder.clone(), filters, info, contract })
    }

    /// Records what `lock` has just established about its own commit.
    pub(crate) fn remember(
        store: &Store,
        commit: Id,
        folder: &RepoPath,
        filters: &Filters,
    ) -> Result<()> {
        files::write_json(&filters_file(store, commit), filters)?;
        files::write(&checked_file(store, commit, folder), "")
    }

    pub fn tree(&self) -> SealedTree<'_> {
        SealedTree { objects: &self.objects, id: self.tree }
    }

    /// The contract, for work that cannot begin on a broken seal.
    pub fn valid(&self) -> Result<&Contract> {
        self.contract.as_ref().map_err(|wrong| {
            let listed = text::some_of(
                wrong.iter().map(|mismatch| format!("{} {}", mismatch.path, mismatch.why)),
                3,
            );
            Error::new(format!(
                "the seal does not match the commit {}: {listed}",
                self.info.commit.short()
            ))
            .hint("review the exam, then run `spike-seal lock` again")
        })
    }

    /// The claim, even of an envelope whose seal is broken.
    pub fn claim(&self) -> String {
        let unchecked = || {
            let bytes = self
                .objects
                .file(self.tree, &self.folder.join(HYPOTHESIS), text::MAX_TYPED_BYTES)
                .ok()??;
            Some(
                Hypothesis::parse("", &text::decode_as_first_release("", &bytes).ok()?).ok()?.claim,
            )
        };
        self.contract
            .as_ref()
            .ok()
            .map(|contract| contract.hypothesis.claim.clone())
            .or_else(unchecked)
            .unwrap_or_default()
    }

    /// The rule for which new files are left out. `global` is the text of the user's global excludes.
    pub fn ignore_rule(&self, global: &str) -> Result<IgnoreRule<'_>> {
        static NOTHING: std::sync::LazyLock<crate::envelope::PathSet> =
            std::sync::LazyLock::new(Default::default);
        match &self.contract {
            Ok(contract) => IgnoreRule::new(
                self.tree(),
                &contract.allowed,
                &contract.policy.setup.borrow,
                &excludes_for(contract.edition(), global),
            ),
            Err(_) => IgnoreRule::new(self.tree(), &NOTHING, &[], global),
        }
    }
}

fn last_on_branch(repo: &Repo, head: Id, folder: &RepoPath) -> Result<Id> {
    let seal = folder.join(SEAL);
    let found = repo.object_at(head, &seal)?.map(|_| repo.last_change(head, &seal)).transpose()?;
    found.flatten().ok_or_else(|| {
        Error::new(format!("nothing is sealed here: {seal} is not committed on this branch"))
            .hint("run `spike-seal lock` first")
    })
}

/// Reads a hypothesis that binds nothing, and so may have been saved in any way.
fn hypothesis_in(bytes: &[u8]) -> Option<Hypothesis> {
    Hypothesis::parse("", &text::decode_as_first_release("", bytes).ok()?).ok()
}

fn filters_file(store: &Store, commit: Id) -> PathBuf {
    store.seal_dir(commit).join("filters.json")
}

fn checked_file(store: &Store, commit: Id, folder: &RepoPath) -> PathBuf {
    store.seal_dir(commit).join(format!("checked-{}", Digest::of(folder).short()))
}

/// Checks the seal's files out as a room would hold them, and hashes those that exist.
fn hash_in_scratch(
    store: &Store,
    tree: SealedTree<'_>,
    seal: &Seal,
    filters: &Filters,
) -> Result<BTreeMap<RepoPath, Digest>> {
    let scratch = tempfile::Builder::new()
        .prefix(files::PARTIAL)
        .tempdir_in(tree.objects.dir())
        .cannot("write to", store.dir())?;
    let _writing = store.writing_objects()?;
    // `sha256sum` reads through links.
    let (mut real, mut wanted) = (BTreeMap::new(), BTreeMap::new());
    for path in seal.files.keys() {
        let Some(target) = follow_link(tree.objects, tree.id, path)? else { continue };
        if let Some(entry) =
            tree.objects.entry(tree.id, &target)?.filter(|entry| entry.mode.is_file())
        {
            wanted.insert(target.clone(), entry);
            real.insert(path.clone(), target);
        }
    }
    tree.objects.check_out_files(
        tree.id,
        &wanted.clone().into_iter().collect::<Vec<_>>(),
        scratch.path(),
        filters,
    )?;
    let digests = hash_files(scratch.path(), wanted.into_keys().collect())?;
    Ok(real.into_iter().filter_map(|(path, target)| Some((path, *digests.get(&target)?))).collect())
}

pub(crate) fn hash_files(root: &Path, paths: Vec<RepoPath>) -> Result<BTreeMap<RepoPath, Digest>> {
    paths
        .into_par_iter()
        .map(|path| Digest::of_file(&path.under(root)).map(|digest| (path, digest)))
        .collect()
}
