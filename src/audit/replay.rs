//! `replay`: judges a bundle or a shipped commit again, and compares with what was recorded.

use std::ffi::OsStr;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use super::hearing::{Facts, Hearing, Scratch};
use super::replayed::{Objection, Outcome, Reason, Replayed, Signers};
use super::sshsig::{AllowedSigners, Signature};
use super::unpack::{Exhibit, unpack};
use super::{attestation, compare, shipped};
use crate::envelope::Exam;
use crate::error::Context;
use crate::format::Version;
use crate::process::interrupt;
use crate::rules::{Ruling, Verdict};
use crate::sandbox::{ExtraPaths, expand};
use crate::store::Project;
use crate::{Error, Progress, Result, files, text};

/// The way out where the fault is the bundle's, and not this host's.
pub(super) const DAMAGED_HINT: &str = "ask its maker for a fresh `spike-seal bundle`";

#[derive(Debug, Clone)]
pub struct Options {
    /// An allowed signers file, which must hold the signers of both the seal and the verdict.
    pub trust: Option<PathBuf>,
    pub expect_pass: bool,
    pub no_run: bool,
    /// What the proof is given beyond the system. `None` runs it unconfined.
    pub confine: Option<ExtraPaths>,
}

/// `target` is a bundle's file, or a revision of the checkout that this process is in.
pub fn replay(target: &OsStr, options: &Options, progress: &dyn Progress) -> Result<Replayed> {
    let scratch = Scratch::new()?;
    let allowed = options.trust.as_deref().map(AllowedSigners::read).transpose()?;
    let project = Project::find(Path::new("."));
    let exhibit = open(target, &project, &scratch)?;
    let mut result = Replayed {
        schema: Version,
        target: target.display().to_string(),
        verdict: Outcome::Untrusted,
        exit_code: 1,
        claim: exhibit.sealed.claim(),
        findings: Vec::new(),
        warnings: exhibit.warnings.clone(),
        recorded: exhibit.recorded.clone(),
        replayed: None,
        hosts: Vec::new(),
        signers: None,
        exact: exhibit.is_merge.then_some(false),
        log_tail: Vec::new(),
    };
    match allowed.map(|allowed| signers(&exhibit, &allowed)).transpose()? {
        // Code from a signer who is not trusted is not run.
        Some(Err(findings)) => return Ok(Replayed { findings, ..result }),
        Some(Ok(signers)) => result.signers = Some(signers),
        None => {}
    }
    let Exhibit { sealed, candidate, excludes, recorded, .. } = &exhibit;
    let facts = recorded.as_ref().map_or_else(Facts::default, Facts::of);
    // Outside a checkout there is no one to borrow from, which matters only to a seal that borrows.
    let hearing =
        Hearing::new(sealed, *candidate, excludes, facts, &scratch, project.as_ref().ok())?;
    hear(&exhibit, &hearing, options, &mut result, progress)?;
    if !result.findings.is_empty() {
        let log = hearing.log_tail()?;
        let lines: Vec<&str> = log.lines().collect();
        let last = &lines[lines.len().saturating_sub(20)..];
        result.log_tail = last.iter().map(|line| text::shorten(&text::plain(line), 300)).collect();
    }
    result.findings.extend(exhibit.objections);
    result.verdict = match (&result.findings[..], &result.replayed) {
        ([], Some(_)) => Outcome::Reproduced,
        ([], None) => Outcome::Checked,
        _ => Outcome::NotReproduced,
    };
    let unwanted = |recorded: &&Verdict| options.expect_pass && recorded.verdict != Ruling::Pass;
    result.findings.extend(exhibit.recorded.iter().find(unwanted).map(|recorded| {
        let message = format!("a pass was expected, and the verdict is {}", recorded.verdict);
        Objection::new(Reason::NotAPass, message, "ask for a candidate that passes")
    }));
    Ok(Replayed { exit_code: u8::from(!result.findings.is_empty()), ..result })
}

