//! What the two ends of `verify --host` say to each other: marked lines of JSON.
//!
//! The client sends a `JudgeRequest` and a bundle, and then holds its end open for as long as it
//! wants the answer. The server sends a `Reply` for each thing that happens.

use std::io::{BufRead, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::audit::session::HandInFacts;
pub use crate::compat::audit::wire::{Frame, Request};
use crate::error::Context;
use crate::rules::FullVerdict;
use crate::sandbox::ExtraPaths;
use crate::{Error, Result, files};

/// Tells our lines from whatever a login script prints.
const MARK: &[u8] = b"\x1espike-seal ";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the server needs to know beyond the bundle.
#[derive(Debug, Serialize, Deserialize)]
pub struct JudgeRequest {
    pub facts: HandInFacts,
    pub confine: bool,
    /// What `run` gave the confined agent beyond the policy.
    #[serde(default)]
    pub extra: ExtraPaths,
    /// The length of the bundle that follows.
    pub bytes: u64,
}

/// One message from the server.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    /// The server's version. It comes first, and has this form in every version.
    Hello(String),
    /// Says only that the server is still there.
    Beat,
    Step(String),
    Warn(String),
    Output(Bytes),
    /// The next piece of `proof.log`.
    Log(Bytes),
    Verdict(Box<FullVerdict>),
    Error {
        message: String,
        hint: Option<String>,
    },
}

/// Bytes that are written as Base64 in JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Bytes(pub Vec<u8>);

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        BASE64_STANDARD.encode(bytes.0)
    }
}

/// Writes a message as one marked line.
pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(message).context("cannot write a message")?;
    Ok([MARK, &json, b"\n"].concat())
}

/// Reads the next message, or `None` where the input ends before a whole one.
pub fn next<T: DeserializeOwned>(input: &mut impl BufRead) -> Result<Option<T>> {
    let mut allowed = input.take(files::MAX_RECORD_BYTES);
    loop {
        let mut line = Vec::new();
        allowed.read_until(b'\n', &mut line).context("cannot read from the other host")?;
        if !line.ends_with(b"\n") {
            let limit = files::MAX_RECORD_BYTES >> 20;
            return match allowed.limit() {
                0 => Err(Error::new(format!("a message is larger than the limit of {limit} MiB"))),
                _ => Ok(None),
            };
        }
        if let Some(at) = memchr::memmem::find(&line, MARK) {
            let message = serde_json::from_slice(&line[at + MARK.len()..]);
            return message.map(Some).context("a message cannot be read");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_banner_is_skipped_and_half_a_message_is_none() {
        let frame = encode(&Reply::Output(Bytes(b"\xff\n".to_vec()))).unwrap();
        let sent = [b"Welcome\nno newline", &frame[..], &frame[..frame.len() - 1]].concat();
        let mut input = &sent[..];
        assert!(
            matches!(next(&mut input), Ok(Some(Reply::Output(Bytes(got)))) if got == b"\xff\n")
        );
        assert!(matches!(next::<Reply>(&mut input), Ok(None)));
    }
}
