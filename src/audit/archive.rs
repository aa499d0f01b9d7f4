//! A bundle's container: a gzipped tar of a few files with fixed names, and their checksums.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use crate::error::Context;
use crate::git::MAX_UNPACKED_BYTES;
use crate::process::interrupt;
use crate::store::{AGENT_LOG, ATTESTATION, PROOF_LOG, VERDICT};
use crate::{Digest, Error, Result, files, text};

pub const MANIFEST: &str = "manifest.json";
pub const PACK: &str = "objects.pack";
const SUMS: &str = "SHA256SUMS";
/// The files of an evidence folder that a signature covers.
pub const EVIDENCE: [&str; 5] = [VERDICT, PROOF_LOG, AGENT_LOG, "note.txt", "exit"];

pub const MAX_LOG_BYTES: u64 = 2 << 30;
/// Every name that a bundle may hold, and how large that file may be.
const MEMBERS: &[(&str, u64)] = &[
    (MANIFEST, files::MAX_RECORD_BYTES),
    (SUMS, 4096),
    (VERDICT, files::MAX_RECORD_BYTES),
    (ATTESTATION, files::MAX_RECORD_BYTES),
    ("note.txt", 2 * text::MAX_TYPED_BYTES),
    ("exit", 64),
    (PROOF_LOG, MAX_LOG_BYTES),
    (AGENT_LOG, MAX_LOG_BYTES),
    (PACK, MAX_UNPACKED_BYTES),
];
/// The most padding after the last member, or in one extended header.
const MAX_SLACK: u64 = 1 << 20;

/// The digest of each member but the list of checksums.
pub type Digests = BTreeMap<String, Digest>;

/// Looks up a member by name, and refuses one that is unknown or too large.
fn member(name: &[u8], size: u64) -> Result<&'static str> {
    let Some(&(name, limit)) = MEMBERS.iter().find(|known| known.0.as_bytes() == name) else {
        let name = text::shorten(&String::from_utf8_lossy(name), 100);
        return Err(Error::new(format!("it holds `{name}`, which is no part of a bundle")));
    };
    if size > limit {
        return Err(Error::new(format!("{name} is larger than the limit of {limit} bytes")));
    }
    Ok(name)
}

/// Whether a file starts as the bundles that [`write`] makes do.
pub fn looks_like_one(file: &Path) -> bool {
    let mut name = [0; 100];
    let read = |file| flate2::read::GzDecoder::new(file).read_exact(&mut name);
    files::open_regular(file).and_then(read).is_ok()
        && name.split(|&byte| byte == 0).next().is_some_and(|name| member(name, 0).is_ok())
}

fn checksums(digests: &Digests) -> String {
    digests.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect()
}

/// Writes the named files and their checksums. The same files always give the same bytes.
pub fn write(members: &[(&str, PathBuf)], to: impl Write) -> Result<()> {
    const FAILED: &str = "cannot write the bundle";
    let gzip = flate2::write::GzEncoder::new(to, flate2::Compression::fast());
    let (mut tar, mut digests) = (tar::Builder::new(gzip), Digests::new());
    let mut append = |name: &str, size: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_ustar();
        header.set_size(size);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        // Not zero, which GNU tar warns of.
        header.set_mtime(1_000_000_000);
        tar.append_data(&mut header, member(name.as_bytes(), size)?, content).context(FAILED)
    };
    for (name, path) in members {
        let file = files::open_regular(path).cannot("read", path)?;
        let size = file.metadata().cannot("read", path)?.len();
        let mut content = Hashing::new(file.take(size));
        append(name, size, &mut content)?;
        digests.insert((*name).to_owned(), content.digest()?);
    }
    let sums = checksums(&digests);
    append(SUMS, sums.len() as u64, &mut sums.as_bytes())?;
    tar.into_inner().and_then(|gzip| gzip.finish()).and_then(|mut to| to.flush()).context(FAILED)
}

const DAMAGED: &str = "it is cut short, damaged, or no bundle at all";

