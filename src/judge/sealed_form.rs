//! Making a candidate's sealed form: its tree, with the test material as it was sealed.

use crate::envelope::{Contract, Pattern, SealedTree};
use crate::format::Edition;
use crate::git::{Edits, Entry, Id, LARGE_BLOB, Mode};
use crate::rules::material::{MaterialRules, SealedForm, Treatment};
use crate::rules::{Change, ChangeKind};
use crate::runners::material::{can_hold_inline_tests, restore_inline};
use crate::{RepoPath, Result};

/// Compares the test material of the tree `candidate`, which makes these changes, with the seal's.
pub fn sealed_form(
    contract: &Contract,
    sealed: SealedTree<'_>,
    candidate: Id,
    changes: &[Change],
) -> Result<SealedForm> {
    let (objects, mut form) = (sealed.objects, SealedForm::default());
    let Some(addenda) = contract.addenda().filter(|it| it.edition >= Edition::SECOND) else {
        return Ok(form);
    };
    let may_edit =
        addenda.may_edit_tests.iter().map(|it| Pattern::parse(it, &|path| sealed.has(path)));
    let rules = MaterialRules::new(contract, may_edit.collect::<Result<_>>()?);
    let read_sealed = |path: &RepoPath| objects.file(sealed.id, path, LARGE_BLOB);
    let mut edits = Edits::new();
    // Any other change fails the candidate before it is run.
    for change in changes.iter().filter(|change| contract.is_writable(&change.path)) {
        let path = &change.path;
        let sealed_file = objects.entry(sealed.id, path)?.filter(|entry| !entry.is_folder());
        match rules.treatment(change) {
            Treatment::LeaveOut => _ = edits.insert(path.clone(), None),
            Treatment::Restore => {
                edits.insert(path.clone(), sealed_file);
                form.restored.insert(path.clone());
            }
            Treatment::RestoreInline if can_hold_inline_tests(path) => {
                let compare = |holder: &RepoPath| {
                    let own = objects.file(candidate, holder, LARGE_BLOB)?.unwrap_or_default();
                    restore_inline(path, &read_sealed, &own)
                };
                let may_have_moved =
                    change.kind == ChangeKind::Deleted && !contract.has_inline_exam(path);
                let is_new_source =
                    |it: &&Change| it.kind == ChangeKind::Added && can_hold_inline_tests(&it.path);
                let new = changes.iter().filter(is_new_source).map(|it| &it.path);
                let moved_to = new.filter(|_| may_have_moved).find(|it| compare(it) == Ok(None));
                let holder = moved_to.unwrap_or(path);
                match compare(holder) {
                    Ok(None) => _ = form.pinned.insert(path.clone(), holder.clone()),
                    Ok(Some(restored)) => {
                        let id = objects.write_blob(&restored.content)?;
                        edits.insert(path.clone(), Some(Entry { mode: Mode::File, id }));
                        form.restored.insert(path.clone());
                        if !restored.altered.is_empty() {
                            form.altered.insert(path.clone(), restored.altered);
                        }
                    }
                    Err(error) => form.unreadable = Some(error),
                }
            }
            Treatment::Keep | Treatment::RestoreInline => {}
        }
    }
    if !form.restored.is_empty() {
        form.tree = Some(objects.edit(candidate, &edits)?);
    }
    Ok(form)
}
