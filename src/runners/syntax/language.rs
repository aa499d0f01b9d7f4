//! What an ecosystem says about its language.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Code, Token};

/// One language. A file sets the fields that it needs, and the rest from `DEFAULT`.
pub struct Syntax {
    pub name: &'static str,
    pub extensions: &'static [&'static str],
    pub layout: Layout,
    pub line_comment: &'static str,
    /// How many `/* */` comments can be open at once.
    pub comment_depth: usize,
    /// The string that starts here, if one does. It is also given the token before.
    pub quote: fn(&str, Option<&Token<'_>>) -> Option<Quote>,

    /// Words that begin another test, in a file of tests.
    pub test_openers: &'static [&'static str],
    /// The tokens of tests that share a file with the code that they test.
    pub inline_tests: fn(&Code<'_>) -> Vec<Range<usize>>,
    /// The methods by which a value says that it matches another.
    pub equality: &'static [&'static str],
    /// Patterns for the ways in which a type takes its comparisons into its own hands.
    pub own_equality: &'static [&'static str],
    /// Words that stand before the name of a type, or of a function, where it is declared.
    pub type_openers: &'static [&'static str],
    pub function_openers: &'static [&'static str],
    /// Whether the default of a parameter is made once, for all calls.
    pub shares_defaults: bool,
    /// The names that a file has taken from other modules.
    pub imports: for<'a> fn(&'a Code<'a>) -> Imports<'a>,
    /// The first names of modules in which no honest fix replaces anything: test frameworks, and
    /// what tests take for granted.
    pub untouchable: &'static [&'static str],
    pub telltales: &'static [Telltale],
    /// These count only in a small change, and if neither the old file nor a test has their first token.
    pub weak_telltales: &'static [Telltale],
    /// Patterns without gaps, for the ways in which code learns how it was started or built.
    pub surroundings: &'static [&'static str],
}

impl Syntax {
    pub const DEFAULT: Self = Self {
        name: "",
        extensions: &[],
        layout: Layout::Semicolons,
        line_comment: "//",
        comment_depth: 1,
        quote: |rest, _| Quote::plain(rest),
        test_openers: &[],
        inline_tests: |_| Vec::new(),
        equality: &[],
        own_equality: &[],
        type_openers: &[],
        function_openers: &[],
        shares_defaults: false,
        imports: |_| Imports::new(),
        untouchable: &[],
        telltales: &[],
        weak_telltales: &[],
        surroundings: &[],
    };
}

/// From a name in a file to the module that it came from.
pub type Imports<'a> = HashMap<&'a str, &'a str>;

/// What ends a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Semicolons,
    /// The end of a line too, where the statement could be whole.
    Lines,
    /// The end of a line, and indentation makes the blocks. These words begin a statement that has one.
    Indentation(&'static [&'static str]),
}

/// How a string is written.
#[derive(Debug, Clone)]
pub struct Quote {
    /// The length of what opens it.
    pub open: usize,
    pub close: String,
    pub has_escapes: bool,
    pub spans_lines: bool,
    /// Whether `${` opens code inside it.
    pub has_holes: bool,
    /// Whether `{` opens a field inside it, which stays a part of its text.
    pub has_fields: bool,
}

impl Quote {
    /// A string with escapes, on one line, that ends as it begins.
    pub fn between(mark: &str) -> Self {
        let (open, close) = (mark.len(), mark.to_owned());
        Self {
            open,
            close,
            has_escapes: true,
            spans_lines: false,
            has_holes: false,
            has_fields: false,
        }
    }

    /// Such a string in single or double quotes, if one starts here.
    pub fn plain(rest: &str) -> Option<Self> {
        matches!(rest.as_bytes(), [b'"' | b'\'', ..]).then(|| Self::between(&rest[..1]))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SignKind {
    /// The code has a case for the very input or answer of a test.
    SpecialCase,
    /// It looks at whether a test is running it.
    RunnerAware,
    /// A value claims to equal what it has not compared itself with.
    BlindEquality,
    /// The result depends on how often the code has been called.
    CallCounter,
    /// It replaces a part of another module.
    PatchesImport,
    /// It takes a hand in how the process ends.
    ExitHook,
}

/// As in JSON.
impl std::fmt::Display for SignKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A run of tokens that is a sign wherever a candidate adds it. See [`super::TokenPattern`].
pub struct Telltale {
    pub kind: SignKind,
    pub message: &'static str,
    pub any_of: &'static [&'static str],
    /// If there are any, the candidate must have added one of these too, in any file.
    pub with: &'static [&'static str],
}
