//! The tests as they were at HEAD, which show what was red or skipped before the new test was written.

use std::collections::BTreeMap;

use super::context::Sealing;
use super::lint::outline;
use super::sealed_run::SealedRun;
use crate::envelope::{Addenda, Observed, SealedTree};
use crate::git::{Delta, Edits, Id};
use crate::process::interrupt;
use crate::room::{Room, TrialContext};
use crate::rules::already_red::{self, AlreadyRed};
use crate::rules::{lock, may_fail, solution};
use crate::runners::report::{Results, title};
use crate::text::MAX_TYPED_BYTES;
use crate::{Error, Progress, Result, Silent, text};

/// A draft whose proof fails in ways that its uncommitted tests may not explain.
pub struct Earlier {
    /// The draft without those tests. `None` if there are none.
    tree: Option<Id>,
    has_untouched_failures: bool,
}

impl Earlier {
    /// `None` where every failure is plainly the new test's, so that no run is spent.
    pub fn find(sealing: Sealing<'_>, proof: &Observed) -> Result<Option<Self>> {
        let context = sealing.context;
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
        let deltas = test_change(sealing)?;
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
        Ok(Some(Self { tree: without(context.sealed, deltas)?, has_untouched_failures }))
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
        let before = self.tree.map(|tree| run_at(context, room, tree, &Silent)).transpose()?;
        let before = before.map(|run| run.and_then(|run| run.results).unwrap_or_default());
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
                "{} red before your change to the tests, and the fix must turn each green; if one passes in your shell, it may need a variable in `pass_env`; if they should not count, put this under [proof] and lock again: may_fail = [{}]",
                text::count(red.kept.len(), "test"),
                quoted.collect::<Vec<_>>().join(", ")
            ));
        }
        addenda.left_out.extend(red.left_out);
        Ok(())
    }
}

/// Refuses a suggested proof that is red with no test to show for it, and was red without the new
/// tests too: only its exit code will judge, and the fix may not be enough to change that.
pub fn check_unexplained(
    sealing: Sealing<'_>,
    room: &mut Room<'_>,
    proof: &Observed,
) -> Result<()> {
    let Sealing { context, policy, has_solution, .. } = sealing;
    let is_explained = proof.is_green() || proof.results.as_ref().is_some_and(Results::has_failure);
    if is_explained || has_solution || !policy.frozen_targets_only {
        return Ok(());
    }
    let (deltas, script) = (test_change(sealing)?, context.exam.proof_text(context.sealed)?);
    let added = deltas.iter().filter(|delta| delta.old.is_none());
    let mut names = added.filter_map(|delta| delta.path.as_path().file_name()?.to_str());
    // A proof that names a new file cannot pass without it.
    if names.any(|name| script.contains(name)) {
        return Ok(());
    }
    let Some(tree) = without(context.sealed, deltas)? else { return Ok(()) };
    match run_at(context, room, tree, context.progress)? {
        Some(before) if !before.is_green() => Err(Error::new(format!(
            "the proof names no failed test, and exits {} even without your change to the tests", before.exit_code
        ))
        .hint("narrow the proof to your test, or give it what its output asks for; if this is the bug itself, commit the tests first or give --solution")),
        _ => Ok(()),
    }
}

/// What the draft changes since HEAD, outside the envelope.
fn test_change(Sealing { project, context, head, .. }: Sealing<'_>) -> Result<Vec<Delta>> {
    let objects = context.sealed.objects;
    objects.borrow_commit(&project.repo, head)?;
    let mut deltas = objects.diff(objects.tree_of(head)?, context.sealed.id)?;
    deltas.retain(|delta| !delta.path.is_within(&context.exam.folder));
    Ok(deltas)
}

/// The draft with `deltas` undone. `None` if there are none.
fn without(draft: SealedTree<'_>, deltas: Vec<Delta>) -> Result<Option<Id>> {
    let undone: Edits = deltas.into_iter().map(|delta| (delta.path, delta.old)).collect();
    (!undone.is_empty()).then(|| draft.objects.edit(draft.id, &undone)).transpose()
}

/// What the proof gives on `tree`. `None` if it cannot run there. Its output goes to `progress`.
fn run_at(
    context: TrialContext<'_>,
    room: &mut Room<'_>,
    tree: Id,
    progress: &dyn Progress,
) -> Result<Option<Observed>> {
    context
        .progress
        .step("running it without your change to the tests, to see what was red already");
    let exam = &context.exam.with_guard(None, context.sealed)?;
    let run = SealedRun::of(TrialContext { exam, progress, ..context }, room, tree);
    interrupt::check()?;
    Ok(run.ok().map(|run| run.observed().0))
}
