//! The commits that a ship adds. Only objects are written here.

use super::messages::{self, PROVED_TRAILER};
use crate::envelope::SEAL;
use crate::git::{Edits, Id, Repo};
use crate::rules::FullVerdict;
use crate::spike::commit_hooks;
use crate::spike::subject::{self, Subject};
use crate::store::{DETACHED_TRAILER, Record, Sealed};
use crate::{Error, Progress, Result};

/// A commit to move to, and the one that the branch goes forward from.
pub(super) struct Landing {
    /// HEAD or, where a squash takes the place of seals, the commit before those.
    pub onto: Id,
    pub commit: Id,
}

/// A candidate that passed, and the repository that it goes into.
pub(super) struct Shipment<'a> {
    repo: &'a Repo,
    record: &'a Record,
    sealed: &'a Sealed,
    verdict: &'a FullVerdict,
    /// The subjects to use, best first.
    subjects: Vec<String>,
    is_detached: bool,
}

impl<'a> Shipment<'a> {
    /// Copies the seal and the candidate into the repository.
    pub fn export(
        record: &'a Record,
        sealed: &'a Sealed,
        verdict: &'a FullVerdict,
        subject: Option<&Subject>,
    ) -> Result<Self> {
        let (repo, objects, tree) = (&record.repo, &sealed.objects, verdict.candidate.tree);
        if !objects.is_whole(tree) {
            let lost = format!("the candidate of {} is no longer whole in the store", verdict.id);
            return Err(Error::new(lost)
                .hint(format!("hand it in again: spike-seal verify --id {}", record.id)));
        }
        let has_seal = repo.find_commit(&record.seal.to_string())?.is_some();
        export(sealed, repo, tree, has_seal)?;
        if !has_seal {
            objects.export_to(&[record.seal], repo)?;
        }
        let message = repo.commit_text(record.seal)?.message;
        let is_detached = message.ends_with(DETACHED_TRAILER);
        let subjects = subject::for_fix(&repo.root, &verdict.claim, subject, &message)?;
        Ok(Self { repo, record, sealed, verdict, subjects, is_detached })
    }

    /// The commit that was proved: the candidate on its seal, with the verdict.
    pub fn proved(&self) -> Result<Id> {
        let message = messages::of_proved(&self.subjects[0], self.verdict)?
            + &messages::excludes_trailer(&self.record.global_excludes);
        self.repo.commit_tree(self.verdict.candidate.tree, &[self.record.seal], &message)
    }

    /// Brings the seal and the proved commit into the history of `head`.
    pub fn merged_into(&self, head: Id, progress: &dyn Progress) -> Result<Id> {
        let (seal, candidate) = (self.record.seal, self.verdict.candidate.tree);
        if has_in_history(self.repo, head, seal)? {
            return self.merge_proved(head);
        }
        let base = match self.copy_of_seal(head)? {
            Some(_) => seal,
            None if self.is_detached => self.parent(seal)?,
            None => return Err(self.lacks_seal()),
        };
        if base == head {
            return self.merge_proved(seal);
        }
        if has_in_history(self.repo, head, base)? {
            // The seal first, since a replay accepts only a merge that adds nothing but the fix.
            let message = format!("Merge the seal {}\n", seal.short());
            let tree = self.apply(base, seal, head)?;
            return self.merge_proved(self.repo.commit_tree(tree, &[head, seal], &message)?);
        }
        // Merging would bring back the history that the user has rewritten.
        let tree = self.apply(base, candidate, head)?;
        progress.warn(&format!(
            "the branch was rewritten, so this commit cannot be replayed; keep the evidence with `spike-seal bundle {} -o FILE`",
            self.verdict.id
        ));
        let message = messages::of_rewritten(&self.subjects[0], self.verdict);
        self.repo.commit_tree(tree, &[head], &message)
    }

    fn merge_proved(&self, head: Id) -> Result<Id> {
        if head == self.record.seal {
            return self.proved();
        }
        let tree = self.apply(self.record.seal, self.verdict.candidate.tree, head)?;
        let proved = self.proved()?;
        let message = format!("Merge: {}\n\n{PROVED_TRAILER}: {proved}\n", self.subjects[0]);
        self.repo.commit_tree(tree, &[head, proved], &message)
    }

    /// One commit with the tests and the fix, on the commit that they were written for.
    pub fn squashed(&self) -> Result<Id> {
        let base = self.before_seals(self.record.seal, false)?;
        self.squash(base, base)
    }

