//! Reads a commit's parents, message and signature.

use std::path::Path;

use super::{Id, Objects, Repo};
use crate::{Error, Result, files};

pub struct CommitText {
    /// As the commit names them, even where a shallow clone lacks them.
    pub parents: Vec<Id>,
    pub message: String,
}

/// A commit's signature, and the bytes that it is over.
pub struct CommitSignature {
    pub signature: Vec<u8>,
    pub signed: Vec<u8>,
}

impl Repo {
    pub fn commit_text(&self, commit: Id) -> Result<CommitText> {
        let size = self.git().args(["cat-file", "-s", &commit.to_string()]).line()?;
        if !size.parse().is_ok_and(|size: u64| size <= files::MAX_RECORD_BYTES) {
            let limit = files::MAX_RECORD_BYTES >> 20;
            return Err(Error::new(format!("the commit is larger than the limit of {limit} MiB")));
        }
        let text = self.git().args(["cat-file", "commit", &commit.to_string()]).line()?;
        let (header, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let parents = header.lines().filter_map(|line| line.strip_prefix("parent "));
        Ok(CommitText {
            parents: parents.map(str::parse).collect::<Result<_>>()?,
            message: message.to_owned(),
        })
    }

    /// Whether `merge` holds what git makes of its two parents, and no edit besides.
    /// The objects that this takes go in the folder `scratch`.
    pub fn is_plain_merge(&self, merge: Id, parents: [Id; 2], scratch: &Path) -> Result<bool> {
        let objects = self.common_dir.join("objects");
        files::write(&scratch.join("info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        let again = self.git().env("GIT_OBJECT_DIRECTORY", scratch);
        let again = again.args(["merge-tree", "--write-tree", "--no-messages"]);
        let tree = again.args(parents.map(String::from)).optional()?;
        Ok(tree == Some(self.git().args(["rev-parse", &format!("{merge}^{{tree}}")]).line()?))
    }
}

impl Objects {
    pub fn signature_of(&self, commit: Id) -> Result<Option<CommitSignature>> {
        let field = if commit.format() == "sha1" { "gpgsig" } else { "gpgsig-sha256" };
        match self.repo.extract_signature(&commit.0, Some(field)) {
            Ok((signature, signed)) => {
                Ok(Some(CommitSignature { signature: signature.to_vec(), signed: signed.to_vec() }))
            }
            Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(None),
            Err(error) => Err(Error::caused("cannot read the seal's signature", error.message())),
        }
    }
}
