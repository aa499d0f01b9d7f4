//! Whether a proof is red only because the room lacks one of the checkout's ignored files.

use super::context::Sealing;
use super::sealed_run::SealedRun;
use crate::envelope::Observed;
use crate::process::interrupt;
use crate::room::{Room, TrialContext};
use crate::rules::{fault, lock};
use crate::runners::files::{builder_of, is_cache};
use crate::runners::report::CommandRun;
use crate::workspace::{IgnoreRule, Snapshot};
use crate::{Error, RepoPath, Result, Silent, files, text};

/// A larger path is not copied for a try.
const MAX_BYTES: u64 = 1 << 30;
/// The most paths that are tried one by one.
const MAX_NARROWED: usize = 6;

/// Refuses a proof that gets further once some ignored path is in the room, and names that path.
///
/// It costs runs, so it is tried only where `run` and its `output` show a sign of something missing.
pub fn check(
    sealing: Sealing<'_>,
    room: &Room<'_>,
    run: &CommandRun,
    output: &str,
    has_untouched_failures: bool,
) -> Result<()> {
    let (results, without) = (run.report.results.as_ref(), Observed::of(run));
    let lacks_something = has_untouched_failures
        || run.report.absence.is_some()
        || fault::of_run("", run).is_some()
        || results.map_or(!without.is_green(), |results| !results.unloaded.is_empty());
    let has_skips = results.is_some_and(|results| results.counts().skipped > 0);
    if run.ended.timed_out || !(lacks_something || has_skips) {
        return Ok(());
    }
    let is_named = |path: &RepoPath| {
        let name = String::from_utf8_lossy(path.name());
        let stem = name.split('.').next().filter(|stem| !stem.is_empty());
        output.contains(stem.unwrap_or(&name))
    };
    // A hidden file such as `.env` may point the tests at something real.
    let is_hidden = |path: &RepoPath| path.names().any(|name| name.starts_with(b"."));
    let is_suspect = |path: &RepoPath| match lacks_something {
        true => is_named(path) || !is_hidden(path),
        false => {
            builder_of(path).is_some()
                && (without.is_green() || path.as_path().extension().is_some())
        }
    };
    let all = absent_paths(sealing, room, is_suspect)?;
    if all.is_empty() {
        return Ok(());
    }
    sealing
        .context
        .progress
        .step("running it with the checkout's ignored files, to see if they matter");
    let named: Vec<RepoPath> = all.iter().filter(|path| is_named(path)).cloned().collect();
    let tries = if named.is_empty() || named == all { vec![all] } else { vec![named, all] };
    for mut paths in tries {
        let Some(gain) = gain_with(sealing, &without, &paths)? else { continue };
        for path in paths.clone().iter().take(MAX_NARROWED) {
            let others: Vec<RepoPath> = paths.iter().filter(|it| *it != path).cloned().collect();
            if !others.is_empty() && gain_with(sealing, &without, &others)?.as_ref() == Some(&gain)
            {
                paths = others;
            }
        }
        return Err(refusal(sealing, &paths, &gain));
    }
    Ok(())
}

/// The ignored paths of the checkout that the room lacks, and that `is_suspect` takes.
fn absent_paths(
    Sealing { project, context, .. }: Sealing<'_>,
    room: &Room<'_>,
    is_suspect: impl Fn(&RepoPath) -> bool,
) -> Result<Vec<RepoPath>> {
    let root = &project.repo.root;
    let mut paths = project.repo.ignored_paths()?;
    paths.retain(|path| {
        is_suspect(path)
            && !path.names().any(is_cache)
            && !context.ignore.is_borrowed(path)
            && !files::exists(&path.under(&room.root()))
            && !project.store.home().starts_with(path.under(root))
            && path.under(root).exists()
            && Snapshot::of_path(&path.under(root)).is_ok_and(|it| it.bytes() <= MAX_BYTES)
    });
    Ok(paths)
}

/// What gets further when these paths are borrowed too.
fn gain_with(
    sealing: Sealing<'_>,
    without: &Observed,
    paths: &[RepoPath],
) -> Result<Option<String>> {
    let context = sealing.context;
    let mut exam = context.exam.with_guard(None, context.sealed)?;
    exam.policy.setup.borrow.extend_from_slice(paths);
    let ignore = &IgnoreRule::new(context.sealed, &exam.allowed, &exam.policy.setup.borrow, "")?;
    let context = TrialContext { exam: &exam, ignore, progress: &Silent, ..context };
    let run = sealing
        .in_passing_room(context.sealed, |room| SealedRun::of(context, room, context.sealed.id));
    interrupt::check()?;
    // A try that cannot be made shows nothing.
    Ok(run.ok().and_then(|run| lock::gain(without, &Observed::of(&run.proof))))
}

fn refusal(sealing: Sealing<'_>, paths: &[RepoPath], gain: &str) -> Error {
    let (exam, listed) = (sealing.context.exam, text::some_of(paths, 5));
    let all = exam.policy.setup.borrow.iter().chain(paths);
    let quoted: Vec<String> = all.map(|path| serde_json::json!(path).to_string()).collect();
    let (what, line) = match paths.iter().find_map(builder_of) {
        Some(command) => {
            ("build it from the sources, with your own form of", format!("run = \"{command}\""))
        }
        None => ("borrow it, with", format!("borrow = [{}]", quoted.join(", "))),
    };
    Error::new(format!("the room lacks the ignored {listed}, and only with that {gain}"))
        .hint(format!("{what} this under [setup] in {}/policy.toml: {line}", exam.folder))
}
