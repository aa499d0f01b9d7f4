//! Notices a change to the log. A command prints to a pipe, but unconfined it can find the file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::Context;
use crate::{Result, files};

/// Appends one command's output to a log, and remembers its hash.
pub struct CommandLog {
    file: File,
    /// Where the command's own output begins.
    pub offset: u64,
    written: Sha256,
}

impl CommandLog {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { offset: file.metadata()?.len(), file, written: Sha256::new() })
    }

    /// Whether the log at `path` ends with just what the command printed.
    pub fn is_intact(&self, path: &Path) -> Result<bool> {
        let mut file = files::open_regular(path).cannot("read", path)?;
        file.seek(SeekFrom::Start(self.offset)).cannot("read", path)?;
        let (mut found, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
        loop {
            match file.read(&mut buffer).cannot("read", path)? {
                0 => return Ok(found.finalize() == self.written.clone().finalize()),
                length => found.update(&buffer[..length]),
            }
        }
    }
}

impl Write for CommandLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.written.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