/// Reads someone else's bundle into the folder `into`, and checks its checksums.
///
/// Only the format's own names are ever written. Logs are hashed, and not kept.
pub fn read(mut source: impl BufRead, into: &Path) -> Result<Digests> {
    let gzipped = source.fill_buf().context(DAMAGED)?.starts_with(b"\x1f");
    let plain: Box<dyn Read + '_> = match gzipped {
        true => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
        false => Box::new(source),
    };
    let (mut tar, mut digests) = (tar::Archive::new(plain), Digests::new());
    // Raw, or the library would read a long name of any length into memory.
    for (number, entry) in tar.entries().context(DAMAGED)?.raw(true).enumerate() {
        let entry = entry.map_err(|_| Error::new(DAMAGED))?;
        if number > 4 * MEMBERS.len() {
            return Err(Error::new("it has more entries than a bundle does"));
        }
        if let Some((name, digest)) = extract(entry, into)?
            && digests.insert(name.to_owned(), digest).is_some()
        {
            return Err(Error::new(format!("it holds {name} twice")));
        }
    }
    // Reading to the end is also what makes gzip check its own sum.
    let rest = files::read_up_to(tar.into_inner(), MAX_SLACK).context(DAMAGED)?;
    if rest.is_empty() || rest.iter().any(|&byte| byte != 0) {
        return Err(Error::new(DAMAGED));
    }
    if let Some(name) = [SUMS, MANIFEST, PACK].iter().find(|name| !digests.contains_key(**name)) {
        return Err(Error::new(format!("it has no {name}")));
    }
    digests.remove(SUMS);
    check(&digests, &String::from_utf8_lossy(&files::read(&into.join(SUMS), MAX_SLACK)?))?;
    Ok(digests)
}

/// Unpacks and hashes one entry. Skips those that `tar` adds when a bundle is packed again by hand.
fn extract(
    entry: tar::Entry<'_, impl Read>,
    into: &Path,
) -> Result<Option<(&'static str, Digest)>> {
    let (kind, size) = (entry.header().entry_type(), entry.size());
    let path = entry.header().path_bytes().into_owned();
    let name = path.strip_prefix(b"./").unwrap_or(&path);
    if kind.is_dir() && size == 0 && matches!(name, b"" | b".") {
        return Ok(None);
    }
    if kind.is_pax_local_extensions() {
        // Any other key could make `tar` see another file than we do.
        let extras = files::read_up_to(entry, MAX_SLACK).context(DAMAGED)?;
        let only_times = tar::PaxExtensions::new(&extras).all(|extra| {
            extra.is_ok_and(|extra| matches!(extra.key_bytes(), b"mtime" | b"atime" | b"ctime"))
        });
        return only_times
            .then_some(None)
            .ok_or_else(|| Error::new("it has an extended tar header"));
    }
    let name = member(name, size)?;
    if !kind.is_file() {
        return Err(Error::new(format!("its {name} is not a plain file")));
    }
    let (mut content, file) = (Hashing::new(entry), into.join(name));
    let mut to: Box<dyn Write> = match name {
        PROOF_LOG | AGENT_LOG => Box::new(io::sink()),
        _ => Box::new(File::create(&file).cannot("write", &file)?),
    };
    let copied = io::copy(&mut content, &mut to).map_err(|cause| match cause.raw_os_error() {
        Some(_) => Error::caused(format_args!("cannot unpack {name}"), cause),
        None => Error::new(DAMAGED),
    });
    if copied? != size {
        return Err(Error::new(DAMAGED));
    }
    Ok(Some((name, content.digest()?)))
}

/// Refuses members that do not match the `listed` checksums.
fn check(digests: &Digests, listed: &str) -> Result<()> {
    let actual = checksums(digests);
    let lines = |text| <str>::split_inclusive(text, '\n');
    if let Some((name, _)) =
        digests.keys().zip(lines(&actual)).find(|(_, line)| !lines(listed).any(|had| had == *line))
    {
        return Err(Error::new(format!("it has been altered: {name} does not match {SUMS}")));
    }
    if listed.len() != actual.len() {
        return Err(Error::new(format!("it has been altered: {SUMS} lists a file that it lacks")));
    }
    Ok(())
}

/// Hashes what is read through it, and stops at Ctrl-C.
struct Hashing<R> {
    source: R,
    hasher: Sha256,
}

impl<R> Hashing<R> {
    fn new(source: R) -> Self {
        Self { source, hasher: Sha256::new() }
    }

    fn digest(self) -> Result<Digest> {
        hex::encode(self.hasher.finalize()).parse()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        interrupt::check().map_err(io::Error::other)?;
        let length = self.source.read(buffer)?;
        self.hasher.update(&buffer[..length]);
        Ok(length)
    }
}
