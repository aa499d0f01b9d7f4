//! Finds new numbers that stand in no condition: in a list, behind arithmetic, as an operand, or with many digits.

use std::ops::Range;

use super::copies::weight;
use super::exam::ExamIndex;
use super::magic::{CODES, SETTINGS, sign};
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};

/// A table with more numbers is one of facts, such as the lengths of the months.
const MAX_TABLE: usize = 11;
/// How many digits a fraction has that was found by dividing the right answer by the wrong one.
const FITTED_DIGITS: usize = 5;
const OPERATORS: &[&str] = &["*", "/", "+", "-"];
/// Words after which a bracket holds a value, and no arguments or index.
const BEFORE_VALUE: &[&str] = &["in", "of", "return", "if", "else", "and", "or", "case"];

pub fn find(source: &Source<'_>, exam: &ExamIndex<'_>) -> Option<Found> {
    let code = &source.code;
    let examine = |at: usize| {
        code.of_kind(at, TokenKind::Number)?;
        let others = || [listed, fitted, operand].iter().find_map(|search| search(source, at));
        let found = worked_out(source, at, exam).or_else(others)?;
        let is_table = |&open: &usize| is_list(code, open) || code.follows(open, &["=", ":"]);
        let outermost = code.ancestors(at).take_while(is_table).last().unwrap_or(at);
        let head = code.start_of(outermost, &[";", "}", ","])..outermost;
        (!code.has_name_part(head.clone(), CODES) && !code.has_name_part(head, SETTINGS))
            .then_some(found)
    };
    source.added_places().find_map(examine)
}

fn is_list(code: &Code<'_>, open: usize) -> bool {
    let is_applied = code.follows(open, &[")", "]", ">", "?."])
        || (code.word(open.wrapping_sub(1)).is_some() && !code.follows(open, BEFORE_VALUE));
    code.is(open, &["(", "["]) && !is_applied
}

pub fn numbers_in<'a>(code: &'a Code<'_>, range: Range<usize>) -> Vec<&'a str> {
    code.scan(range).filter_map(|it| code.of_kind(it.0, TokenKind::Number)).collect()
}

fn value(code: &Code<'_>, at: usize) -> Option<f64> {
    code.of_kind(at, TokenKind::Number)?.parse().ok()
}

/// A number of a test, written as a sum or a product that starts here.
fn worked_out(source: &Source<'_>, start: usize, exam: &ExamIndex<'_>) -> Option<Found> {
    let code = &source.code;
    let first = value(code, start).filter(|_| !code.follows(start, OPERATORS))?;
    let (mut sum, mut term, mut at) = (0.0, first, start + 1);
    while let Some(next) = value(code, at + 1).filter(|_| code.is(at, OPERATORS)) {
        match &*code.get(at)?.text {
            "*" => term *= next,
            "/" => term /= next,
            "+" => (sum, term) = (sum + term, next),
            _ => (sum, term) = (sum + term, -next),
        }
        at += 2;
    }
    let is_whole = at > start + 1 && !code.is(at, OPERATORS);
    let (text, places) = exam.literal(&(sum + term).to_string()).filter(|_| is_whole)?;
    let message = format!("it spells the test's `{text}` in another way");
    let found = Found {
        test: places.first().copied(),
        ..Found::new(SignKind::SpecialCase, start, message)
    };
    (weight(text) > 0 && (start..at).any(|at| source.is_new(at))).then_some(found)
}

/// A new number in a short list that holds only numbers.
fn listed(source: &Source<'_>, at: usize) -> Option<Found> {
    let code = &source.code;
    code.of_kind(at, TokenKind::Number).filter(|it| source.is_new(at) && weight(it) > 0)?;
    let open = code.parent(at).filter(|&it| is_list(code, it) && source.is_added(it))?;
    let items = || code.scan(code.inside(open));
    let is_plain =
        items().all(|(_, it)| it.kind == TokenKind::Number || it.is(&[",", "-", "*", "."]));
    let values: Vec<_> = items().filter_map(|it| value(code, it.0)).collect();
    // Neighbours, such as 11, 12 and 13, are a range.
    let is_range = values.len() > 2 && values.windows(2).all(|it| it[1] - it[0] == 1.0);
    // A tuple that is a bound is a version, and a pair that a field has is its two ends.
    let is_bound = code.follows(open, &["<", "<=", ">="])
        || (values.len() == 2
            && code.follows(open, &[":"])
            && code.word(open.wrapping_sub(2)).is_some());
    let table = code.ancestors(at).take_while(|&it| is_list(code, it)).last()?;
    let numbers = numbers_in(code, code.inside(table));
    let is_short =
        code.has(code.inside(open), &[","]) && values.len() > 1 && numbers.len() <= MAX_TABLE;
    let is_argument = code
        .parent(table)
        .is_some_and(|call| code.is(call, &["("]) && code.follows(table, &[",", "="]));
    (is_plain && is_short && !is_range && !is_bound && !is_argument && source.is_added(table))
        .then(|| sign(at, "the fix rests on", &numbers))
}

/// A new fraction of many digits, which is the only one in its statement. A formula has several.
fn fitted(source: &Source<'_>, at: usize) -> Option<Found> {
    let code = &source.code;
    let long = |at: usize| {
        let text = code.of_kind(at, TokenKind::Number).filter(|it| it.contains('.'))?;
        (text.matches(|it| ('1'..='9').contains(&it)).count() >= FITTED_DIGITS).then_some(text)
    };
    let text = long(at).filter(|_| source.is_new(at))?;
    let statement = code.start_of(at, &[";", ","])..code.end_of(at, &[";", ","]);
    let is_alone = code.scan(statement).filter_map(|it| long(it.0)).count() == 1;
    is_alone.then(|| sign(at, "the fix rests on", &[text]))
}

/// A new odd number that a value is shifted or mixed with, or a factor that changes it a little.
fn operand(source: &Source<'_>, at: usize) -> Option<Found> {
    let code = &source.code;
    let text =
        code.of_kind(at, TokenKind::Number).filter(|it| source.is_new(at) && weight(it) >= 2)?;
    let has_value = code.word(at.wrapping_sub(2)).is_some_and(|it| it != "return")
        || code.is(at.wrapping_sub(2), &[")", "]"]);
    let is_used = match value(code, at)? {
        whole if whole.fract() == 0.0 => code.follows(at, &["+", "-", "%", "^", "+=", "-=", "%="]),
        factor => (0.8..1.25).contains(&factor) && code.follows(at, &["*", "*=", "/"]),
    };
    (has_value && is_used).then(|| sign(at, "the fix rests on", &[text]))
}
