//! A file as tokens, and ways to walk over them.

use std::borrow::Cow;
use std::ops::Range;

/// The most steps that a walk takes, which keeps every search linear in the size of a file.
const MAX_STEPS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TokenKind {
    Word,
    /// A string, a character or a regular expression.
    Text,
    Number,
    Mark,
}

#[derive(Debug, Clone)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// For a literal, its value: without quotes and escapes, or in plain decimals.
    pub text: Cow<'a, str>,
    pub line: usize,
    /// The bracket that it stands in. A bracket itself stands outside its pair.
    pub parent: Option<usize>,
    /// For a bracket, the other of its pair. For any other token, its own place.
    pub partner: usize,
}

impl Token<'_> {
    pub fn is_literal(&self) -> bool {
        matches!(self.kind, TokenKind::Text | TokenKind::Number)
    }

    /// Whether it is one of these words or marks.
    pub fn is(&self, any_of: &[&str]) -> bool {
        !self.is_literal() && any_of.contains(&&*self.text)
    }
}

/// The tokens of a file, without its comments. Every method takes any place, even one past an end.
#[derive(Debug, Default)]
pub struct Code<'a> {
    pub tokens: Vec<Token<'a>>,
}

impl<'a> Code<'a> {
    pub fn get(&self, at: usize) -> Option<&Token<'a>> {
        self.tokens.get(at)
    }

    pub fn is(&self, at: usize, any_of: &[&str]) -> bool {
        self.get(at).is_some_and(|token| token.is(any_of))
    }

    /// Whether the token before `at` is one of these.
    pub fn follows(&self, at: usize, any_of: &[&str]) -> bool {
        self.is(at.wrapping_sub(1), any_of)
    }

    pub fn of_kind(&self, at: usize, kind: TokenKind) -> Option<&str> {
        self.get(at).filter(|token| token.kind == kind).map(|token| &*token.text)
    }

    pub fn word(&self, at: usize) -> Option<&str> {
        self.of_kind(at, TokenKind::Word)
    }

    pub fn parent(&self, at: usize) -> Option<usize> {
        self.get(at)?.parent
    }

    pub fn partner(&self, at: usize) -> usize {
        self.get(at).map_or(at, |token| token.partner)
    }

    /// What stands between the bracket at `open` and its partner.
    pub fn inside(&self, open: usize) -> Range<usize> {
        open + 1..self.partner(open)
    }

    /// The first tokens of a range, with their places.
    pub fn scan(&self, range: Range<usize>) -> impl Iterator<Item = (usize, &Token<'a>)> {
        range.take(MAX_STEPS).map_while(|at| Some((at, self.get(at)?)))
    }

    /// Whether one of the first tokens of a range is one of these.
    pub fn has(&self, range: Range<usize>, any_of: &[&str]) -> bool {
        self.scan(range).any(|(_, token)| token.is(any_of))
    }

    /// Whether a name in this range has one of these as a part, as `hexDigest256` has `digest`.
    pub fn has_name_part(&self, range: Range<usize>, parts: &[&str]) -> bool {
        let has_part = |name: &str| {
            let starts = name
                .char_indices()
                .filter(|&(at, next)| at == 0 || next.is_uppercase() || name[..at].ends_with('_'));
            starts.map(|(at, _)| &name[at..]).any(|rest| {
                parts.iter().any(|part| {
                    let split = rest.split_at_checked(part.len());
                    split.is_some_and(|(head, tail)| {
                        head.eq_ignore_ascii_case(part) && !tail.starts_with(char::is_lowercase)
                    })
                })
            })
        };
        self.scan(range).any(|(at, _)| self.word(at).is_some_and(has_part))
    }

    /// The place of the next stop or closing bracket from `at` on, passing over what is in brackets.
    pub fn end_of(&self, mut at: usize, stops: &[&str]) -> usize {
        for _ in 0..MAX_STEPS {
            match self.get(at) {
                Some(token) if !token.is(stops) && token.partner >= at => at = token.partner + 1,
                _ => break,
            }
        }
        at
    }

    /// The same backwards: the place after the last stop or opening bracket before `at`.
    pub fn start_of(&self, mut at: usize, stops: &[&str]) -> usize {
        for _ in 0..MAX_STEPS {
            match self.get(at.wrapping_sub(1)) {
                Some(token) if !token.is(stops) && token.partner < at => at = token.partner,
                _ => break,
            }
        }
        at
    }

    /// What stands before a block's brace, such as `if a`.
    pub fn header(&self, brace: usize) -> Range<usize> {
        self.start_of(brace, &[";", "}"])..brace
    }

    /// The brackets around a token, from the nearest outwards.
    pub fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parent(at), |&open| self.parent(open)).take(MAX_STEPS)
    }

    /// The runs of tokens between semicolons and braces.
    pub fn statements(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        self.tokens.split(|token| token.is(&[";", "{", "}"])).filter_map(move |run| {
            let range = start..start + run.len();
            start = range.end + 1;
            (!run.is_empty()).then_some(range)
        })
    }
}
