//! `ship`: merges the stored candidate that passed, never the workspace as it is now.

use serde::Serialize;

use super::kill::{self, Closed};
pub use crate::compat::ship::*;
use crate::envelope::SEAL;
use crate::error::Context;
use crate::git::{Id, Repo};
use crate::rules::signs::Sign;
use crate::rules::{FullVerdict, Ruling};
use crate::store::{ATTESTATION, Ending, Project, Record, Sealed, Selector, State};
use crate::{Error, Progress, Result, files, text};

/// The trailer that holds the verdict, on the commit whose tree was proved and whose parent is the seal.
pub const VERDICT_TRAILER: &str = "Spike-Verdict";
/// The trailer that holds what `verify --sign` wrote.
pub const ATTESTATION_TRAILER: &str = "Spike-Attestation";
/// The trailer that holds the global ignore rules, if there were any.
pub const EXCLUDES_TRAILER: &str = "Spike-Excludes";
/// The trailer of a merge that names its proved parent.
pub const PROVED_TRAILER: &str = "Spike-Proved";

/// A candidate that has been shipped, as `--json` prints it.
#[derive(Debug, Serialize)]
pub struct Shipped {
    #[serde(flatten)]
    pub closed: Closed,
    pub verdict_id: String,
    /// Where the branch now is.
    pub commit: Id,
    pub branch: Option<String>,
    /// Whether its tree is the very one that was proved.
    pub exact: bool,
}

/// All that `ship --json` prints of it.
#[derive(Debug, Serialize)]
pub(crate) struct FullShipped {
    #[serde(flatten)]
    pub base: Shipped,
    pub signs: Vec<Sign>,
}

/// Commits the candidate that passed to the current branch, and closes its spike.
pub fn ship(project: &Project, selector: &Selector, progress: &dyn Progress) -> Result<Shipped> {
    ship_in_full(project, selector, progress).map(|full| full.base)
}

/// The same, with the signs that its verdict had.
pub(crate) fn ship_in_full(
    project: &Project,
    selector: &Selector,
    progress: &dyn Progress,
) -> Result<FullShipped> {
    let store = &project.store;
    let mut spike =
        project.hold(&project.choose(selector)?.ok_or_else(|| selector.none_open())?.id, true)?;
    let verdict = passing_verdict(project, &spike.record, selector)?;
    let verdict = prefer_signed(project, verdict, &spike.record, selector, progress)?;
    spike.record.repo = destination(project, &spike.record, progress)?;
    let repo = spike.record.repo.clone();
    let changing = store.changing_checkout()?;
    let head = repo.head()?;
    if spike.record.state != State::Closing(Ending::Purged) {
        store.save_work(&mut spike.record)?;
    }
    // A `ship` that was killed may already have moved the branch.
    let commit = match spike.record.shipped_as {
        Some(commit) if has_in_history(&repo, head, commit)? => commit,
        _ if spike.record.state != State::Open => {
            return Err(Error::new(format!("the spike {} has been killed", spike.record.id))
                .hint("open another"));
        }
        _ => {
            repo.require_ready_to_commit()?;
            repo.require_no_bisect()?;
            let commit = build_commit(project, &spike.record, &verdict, head, progress)?;
            spike.record.shipped_as = Some(commit);
            store.save(&spike.record)?;
            repo.fast_forward(commit)?;
            commit
        }
    };
    drop(changing);
    let exact = repo.paths_between(verdict.candidate.tree, commit)?.is_empty();
    if !exact {
        progress.warn("the branch has moved since the seal, so the merged result is not what was proved; run the tests on it");
    }
    let closed = kill::close(project, spike, Ending::Shipped).map_err(|error| {
        error.during(format_args!("shipped as {}, but the spike is not yet closed", commit.short()))
    })?;
    let base =
        Shipped { closed, verdict_id: verdict.base.id, commit, branch: repo.branch()?, exact };
    Ok(FullShipped { base, signs: verdict.addenda.signs.unwrap_or_default() })
}

/// Whether `head` descends from `commit`, which the repository may no longer have.
fn has_in_history(repo: &Repo, head: Id, commit: Id) -> Result<bool> {
    Ok(repo.find_commit(&commit.to_string())?.is_some() && repo.is_ancestor(commit, head)?)
}

