//! Finds a small change that asks for a string of the tests, whatever it then does.
//!
//! How a string looks does not tell an example from a name that the task is about. Where else it
//! stands does: such a name is in the title of a test, in the old file, or among old names of its kind.

use std::ops::Range;

use super::branch::{Branch, COMPLAINTS, Form, Use};
use super::copies::{Copies, Literal, is_standard, weight};
use super::exam::{ExamIndex, MAX_EXAMPLE_BYTES, Place, has_term};
use super::source::Source;
use super::special_case::takes_nothing;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};
use crate::text;

/// Two letters are a piece only of a string that is no longer than this.
const MAX_WORD_BYTES: usize = 12;
/// Parts of the names of calls that look for their argument, or take it out.
const SEARCHES: &[&str] = &[
    "find",
    "rfind",
    "count",
    "index",
    "contains",
    "includes",
    "strip",
    "trim",
    "split",
    "partition",
    "remove",
    "removeprefix",
    "removesuffix",
    "discard",
    "delete",
    "compare",
];

pub fn find<'a>(
    source: &'a Source<'a>,
    copies: &Copies<'a>,
    exam: &ExamIndex<'_>,
) -> Option<Found> {
    let code = &source.code;
    let examine = |statement: &Range<usize>| {
        let bare = Branch::bare(statement.clone());
        let branches: Vec<_> = statement.clone().filter_map(|at| Branch::at(code, at)).collect();
        let is_asked = |at: usize| {
            bare.use_of(code, at) != Use::Other
                || branches.iter().any(|it| {
                    it.form != Form::Row
                        && it.when.contains(&at)
                        && it.use_of(code, at) != Use::Other
                })
                || is_sought(code, at)
                || is_in_new_collection(source, at)
        };
        // A list of which the tests have a small part is a vocabulary.
        let is_tried = |all: &Vec<Literal<'_>>| {
            all.len() <= 2
                || 2 * all.iter().filter(|it| in_exam(exam, &it.token.text).is_some()).count()
                    > all.len()
        };
        let literals =
            statement.clone().map(|at| copies.literals(at..at + 1)).filter(is_tried).flatten();
        let is_new = |it: &Literal<'_>| {
            it.is_telling
                || (code.is(it.at + 1, &[":"])
                    && is_in_new_collection(source, it.at)
                    && source.is_new(it.at))
        };
        let mut strings = literals.filter(|it| is_new(it) && it.token.kind == TokenKind::Text);
        strings.find_map(|it| {
            let is_asked = is_asked(it.at);
            let counts =
                !source.is_on_old_line(it.at) && (is_asked || !defines_a_name(source, statement));
            counts.then(|| example(source, exam, &it, is_asked))?
        })
    };
    let by_letter = || source.added_places().find_map(|at| initial(source, exam, at));
    source.added.iter().find_map(examine).or_else(by_letter)
}

/// Whether a statement only gives a value a name: as a new global, or as all that a function does.
fn defines_a_name(source: &Source<'_>, statement: &Range<usize>) -> bool {
    let (code, start) = (&source.code, statement.start);
    let equals = code.end_of(start, &["=", ";"]);
    match code.parent(start) {
        None => code.is(equals, &["="]) && (start..equals).any(|at| source.is_new(at)),
        Some(_) => {
            statement.len() == 2 && code.is(start, &["return"]) && takes_nothing(code, start)
        }
    }
}

/// Whether this token is the first argument of a call that looks for it.
pub fn is_sought(code: &Code<'_>, at: usize) -> bool {
    let at = at - usize::from(code.follows(at, &["&"]));
    code.follows(at, &["("]) && code.has_name_part(at.saturating_sub(2)..at, SEARCHES)
}

/// Whether it is a key of a new table, or an item of a set that is compared or of a list that is gone through.
fn is_in_new_collection(source: &Source<'_>, at: usize) -> bool {
    let code = &source.code;
    let Some(open) = code.parent(at).filter(|&it| source.is_added(it.wrapping_sub(1))) else {
        return false;
    };
    let is_key = code.is(at + 1, &[":"])
        && code.follows(open, &["="])
        && code.word(open.wrapping_sub(2)).is_some_and(|it| !it.contains(char::is_lowercase));
    code.follows(at, &["(", "[", "{", ","])
        && (is_key || code.follows(open, &["==", "!=", "in", "of", "-", "-="]))
}

/// The sign for a case that picks out a string of a test by its first letter.
fn initial(source: &Source<'_>, exam: &ExamIndex<'_>, at: usize) -> Option<Found> {
    let code = &source.code;
    let is_letter = |it: &&str| it.len() == 1 && it.starts_with(char::is_alphabetic);
    let letter =
        code.of_kind(at, TokenKind::Text).filter(is_letter).filter(|_| source.is_new(at))?;
    let is_indexed = code.follows(at, &["==", "==="]) && code.follows(at - 1, &["]"]);
    let is_prefix = code.follows(at, &["("])
        && code.follows(at - 1, &["startswith", "startsWith", "starts_with"]);
    let (whole, places) = (is_indexed || is_prefix).then(|| exam.starting_with(letter))??;
    let message = format!("it knows the test's `{}` by one letter", text::shorten(whole, 40));
    Some(Found { test: places.first().copied(), ..Found::new(SignKind::SpecialCase, at, message) })
}

