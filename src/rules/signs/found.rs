//! What each search gives.

use super::exam::Place;
use crate::runners::syntax::SignKind;

/// A sign, before its lines have been looked up.
pub struct Found {
    pub kind: SignKind,
    /// The token that shows it.
    pub at: usize,
    pub message: String,
    pub test: Option<Place>,
}

impl Found {
    pub fn new(kind: SignKind, at: usize, message: impl Into<String>) -> Self {
        Self { kind, at, message: message.into(), test: None }
    }
}