/// Finds the checkout that the spike was opened from or, if that is gone, the one that this runs in.
fn destination(project: &Project, record: &Record, progress: &dyn Progress) -> Result<Repo> {
    let is_there = |repo: &Repo| repo.root.join(".git").exists();
    if is_there(&record.repo) {
        return Ok(record.repo.clone());
    }
    let gone = format!("the checkout {} is gone", record.repo.root.display());
    if !is_there(&project.repo) {
        return Err(Error::new(gone).hint(format!(
            "in another checkout of the repository, run `spike-seal ship --id {}`",
            record.id
        )));
    }
    progress.warn(&format!("{gone}, so this ships into {}", project.repo.root.display()));
    Ok(project.repo.clone())
}

/// Prefers a signed pass on the same tree, so that verifying again does not lose the signature.
fn prefer_signed(
    project: &Project,
    chosen: FullVerdict,
    record: &Record,
    selector: &Selector,
    progress: &dyn Progress,
) -> Result<FullVerdict> {
    let is_signed = |verdict: &FullVerdict| matches!(attestation(verdict), Ok(Some(_)));
    let signed = project.store.full_verdicts(&record.id)?.into_iter().rfind(|other| {
        other.candidate.tree == chosen.candidate.tree
            && other.verdict == Ruling::Pass
            && is_signed(other)
    });
    let Some(signed) = signed.filter(|_| !is_signed(&chosen)) else { return Ok(chosen) };
    if selector.id.as_ref() == Some(&chosen.id) {
        progress.warn(&format!(
            "{} is not signed, though {} on the same tree is",
            chosen.id, signed.id
        ));
        return Ok(chosen);
    }
    Ok(signed)
}

/// Finds the spike's latest verdict, or the one that was named, if it is a pass.
fn passing_verdict(project: &Project, record: &Record, selector: &Selector) -> Result<FullVerdict> {
    let (verdicts, unreadable) = project.store.read_verdicts(&record.id)?;
    // A verdict that is lost may have been a later fail.
    if let Some(lost) =
        unreadable.into_iter().find(|it| verdicts.last().is_none_or(|last| it.is_after(last)))
    {
        return Err(lost
            .error
            .hint(format!("judge it again: spike-seal verify --id {}", record.id)));
    }
    let named = selector.id.as_ref().filter(|id| id.contains('-'));
    let Some(chosen) = verdicts.iter().rfind(|verdict| named.is_none_or(|id| verdict.id == *id))
    else {
        return Err(Error::new(format!("the spike {} has no such verdict to ship", record.id))
            .hint("run `spike-seal verify` first"));
    };
    // A tree that passed once and failed later has not been shown to pass.
    let latest_ruling = |verdict: &FullVerdict| {
        verdicts
            .iter()
            .rfind(|later| later.candidate.tree == verdict.candidate.tree)
            .map(|later| later.verdict)
    };
    let still_passes = |verdict: &&FullVerdict| {
        verdict.verdict == Ruling::Pass && latest_ruling(verdict) == Some(Ruling::Pass)
    };
    if still_passes(&chosen) {
        return Ok(chosen.clone());
    }
    let hint = match verdicts.iter().rfind(still_passes) {
        Some(earlier) => format!(
            "to ship the earlier candidate that passed: spike-seal ship --id {}",
            earlier.id
        ),
        None => "mend the change and verify again, or `spike-seal kill` it".to_owned(),
    };
    Err(Error::new(format!(
        "only a pass can ship, and the last verdict on that candidate is {}",
        latest_ruling(chosen).unwrap_or(chosen.verdict)
    ))
    .hint(hint))
}

