//! The tests as they were at HEAD, which show what was red or skipped before the new test was written.

use std::collections::BTreeMap;

use super::context::Sealing;
use super::lint::outline;
use super::sealed_run::SealedRun;
use crate::envelope::{Addenda, Observed, SealedTree};
use crate::git::{Edits, Id};
use crate::process::interrupt;
use crate::room::{Room, TrialContext};
use crate::rules::already_red::{self, AlreadyRed};
use crate::rules::{lock, may_fail, solution};
use crate::runners::report::{Results, title};
use crate::text::MAX_TYPED_BYTES;
use crate::{Result, Silent, text};

/// A draft whose proof fails in ways that its uncommitted tests may not explain.
pub struct Earlier {
    /// The draft without those tests. `None` if there are none.
    tree: Option<Id>,
    has_untouched_failures: bool,
}

impl Earlier {
    /// `None` where every failure is plainly the new test's, so that no run is spent.
    pub fn find(sealing: Sealing<'_>, proof: &Observed) -> Result<Option<Self>> {
        let Sealing { project, context, head, .. } = sealing;
        let (objects, exam) = (context.sealed.objects, context.exam);
        let Some(results) = &proof.results else { return Ok(None) };
        let failures: Vec<_> = results.failures().collect();
        let hides_tests = results.cut_short || !results.unloaded.is_empty();
        let is_plain = failures.len() <= 1
            && !hides_tests
            && !failures.iter().any(|(_, file)| lock::is_outside_frozen(exam, *file));
        if is_plain {
            return Ok(None);
        }
        objects.borrow_commit(&project.repo, head)?;
        let mut deltas = objects.diff(objects.tree_of(head)?, context.sealed.id)?;
        deltas.retain(|delta| !delta.path.is_within(&exam.folder));
        let (mut old, mut new) = (String::new(), String::new());
        for delta in &deltas {
            for (entry, all) in [(delta.old, &mut old), (delta.new, &mut new)] {
                let blob = entry.map(|it| objects.blob(it.id, MAX_TYPED_BYTES)).transpose()?;
                *all += &String::from_utf8_lossy(&blob.flatten().unwrap_or_default());
            }
        }
        let is_new = |id: &str| {
            let name = title(id).split(['[', '/']).next().unwrap_or(id);
            new.matches(name).count() > old.matches(name).count()
        };
        let mut red = results.tests.iter().filter(|(_, test)| test.failed > 0);
        let has_untouched_failures = red.any(|(id, _)| !is_new(id));
        if !has_untouched_failures && !hides_tests {
            return Ok(None);
        }
        let undone: Edits = deltas.into_iter().map(|delta| (delta.path, delta.old)).collect();
        let tree = (!undone.is_empty()).then(|| objects.edit(context.sealed.id, &undone));
        Ok(Some(Self { tree: tree.transpose()?, has_untouched_failures }))
    }

    pub fn has_untouched_failures(&self) -> bool {
        self.has_untouched_failures
    }

    /// Runs the proof without the new tests. Points out what was red already, and leaves it out of
    /// the exam where the policy says so.
    pub fn compare(
        self,
        sealing: Sealing<'_>,
        room: &mut Room<'_>,
        proof: &Observed,
        addenda: &mut Addenda,
    ) -> Result<()> {
        let Sealing { context, policy, .. } = sealing;
        let now = proof.results.clone().unwrap_or_default();
        let before = self.tree.map(|tree| run_at(context, room, tree)).transpose()?;
        before.iter().for_each(|before| solution::note_skips(addenda, &now, before));
        if let Some(before) = before.as_ref().filter(|_| !sealing.has_solution) {
            already_red::check_loading(&now, before)?;
        }
        let mut unbuilt = BTreeMap::new();
        // A build that fails lists no test, so the new ones are held to by their names.
        let earlier = self.tree.filter(|_| !now.unloaded.is_empty());
        for (file, id) in addenda.inline.iter().flat_map(|file| Some(file).zip(earlier)) {
            let old = outline(SealedTree { id, ..context.sealed }, file)?.plain_tests;
            let all = outline(context.sealed, file)?.plain_tests.into_iter();
            let is_new = |name: &String| !old.contains(name) && !may_fail::covers(addenda, name);
            let new: Vec<String> = all.filter(is_new).collect();
            unbuilt.extend((!new.is_empty()).then(|| (file.clone(), new)));
        }
        addenda.unbuilt = unbuilt;
        let red = AlreadyRed::sort(context.exam, addenda, &now, before.as_ref(), policy)?;
        if !red.left_out.is_empty() {
            context.progress.warn(&format!(
                "red already and outside the frozen files, so left out of the exam: {}",
                text::some_of(&red.left_out, 5)
            ));
        }
        if !red.kept.is_empty() {
            let quoted = red.kept.iter().take(20).map(|id| serde_json::json!(id).to_string());
            context.progress.warn(&format!(
                "{} red before your change to the tests, and the fix must turn each green; if that is not meant, put this under [proof] and lock again: may_fail = [{}]",
                text::count(red.kept.len(), "test"),
                quoted.collect::<Vec<_>>().join(", ")
            ));
        }
        addenda.left_out.extend(red.left_out);
        Ok(())
    }
}

/// The proof's results on `tree`. There are none if it cannot run there, as when it names a new file.
fn run_at(context: TrialContext<'_>, room: &mut Room<'_>, tree: Id) -> Result<Results> {
    context
        .progress
        .step("running it without your change to the tests, to see what was red already");
    let exam = &context.exam.with_guard(None, context.sealed)?;
    let run = SealedRun::of(TrialContext { exam, progress: &Silent, ..context }, room, tree);
    interrupt::check()?;
    Ok(run.ok().and_then(|run| run.proof.report.results).unwrap_or_default())
}
