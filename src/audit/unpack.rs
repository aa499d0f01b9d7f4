//! Opens someone else's bundle in a scratch folder, and checks its seal.

use std::io::BufRead;

use super::archive::{self, Digests, EVIDENCE, MANIFEST, PACK};
use super::attestation::Attestation;
use super::manifest::Manifest;
use super::scratch::Scratch;
use super::target::{ReplayTarget, parse_verdict};
use crate::envelope::Contract;
use crate::rules::FullVerdict;
use crate::store::{AGENT_LOG, ATTESTATION, Sealed, VERDICT};
use crate::{Error, Result, files, text};

/// Reads a bundle into `scratch`, and checks that its parts agree.
pub(super) fn unpack(source: impl BufRead, scratch: &Scratch) -> Result<ReplayTarget> {
    let dir = scratch.dir().join("bundle");
    files::make_dir(&dir)?;
    let digests = archive::read(source, &dir)?;
    let read = |name: &str| files::read(&dir.join(name), files::MAX_RECORD_BYTES);
    let optional = |name| digests.contains_key(name).then(|| read(name)).transpose();
    let manifest = Manifest::parse(&read(MANIFEST)?)?;
    let recorded = optional(VERDICT)?.map(|bytes| parse_verdict(&bytes)).transpose()?;
    let attestation = optional(ATTESTATION)?.map(|bytes| Attestation::parse(&bytes)).transpose()?;
    require_consistent(&manifest, recorded.as_ref(), attestation.as_ref(), &digests)
        .map_err(|error| error.during("it has been altered"))?;

    let store = scratch.store();
    let objects = store.objects(manifest.seal)?;
    objects.take_parcel(manifest.parcel(), &dir.join(PACK))?;
    let trees = (objects.tree_of(manifest.seal)?, manifest.candidate);
    let (filters, unchecked) = objects.recorded_filters(trees.0, trees.1, &manifest.filtered)?;
    let sealed = Sealed::check(&store, objects, manifest.seal, &manifest.envelope, filters)?;
    if let Some(baseline) = sealed.contract.iter().find_map(Contract::baseline)
        && let Some(path) = sealed.objects.unrecorded(trees, &baseline.filters, &sealed.filters)?
    {
        return Err(Error::new(format!(
            "it lacks the content of {path}, which a git filter makes"
        )));
    }
    let warning = (!unchecked.is_empty()).then(|| {
        let paths = text::some_of(&unchecked, 5);
        format!("a git filter made {paths}; that content is as the bundle's maker recorded it")
    });
    Ok(ReplayTarget {
        sealed,
        candidate: manifest.candidate,
        merge: None,
        excludes: manifest.excludes,
        recorded,
        attestation,
        warnings: warning.into_iter().collect(),
    })
}

/// Refuses a bundle whose parts are not about the same thing.
fn require_consistent(
    manifest: &Manifest,
    recorded: Option<&FullVerdict>,
    attestation: Option<&Attestation>,
    digests: &Digests,
) -> Result<()> {
    if recorded.is_some_and(|verdict| {
        (verdict.seal.commit, verdict.candidate.tree, &verdict.envelope)
            != (manifest.seal, manifest.candidate, &manifest.envelope)
    }) {
        return Err(Error::new("its verdict is about another seal or candidate"));
    }
    let lacking = |name: &&str| *name != AGENT_LOG && !digests.contains_key(*name);
    if let Some(name) = recorded.and(EVIDENCE.into_iter().find(lacking)) {
        return Err(Error::new(format!("it has a verdict, and lacks {name}")));
    }
    let Some(attestation) = attestation else { return Ok(()) };
    let signed = &attestation.statement.predicate.files;
    let mut names = EVIDENCE.into_iter().chain([MANIFEST]);
    if let Some(name) = names.find(|&name| signed.get(name) != digests.get(name)) {
        return Err(Error::new(format!("{name} is not what was signed")));
    }
    attestation.require_about(recorded.ok_or_else(|| Error::new("it has no verdict"))?)
}
