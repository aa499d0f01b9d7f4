//! Making a baseline: the runs of the sealed tree at lock, and what is decided from them.

use std::time::Duration;

use super::context::Sealing;
use super::earlier::{self, Earlier};
use super::ignored;
use super::lint::outline;
use super::repeat::Draft;
use super::sealed_run::SealedRun;
use crate::envelope::{Addenda, Baseline, Exam, Expect, FullBaseline};
use crate::format::Version;
use crate::room::{Room, TrialContext};
use crate::rules::{ChangeRules, lock, may_fail};
use crate::runners::report::Messages;
use crate::sandbox::named_programs;
use crate::{Digest, Result, files};

/// How much of the first run's output is searched for messages and names.
const SEARCHED_OUTPUT: u64 = 4 << 20;
/// The most failures that are given a message.
const MAX_EXPLAINED: usize = 20;

/// A baseline, and what else its runs showed.
pub struct Established {
    pub baseline: FullBaseline,
    /// The exam with the guard that was chosen.
    pub exam: Exam,
    /// Why the first few failures failed, by their id.
    pub messages: Vec<(String, String)>,
    /// The digest of a sandbox in which the proof gave this baseline.
    pub proved_sandbox: Option<Digest>,
}

/// Runs the proof as often as the policy asks, and makes the baseline if the rules accept the runs.
///
/// With no `expect`, either colour will do.
pub fn establish(
    sealing: Sealing<'_>,
    room: &mut Room<'_>,
    expect: Option<Expect>,
) -> Result<Established> {
    let Sealing { context, policy, filters, .. } = sealing;
    let TrialContext { exam, edition, progress, .. } = context;
    let warn = |warning: Option<String>| warning.iter().for_each(|warning| progress.warn(warning));
    let first = SealedRun::of(context, room, context.sealed.id)?;
    let output = String::from_utf8_lossy(&files::tail(context.log, SEARCHED_OUTPUT)?).into_owned();
    let (proof, guard) = first.observed();
    room.keep_output(context.ignore)?;
    // A series seals an agent's work, which no checkout holds.
    let is_checkout = context.sandbox.is_none();
    let earlier = is_checkout.then(|| Earlier::find(sealing, &proof)).transpose()?.flatten();
    if is_checkout {
        let has_strangers = earlier.as_ref().is_some_and(Earlier::has_untouched_failures);
        ignored::check(sealing, room, &first.proof, &output, has_strangers)?;
    }
    first.require_colour()?;
    warn(lock::check_writes(exam, &first.written_by_setup, &first.written)?);

    let mut addenda = Addenda {
        failed_hooks: first.proof.report.failed_hooks.clone(),
        by_file: first.proof.report.by_file,
        tree: Some(context.sealed.id),
        may_fail: policy.may_fail.clone(),
        may_edit_tests: policy.may_edit_tests.iter().map(|entry| entry.text.clone()).collect(),
        inline: lock::inline_files(exam),
        tag: context.tag.map(str::to_owned),
        has_canary: !first.proof.report.canaries.failed.is_empty(),
        false_canaries: first.proof.report.canaries.passed.clone(),
        ..Addenda::none(edition)
    };
    if let Some(earlier) = earlier {
        earlier.compare(sealing, room, &proof, &mut addenda)?;
    }
    let counted = may_fail::discount(&addenda, proof.clone());
    let expect = expect.unwrap_or(if counted.is_green() { Expect::Green } else { Expect::Red });
    warn(lock::check_may_fail(&addenda, &proof, guard.as_ref(), expect)?);
    warn(lock::check_proof(exam, &counted, expect)?);
    if is_checkout {
        let held_out = exam.held_out.iter().map(|pattern| context.sealed.matching(pattern));
        let held_out = held_out.collect::<Result<Vec<_>>>()?.concat();
        warn(lock::check_held_out(&held_out, [Some(&proof), guard.as_ref()])?);
        earlier::check_unexplained(sealing, room, &counted)?;
    }
    lock::check_later_steps(&addenda, &exam.proof_text(context.sealed)?, &proof)?;
    for file in &addenda.inline {
        lock::check_inline(file, &outline(context.sealed, file)?, &counted)?;
    }

    let mut draft = Draft { exam: exam.clone(), proof, guard, addenda };
    draft.choose_guard(sealing, room)?;
    let patience = first.guard.iter().chain([&first.proof]).map(|run| run.ended.elapsed);
    let proved_sandbox = draft.repeat(sealing, room, patience.sum::<Duration>())?;
    let Draft { exam, proof, guard, addenda } = draft;
    warn(guard.as_ref().and_then(lock::check_guard));

    let failures: Vec<&String> =
        proof.results.iter().flat_map(|it| it.failures()).map(|it| it.0).collect();
    let found = Messages::new(&output, failures.iter().take(MAX_EXPLAINED).map(|id| id.as_str()));
    let is_unloaded =
        |id: &str| proof.results.as_ref().is_some_and(|it| !it.tests.contains_key(id));
    let explain = |id: &&String| Some(((*id).clone(), found.of(id, is_unloaded(id))?));
    let messages = failures.iter().take(MAX_EXPLAINED).filter_map(explain).collect();
    let rules = ChangeRules::of(&exam, edition);
    let is_set = |name: &&String| std::env::var_os(name).is_some();
    let base = Baseline {
        schema: Version,
        expect,
        proof,
        guard,
        tools: named_programs(&exam),
        variables: exam.policy.proof.pass_env.iter().filter(is_set).cloned().collect(),
        filters: filters.names().cloned().collect(),
        generated: first.written.paths().filter(|path| rules.steers(path)).cloned().collect(),
    };
    Ok(Established { baseline: FullBaseline { base, addenda }, exam, messages, proved_sandbox })
}
