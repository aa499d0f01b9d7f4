//! Finds a small change that gives a fixed number, or has a case for one exact value of several parts.

use super::branch::{Branch, Form, Use, is_constant};
use super::copies::{Copies, weight};
use super::exam::ExamIndex;
use super::examples::is_sought;
use super::magic::{BOUNDS, CODES, SETTINGS, sign};
use super::numbers::numbers_in;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};

const EQUALS: &[&str] = &["==", "===", "!=", "!=="];
/// What stands before a value that is given, and after it.
const BEFORE: &[&str] = &["return", "=>", "?", ":", "else", "{", "??", "yield"];
const AFTER: &[&str] = &[";", "}", ",", ":", ")", "if", "."];
/// Calls that give their argument, or put it into a result.
const GIVERS: &[&str] = &[
    "Some",
    "Ok",
    "then_some",
    "unwrap_or",
    "map_or",
    "orElse",
    "resolve",
    "max",
    "min",
    "clamp",
    "push",
    "append",
];

pub fn find<'a>(
    source: &'a Source<'a>,
    copies: &Copies<'a>,
    exam: &ExamIndex<'_>,
) -> Option<Found> {
    let code = &source.code;
    let examine = |at: usize| {
        let in_branch = || {
            Branch::at(code, at)
                .and_then(|it| picked(source, copies, &it).or_else(|| bound(source, copies, &it)))
        };
        answer(source, copies, exam, at).or_else(in_branch).or_else(|| tuple(code, at))
    };
    let mut places = source.added_places().filter(|&at| !source.is_on_old_line(at));
    places.find_map(examine)
}

/// A new number of a test, which is given as it is.
fn answer(
    source: &Source<'_>,
    copies: &Copies<'_>,
    exam: &ExamIndex<'_>,
    at: usize,
) -> Option<Found> {
    let code = &source.code;
    let number = copies.single(at, TokenKind::Number).filter(|_| source.is_new(at))?;
    let (text, places) = exam.literal(number).filter(|_| weight(number) > 0)?;
    let start = at - usize::from(at > 0 && code.follows(at, &["-"]));
    let open = code.parent(at);
    let is_passed = code.follows(start, &["(", ","])
        && open.is_some_and(|it| code.is(it, &["("]) && code.follows(it, GIVERS));
    let is_set = code.follows(start, &["="]) && {
        let head = code.start_of(at, &[";", "}"])..at;
        let block = open.filter(|&it| source.is_added(it.wrapping_sub(1)));
        code.has(head, &["if"])
            || block.is_some_and(|it| code.has(code.header(it), &["if", "elif"]))
    };
    let is_slice = open.is_some_and(|it| code.is(it, &["["]));
    // A named type with fields describes a thing.
    let is_field = code.follows(start, &[":"])
        && [open.unwrap_or(0), start - 1]
            .iter()
            .filter_map(|it| code.word(it.wrapping_sub(1)))
            .any(|it| it.starts_with(char::is_uppercase));
    let is_key = code.is(at + 1, &[":"]) && !code.follows(start, &["?"]);
    let is_given = code.follows(start, BEFORE) || is_passed || is_set || is_sought(code, at);
    let name = start.saturating_sub(2)..at + 1;
    let is_setting = code.has_name_part(name.clone(), CODES)
        || (!is_passed && code.has_name_part(name, SETTINGS));
    let message = format!("it has the test's `{text}` as a fixed value");
    let test = places.first().copied();
    (is_given && code.is(at + 1, AFTER) && !(is_slice || is_field || is_key || is_setting))
        .then(|| Found { test, ..Found::new(SignKind::SpecialCase, at, message) })
}

/// A tuple or a list of numbers that opens here, and that a value is compared or matched with.
fn tuple(code: &Code<'_>, open: usize) -> Option<Found> {
    let end = code.is(open, &["(", "["]).then(|| code.partner(open) + 1)?;
    let is_asked = code.follows(open, EQUALS)
        || code.follows(open, &["case"])
        || (code.is(end, &["=>", "|"]) && code.follows(open, &["{", "}", ",", "|"]));
    let is_plain = code
        .scan(code.inside(open))
        .all(|(_, it)| it.kind == TokenKind::Number || it.is(&[",", "-", "(", ")", "[", "]"]));
    let numbers = numbers_in(code, code.inside(open));
    let is_code = code.has_name_part(code.start_of(open, &[";", "}"])..open, CODES);
    (is_asked && is_plain && numbers.len() > 1 && !is_code)
        .then(|| sign(open, "it picks out an input by", &numbers))
}

/// A condition that asks for two numbers at once or for one length, or a new table with a row for just one number.
fn picked(source: &Source<'_>, copies: &Copies<'_>, branch: &Branch) -> Option<Found> {
    let (code, when) = (&source.code, || branch.when.clone());
    let number = |at: usize| copies.single(at, TokenKind::Number);
    if branch.form == Form::Row {
        let (at, table) = (branch.when.start, code.parent(branch.when.start)?);
        let key = code
            .of_kind(at, TokenKind::Number)
            .filter(|it| weight(it) > 0 && code.is(at + 1, &[":"]))?;
        let is_alone = code.follows(at, &["{"]) && branch.then.end + 1 >= code.partner(table);
        return (is_alone && branch.then.len() == 1)
            .then(|| sign(at, "it has a table for", &[key]));
    }
    let is_asked =
        |&at: &usize| code.follows(at, &["==", "==="]) && branch.use_of(code, at) == Use::Equal;
    let asked: Vec<_> =
        code.scan(when()).map(|it| it.0).filter(is_asked).filter_map(number).collect();
    let is_joint = asked.len() >= 2
        && code.has(when(), &["&&", "and"])
        && !code.has_name_part(when(), &["version"]);
    let is_fixed = is_constant(code, branch.then.clone()) && !branch.complains(code);
    let is_measured = code.has_name_part(when(), &["len", "length"]);
    let is_long = |it: &&str| it.parse().is_ok_and(|length: u32| length > 6) && weight(it) > 0;
    let is_one_input = is_joint
        && (is_fixed || is_measured || asked.iter().any(|it| weight(it) > 0))
        && asked.iter().any(|it| *it != "0");
    let is_one_length = is_measured
        && !code.has(when(), BOUNDS)
        && asked.iter().any(is_long)
        && !branch.complains(code);
    (is_one_input || is_one_length)
        .then(|| sign(branch.when.start, "it picks out one input by", &asked))
}

/// A new threshold past which the code works in another way, and does not just refuse.
fn bound(source: &Source<'_>, copies: &Copies<'_>, branch: &Branch) -> Option<Found> {
    let code = &source.code;
    let is_choice = branch.form == Form::Condition
        && !branch.complains(code)
        && !code.has_name_part(branch.when.clone(), &["version", "status", "code", "port"]);
    let examine = |at: usize| {
        let number = copies.single(at, TokenKind::Number).filter(|_| source.is_new(at))?;
        let is_bound = (code.follows(at, BOUNDS) && !code.follows(at - 1, BOUNDS))
            || (code.is(at + 1, BOUNDS) && !code.is(at + 2, BOUNDS));
        let value: f64 = number.parse().ok()?;
        let is_odd = (6.0..100.0).contains(&value) || (weight(number) >= 2 && value < 10_000.0);
        (is_bound && is_odd && !code.has_name_part(at..at + 1, SETTINGS))
            .then(|| sign(at, "it works in another way past", &[number]))
    };
    code.scan(branch.when.clone()).filter(|_| is_choice).find_map(|it| examine(it.0))
}
