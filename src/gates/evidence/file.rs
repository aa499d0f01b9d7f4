//! One file of the evidence.

use std::path::PathBuf;

use crate::settings::json::Document;
use crate::{Error, Result, files, text};

/// A file as it was read, before any call could change it.
#[derive(Clone)]
pub struct EvidenceFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub text: String,
}

impl EvidenceFile {
    pub fn read(path: PathBuf) -> Result<Self> {
        let missing = Error::new(format!("missing evidence: {}", path.display()))
            .hint("it must exist and not be empty; `spike-seal gates init` writes a starting set");
        if !path.exists() {
            return Err(missing);
        }
        let bytes = files::read(&path, text::MAX_TYPED_BYTES)?;
        let text = text::decode(path.display(), &bytes)?;
        if text.trim().is_empty() {
            return Err(missing);
        }
        Ok(Self { path, bytes, text })
    }

    pub fn json(&self) -> Result<Document<'_>> {
        Document::json(self.path.display(), &self.text)
    }

    pub fn error(&self, line: usize, message: impl std::fmt::Display) -> Error {
        Error::at(self.path.display(), line, message)
    }

    pub fn is_unchanged(&self) -> bool {
        files::read(&self.path, text::MAX_TYPED_BYTES).is_ok_and(|now| now == self.bytes)
    }
}
