//! The tree of values that every front end builds.

use std::fmt::Display;

use crate::Error;

pub struct Node {
    /// Where it was typed, in a unit that only its [`Syntax`] knows.
    pub position: usize,
    pub data: Data,
}

pub enum Data {
    /// Text, a boolean, a number or null.
    Scalar(serde_json::Value),
    /// A bare word that keeps its spelling, with its value if it is a whole number.
    Literal(Box<str>, Option<u64>),
    List(Vec<Node>),
    /// Keys as they were typed, repeated ones included.
    Table(Vec<(String, Node)>),
}

/// What the reader needs to know about a syntax in order to word an error.
pub struct Syntax {
    /// Finds the line of a position in the text.
    pub line: fn(&str, usize) -> usize,
    /// Names a key at the start of a sentence.
    pub name: fn(&str) -> String,
    /// TOML has `[headings]` to name in an error, and is strict about the type of a number.
    pub is_toml: bool,
}

/// The file that a tree was read from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub file: &'a str,
    pub text: &'a str,
    pub syntax: &'static Syntax,
}

impl Source<'_> {
    pub fn line(&self, position: usize) -> usize {
        (self.syntax.line)(self.text, position)
    }

    pub fn error(&self, position: usize, message: impl Display) -> Error {
        Error::at(self.file, self.line(position), message)
    }
}

/// Gives a key its one spelling: `Max-Tokens` is `max_tokens`.
pub fn plain_key(typed: &str) -> String {
    typed.trim().to_lowercase().replace(['-', ' '], "_")
}

/// Parses `4000`, `4,000` or `4_000`. Only groups of three count, since `1,5` may be a fraction.
pub fn whole_number(typed: &str) -> Option<u64> {
    let mut groups = typed.split([',', '_']);
    let is_grouped = !groups.next()?.is_empty() && groups.all(|group| group.len() == 3);
    typed.replace([',', '_'], "").parse().ok().filter(|_| is_grouped)
}
