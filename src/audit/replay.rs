//! `replay`: judges a bundle or a shipped commit again, and compares with what was recorded.

use std::ffi::OsStr;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use super::grants::{MissingGrants, host_inputs};
use super::replayed::{Difference, FullReplayed, ReplayAddenda, Replayed};
use super::scratch::Scratch;
use super::session::{HandInFacts, ReplaySession};
use super::sshsig::{AllowedSigners, Signature};
use super::target::ReplayTarget;
use super::unpack::unpack;
use super::{attestation, shipped};
use crate::error::Context;
use crate::format::Version;
use crate::process::interrupt;
use crate::rules::replay::{
    Reason, ReplayDecision, ReplayFacts, SignatureCheck, Signers, require_signers,
    same_tests_failed,
};
use crate::rules::{FullVerdict, Ruling};
use crate::sandbox::ExtraPaths;
use crate::store::Project;
use crate::{Error, Progress, Result, files, text};

/// How many lines of the proof's output are kept for a record that was not reproduced.
const TAIL_LINES: usize = 20;

/// What a replay must check, and how it may run the proof.
#[derive(Debug, Clone)]
pub struct ReplayOptions {
    /// An allowed signers file, which must hold the signers of both the seal and the verdict.
    pub trust: Option<PathBuf>,
    pub expect_pass: bool,
    pub no_run: bool,
    /// What the proof is given beyond the system. `None` runs it unconfined.
    pub confine: Option<ExtraPaths>,
}

/// Why a replay could not judge.
pub(crate) struct ReplayError {
    pub error: Error,
    /// Whether the bundle itself is at fault, so that no other try or host would do better.
    pub is_damaged: bool,
}

impl From<Error> for ReplayError {
    fn from(error: Error) -> Self {
        Self { error, is_damaged: false }
    }
}

/// What judging the target again gave.
#[derive(Default)]
struct Rerun {
    /// `None` if only the proof could give it, and the proof was not run.
    verdict: Option<FullVerdict>,
    /// What to try if the proof's result is not the recorded one.
    hint: Option<String>,
    warnings: Vec<String>,
}

/// Replays a bundle's file, or a revision of the checkout that this process is in.
pub(crate) fn replay_target(
    name: &OsStr,
    options: &ReplayOptions,
    progress: &dyn Progress,
) -> Result<FullReplayed, ReplayError> {
    let scratch = Scratch::new()?;
    let allowed = options.trust.as_deref().map(AllowedSigners::read).transpose()?;
    let project = Project::find(Path::new("."));
    let target = open(name, &project, &scratch)?;
    let signers = match allowed.map(|allowed| check_signers(&target, &allowed)).transpose()? {
        // Code from a signer who is not trusted is not run.
        Some(Err(untrusted)) => return Ok(report(name, &target, Rerun::default(), &untrusted)),
        Some(Ok(signers)) => Some(signers),
        None => None,
    };
    let ReplayTarget { sealed, candidate, excludes, .. } = &target;
    let recorded = target.recorded.as_ref();
    let facts = recorded.map_or_else(HandInFacts::default, |verdict| HandInFacts::of(verdict));
    // Only a seal that borrows needs a checkout, and it is refused without one.
    let project = project.as_ref().ok();
    let mut session = ReplaySession::new(sealed, *candidate, excludes, facts, &scratch, project)?;
    let closed = recorded.filter(|it| it.sandbox.as_ref().is_some_and(|given| !given.network));
    session.network =
        closed.and_then(|it| it.addenda.network.as_ref()).map(|it| it.mode).unwrap_or_default();
    let contents = session.contents()?;
    // No signature covers code other than what the verdict is about, so that is not run.
    let may_run = recorded.is_none_or(|recorded| contents.mismatches(recorded).is_empty());
    let rerun = match session.verdict_without_running()? {
        None if may_run => run_proof(&target, &session, options, progress)?,
        verdict => Rerun { verdict, ..Rerun::default() },
    };
    let facts = ReplayFacts {
        contents: &contents,
        recorded,
        replayed: rerun.verdict.as_ref(),
        proof_hint: rerun.hint.as_deref(),
        merge: target.merge.as_ref(),
        expect_pass: options.expect_pass,
    };
    let decision = facts.decide();
    let mut result = report(name, &target, rerun, &decision);
    result.base.signers = signers;
    let is_about_the_record = |code| matches!(code, Reason::NotReproduced | Reason::NoVerdict);
    if decision.objections().iter().any(|objection| is_about_the_record(objection.code)) {
        result.base.log_tail = last_lines(&session.log_tail()?);
    }
    Ok(result)
}

fn open(
    name: &OsStr,
    project: &Result<Project>,
    scratch: &Scratch,
) -> Result<ReplayTarget, ReplayError> {
    let path = Path::new(name);
    if !files::exists(path) || path.is_dir() {
        return Ok(open_commit(name, project, scratch)?);
    }
    let opened = unpack(BufReader::new(files::open_regular(path).cannot("read", path)?), scratch);
    interrupt::check()?;
    opened.map_err(|error| {
        let mut error = error.during(format_args!("the bundle {} is refused", path.display()));
        // A fault of this host, such as a full disk, comes with a way out of its own.
        let is_damaged = error.hint.is_none();
        error.hint.get_or_insert_with(|| "ask its maker for a fresh `spike-seal bundle`".into());
        ReplayError { error, is_damaged }
    })
}