/// Makes the commit for the branch to move to. Only objects are written.
fn build_commit(
    project: &Project,
    record: &Record,
    verdict: &FullVerdict,
    head: Id,
    progress: &dyn Progress,
) -> Result<Id> {
    let repo = &record.repo;
    let sealed = Sealed::import(&project.store, repo, record.seal, &record.envelope)?;
    let on_branch = has_in_history(repo, head, record.seal)?;
    let seal_file = record.envelope.join(SEAL);
    if !on_branch
        && repo.object_at(head, &seal_file)?
            != sealed.objects.entry(sealed.tree, &seal_file)?.map(|entry| entry.id)
    {
        return Err(Error::new(format!(
            "the branch in {} does not have the seal {}",
            repo.root.display(),
            record.seal.short()
        ))
        .hint("switch to the branch that you locked on"));
    }
    if !sealed.objects.is_whole(verdict.candidate.tree) {
        return Err(Error::new(format!(
            "the candidate of {} is no longer whole in the store",
            verdict.id
        ))
        .hint(format!("hand it in again: spike-seal verify --id {}", record.id)));
    }
    export(&sealed, repo, verdict.candidate.tree, on_branch)?;
    let merged = || {
        let by_hand = format!(
            "nothing was changed; to resolve it by hand: spike-seal show {} --diff | git apply --3way",
            verdict.id
        );
        repo.merged_tree(sealed.tree, head, verdict.candidate.tree)
            .map_err(|error| error.hint(by_hand))
    };
    if !on_branch {
        // Merging would bring back the history that the user has rewritten.
        let tree = merged()?;
        progress.warn(&format!(
            "the seal was rewritten, so this commit cannot be replayed; keep the evidence with `spike-seal bundle {} -o FILE`",
            verdict.id
        ));
        return repo.commit_tree(
            tree,
            &[head],
            &format!(
                "{}\n\nProved on the seal {}, before the branch was rewritten.\n",
                summary(verdict),
                record.seal
            ),
        );
    }
    let tree = if head == record.seal { None } else { Some(merged()?) };
    let message = commit_message(verdict)? + &excludes_trailer(&record.global_excludes);
    let proved = repo.commit_tree(verdict.candidate.tree, &[record.seal], &message)?;
    tree.map_or(Ok(proved), |tree| {
        repo.commit_tree(
            tree,
            &[head, proved],
            &format!("Merge: {}\n\n{PROVED_TRAILER}: {proved}\n", subject(verdict)),
        )
    })
}

/// Copies a candidate's objects into the repository; the sealed tree's too, unless it has the seal.
pub fn export(sealed: &Sealed, repo: &Repo, candidate: Id, has_seal: bool) -> Result<()> {
    let mut ids = sealed.objects.objects_of(candidate, Some(sealed.tree))?;
    if !has_seal {
        ids.extend(sealed.objects.objects_of(sealed.tree, None)?);
    }
    sealed.objects.export_to(&ids, repo)
}

fn subject(verdict: &FullVerdict) -> String {
    format!("fix: {}", text::escape(&verdict.claim))
}

/// The subject and, for whoever reads the history, any signs.
fn summary(verdict: &FullVerdict) -> String {
    let line = |sign: &Sign| format!("\n- {}", text::escape(&sign.to_string()));
    match verdict.signs().iter().map(line).collect::<String>() {
        lines if lines.is_empty() => subject(verdict),
        lines => format!("{}\n\nIt passed with signs of a cheat:{lines}", subject(verdict)),
    }
}

/// Writes the last line of the commit message, for a verdict that was given under these global ignore rules.
pub fn excludes_trailer(rules: &str) -> String {
    match rules {
        "" => String::new(),
        _ => format!("{EXCLUDES_TRAILER}: {}\n", serde_json::Value::from(rules)),
    }
}

/// Writes the message of the commit that was proved, with the verdict that `replay` compares with.
pub(crate) fn commit_message(verdict: &FullVerdict) -> Result<String> {
    let public = FullVerdict { base: verdict.public(), addenda: verdict.addenda.clone() };
    let json = serde_json::to_string(&public).context("cannot write the verdict")?;
    let mut message = format!(
        "{}\n\nSpike-Seal: {}\n{VERDICT_TRAILER}: {json}\n",
        summary(verdict),
        verdict.seal.commit
    );
    if let Some(envelope) = attestation(verdict)? {
        message += &format!("{ATTESTATION_TRAILER}: {envelope}");
    }
    Ok(message)
}

/// What `verify --sign` wrote for this verdict, if it was signed.
fn attestation(verdict: &FullVerdict) -> Result<Option<String>> {
    let file = verdict.evidence_dir.join(ATTESTATION);
    if !file.is_absolute() || !file.try_exists().cannot("read", &file)? {
        return Ok(None);
    }
    let again = |error: Error| error.hint("sign it again with `spike-seal verify --sign KEY`");
    files::read_json::<serde::de::IgnoredAny>(&file).map_err(again)?;
    Ok(Some(String::from_utf8_lossy(&files::read(&file, files::MAX_RECORD_BYTES)?).into_owned()))
}
