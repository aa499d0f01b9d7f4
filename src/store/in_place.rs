//! A spike in the checkout itself. Its candidate is the seal, plus what has changed since `open`.

use serde::{Deserialize, Serialize};

use super::{Record, Sealed, Store, candidates_of};
use crate::format::Version;
use crate::git::{Delta, Edits, Id};
use crate::workspace::{Checkout, IgnoreRule, Scanned, excludes_for};
use crate::{RepoPath, Result, files};

const AT_OPEN: &str = "checkout.json";

/// What the checkout held when the spike was opened.
#[derive(Serialize, Deserialize)]
struct CheckoutAtOpen {
    schema: Version<1>,
    tree: Id,
    /// What git ignored there and the seal does not, and what no tree can hold.
    left_out: Vec<RepoPath>,
}

impl Store {
    /// Notes what the checkout holds now. Returns the paths at which that is not the sealed tree.
    pub(crate) fn note_checkout(&self, record: &Record, sealed: &Sealed) -> Result<Vec<RepoPath>> {
        let (contract, objects) = (sealed.valid()?, &sealed.objects);
        let ignore = sealed.ignore_rule(&record.global_excludes)?;
        let mut left_out = Vec::new();
        for path in record.repo.ignored_paths()? {
            let is_wanted = contract.allowed.iter().any(|entry| entry.path().is_within(&path));
            if !is_wanted && !ignore.leaves_out(&path, path.under(&record.workspace).is_dir())? {
                left_out.push(path);
            }
        }
        let _writing = self.writing_objects()?;
        let Scanned { tree, oddities, .. } = scan(record, sealed, &left_out)?;
        left_out.extend(oddities.into_iter().map(|change| change.path));
        let group = candidates_of(&record.id);
        objects.keep(&group, tree)?;
        files::sync(&objects.files_keeping(&group, tree, sealed.tree)?)?;
        let at_open = CheckoutAtOpen { schema: Version, tree, left_out };
        files::keep_json(&self.spike_dir(&record.id).join(AT_OPEN), &at_open)?;
        Ok(objects.diff(sealed.tree, tree)?.into_iter().map(|delta| delta.path).collect())
    }

    fn checkout_at_open(&self, record: &Record) -> Result<CheckoutAtOpen> {
        files::read_json(&self.spike_dir(&record.id).join(AT_OPEN))
            .map_err(|error| error.hint("`spike-seal kill` ends the spike, and leaves your files"))
    }

    /// The files that differed from the seal at `open`, each with whether `candidate` has lines of
    /// that difference.
    pub(crate) fn edits_before_open(
        &self,
        record: &Record,
        sealed: &Sealed,
        candidate: Id,
    ) -> Result<Vec<(RepoPath, bool)>> {
        let (objects, mut found) = (&sealed.objects, Vec::new());
        for Delta { path, old, new } in
            objects.diff(sealed.tree, self.checkout_at_open(record)?.tree)?
        {
            let is_taken = match (old, new, objects.entry(candidate, &path)?) {
                (_, _, judged) if judged == old => false,
                (Some(old), Some(new), Some(judged)) => {
                    objects.merge_file(old, judged, new, false)?.is_none_or(|both| both == judged)
                }
                (_, new, judged) => new.is_some() && judged.is_some(),
            };
            found.push((path, is_taken));
        }
        Ok(found)
    }

    /// Stores the sealed tree with the edits that were made in the checkout since `open`.
    pub(super) fn checkout_candidate(&self, record: &Record, sealed: &Sealed) -> Result<Scanned> {
        let at_open = self.checkout_at_open(record)?;
        let (mut now, objects) = (scan(record, sealed, &at_open.left_out)?, &sealed.objects);
        let mut edits = Edits::new();
        for Delta { path, old, new } in objects.diff(at_open.tree, now.tree)? {
            let in_seal = objects.entry(sealed.tree, &path)?.filter(|entry| !entry.is_folder());
            let merged = match (old, in_seal, new) {
                (Some(old), Some(in_seal), Some(new)) if old != in_seal => {
                    objects.merge_file(old, in_seal, new, true)?
                }
                _ => None,
            };
            if merged.or(new) != in_seal {
                edits.insert(path, merged.or(new));
            }
        }
        now.oddities.retain(|change| !at_open.left_out.contains(&change.path));
        // The names of the user's other ignored files do not belong in a verdict.
        let allowed = &sealed.valid()?.allowed;
        now.ignored.retain(|path| allowed.contains(path));
        Ok(Scanned { tree: objects.edit(sealed.tree, &edits)?, ..now })
    }
}

fn scan(record: &Record, sealed: &Sealed, left_out: &[RepoPath]) -> Result<Scanned> {
    let contract = sealed.valid()?;
    let skipped = [&contract.policy.setup.borrow, left_out].concat();
    let excludes = excludes_for(contract.edition(), &record.global_excludes);
    let ignore = IgnoreRule::new(sealed.tree(), &contract.allowed, &skipped, &excludes)?;
    Checkout::of(&record.repo)?.scan(sealed.tree(), &ignore, &sealed.filters, &[])
}
