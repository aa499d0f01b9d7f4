//! SHA-256, as `sha256sum` prints it.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::error::Context;
use crate::{Error, Result, files};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

const CHUNK: usize = 1 << 20;

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes a file of any size in constant memory.
    pub fn of_file(path: &Path) -> Result<Self> {
        let hash = || {
            let file = files::open_regular(path)?;
            if file.metadata()?.len() > 4 * CHUNK as u64 {
                return Self::reading_ahead(file);
            }
            files::read_up_to(file, u64::MAX).map(Self::of)
        };
        hash().cannot("read", path)
    }

    /// One thread reads the next chunk while this one hashes the last.
    fn reading_ahead(mut source: impl Read + Send) -> io::Result<Self> {
        let (filled, full) = mpsc::channel::<(Vec<u8>, usize)>();
        let (emptied, empty) = mpsc::channel();
        (0..3).for_each(|_| _ = emptied.send(vec![0; CHUNK]));
        std::thread::scope(|scope| {
            let reader = scope.spawn(move || {
                for mut buffer in empty {
                    let length = source.read(&mut buffer)?;
                    if length == 0 || filled.send((buffer, length)).is_err() {
                        break;
                    }
                }
                Ok(())
            });
            let mut hasher = Sha256::new();
            for (buffer, length) in full {
                hasher.update(&buffer[..length]);
                _ = emptied.send(buffer);
            }
            let read = reader.join().unwrap_or_else(|_| Err(io::Error::other("the reader failed")));
            read.map(|()| Self(hasher.finalize().into()))
        })
    }

    /// The first few digits, for naming a folder.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..8])
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).context("not a SHA-256 digest")?;
        Ok(Self(bytes))
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        hex::encode(digest.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_hashes_like_its_bytes() {
        let bytes: Vec<u8> = (0..5 * CHUNK + 7).map(|n| (n % 251) as u8).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &bytes).unwrap();
        assert_eq!(Digest::of_file(file.path()).unwrap(), Digest::of(&bytes));
        assert_eq!(Digest::of("abc").short(), "ba7816bf8f01cfea");
    }
}
