//! How the library talks while it works. It never prints.

use std::time::Duration;

/// Receives news from long work. Every method does nothing unless overridden.
pub trait Progress: Sync {
    /// A new step has begun.
    fn step(&self, _what: &str) {}

    /// Something that the user should know, but that stops nothing.
    fn warn(&self, _what: &str) {}

    /// A piece of a child's output, as it arrived. It is not trusted.
    fn output(&self, _bytes: &[u8]) {}

    /// A child that cannot use the terminal is still running. This comes about ten times a second or
    /// more, with its time so far and what is left of its limit.
    fn running(&self, _elapsed: Duration, _left: Option<Duration>) {}

    /// The child of the last [`running`](Self::running) has ended.
    fn ended(&self) {}
}

/// Discards everything.
pub struct Silent;

impl Progress for Silent {}