    /// The same on `head`, or in place of the seals that the branch ends with.
    pub fn squashed_into(&self, head: Id) -> Result<Landing> {
        let elsewhere = "ship it to a new branch with --branch NAME, or without --squash";
        let onto = match self.copy_of_seal(head)? {
            None => head,
            Some(seal) if seal != head => {
                let problem = "the branch has commits after the seal, which a squash would rewrite";
                return Err(Error::new(problem).hint(elsewhere));
            }
            Some(seal) if self.repo.is_pushed(seal)? => {
                let problem = "the seal has been pushed, and a squash would rewrite it";
                return Err(Error::new(problem).hint(elsewhere));
            }
            Some(seal) => self.before_seals(seal, true)?,
        };
        let base = self.before_seals(self.record.seal, true)?;
        Ok(Landing { onto, commit: self.squash(base, onto)? })
    }

    /// Commits on `onto` what the candidate has changed since `base`, less the envelope.
    fn squash(&self, base: Id, onto: Id) -> Result<Id> {
        let (repo, objects, folder) = (self.repo, &self.sealed.objects, &self.record.envelope);
        objects.borrow_commit(repo, base)?;
        let envelope =
            Edits::from([(folder.clone(), objects.entry(objects.tree_of(base)?, folder)?)]);
        let work = objects.edit(self.verdict.candidate.tree, &envelope)?;
        objects.export_to(&objects.objects_of(work, Some(self.verdict.candidate.tree))?, repo)?;
        let tree = self.apply(base, work, onto)?;
        if repo.paths_between(onto, tree)?.is_empty() {
            return Err(Error::new("the branch already has all of this change")
                .hint("end the spike with `spike-seal kill`"));
        }
        let messages = self.subjects.iter().map(|it| messages::of_squashed(it, self.verdict));
        repo.commit_tree(tree, &[onto], &commit_hooks::accepted_message(repo, messages, true)?)
    }

    /// The tree of `onto` with the change from `base` to `changed`.
    fn apply(&self, base: Id, changed: Id, onto: Id) -> Result<Id> {
        self.repo.merged_tree(base, onto, changed).map_err(|error| {
            error.hint("nothing was changed; `spike-seal ship --branch NAME` puts it on a branch, which you can merge by hand")
        })
    }

    /// The commit that gave `head` this seal, which after a rebase is not the one that was sealed.
    fn copy_of_seal(&self, head: Id) -> Result<Option<Id>> {
        let (repo, file, seal) = (self.repo, self.record.envelope.join(SEAL), self.record.seal);
        if has_in_history(repo, head, seal)? {
            return Ok(Some(seal));
        }
        match repo.object_at(head, &file)? == repo.object_at(seal, &file)? {
            true => repo.last_change(head, &file),
            false => Ok(None),
        }
    }

    /// The commit before `seal`, and before the earlier tries at it that lie right below.
    fn before_seals(&self, seal: Id, spares_pushed: bool) -> Result<Id> {
        let mut base = self.parent(seal)?;
        while !self.is_detached
            && self.is_only_a_seal(base)?
            && !(spares_pushed && self.repo.is_pushed(base)?)
        {
            base = self.parent(base)?;
        }
        Ok(base)
    }

    /// Whether a commit seals this envelope, and holds no work but tests that this seal has too.
    fn is_only_a_seal(&self, commit: Id) -> Result<bool> {
        let (repo, folder) = (self.repo, &self.record.envelope);
        let file = folder.join(SEAL);
        let frozen = &self.sealed.valid()?.frozen;
        let [parent] = repo.commit_text(commit)?.parents[..] else { return Ok(false) };
        if repo.find_commit(&parent.to_string())?.is_none() {
            return Ok(false);
        }
        let changed = repo.paths_between(parent, commit)?;
        Ok(changed.contains(&file)
            && changed.iter().all(|path| path.is_within(folder) || frozen.contains(path)))
    }

    fn parent(&self, seal: Id) -> Result<Id> {
        self.repo.find_commit(&format!("{seal}^"))?.ok_or_else(|| {
            Error::new(format!("the repository lacks the commit before the seal {}", seal.short()))
                .hint("in a shallow clone, run `git fetch --unshallow`")
        })
    }

    fn lacks_seal(&self) -> Error {
        let (root, seal) = (self.repo.root.display(), self.record.seal.short());
        Error::new(format!("the branch in {root} does not have the seal {seal}")).hint(
            "switch to the branch that you locked on, or ship to a new one with --branch NAME",
        )
    }
}

/// Whether `head` descends from `commit`, which the repository may no longer have.
pub(super) fn has_in_history(repo: &Repo, head: Id, commit: Id) -> Result<bool> {
    Ok(repo.find_commit(&commit.to_string())?.is_some() && repo.is_ancestor(commit, head)?)
}

/// Copies a candidate's objects into the repository; the sealed tree's too, unless it has the seal.
pub fn export(sealed: &Sealed, repo: &Repo, candidate: Id, has_seal: bool) -> Result<()> {
    let mut ids = sealed.objects.objects_of(candidate, Some(sealed.tree))?;
    if !has_seal {
        ids.extend(sealed.objects.objects_of(sealed.tree, None)?);
    }
    sealed.objects.export_to(&ids, repo)
}
