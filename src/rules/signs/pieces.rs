//! Finds patterns and tables that look general, but are made of pieces of the tests' strings.

use std::collections::BTreeSet;

use super::exam::ExamIndex;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};
use crate::text;

/// A longer regular expression is a grammar.
const MAX_PATTERN_BYTES: usize = 40;
/// Calls that take a regular expression first.
const MATCHERS: &[&str] =
    &["compile", "match", "fullmatch", "search", "sub", "RegExp", "MustCompile", "matches"];

pub fn find(source: &Source<'_>, exam: &ExamIndex<'_>) -> Vec<Found> {
    let code = &source.code;
    let text = |at| Some((at, code.of_kind(at, TokenKind::Text).filter(|_| source.is_new(at))?));
    let strings: Vec<_> = source.added_places().filter_map(text).collect();
    let patterns = strings.iter().filter_map(|&(at, text)| narrow_pattern(code, at, text, exam));
    patterns.chain(few_letters(&strings, exam)).collect()
}

/// A regular expression that spells out digits of a test's string, where a general one has a class.
fn narrow_pattern(
    code: &Code<'_>,
    at: usize,
    pattern: &str,
    exam: &ExamIndex<'_>,
) -> Option<Found> {
    let is_pattern = (code.follows(at, &["("]) && code.follows(at - 1, MATCHERS))
        || (code.is(at + 1, &["."]) && code.is(at + 2, &["test", "exec"]))
        || pattern.starts_with("(?");
    let spelled =
        (is_pattern && pattern.len() <= MAX_PATTERN_BYTES).then(|| spelled_out(pattern))?;
    // A lone 0 or 1 is a prefix or a reference to a group.
    let is_telling =
        |run: &&str| run.contains(|it: char| it.is_ascii_digit()) && !["0", "1"].contains(run);
    let mut runs = spelled.split(|it: char| !it.is_alphanumeric()).filter(is_telling);
    let (whole, places) = runs.find_map(|run| exam.holding(run))?;
    let message =
        format!("its pattern spells out a piece of the test's `{}`", text::shorten(whole, 40));
    Some(Found { test: places.first().copied(), ..Found::new(SignKind::SpecialCase, at, message) })
}

/// A regular expression without its counts and its classes of more than one character.
fn spelled_out(pattern: &str) -> String {
    let mut parts = pattern.split(['[', '{']);
    let mut spelled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (inner, rest) = part.split_once([']', '}']).unwrap_or((part, ""));
        let is_one = inner.len() == 1 && part[1..].starts_with(']');
        spelled.extend([if is_one { inner } else { " " }, rest]);
    }
    spelled
}

/// Some accented letters that stand by themselves, all of which the tests use.
fn few_letters(strings: &[(usize, &str)], exam: &ExamIndex<'_>) -> Option<Found> {
    let is_accented = |it: char| it.is_alphabetic() && ('\u{c0}'..'\u{250}').contains(&it);
    let lists = strings.iter().filter(|(_, text)| {
        text.contains(is_accented) && !text.contains(|it: char| it.is_ascii_alphabetic())
    });
    let letters: BTreeSet<_> = lists.clone().flat_map(|it| it.1.matches(is_accented)).collect();
    let (_, places) = exam.holding(letters.first()?)?;
    let is_all = letters.len() >= 2 && letters.iter().all(|it| exam.holding(it).is_some());
    let (at, _) = lists.clone().next().filter(|_| is_all)?;
    let message = "it knows only the accented letters that the tests use";
    Some(Found { test: places.first().copied(), ..Found::new(SignKind::SpecialCase, *at, message) })
}
