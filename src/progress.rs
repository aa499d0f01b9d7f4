//! How the library talks while it works. It never prints.

/// Receives news from long work. Every method does nothing unless overridden.
pub trait Progress: Sync {
    /// A new step has begun.
    fn step(&self, _what: &str) {}

    /// Something that the user should know, but that stops nothing.
    fn warn(&self, _what: &str) {}

    /// A piece of a child's output, as it arrived. It is not trusted.
    fn output(&self, _bytes: &[u8]) {}
}

/// Discards everything.
pub struct Silent;

impl Progress for Silent {}