fn open(target: &OsStr, project: &Result<Project>, scratch: &Scratch) -> Result<Exhibit> {
    let path = Path::new(target);
    if files::exists(path) && !path.is_dir() {
        let file = files::open_regular(path).cannot("read", path)?;
        let opened = unpack(BufReader::new(file), scratch);
        interrupt::check()?;
        return opened.map_err(|error| {
            let hint = error.hint.clone();
            let error = error.during(format_args!("the bundle {} is refused", path.display()));
            error.hint(hint.as_deref().unwrap_or(DAMAGED_HINT))
        });
    }
    let unknown = |why: &str| {
        Error::new(format!("`{}` is not a file, and {why}", path.display()))
            .hint("name a bundle, or a shipped commit from inside a clone")
    };
    let repo = &project.as_ref().map_err(|error| unknown(&error.message))?.repo;
    let commit = repo.find_commit(&target.to_string_lossy())?;
    let commit = commit.ok_or_else(|| unknown("not a commit in this repository"))?;
    shipped::open(repo, commit, scratch)
        .map_err(|error| error.during(format_args!("cannot replay the commit {}", commit.short())))
}

/// Who signed the seal and the verdict, or why that is not good enough.
fn signers(exhibit: &Exhibit, allowed: &AllowedSigners) -> Result<Result<Signers, Vec<Objection>>> {
    let unsigned = |what: &str, command: &str| {
        let hint = format!("ask for it to be signed, with `spike-seal {command} --sign KEY`");
        Objection::new(Reason::Unsigned, format!("the {what} has no SSH signature"), hint)
    };
    let check = |what: &str, signature: &Signature, message: &[u8], namespace: &str| {
        let signer = allowed.signer(signature, message, namespace)?;
        Ok::<_, Error>(signer.map_err(|why| {
            let hint =
                format!("a key that you trust must be listed, for the namespace `{namespace}`");
            let key = signature.fingerprint();
            Objection::new(
                Reason::UntrustedSigner,
                format!("the {what}, signed by {key}: {why}"),
                hint,
            )
        }))
    };
    let commit = exhibit.sealed.objects.signature_of(exhibit.sealed.info.commit)?;
    let seal = match commit.map(|commit| (Signature::parse(&commit.signature), commit.signed)) {
        Some((Ok(signature), signed)) => check("seal", &signature, &signed, "git")?,
        _ => Err(unsigned("seal", "lock")),
    };
    let verdict = match &exhibit.attestation {
        Some(found) => check("verdict", &found.signature, &found.signed, attestation::NAMESPACE)?,
        None => Err(unsigned("verdict", "verify")),
    };
    Ok(match (seal, verdict) {
        (Ok(seal), Ok(verdict)) => Ok(Signers { seal, verdict }),
        (seal, verdict) => Err(seal.err().into_iter().chain(verdict.err()).collect()),
    })
}

/// Judges again, and notes each disagreement with the record.
fn hear(
    exhibit: &Exhibit,
    hearing: &Hearing<'_>,
    options: &Options,
    result: &mut Replayed,
    progress: &dyn Progress,
) -> Result<()> {
    let Exhibit { sealed, candidate, recorded, .. } = exhibit;
    let held = compare::Held {
        seal: &sealed.info,
        claim: &result.claim,
        trees: [*candidate, hearing.tree()],
        changes: &hearing.changes()?,
    };
    let altered = recorded.iter().flat_map(|recorded| compare::subject(recorded, &held));
    let hint = "it was edited or rebased after its verdict; have it verified again";
    result.findings.extend(altered.map(|why| Objection::new(Reason::NotReproduced, why, hint)));
    result.replayed = hearing.without_running()?;
    // No signature covers code other than what the verdict is about, so that is not run.
    if !result.findings.is_empty() {
        return Ok(());
    }
    let hint = match result.replayed {
        Some(_) => None,
        None => prove(exhibit, hearing, options, result, progress)?,
    };
    let Some(recorded) = recorded else {
        let message = "the spike was killed before any verdict, so there is none to reproduce";
        let hint = "read the replayed verdict instead";
        result.findings.push(Objection::new(Reason::NoVerdict, message, hint));
        return Ok(());
    };
    let disagreement = match &result.replayed {
        Some(replayed) => compare::verdicts(recorded, replayed),
        None => compare::without_proof(recorded),
    };
    let hint = hint.as_deref().unwrap_or("no host would give this record, so do not rely on it");
    result
        .findings
        .extend(disagreement.map(|why| Objection::new(Reason::NotReproduced, why, hint)));
    if let Some(replayed) = &result.replayed {
        result.hosts = compare::hosts(&recorded.host, &replayed.host);
        // Tools are asked for their versions only where the proof runs.
        let both_ran = recorded.proof.is_some() && replayed.proof.is_some();
        result.hosts.retain(|row| both_ran || (row.recorded.is_some() && row.replayed.is_some()));
    }
    Ok(())
}

