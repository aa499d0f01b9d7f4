//! What a bundle or a shipped commit holds, once it has been opened.

use super::attestation::Attestation;
use crate::Result;
use crate::error::Context;
use crate::git::Id;
use crate::rules::FullVerdict;
use crate::rules::replay::MergeFacts;
use crate::store::Sealed;

/// A seal, a candidate, and a recorded verdict that has not been checked yet.
pub(super) struct ReplayTarget {
    pub sealed: Sealed,
    pub candidate: Id,
    /// Set if the target is a merge of the candidate, and not the candidate itself.
    pub merge: Option<MergeFacts>,
    /// The global ignore rules that the verdict was given under.
    pub excludes: String,
    pub recorded: Option<FullVerdict>,
    /// It matches the seal, the candidate and the verdict. Who signed it has not been checked.
    pub attestation: Option<Attestation>,
    pub warnings: Vec<String>,
}

/// Reads someone else's verdict.
pub(super) fn parse_verdict(bytes: &[u8]) -> Result<FullVerdict> {
    const FAILED: &str = "the recorded verdict cannot be read";
    // Each part is read from the bytes, so that a key which is given twice is refused.
    Ok(FullVerdict {
        base: serde_json::from_slice(bytes).context(FAILED)?,
        addenda: serde_json::from_slice(bytes).context(FAILED)?,
    })
}
