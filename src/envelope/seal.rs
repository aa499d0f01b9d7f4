//! `seal.sha256`: HEAD, the time, then what `sha256sum` prints for the frozen files.

use std::collections::BTreeMap;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::{Digest, Error, RepoPath, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seal {
    /// HEAD at lock. It only informs, since people rebase.
    pub head: String,
    pub sealed_at: String,
    pub files: BTreeMap<RepoPath, Digest>,
}

impl Seal {
    /// `file` is the name to use in errors.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut lines =
            bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        let mut header =
            || String::from_utf8_lossy(lines.next().unwrap_or_default()).trim().to_owned();
        let (head, sealed_at) = (header(), header());
        if head.len() < 7 || !head.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Error::at(file, 1, "this line should be a commit's name"));
        }
        if OffsetDateTime::parse(&sealed_at, &Rfc3339).is_err() {
            return Err(Error::at(
                file,
                2,
                "this line should be a time such as 2026-01-31T09:00:00Z",
            ));
        }
        let mut files = BTreeMap::new();
        for (line, number) in lines.zip(3..).filter(|(line, _)| !line.trim_ascii().is_empty()) {
            let (path, digest) = parse_line(line).ok_or_else(|| {
                Error::at(file, number, "this is not a line of `sha256sum` output")
            })?;
            if files.insert(path, digest).is_some_and(|earlier| earlier != digest) {
                return Err(Error::at(
                    file,
                    number,
                    "this file is listed twice, with different hashes",
                ));
            }
        }
        if files.is_empty() {
            return Err(Error::at(file, 3, "no file is listed"));
        }
        Ok(Self { head, sealed_at, files })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = format!("{}\n{}\n", self.head, self.sealed_at).into_bytes();
        for (path, digest) in &self.files {
            // A lone `-` would mean standard input.
            let mut name = if path.as_bytes() == b"-" { b"./".to_vec() } else { Vec::new() };
            for &byte in path.as_bytes() {
                match ESCAPES.iter().find(|escape| escape.0 == byte) {
                    Some(escape) => name.extend([b'\\', escape.1]),
                    None => name.push(byte),
                }
            }
            out.extend(name.contains(&b'\\').then_some(b'\\'));
            out.extend([format!("{digest}  ").as_bytes(), &name, b"\n"].concat());
        }
        out
    }
}

const ESCAPES: [(u8, u8); 3] = [(b'\\', b'\\'), (b'\n', b'n'), (b'\r', b'r')];

fn parse_line(line: &[u8]) -> Option<(RepoPath, Digest)> {
    let (escaped, line) = line.strip_prefix(b"\\").map_or((false, line), |rest| (true, rest));
    let (digest, rest) = line.split_at_checked(64)?;
    let mut bytes = rest.strip_prefix(b"  ").or(rest.strip_prefix(b" *"))?.iter();
    let mut name = Vec::new();
    while let Some(&byte) = bytes.next() {
        let letter = if escaped && byte == b'\\' { Some(*bytes.next()?) } else { None };
        name.push(letter.map_or(Some(byte), |letter| {
            Some(ESCAPES.iter().find(|escape| escape.1 == letter)?.0)
        })?);
    }
    Some((
        RepoPath::new(name).ok().filter(|path| !path.is_root())?,
        std::str::from_utf8(digest).ok()?.parse().ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_names_come_back_as_they_went_in() {
        let names = [&b"two\nlines"[..], b"a\\b", b"caf\xe9", b" space", b"-", b"end\r"];
        let files =
            names.iter().map(|name| (RepoPath::new(name).unwrap(), Digest::of(name))).collect();
        let seal = Seal { head: "a".repeat(40), sealed_at: "2026-01-31T09:00:00Z".into(), files };
        assert_eq!(Seal::parse("S", &seal.to_bytes()).unwrap(), seal);
    }

    #[test]
    fn a_seal_of_nothing_is_refused() {
        let error = Seal::parse("S", b"abcdef012\n2026-01-31T09:00:00Z\n").unwrap_err();
        assert_eq!(error.message, "S:3: no file is listed");
    }
}
