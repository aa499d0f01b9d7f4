//! `bundle`: one file with the sealed tree, the candidate, the verdict and the logs.

use std::fs::Permissions;
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::archive::{self, EVIDENCE, MANIFEST, PACK};
use super::manifest::Manifest;
use super::scratch::Scratch;
use crate::error::Context;
use crate::git::Id;
use crate::rules::{Ruling, Verdict};
use crate::store::{AGENT_LOG, ATTESTATION, Ending, Project, Record, Sealed, Selector, State};
use crate::{Digest, Error, Progress, Result, files, text};

/// A bundle that has been written, as `--json` prints it.
#[derive(Debug, Serialize)]
pub struct Bundled {
    /// The id of the verdict, or of a spike that was killed without one.
    pub id: String,
    pub claim: String,
    pub verdict: Option<Ruling>,
    pub seal: Id,
    pub candidate: Id,
    pub signed: bool,
    pub file: PathBuf,
    pub bytes: u64,
    pub sha256: Digest,
}

/// What is to be bundled, before any of it is read.
struct BundleInputs {
    id: String,
    verdict: Option<Ruling>,
    sealed: Sealed,
    candidate: Id,
    excludes: String,
    evidence: Vec<(&'static str, PathBuf)>,
}

/// Writes the bundle of the verdict that `selector` means to the file `to`.
pub fn bundle(
    project: &Project,
    selector: &Selector,
    to: &Path,
    progress: &dyn Progress,
) -> Result<Bundled> {
    require_replaceable(to)?;
    let (inputs, signed) = match killed_without_verdict(project, selector)? {
        Some(record) => (of_record(project, &record)?, None),
        None => {
            let verdict = project.find_verdict(selector)?;
            warn_of_newer(project, selector, &verdict, progress)?;
            of_verdict(project, &verdict, progress)?
        }
    };
    let BundleInputs { id, verdict, sealed, candidate, excludes, mut evidence } = inputs;
    let _writing = project.store.writing_objects()?;
    if !sealed.objects.is_whole(candidate) {
        return Err(purged(&id));
    }
    progress.step("packing the sealed tree and the candidate");
    let manifest = Manifest::of(&sealed, candidate, &excludes)?;
    if signed.as_ref().is_some_and(|signed| *signed != manifest) {
        return Err(Error::new("the git filters now give other content than was signed")
            .hint("run `spike-seal verify --sign` again"));
    }
    // A log whose presence cannot be told stays on the list, and reading it will say why.
    evidence.retain(|(name, file)| *name != AGENT_LOG || !matches!(file.try_exists(), Ok(false)));
    let file = files::resolve(to);
    let mut partial = tempfile::Builder::new();
    partial.prefix(files::PARTIAL).permissions(Permissions::from_mode(0o666));
    let partial = partial.tempfile_in(file.parent().unwrap_or(&file)).cannot("write", to)?;
    pack(&sealed, &manifest, evidence, BufWriter::new(partial.as_file()))?;
    let bytes = partial.persist(&file).cannot("write", to)?.metadata().cannot("read", to)?.len();
    Ok(Bundled {
        id,
        claim: sealed.claim(),
        verdict,
        seal: manifest.seal,
        candidate,
        signed: signed.is_some(),
        sha256: Digest::of_file(&file)?,
        file,
        bytes,
    })
}

/// Refuses to write over anything but an earlier bundle, or an empty file such as `mktemp` makes.
fn require_replaceable(to: &Path) -> Result<()> {
    let fault = match files::if_present(to.metadata()).cannot("write", to)? {
        _ if to == Path::new("-") => "is not a file: a bundle does not go to standard output",
        Some(found) if !found.is_file() => "is not a plain file",
        Some(found) if found.len() > 0 && !archive::looks_like_one(to) => {
            "exists, and is not a bundle"
        }
        _ => return Ok(()),
    };
    Err(Error::new(format!("{} {fault}", to.display()))
        .hint("give -o the name of a new file, such as fix.tar.gz"))
}

fn warn_of_newer(
    project: &Project,
    selector: &Selector,
    verdict: &Verdict,
    progress: &dyn Progress,
) -> Result<()> {
    if selector.id.is_some() || project.here.is_some() {
        return Ok(());
    }
    let (open, _damaged) = project.spikes(selector)?;
    for newer in open.iter().filter(|record| record.opened_at > verdict.judged_at) {
        progress.warn(&format!(
            "the newer spike {} has no verdict yet, so this bundles the older verdict {}",
            newer.id, verdict.id
        ));
    }
    Ok(())
}

/// Writes a bundle of the manifest's objects and the files `evidence`.
pub(super) fn pack(
    sealed: &Sealed,
    manifest: &Manifest,
    evidence: Vec<(&str, PathBuf)>,
    to: impl Write,
) -> Result<()> {
    let scratch = Scratch::new()?;
    let (listed, objects) = (scratch.dir().join(MANIFEST), scratch.dir().join(PACK));
    files::write(&listed, manifest.to_bytes()?)?;
    sealed.objects.write_parcel(manifest.parcel(), &objects)?;
    archive::write(&[vec![(MANIFEST, listed)], evidence, vec![(PACK, objects)]].concat(), to)
}

/// Finds the closed spike that is meant, if it is one that never had a verdict.
fn killed_without_verdict(project: &Project, selector: &Selector) -> Result<Option<Record>> {
    let store = &project.store;
    let prefix = selector.id.as_deref().unwrap_or_default();
    let verdicts = store.verdicts(prefix)?;
    if (selector.id.is_some() && !verdicts.is_empty())
        || (selector.id.is_none() && project.here.is_some())
    {
        return Ok(None);
    }
    let envelope = selector.envelope.as_deref().map(|named| project.envelope(Some(named)));
    let envelope = envelope.transpose()?;
    let meant = |folder| envelope.as_ref().is_none_or(|named| named == folder);
    let last = verdicts.iter().rfind(|verdict| meant(&verdict.envelope));
    let ids = store.closed_ids()?.into_iter().filter(|id| id.starts_with(prefix));
    let mut records: Vec<Record> = Vec::new();
    for id in ids {
        match store.record(&id) {
            Ok(record) => records.push(record),
            Err(error) if selector.id.is_some() => return Err(error),
            Err(_) => {}
        }
    }
    records.retain(|record| {
        envelope.as_ref().is_none_or(|named| *named == record.envelope)
            && last.is_none_or(|last| last.judged_at < record.opened_at)
    });
    if selector.id.is_some() && records.len() > 1 {
        let ids = text::some_of(records.iter().map(|record| &record.id), 8);
        return Err(
            Error::new(format!("`{prefix}` could be any of {ids}")).hint("give more of the id")
        );
    }
    Ok(records.into_iter().max_by_key(|record| record.opened_at))
}

fn of_record(project: &Project, record: &Record) -> Result<BundleInputs> {
    if record.state == State::Closed(Ending::Purged) {
        return Err(purged(&record.id));
    }
    let sealed = Sealed::import(&project.store, &project.repo, record.seal, &record.envelope)?;
    Ok(BundleInputs {
        id: record.id.clone(),
        verdict: None,
        candidate: record.unverified.unwrap_or(sealed.tree),
        sealed,
        excludes: record.global_excludes.clone(),
        evidence: vec![(AGENT_LOG, project.store.closed_dir(&record.id).join(AGENT_LOG))],
    })
}

/// Lists what a verdict's bundle holds, and gives its manifest if that was signed.
fn of_verdict(
    project: &Project,
    verdict: &Verdict,
    progress: &dyn Progress,
) -> Result<(BundleInputs, Option<Manifest>)> {
    let (store, dir) = (&project.store, &verdict.evidence_dir);
    let record = verdict.spike.as_deref().map(|id| store.record(id)).transpose();
    if let Ok(Some(Record { unverified: Some(_), .. })) = record {
        progress.warn("this spike ended with edits that were never verified; the bundle holds the candidate that was judged");
    }
    let mut evidence: Vec<_> = EVIDENCE.iter().map(|&name| (name, dir.join(name))).collect();
    let mut signed = None;
    if dir.join(ATTESTATION).try_exists().cannot("read", dir)? {
        evidence.push((ATTESTATION, dir.join(ATTESTATION)));
        let again = |error: Error| error.hint("sign it again with `spike-seal verify --sign KEY`");
        files::read_json::<serde::de::IgnoredAny>(&dir.join(ATTESTATION)).map_err(again)?;
        signed = Some(files::read_json::<Manifest>(&dir.join(MANIFEST)).map_err(again)?);
    }
    let excludes = match (&signed, record) {
        (Some(manifest), _) => manifest.excludes.clone(),
        (None, Ok(Some(record))) => record.global_excludes,
        (None, Ok(None)) => project.repo.global_excludes()?,
        // Evidence must outlive its record. A replay compares the trees, so other rules cannot pass.
        (None, Err(lost)) => {
            progress.warn(&format!(
                "{lost}; the bundle has your global ignore rules as they are now, and may not replay if they have changed"
            ));
            project.repo.global_excludes()?
        }
    };
    let inputs = BundleInputs {
        id: verdict.id.clone(),
        verdict: Some(verdict.verdict),
        sealed: Sealed::import(store, &project.repo, verdict.seal.commit, &verdict.envelope)?,
        candidate: verdict.candidate.tree,
        excludes,
        evidence,
    };
    Ok((inputs, signed))
}

fn purged(id: &str) -> Error {
    Error::new(format!("the candidate of {id} has been purged or lost"))
        .hint("if its spike is open, `spike-seal verify` hands it in again; if not, bundle another")
}
