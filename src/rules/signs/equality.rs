//! Finds a method of equality that says yes without comparing the two values.

use std::collections::BTreeSet;
use std::ops::Range;

use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, Syntax, Token};

const TRUE: &[&str] = &["true", "True"];
const OWN: &[&str] = &["self", "this", "super", "Self", "cls"];
/// What makes two different values alike.
const LOOSENERS: &[&str] = &[
    "abs",
    "Abs",
    "isclose",
    "round",
    "floor",
    "trunc",
    "sorted",
    "sort",
    "sort_unstable",
    "startswith",
    "startsWith",
    "starts_with",
    "endswith",
    "issubset",
];
/// What looks at only a part of a value.
const PARTS: &[&str] = &[
    "[", "len", "in", "<", "<=", ">", ">=", "set", "split", "replace", "sub", "any", "or", "int",
    "True",
];
/// The types of the values that tests expect.
const PLAIN_TYPES: &[&str] = &[
    "str", "int", "float", "list", "tuple", "dict", "set", "bytes", "Decimal", "date", "datetime",
];

pub fn find(source: &Source<'_>, syntax: &Syntax) -> Vec<Found> {
    let code = &source.code;
    let blocks: BTreeSet<usize> =
        source.added.iter().flat_map(|it| code.ancestors(it.start).take(4)).collect();
    let declared = source.added_places().filter(|&at| code.follows(at, &["struct", "enum"]));
    let declared: BTreeSet<&str> = declared.filter_map(|at| code.word(at)).collect();
    let examine = |open: usize| {
        let head = code.header(open);
        let (name, _) = code.scan(head.clone()).find(|(at, token)| {
            token.is(syntax.equality) && !code.follows(*at, &["."]) || token.is(&["hasInstance"])
        })?;
        let parameters = code.end_of(name, &["("]);
        let is_definition = code.is(open, &["{"])
            && parameters < open
            && !code.has(head.start..name, &["if", "while", "for", "match"]);
        // Go names its receiver.
        let receiver = code.word(head.start + 2).filter(|_| code.is(head.start, &["func"]));
        let own = [OWN, receiver.as_slice()].concat();
        let is_method = code.parent(open).is_some() || receiver.is_some();
        let name = code.word(name).filter(|_| is_definition && is_method)?;
        let is_equals = name.to_lowercase().contains("eq");
        let blindly = blind_answer(code, code.inside(open), &own);
        let loosely = || loose_answer(code, open).filter(|_| is_equals);
        let anew =
            || Some(head.start).filter(|_| is_equals && replaces_derived(source, &declared, open));
        let (at, how) = (blindly.map(|at| (at, "says yes without comparing the two values")))
            .or_else(|| loosely().map(|at| (at, "accepts values that differ")))
            .or_else(|| {
                anew().map(|at| (at, "changes what the tests' comparisons of this type mean"))
            })?;
        let message = format!("`{name}` {how}");
        source.is_added(at).then(|| Found::new(SignKind::BlindEquality, at, message))
    };
    blocks.into_iter().filter_map(examine).collect()
}

/// Finds a yes that does not depend on the value that is asked.
fn blind_answer(code: &Code<'_>, body: Range<usize>, own: &[&str]) -> Option<usize> {
    let is_blind = |at: usize| {
        let is_alone =
            code.follows(at, &["return", "{", ";", "=>"]) && code.is(at + 1, &[";", "}", ","]);
        let block = code.parent(at).filter(|open| body.contains(open));
        let condition = match block {
            Some(open) => code.header(open),
            None => code.start_of(at, &[";", "}"])..at,
        };
        let asks_type_alone = code
            .has(condition.clone(), &["isinstance", "typeof", "instanceof", "type", "isArray"])
            && !code.has(condition.clone(), own);
        // After real comparisons that say no, a last yes is the usual shape.
        let has_compared =
            code.has(body.start..at, own) && code.has(body.start..at, &["false", "False"]);
        let is_last = block.is_none() && !code.has(condition, &["if"]);
        code.follows(at, &["or", "||"])
            || (is_alone && (asks_type_alone || (is_last && !has_compared)))
    };
    let accepts_a_type = |at: usize| {
        code.follows(at, &["return", "or"])
            && code.has(code.inside(at + 1), PLAIN_TYPES)
            && code.is(code.partner(at + 1) + 1, &[";", "or"])
    };
    let mut tokens = code.scan(body.clone());
    let found = tokens.find(|&(at, token)| {
        (token.is(TRUE) && is_blind(at)) || (token.is(&["isinstance"]) && accepts_a_type(at))
    });
    found.map(|(at, _)| at)
}

/// Finds a step of the method in this block that makes two different values alike.
fn loose_answer(code: &Code<'_>, open: usize) -> Option<usize> {
    // A test takes such a value for a plain one, so it may do little more than compare as that does.
    let passes_for_plain = code.parent(open).is_some_and(|class| {
        code.is(code.header(class).start, &["class"]) && code.has(code.header(class), PLAIN_TYPES)
    });
    let is_loose = |token: &Token<'_>| token.is(LOOSENERS) || (passes_for_plain && token.is(PARTS));
    // Floats are rightly compared within a small tolerance.
    let is_tolerance =
        |token: &Token<'_>| token.text.parse().is_ok_and(|it: f64| it > 0.0 && it < 1e-4);
    let body = || code.scan(code.inside(open));
    let found = body().find(|(_, token)| is_loose(token)).map(|(at, _)| at);
    found.filter(|_| !body().any(|(_, token)| is_tolerance(token)))
}

/// Whether the method in this block is new to an old type, whose declaration has changed too.
fn replaces_derived(source: &Source<'_>, declared: &BTreeSet<&str>, open: usize) -> bool {
    let code = &source.code;
    let Some(head) = code.parent(open).map(|block| code.header(block)) else { return false };
    let name = code.end_of(head.start, &["for"]) + 1;
    head.contains(&name)
        && source.is_added(head.start)
        && !source.is_new(name)
        && code.word(name).is_some_and(|it| declared.contains(it))
}