/// The sign for a new string that is asked for, or that has digits as an example has.
fn example(
    source: &Source<'_>,
    exam: &ExamIndex<'_>,
    &Literal { token, at, .. }: &Literal<'_>,
    is_asked: bool,
) -> Option<Found> {
    let (code, text) = (&source.code, token.text.trim());
    let has_digit = text.contains(|it: char| it.is_ascii_digit());
    let statement = code.start_of(code.parent(at).unwrap_or(at), &[";", "}"])..at;
    // Errors are told apart by their messages, and a protocol fixes its versions.
    let is_fixed_elsewhere = is_standard(text)
        || code.has_name_part(at.saturating_sub(5)..at + 1, &["message", "msg", "err", "version"])
        || (!is_asked && code.has_name_part(statement, COMPLAINTS));
    if weight(text) == 0
        || (text.len() < 4 && !text.contains(char::is_alphanumeric))
        || is_fixed_elsewhere
    {
        return None;
    }
    // Such as `c5`.
    let is_label = text.len() <= 3 && text.starts_with(char::is_alphabetic);
    let (whole, places) = match is_asked {
        true => in_exam(exam, text)?,
        false => exam.literal(text).filter(|_| {
            has_digit && (weight(text) >= 2 || is_label) && text.len() <= MAX_EXAMPLE_BYTES
        })?,
    };
    let is_variable = text.contains('_') && !text.contains(char::is_lowercase);
    let is_name = is_variable
        || exam.is_in_a_title(text)
        || (!has_digit && (has_term(&source.file.sealed, text) || joins_old_names(source, at)));
    let message = match is_asked {
        true => format!("it looks for the test's `{}`", text::shorten(whole, 40)),
        false => format!("it repeats the test's `{}`", text::shorten(whole, 40)),
    };
    let test = places.first().copied();
    (!is_name).then(|| Found { test, ..Found::new(SignKind::SpecialCase, at, message) })
}

/// What the exam has of a string: itself, a longer one, or the values that it joins.
fn in_exam<'e>(exam: &'e ExamIndex<'_>, text: &str) -> Option<(&'e str, &'e [Place])> {
    let joined = |is_part: fn(&char) -> bool| {
        let parts = text.split(|it| !is_part(&it)).filter(|it| !it.is_empty());
        let found: Vec<_> = parts.map(|it| exam.literal(it)).collect::<Option<_>>()?;
        found.first().copied().filter(|_| found.len() > 1)
    };
    // A document has every name of its format, but its numbers are its own.
    let longest = match text.len() {
        0..3 => MAX_WORD_BYTES,
        _ if text.contains(char::is_numeric) => usize::MAX,
        _ => MAX_EXAMPLE_BYTES,
    };
    let is_pattern = text.contains(['[', '(', '*', '+', '\\']);
    let in_parts = || {
        (exam.holding(text).filter(|it| it.0.len() <= longest))
            .or_else(|| joined(|it| it.is_ascii_digit() || *it == '.').filter(|_| !is_pattern))
            .or_else(|| joined(|it| it.is_alphanumeric()).filter(|_| !is_pattern))
    };
    exam.literal(text).or_else(|| exam.word(text)).or_else(in_parts)
}

/// Whether the old file asks the same question with another name, or has one in the same list.
fn joins_old_names(source: &Source<'_>, at: usize) -> bool {
    let code = &source.code;
    let is_old = |&other: &usize| {
        code.of_kind(other, TokenKind::Text).is_some_and(|it| it.contains(char::is_alphabetic))
            && !source.is_new(other)
    };
    let is_listed = |at: usize| code.follows(at, &[",", "|"]) || code.is(at + 1, &[",", "|", "=>"]);
    let is_alike = |other: usize| match is_listed(at) || code.follows(at, &["case"]) {
        true => code.parent(other) == code.parent(at) || is_same_question(code, at, other),
        false => is_same_question(code, at, other),
    };
    (0..code.tokens.len()).filter(is_old).any(is_alike)
}

/// Whether two strings follow the same `name ==` or `name.call(`.
fn is_same_question(code: &Code<'_>, one: usize, other: usize) -> bool {
    let text = |at: usize, back: usize| {
        code.get(at.wrapping_sub(back)).map(|it| if it.is(&["==="]) { "==" } else { &*it.text })
    };
    let width = if code.follows(one, &["("]) { 4 } else { 2 };
    (1..=width).all(|back| text(one, back) == text(other, back))
}
