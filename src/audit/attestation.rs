//! `attestation.json`: an in-toto Statement about a verdict, in a DSSE envelope.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::archive::{Digests, EVIDENCE, MANIFEST};
use super::manifest::Manifest;
use super::sshsig::{Key, Signature};
pub use crate::compat::audit::attestation::*;
use crate::error::Context;
use crate::git::Id;
use crate::rules::{FullVerdict, Verdict, VerdictAddenda};
use crate::spike::verify::Submission;
use crate::store::{AGENT_LOG, ATTESTATION};
use crate::{Digest, Error, Progress, Result, files, format};

/// The SSH signature namespace, which keeps a signed verdict from passing for a signed commit.
pub const NAMESPACE: &str = "spike-seal";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:spike-seal:verdict:v1";
const UNREADABLE: &str = "the attestation cannot be read";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    pub kind: String,
    pub subject: Vec<Subject>,
    pub predicate_type: String,
    pub predicate: Predicate,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    pub digest: BTreeMap<String, Id>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Predicate {
    /// Without its local paths, as `ship` writes it into a commit.
    pub verdict: Verdict,
    /// The SHA-256 of the logs and the other files of the evidence folder.
    pub files: Digests,
}

/// The verdict's newer fields, in the shape of a [`Statement`]. An older release skips them.
#[derive(Serialize, Deserialize)]
struct StatementAddenda {
    predicate: PredicateAddenda,
}

#[derive(Serialize, Deserialize)]
struct PredicateAddenda {
    verdict: VerdictAddenda,
}

impl Statement {
    fn about(verdict: &Verdict, files: Digests) -> Self {
        let subject = |name: &str, kind: &str, id| Subject {
            name: name.to_owned(),
            digest: [(kind.to_owned(), id)].into(),
        };
        Self {
            kind: STATEMENT_TYPE.to_owned(),
            subject: vec![
                subject("candidate", "gitTree", verdict.candidate.tree),
                subject("seal", "gitCommit", verdict.seal.commit),
            ],
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: Predicate { verdict: verdict.public(), files },
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [EnvelopeSignature; 1],
}

#[derive(Serialize, Deserialize)]
struct EnvelopeSignature {
    keyid: String,
    sig: String,
}

/// An envelope that is well formed. Who signed it has not been checked.
#[derive(Debug, Clone)]
pub struct Attestation {
    pub statement: Statement,
    pub signature: Signature,
    /// The bytes that the signature is over.
    pub signed: Vec<u8>,
}

impl Attestation {
    /// Reads an envelope. Only the exact bytes that signing writes are accepted, so no edit goes unseen.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let envelope: Envelope = serde_json::from_slice(bytes).context(UNREADABLE)?;
        let payload = BASE64_STANDARD.decode(&envelope.payload).context(UNREADABLE)?;
        let signature = BASE64_STANDARD.decode(&envelope.signatures[0].sig).context(UNREADABLE)?;
        let signature = Signature::parse(&signature).context(UNREADABLE)?;
        if wrap(&payload, &signature)? != bytes {
            return Err(Error::caused(UNREADABLE, "its envelope has been altered"));
        }
        let statement = serde_json::from_slice(&payload).context(UNREADABLE)?;
        Ok(Self { statement, signature, signed: to_sign(&payload) })
    }

    /// Refuses a verdict that is not the one in the statement.
    pub(super) fn require_about(&self, verdict: &FullVerdict) -> Result<()> {
        let expected = Statement::about(verdict, self.statement.predicate.files.clone());
        // The payload follows the four words of the encoding's head.
        let payload = self.signed.splitn(5, |&byte| byte == b' ').nth(4).unwrap_or_default();
        let added: StatementAddenda = serde_json::from_slice(payload).context(UNREADABLE)?;
        match self.statement == expected && added.predicate.verdict == verdict.addenda {
            true => Ok(()),
            false => Err(Error::new("the verdict is not the one that was signed")),
        }
    }
}

/// Signs a verdict that has just been filed, and puts the envelope in its evidence folder.
pub(crate) fn sign_verdict(
    submission: &Submission,
    verdict: &FullVerdict,
    key: &Key,
    progress: &dyn Progress,
) -> Result<()> {
    if submission.sealed.objects.signature_of(verdict.seal.commit)?.is_none() {
        progress.warn("the seal is not signed, and `replay --trust` wants both: use `lock --sign`");
    }
    let dir = &verdict.evidence_dir;
    // The manifest is signed too, since the two trees lack the filtered content and the ignore rules.
    let writing = submission.project.store.writing_objects()?;
    let manifest =
        Manifest::of(&submission.sealed, verdict.candidate.tree, &submission.global_excludes)?;
    drop(writing);
    files::replace(&dir.join(MANIFEST), manifest.to_bytes()?)?;
    let names = EVIDENCE.into_iter().chain([MANIFEST]);
    let has_agent_log = dir.join(AGENT_LOG).try_exists().cannot("read", dir)?;
    let digests = names
        .filter(|&name| name != AGENT_LOG || has_agent_log)
        .map(|name| Ok((name.to_owned(), Digest::of_file(&dir.join(name))?)))
        .collect::<Result<_>>()?;
    let added =
        StatementAddenda { predicate: PredicateAddenda { verdict: verdict.addenda.clone() } };
    let payload = format::merged(&Statement::about(verdict, digests), &added)
        .and_then(|statement| serde_json::to_vec(&statement))
        .context("cannot write the statement")?;
    let signature = key.sign(&to_sign(&payload), NAMESPACE)?;
    files::replace(&dir.join(ATTESTATION), wrap(&payload, &signature)?)
}

/// Gives the bytes that are signed: DSSE's pre-authentication encoding.
fn to_sign(payload: &[u8]) -> Vec<u8> {
    let head = format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len());
    [head.as_bytes(), payload].concat()
}

/// Writes the envelope, on one line.
fn wrap(payload: &[u8], signature: &Signature) -> Result<Vec<u8>> {
    let sig = BASE64_STANDARD.encode(signature.armored());
    let envelope = Envelope {
        payload_type: PAYLOAD_TYPE.to_owned(),
        payload: BASE64_STANDARD.encode(payload),
        signatures: [EnvelopeSignature { keyid: signature.fingerprint(), sig }],
    };
    Ok((serde_json::to_string(&envelope).context("cannot write the envelope")? + "\n").into_bytes())
}
