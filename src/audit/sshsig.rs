//! SSH signatures, made and checked by `ssh-keygen -Y`, so that agents and hardware keys work.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Output;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use sha2::{Digest as _, Sha256};

use super::scratch::Scratch;
use crate::process::{self, interrupt};
use crate::{Error, Result, files, text};

const BEGIN: &str = "-----BEGIN SSH SIGNATURE-----";
const END: &str = "-----END SSH SIGNATURE-----";
const MAX_BYTES: usize = 64 << 10;

/// A signature that is well formed. Whether it is good is for [`AllowedSigners`] to say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    blob: Vec<u8>,
    key: Vec<u8>,
}

impl Signature {
    pub fn parse(armored: &[u8]) -> Result<Self> {
        let parsed = || {
            let text = std::str::from_utf8(armored).ok().filter(|text| text.len() <= MAX_BYTES)?;
            let body = text.trim().strip_prefix(BEGIN)?.strip_suffix(END)?;
            let blob = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
            let (length, rest) = blob.strip_prefix(b"SSHSIG\0\0\0\x01")?.split_first_chunk()?;
            let key = rest.get(..u32::from_be_bytes(*length) as usize)?.to_vec();
            Some(Self { blob, key })
        };
        parsed().ok_or_else(|| Error::new("the signature is not an SSH signature"))
    }

    /// Writes it as `ssh-keygen` does.
    pub fn armored(&self) -> String {
        let body = BASE64_STANDARD.encode(&self.blob);
        let lines: Vec<_> = body.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
        format!("{BEGIN}\n{}\n{END}\n", lines.join("\n"))
    }

    /// Gives the fingerprint of the key that it names, as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(&self.key)))
    }
}

/// A private key's file, or the public half of a key that an agent holds.
pub struct Key(PathBuf);

impl Key {
    /// Checks that the file is a usable key, so that a bad one is refused before the proof runs.
    pub fn find(file: &Path) -> Result<Self> {
        if process::on_path("ssh-keygen").is_none() {
            return Err(not_installed());
        }
        let key = Self(files::resolve(file));
        let fault = if !file.is_file() {
            "does not exist"
        } else if !keygen(&["-l".as_ref(), "-f".as_ref(), key.0.as_ref()], b"")?.status.success() {
            "is not an SSH key that can be used"
        } else {
            return Ok(key);
        };
        Err(Error::new(format!("the key {} {fault}", file.display()))
            .hint("name an SSH private key, or the public half of one that your agent holds"))
    }

    pub(super) fn sign(&self, message: &[u8], namespace: &str) -> Result<Signature> {
        let scratch = Scratch::new()?;
        let file = scratch.dir().join("message");
        files::write(&file, message)?;
        // With our own input and error streams, for a passphrase or a touch of the key.
        let sign =
            duct::cmd!("ssh-keygen", "-q", "-Y", "sign", "-n", namespace, "-f", &self.0, &file);
        let done = sign.stdout_to_stderr().unchecked().run().map_err(|_| not_installed())?;
        interrupt::check()?;
        if !done.status.success() {
            return Err(Error::new(format!("ssh-keygen could not sign with {}", self.0.display()))
                .hint("check the passphrase, or add the key to your agent with `ssh-add`"));
        }
        Signature::parse(&files::read(&file.with_extension("sig"), MAX_BYTES as u64)?)
    }
}

/// An allowed signers file, as `ssh-keygen` and git read it.
pub struct AllowedSigners {
    name: String,
    text: String,
}

impl AllowedSigners {
    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(&file.display().to_string(), &files::read_typed(file)?)
    }

    /// Reads the file's text, and refuses any line that is not a signer.
    ///
    /// `ssh-keygen` skips a line that it cannot read, which would blame the signer for a typo.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let hint =
            "write one signer a line: NAME KEY-TYPE KEY, as in dev@example.com ssh-ed25519 AAAA…";
        let lines: Vec<&str> = text.lines().map(str::trim).collect();
        let mut signers = 0;
        for (number, line) in lines.iter().enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let words: Vec<&str> = line.split_whitespace().collect();
            if !words.windows(2).skip(1).any(|pair| is_key(pair[0], pair[1])) {
                return Err(
                    Error::at(name, number + 1, "this is not a name and a public key").hint(hint)
                );
            }
            signers += 1;
        }
        if signers == 0 {
            return Err(Error::new(format!("{name} lists no signer")).hint(hint));
        }
        Ok(Self { name: name.to_owned(), text: lines.join("\n") + "\n" })
    }

    /// Finds the principal who signed `message` for `namespace`, or why there is none.
    pub(super) fn signer(
        &self,
        signature: &Signature,
        message: &[u8],
        namespace: &str,
    ) -> Result<Result<String, String>> {
        let scratch = Scratch::new()?;
        let (list, file) = (scratch.dir().join("allowed"), scratch.dir().join("signature"));
        files::write(&file, signature.armored())?;
        let ask = |verb: &str, more: &[&str], input| {
            let paths = ["-f".as_ref(), list.as_os_str(), "-s".as_ref(), file.as_os_str()];
            let words = ["-Y", verb].into_iter().chain(more.iter().copied()).map(OsStr::new);
            keygen(&words.chain(paths).collect::<Vec<_>>(), input)
        };
        let mut why = format!("that key is not in {}, or has expired there", self.name);
        let key = BASE64_STANDARD.encode(&signature.key);
        let may_list =
            |line: &str| line.contains(&key) || line.to_lowercase().contains("cert-authority");
        // `ssh-keygen` stops at the first line that has the key, so it is shown each alone, in its place.
        for (above, line) in self.text.lines().enumerate().filter(|(_, line)| may_list(line)) {
            files::write(&list, format!("{}{line}\n", "\n".repeat(above)))?;
            let found = ask("find-principals", &[], b"")?;
            for principal in String::from_utf8_lossy(&found.stdout).lines() {
                let checked = ask("verify", &["-n", namespace, "-I", principal], message)?;
                if checked.status.success() {
                    return Ok(Ok(principal.to_owned()));
                }
                let stderr = String::from_utf8_lossy(&checked.stderr);
                let stderr = stderr.replace(&*list.to_string_lossy(), &self.name);
                why = text::shorten(
                    stderr.lines().next().unwrap_or("the signature is not good"),
                    300,
                );
            }
        }
        Ok(Err(why))
    }
}

/// Whether two words are a public key, whose bytes begin with the name of its type.
fn is_key(kind: &str, base64: &str) -> bool {
    let named = |key: Vec<u8>| key.get(4..).is_some_and(|rest| rest.starts_with(kind.as_bytes()));
    BASE64_STANDARD.decode(base64).is_ok_and(named)
}

fn keygen(args: &[&OsStr], input: &[u8]) -> Result<Output> {
    let command =
        duct::cmd("ssh-keygen", args).stdin_bytes(input).stdout_capture().stderr_capture();
    let done = command.unchecked().run().map_err(|_| not_installed())?;
    interrupt::check().map(|()| done)
}

fn not_installed() -> Error {
    Error::new("cannot run `ssh-keygen`").hint("install OpenSSH 8.2 or later, and put it on PATH")
}
