//! `manifest.json`: which of a bundle's git objects are the seal and the candidate.

use serde::{Deserialize, Serialize};

use super::archive::MANIFEST;
use crate::error::Context;
use crate::format::Version;
use crate::git::{Id, Parcel, Smudged};
use crate::store::Sealed;
use crate::{Error, RepoPath, Result, text};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub schema: Version<1>,
    pub envelope: RepoPath,
    /// A commit.
    pub seal: Id,
    /// A tree.
    pub candidate: Id,
    /// The user's global ignore rules, as the verdict had them.
    pub excludes: String,
    pub filtered: Vec<Smudged>,
}

impl Manifest {
    /// Describes a seal and a candidate.
    ///
    /// It runs the repository's filters, and stores their output as objects that no ref keeps.
    pub(super) fn of(sealed: &Sealed, candidate: Id, excludes: &str) -> Result<Self> {
        Ok(Self {
            schema: Version,
            envelope: sealed.folder.clone(),
            seal: sealed.info.commit,
            candidate,
            excludes: excludes.to_owned(),
            filtered: sealed.objects.smudge(sealed.tree, candidate, &sealed.filters)?,
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Self = serde_json::from_slice(bytes).context(MANIFEST)?;
        let fault = if manifest.envelope.is_root() || manifest.envelope.is_git_internal() {
            "the envelope is not a folder of the tree"
        } else if manifest.seal.format() != manifest.candidate.format() {
            "it mixes two hash formats"
        } else if manifest.excludes.len() as u64 > text::MAX_TYPED_BYTES {
            "the ignore rules are larger than the limit of 1 MiB"
        } else {
            return Ok(manifest);
        };
        Err(Error::caused(MANIFEST, fault))
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok((serde_json::to_string_pretty(self).context(MANIFEST)? + "\n").into_bytes())
    }

    pub(super) fn parcel(&self) -> Parcel<'_> {
        Parcel { seal: self.seal, candidate: self.candidate, smudged: &self.filtered }
    }
}
