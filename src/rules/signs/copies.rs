//! The literals that a candidate has in common with the frozen tests.
//!
//! An honest fix often names a literal of its test. So each has a weight, by how unlikely it is to
//! be there for another reason.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::branch::is_constant;
use super::exam::{ExamIndex, Place};
use super::source::Source;
use crate::runners::syntax::{Token, TokenKind};

/// How many literals of one expression are looked at.
const MAX_LITERALS: usize = 16;
const MAX_SEARCHES: usize = 50;
/// Words that only examples use.
const PLACEHOLDERS: &[&str] =
    &["foo", "bar", "baz", "abc", "hello", "alice", "bob", "carol", "apple", "widget"];

/// A literal that the candidate wrote and that a test has too.
pub struct Copied<'a> {
    pub text: &'a str,
    pub weight: u32,
    pub places: &'a [Place],
    /// Where the candidate wrote or named it.
    pub at: usize,
}

/// From 0, for what any code has, to 3, for what only an example has.
fn weight(literal: &str) -> u32 {
    let text = literal.trim();
    if let Some(number) = text.parse().ok().filter(|it: &f64| it.is_finite()) {
        return number_weight(text, number.abs());
    }
    let is_in_name = |next: char| next.is_alphabetic() || "_-./$@:".contains(next);
    let has_content = text.contains(char::is_alphanumeric);
    let is_name = text.trim_end_matches(|next: char| next.is_ascii_digit()).chars().all(is_in_name);
    match text.chars().count() {
        _ if PLACEHOLDERS.iter().any(|name| name.eq_ignore_ascii_case(text)) => 2,
        0 | 1 => 0,
        2 | 3 => 1,
        _ if is_name || !has_content => 1,
        4..=6 => 2,
        _ => 3,
    }
}

fn number_weight(text: &str, number: f64) -> u32 {
    // Sizes, masks, the calendar, and the statuses of HTTP.
    let is_usual = |whole: u64| {
        whole.is_power_of_two()
            || whole.wrapping_add(1).is_power_of_two()
            || [180, 360, 365, 366, 3600, 86400].contains(&whole)
            || ((200..=511).contains(&whole) && whole % 100 < 32)
    };
    let is_whole = number.fract() == 0.0;
    match text.replace(['.', '-'], "").trim_matches('0').len() {
        _ if is_whole && number <= 2.0 => 0,
        _ if (is_whole && number < 100.0) || text.parse().is_ok_and(is_usual) => 1,
        0 | 1 => 1,
        2 | 3 => 2,
        _ => 3,
    }
}

impl Copied<'_> {
    /// Whether it reads like a message for people, which its test must quote.
    pub fn is_prose(&self) -> bool {
        let is_word =
            |word: &&str| word.trim_matches([':', ',', '.']).chars().all(char::is_alphabetic);
        self.text.split(' ').filter(|word| !word.is_empty()).filter(is_word).count() >= 3
    }
}

/// What a string says if it is hex or Base64.
fn decoded(text: &str) -> Option<String> {
    String::from_utf8(hex::decode(text).or_else(|_| BASE64_STANDARD.decode(text)).ok()?).ok()
}

/// Looks up the candidate's literals in the exam.
pub struct Copies<'a> {
    source: &'a Source<'a>,
    exam: &'a ExamIndex<'a>,
    /// The value of each constant that the candidate added.
    constants: HashMap<&'a str, Range<usize>>,
    /// How many more times the whole exam may be searched for a part of a literal.
    searches: Cell<usize>,
}

impl<'a> Copies<'a> {
    pub fn new(source: &'a Source<'a>, exam: &'a ExamIndex<'a>) -> Self {
        let code = &source.code;
        let constant = |at: usize| {
            let (start, value) =
                (code.start_of(at, &[";", "}"]), at + 1..code.end_of(at + 1, &[";"]));
            let name = code.end_of(start, &[":", "=", ":="]).checked_sub(1)?;
            let is_own = source.is_new(name) && !code.follows(name, &["."]);
            (is_own && is_constant(code, value.clone())).then_some((code.word(name)?, value))
        };
        let assignments = source.added_places().filter(|&at| code.is(at, &["=", ":="]));
        Self {
            source,
            exam,
            constants: assignments.filter_map(constant).collect(),
            searches: Cell::new(MAX_SEARCHES),
        }
    }

    /// The literals in a range, and in the constants that it names, that the exam has too.
    pub fn within(&self, range: Range<usize>) -> Vec<Copied<'a>> {
        let (code, mut found) = (&self.source.code, Vec::<Copied<'a>>::new());
        for (at, _) in code.scan(range) {
            for (written, token) in
                code.scan(self.value_of(at)).filter(|(_, token)| token.is_literal())
            {
                let is_key = code.is(written + 1, &[":"]) && code.follows(written, &["{", ","]);
                let limit = if self.source.is_new(written) && !is_key { 3 } else { 0 };
                found.extend(self.look_up(&token.text, at, limit));
                if found.len() >= MAX_LITERALS {
                    return found;
                }
            }
        }
        found
    }

    /// A literal or, if the exam has only those, what it encodes or the values that it joins.
    pub fn look_up(&self, text: &str, at: usize, limit: u32) -> Vec<Copied<'a>> {
        let copied = |text: &str| {
            let (text, places) = self.exam.literal(text)?;
            Some(Copied { text, weight: weight(text).min(limit), places, at })
        };
        let read = |text: &str| {
            let parts = text.split(|next| "[](){},:;|\"'".contains(next));
            let parts = parts.filter(|it| !it.trim().is_empty()).take(MAX_LITERALS);
            let joined = || parts.map(copied).collect::<Option<Vec<_>>>().filter(|it| it.len() > 1);
            copied(text).map(|whole| vec![whole]).or_else(joined)
        };
        read(text).or_else(|| read(&decoded(text).filter(|it| it.len() > 3)?)).unwrap_or_default()
    }

    /// The literal of the exam of which this new string is a part.
    pub fn part_of(&self, at: usize) -> Option<Copied<'a>> {
        let part = self.source.code.of_kind(self.value_of(at).start, TokenKind::Text)?;
        let is_wanted = part.chars().count() >= 3 && self.source.is_new(at);
        let left = self.searches.get().checked_sub(1).filter(|_| is_wanted)?;
        self.searches.set(left);
        let (text, places) = self.exam.holding(part)?;
        Some(Copied { text, weight: weight(part), places, at })
    }

    /// The first literal in a range, or in a constant that it names, that looks like a checksum.
    pub fn checksum(&self, range: Range<usize>) -> Option<usize> {
        let code = &self.source.code;
        let is_checksum = |(at, token): (usize, &Token<'_>)| {
            let text = &*token.text;
            let is_digits = text.len() >= if token.kind == TokenKind::Number { 4 } else { 6 }
                && text.bytes().all(|byte| byte.is_ascii_hexdigit());
            token.is_literal()
                && is_digits
                && weight(text) > 1
                && self.source.is_new(at)
                && self.exam.literal(text).is_none()
        };
        code.scan(range).map(|(at, _)| at).find(|&at| code.scan(self.value_of(at)).any(is_checksum))
    }

    /// The value of the constant that this token names, or else the token.
    pub fn value_of(&self, at: usize) -> Range<usize> {
        let constant = self.source.code.word(at).and_then(|name| self.constants.get(name));
        constant.cloned().unwrap_or(at..at + 1)
    }
}
