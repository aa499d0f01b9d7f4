//! The messages of shipped commits.

use crate::error::Context;
use crate::rules::FullVerdict;
use crate::rules::signs::Sign;
use crate::spike::subject;
use crate::store::ATTESTATION;
use crate::{Error, Result, files, text};

/// The trailer that holds the verdict, on the commit whose tree was proved and whose parent is the seal.
pub const VERDICT_TRAILER: &str = "Spike-Verdict";
/// The trailer that holds what `verify --sign` wrote.
pub const ATTESTATION_TRAILER: &str = "Spike-Attestation";
/// The trailer that holds the global ignore rules, if there were any.
pub const EXCLUDES_TRAILER: &str = "Spike-Excludes";
/// The trailer of a merge that names its proved parent.
pub const PROVED_TRAILER: &str = "Spike-Proved";
/// The trailer of a squashed commit that names its verdict.
pub(crate) const SQUASHED_TRAILER: &str = "Spike-Squashed";

/// Checkers of commit messages refuse a line of more than 100 characters.
const MAX_SIGN_LENGTH: usize = 96;

/// Writes the message of the commit that was proved, with the claim for its subject.
pub(crate) fn commit_message(verdict: &FullVerdict) -> Result<String> {
    of_proved(&subject::plain_fix(&verdict.claim), verdict)
}

/// Writes the message of the commit that was proved, with the verdict that `replay` compares with.
pub(super) fn of_proved(subject: &str, verdict: &FullVerdict) -> Result<String> {
    let public = FullVerdict { base: verdict.public(), addenda: verdict.addenda.clone() };
    let json = serde_json::to_string(&public).context("cannot write the verdict")?;
    let mut message = format!(
        "{}\n\nSpike-Seal: {}\n{VERDICT_TRAILER}: {json}\n",
        summary(subject, verdict, usize::MAX),
        verdict.seal.commit
    );
    if let Some(envelope) = attestation(verdict)? {
        message += &format!("{ATTESTATION_TRAILER}: {envelope}");
    }
    Ok(message)
}

pub(super) fn of_squashed(subject: &str, verdict: &FullVerdict) -> String {
    let summary = summary(subject, verdict, MAX_SIGN_LENGTH);
    format!("{summary}\n\n{SQUASHED_TRAILER}: {}\n", verdict.id)
}

pub(super) fn of_rewritten(subject: &str, verdict: &FullVerdict) -> String {
    let (summary, seal) = (summary(subject, verdict, usize::MAX), verdict.seal.commit);
    format!("{summary}\n\nProved on the seal {seal}, before the branch was rewritten.\n")
}

/// The subject and, for whoever reads the history, any signs, each cut to `length`.
fn summary(subject: &str, verdict: &FullVerdict, length: usize) -> String {
    let line = |it: &Sign| format!("\n- {}", text::shorten(&text::escape(&it.to_string()), length));
    match verdict.signs().iter().map(line).collect::<String>() {
        lines if lines.is_empty() => subject.to_owned(),
        lines => format!("{subject}\n\nIt passed with signs of a cheat:{lines}"),
    }
}

/// Writes the last line of the commit message, for a verdict that was given under these global ignore rules.
pub fn excludes_trailer(rules: &str) -> String {
    match rules {
        "" => String::new(),
        _ => format!("{EXCLUDES_TRAILER}: {}\n", serde_json::Value::from(rules)),
    }
}

/// What `verify --sign` wrote for this verdict, if it was signed.
pub(super) fn attestation(verdict: &FullVerdict) -> Result<Option<String>> {
    let file = verdict.evidence_dir.join(ATTESTATION);
    if !file.is_absolute() || !file.try_exists().cannot("read", &file)? {
        return Ok(None);
    }
    let again = |error: Error| error.hint("sign it again with `spike-seal verify --sign KEY`");
    files::read_json::<serde::de::IgnoredAny>(&file).map_err(again)?;
    Ok(Some(String::from_utf8_lossy(&files::read(&file, files::MAX_RECORD_BYTES)?).into_owned()))
}