fn open_commit(name: &OsStr, project: &Result<Project>, scratch: &Scratch) -> Result<ReplayTarget> {
    let unknown = |why: &str| {
        Error::new(format!("`{}` is not a file, and {why}", name.display()))
            .hint("name a bundle, or a shipped commit from inside a clone")
    };
    let repo = &project.as_ref().map_err(|error| unknown(&error.message))?.repo;
    let commit = repo.find_commit(&name.to_string_lossy())?;
    let commit = commit.ok_or_else(|| unknown("not a commit in this repository"))?;
    shipped::open(repo, commit, scratch)
        .map_err(|error| error.during(format_args!("cannot replay the commit {}", commit.short())))
}

/// Checks both signatures, and gives the signers or the decision that they are not trusted.
fn check_signers(
    target: &ReplayTarget,
    allowed: &AllowedSigners,
) -> Result<Result<Signers, ReplayDecision>> {
    let check = |signature: &Signature, message: &[u8], namespace| {
        allowed.signer(signature, message, namespace).map(|signer| match signer {
            Ok(name) => SignatureCheck::Accepted(name),
            Err(why) => {
                SignatureCheck::Rejected { fingerprint: signature.fingerprint(), namespace, why }
            }
        })
    };
    let commit = target.sealed.objects.signature_of(target.sealed.info.commit)?;
    let seal = match commit.map(|commit| (Signature::parse(&commit.signature), commit.signed)) {
        Some((Ok(signature), signed)) => check(&signature, &signed, "git")?,
        // A GPG signature is no SSH signature either.
        Some((Err(_), _)) | None => SignatureCheck::Missing,
    };
    let verdict = match &target.attestation {
        Some(found) => check(&found.signature, &found.signed, attestation::NAMESPACE)?,
        None => SignatureCheck::Missing,
    };
    Ok(require_signers(seal, verdict))
}

/// Runs the proof, unless told not to. A failure that our own sandbox may have caused is an error.
fn run_proof(
    target: &ReplayTarget,
    session: &ReplaySession<'_>,
    options: &ReplayOptions,
    progress: &dyn Progress,
) -> Result<Rerun> {
    let (exam, recorded) = (target.sealed.valid()?, target.recorded.as_deref());
    let given = options.confine.as_ref();
    let missing = given.map(|given| MissingGrants::of(exam, recorded, given)).unwrap_or_default();
    let flags = missing.flags();
    let mut warnings: Vec<String> =
        flags.iter().map(|flags| format!("asked for, and not given: {flags}")).collect();
    if options.no_run {
        warnings.extend(host_inputs(exam));
        return Ok(Rerun { warnings, ..Rerun::default() });
    }
    let mut hint = match &flags {
        Some(flags) => format!("if the proof needs them and you agree, replay with {flags}"),
        None => "read the proof's output, and what differs between the hosts".to_owned(),
    };
    host_inputs(exam).iter().for_each(|what| progress.warn(what));
    let replayed = session.verdict(given, progress).map_err(|error| {
        match error.hint.clone().filter(|_| flags.is_some()) {
            Some(first) => error.hint(format!("{first}; or, {hint}")),
            None => error,
        }
    })?;
    if let Some(recorded) = recorded.filter(|_| given.is_some())
        && replayed.findings.iter().any(|finding| finding.code.is_about_the_run())
        && !same_tests_failed(recorded, &replayed)
    {
        hint += "; the proof was confined here: give it a path with --read, or use --no-confine";
        if !missing.read.is_empty() {
            return Err(
                Error::new("the proof failed without the paths that it asks to read").hint(hint)
            );
        }
        // A confined fail may have been refused the same thing when it was recorded.
        if (recorded.verdict == Ruling::Pass || recorded.sandbox.is_none())
            && let Some(line) = last_denial(&session.log_tail()?)
        {
            return Err(
                Error::new(format!("the confined proof was refused something: {line}")).hint(hint)
            );
        }
    }
    Ok(Rerun { verdict: Some(replayed), hint: Some(hint), warnings })
}

/// Finds the last line of a log that reports a denied permission.
fn last_denial(log: &str) -> Option<String> {
    const WORDS: [&str; 4] = ["permission denied", "permissiondenied", "eacces", "accessdenied"];
    let denies = |line: &&str| WORDS.iter().any(|word| line.to_lowercase().contains(word));
    log.lines().rfind(denies).map(|line| text::shorten(text::plain(line).trim(), 200))
}

fn last_lines(log: &str) -> Vec<String> {
    let lines: Vec<&str> = log.lines().collect();
    let last = &lines[lines.len().saturating_sub(TAIL_LINES)..];
    last.iter().map(|line| text::shorten(&text::plain(line), 300)).collect()
}

/// Puts a decision into the form that is printed, with no signers and no log yet.
fn report(
    name: &OsStr,
    target: &ReplayTarget,
    rerun: Rerun,
    decision: &ReplayDecision,
) -> FullReplayed {
    let split = |verdict: Option<FullVerdict>| verdict.map(|it| (it.base, it.addenda)).unzip();
    let (recorded, replayed) = (split(target.recorded.clone()), split(rerun.verdict));
    let both = recorded.0.as_ref().zip(replayed.0.as_ref());
    let base = Replayed {
        schema: Version,
        target: name.display().to_string(),
        verdict: decision.outcome(),
        exit_code: decision.ruling().exit_code(),
        claim: target.sealed.claim(),
        findings: decision.objections().to_vec(),
        warnings: [target.warnings.clone(), rerun.warnings].concat(),
        hosts: both.map(|(then, now)| Difference::between(then, now)).unwrap_or_default(),
        recorded: recorded.0,
        replayed: replayed.0,
        signers: None,
        exact: target.merge.as_ref().map(|_| false),
        log_tail: Vec::new(),
    };
    let addenda = ReplayAddenda { recorded: recorded.1, replayed: replayed.1 };
    FullReplayed { base, addenda, ruling: decision.ruling() }
}
