//! `spike::ship`

use crate::error::Context;
use crate::rules::{FullVerdict, Verdict, VerdictAddenda};
use crate::spike::ship::commit_message;
use crate::store::VERDICT;
use crate::{Result, files};

/// Writes the message of the commit that was proved.
pub fn message(verdict: &Verdict) -> Result<String> {
    commit_message(&with_filed_addenda(verdict)?)
}

/// Adds the newer fields from a verdict's evidence folder, which a signature must agree with.
pub(super) fn with_filed_addenda(verdict: &Verdict) -> Result<FullVerdict> {
    let file = verdict.evidence_dir.join(VERDICT);
    let is_filed = file.is_absolute() && file.try_exists().cannot("read", &file)?;
    let addenda = if is_filed { files::read_json(&file)? } else { VerdictAddenda::default() };
    Ok(FullVerdict { base: verdict.clone(), addenda })
}