/// Runs the proof, unless told not to. Gives what to try if its outcome is not the recorded one.
fn prove(
    exhibit: &Exhibit,
    hearing: &Hearing<'_>,
    options: &Options,
    result: &mut Replayed,
    progress: &dyn Progress,
) -> Result<Option<String>> {
    let (exam, recorded) = (exhibit.sealed.valid()?, exhibit.recorded.as_ref());
    let flags = options.confine.iter().flat_map(|given| withheld(exam, recorded, given));
    let flags = flags.collect::<Vec<_>>().join(" ");
    let mut hint = "read the proof's output, and what differs between the hosts".to_owned();
    if !flags.is_empty() {
        hint = format!("if the proof needs them and you agree, replay with {flags}");
        result.warnings.push(format!("asked for, and not given: {flags}"));
    }
    if options.no_run {
        result.warnings.extend(lent(exam));
        return Ok(None);
    }
    lent(exam).iter().for_each(|what| progress.warn(what));
    let replayed =
        hearing.judge(options.confine.as_ref(), progress).map_err(|error| {
            match error.hint.clone().filter(|_| !flags.is_empty()) {
                Some(first) => error.hint(format!("{first}; or, {hint}")),
                None => error,
            }
        })?;
    if let Some(recorded) = recorded.filter(|_| options.confine.is_some())
        && replayed.findings.iter().any(|finding| finding.code.is_about_the_run())
        && !compare::same_tests_failed(recorded, &replayed)
    {
        hint += "; the proof was confined here: give it a path with --read, or use --no-confine";
        if flags.starts_with("--read") {
            return Err(
                Error::new("the proof failed without the paths that it asks to read").hint(hint)
            );
        }
        // A confined fail may have been refused the same thing when it was recorded.
        if (recorded.verdict == Ruling::Pass || recorded.sandbox.is_none())
            && let Some(line) = denial(&hearing.log_tail()?)
        {
            return Err(
                Error::new(format!("the confined proof was refused something: {line}")).hint(hint)
            );
        }
    }
    result.replayed = Some(replayed);
    Ok(Some(hint))
}

/// The last line of a log that reports a denied permission.
fn denial(log: &str) -> Option<String> {
    const SIGNS: [&str; 4] = ["permission denied", "permissiondenied", "eacces", "accessdenied"];
    let denies = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
    log.lines().rfind(denies).map(|line| text::shorten(text::plain(line).trim(), 200))
}

/// What the proof takes from this host's own variables and checkout.
fn lent(exam: &Exam) -> Vec<String> {
    let (variables, borrowed) = (&exam.policy.proof.pass_env, &exam.policy.setup.borrow);
    let variables = (!variables.is_empty())
        .then(|| format!("the proof reads these of your variables: {}", variables.join(", ")));
    let borrowed = (!borrowed.is_empty()).then(|| {
        format!("the proof borrows from your checkout: {}", text::some_of(borrowed, usize::MAX))
    });
    variables.into_iter().chain(borrowed).collect()
}

/// The flags that would give the proof what its policy asks for, or what it had when recorded.
fn withheld(exam: &Exam, recorded: Option<&Verdict>, given: &ExtraPaths) -> Vec<String> {
    let asked = &exam.policy.sandbox;
    let had = recorded.and_then(|verdict| verdict.sandbox.as_ref());
    let mut flags = Vec::new();
    for (flag, asked, had, given) in [
        ("--read", &asked.read, had.map(|had| &had.read), &given.read),
        ("--write", &asked.write, had.map(|had| &had.write), &given.write),
        ("--home", &asked.home, had.map(|had| &had.home), &given.home),
    ] {
        let place = |path: &str| match flag {
            "--home" => expand(path, std::env::home_dir().as_deref()),
            _ => files::resolve(&expand(path, None)),
        };
        // The record lists the policy's paths first, as they were on its own host.
        let more =
            had.into_iter().flatten().skip(asked.len()).map(|path| path.display().to_string());
        let lacking = asked.iter().cloned().chain(more).filter(|path| {
            !given.iter().any(|given| place(path).starts_with(place(&given.to_string_lossy())))
        });
        flags.extend(lacking.map(|path| format!("{flag} {}", text::shell_word(&path))));
    }
    flags
}
