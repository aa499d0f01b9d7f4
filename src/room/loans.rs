//! Keeps a room's copies of the borrowed paths up to date, copying only what has changed.

use std::collections::BTreeSet;
use std::path::Path;

use crate::workspace::Snapshot;
use crate::workspace::borrow::Lender;
use crate::{RepoPath, Result, files, runners};

/// Mends the copies in `tree`, which matches `expected`, and records that in `expected`.
///
/// `listings` is a folder that says what each was copied from. `save` must store `expected`, and is
/// called before a listing is written, so a crash leaves at worst something to copy again.
pub fn refresh(
    lender: &Lender<'_>,
    tree: &Path,
    listings: &Path,
    expected: &mut Snapshot,
    save: impl Fn(&Snapshot) -> Result<()>,
) -> Result<()> {
    for (number, loan) in lender.loans.iter().enumerate() {
        let file = listings.join(number.to_string());
        let changed = match Snapshot::load(&file) {
            Ok(earlier) if !loan.is_linked => loan.listing.changed_since(&earlier),
            _ => vec![RepoPath::root()],
        };
        let missing = loan.listing.missing_from(expected, loan.path);
        let stale = outermost(changed.iter().chain(&missing));
        if !changed.is_empty() {
            files::remove(&file)?;
        }
        lender.lend(loan, &stale, tree)?;
        let added = runners::setup::adapt_borrowed(&loan.path.under(tree))?;
        let added = added.iter().filter_map(|file| RepoPath::below(tree, file));
        let written: Vec<_> = stale.iter().map(|part| loan.path.join(part)).chain(added).collect();
        if !written.is_empty() {
            expected.refresh(tree, &outermost(&written))?;
            save(expected)?;
        }
        if !changed.is_empty() && !loan.is_linked {
            loan.listing.save(&file)?;
        }
    }
    Ok(())
}

/// Those of `paths` that lie within no other.
pub fn outermost<'p>(paths: impl IntoIterator<Item = &'p RepoPath>) -> Vec<RepoPath> {
    let all: BTreeSet<&RepoPath> = paths.into_iter().collect();
    all.iter()
        .filter(|path| !path.ancestors().any(|folder| all.contains(&folder)))
        .map(|&path| path.clone())
        .collect()
}
