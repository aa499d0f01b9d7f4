//! Hides the keys in a reply as it streams, since a provider's error may quote one.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::body::{Body, Bytes, Frame, Incoming};

/// Writes asterisks over each key, so that no length changes.
pub(super) struct Mask {
    secrets: Vec<String>,
    /// The end of the last piece, which may be the start of a key.
    held: Bytes,
}

impl Mask {
    pub fn new(secrets: &[String]) -> Self {
        Self { secrets: secrets.to_vec(), held: Bytes::new() }
    }

    /// Takes the next piece, and gives all that can be passed on by now.
    fn next(&mut self, piece: Bytes) -> Bytes {
        let mut all =
            if self.held.is_empty() { piece } else { [&*self.held, &*piece].concat().into() };
        let mut undecided = 0;
        for secret in self.secrets.iter().map(String::as_bytes) {
            let found: Vec<usize> = memchr::memmem::find_iter(&all, secret).collect();
            if !found.is_empty() {
                let mut masked = all.to_vec();
                found.into_iter().for_each(|at| masked[at..at + secret.len()].fill(b'*'));
                all = masked.into();
            }
            let start = (1..secret.len()).rev().find(|length| all.ends_with(&secret[..*length]));
            undecided = undecided.max(start.unwrap_or(0));
        }
        self.held = all.split_off(all.len() - undecided);
        all
    }
}

/// A provider's reply, less the keys.
pub(super) struct Masked {
    /// `None` once it has ended.
    pub body: Option<Incoming>,
    pub mask: Mask,
}

impl Body for Masked {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let piece = match ready!(Pin::new(body).poll_frame(task)).transpose()? {
            Some(frame) => self.mask.next(frame.into_data().unwrap_or_default()),
            None => {
                self.body = None;
                std::mem::take(&mut self.mask.held)
            }
        };
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.mask.held.is_empty() && self.body.as_ref().is_none_or(Incoming::is_end_stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_wherever_the_pieces_end() {
        let text = b"sk-sk-one and sk-other, not sk-on";
        for size in 1..=text.len() {
            let mut mask = Mask::new(&["sk-other".into(), "sk-one".into()]);
            let pieces = text.chunks(size).flat_map(|it| mask.next(Bytes::copy_from_slice(it)));
            let passed = String::from_utf8(pieces.collect()).unwrap();
            assert_eq!((&*passed, &*mask.held), ("sk-****** and ********, not ", &b"sk-on"[..]));
        }
    }
}
