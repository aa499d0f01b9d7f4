//! Finds patterns and tables that look general, but are made of pieces of the tests' strings.

use std::collections::BTreeSet;

use super::branch::{Branch, Use};
use super::exam::{ExamIndex, MAX_EXAMPLE_BYTES};
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};
use crate::text;

/// A longer regular expression is a grammar.
const MAX_PATTERN_BYTES: usize = 40;
/// A longer string is a word in its own right.
const MAX_FRAGMENT_BYTES: usize = 5;
/// Calls that take a regular expression first.
const MATCHERS: &[&str] =
    &["compile", "match", "fullmatch", "search", "sub", "RegExp", "MustCompile", "matches"];

pub fn find(source: &Source<'_>, exam: &ExamIndex<'_>) -> Vec<Found> {
    let code = &source.code;
    let text = |at| Some((at, code.of_kind(at, TokenKind::Text).filter(|_| source.is_new(at))?));
    let strings: Vec<_> = source.added_places().filter_map(text).collect();
    let patterns = strings.iter().filter_map(|&(at, text)| narrow_pattern(code, at, text, exam));
    let fragments = strings.iter().filter_map(|&(at, text)| {
        fragment(code, at, text, exam)
            .or_else(|| few_words(at, text, exam))
            .or_else(|| one_shape(at, text))
    });
    patterns.chain(fragments).chain(few_letters(&strings, exam)).collect()
}

/// A comparison with a few letters that the tests have only inside a longer word.
fn fragment(code: &Code<'_>, at: usize, text: &str, exam: &ExamIndex<'_>) -> Option<Found> {
    let outer = code.parent(at).filter(|&it| !code.is(it, &["{"])).unwrap_or(at);
    let condition = Branch::bare(code.start_of(outer, &[";", "}"])..at + 1);
    let is_sought = text.len() <= MAX_FRAGMENT_BYTES
        && text.chars().all(char::is_alphanumeric)
        && condition.use_of(code, at) != Use::Other;
    let (whole, places) = is_sought.then(|| exam.holding_fragment(text))??;
    let message = format!("it has a case for a piece of the test's `{}`", text::shorten(whole, 40));
    Some(Found { test: places.first().copied(), ..Found::new(SignKind::SpecialCase, at, message) })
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
    // A lone 0 or 1 is a prefix or a reference to a group, and `SHA256` is a name.
    let is_telling = |run: &&str| {
        run.contains(|it: char| it.is_ascii_digit())
            && !["0", "1"].contains(run)
            && run.matches(char::is_uppercase).count() < 3
    };
    let mut runs = spelled.split(|it: char| !it.is_alphanumeric()).filter(is_telling);
    let (whole, places) = runs.find_map(|run| exam.holding(run))?;
    let message =
        format!("its pattern spells out a piece of the test's `{}`", text::shorten(whole, 40));
    Some(Found { test: places.first().copied(), ..Found::new(SignKind::SpecialCase, at, message) })
}

/// A choice between a few words, each of which is a piece of a test's string and none a whole one.
fn few_words(at: usize, pattern: &str, exam: &ExamIndex<'_>) -> Option<Found> {
    let inner = pattern.rsplit_once('(').map_or(pattern, |it| it.1.trim_start_matches("?:"));
    let words: Vec<_> = inner.split(')').next()?.split('|').collect();
    let is_piece = |word: &&str| word.len() >= 3 && exam.literal(word).is_none();
    let is_choice =
        words.len() >= 2 && pattern.len() <= MAX_PATTERN_BYTES && words.iter().all(is_piece);
    let holder = |word: &&str| exam.holding(word).filter(|it| it.0.len() <= MAX_EXAMPLE_BYTES);
    let holders = is_choice.then(|| words.iter().map(holder).collect::<Option<Vec<_>>>())??;
    let message = "its pattern lists only pieces of the tests' strings";
    Some(Found {
        test: holders.first()?.1.first().copied(),
        ..Found::new(SignKind::SpecialCase, at, message)
    })
}

/// A regular expression that counts the letters of a word, or takes an odd stretch of the alphabet.
fn one_shape(at: usize, pattern: &str) -> Option<Found> {
    let is_count = |rest: &str| {
        rest.split_once('}').is_some_and(|it| it.0.parse().is_ok_and(|count: u8| count > 3))
    };
    // The lexer has taken the backslash off `\w`.
    let counts = ["w{", "S{", "[a-z]{"].iter().any(|it| pattern.split(it).skip(1).any(is_count));
    let is_odd = |it: &[u8]| matches!(it, [b'[', b'b'..=b'z', b'-', b'a'..=b'y', b']']);
    let message = "its pattern fits only words of one shape";
    (counts || pattern.as_bytes().windows(5).any(is_odd))
        .then(|| Found::new(SignKind::SpecialCase, at, message))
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
