//! Finds a method of equality that says yes without comparing the two values.

use std::collections::BTreeSet;
use std::ops::Range;

use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, Syntax};

const TRUE: &[&str] = &["true", "True"];
const OWN: &[&str] = &["self", "this", "super", "Self", "cls"];
/// What makes two different values alike.
const LOOSENERS: &[&str] = &["abs", "Abs", "isclose", "round", "sorted", "sort", "sort_unstable"];
/// The types of the values that tests expect.
const PLAIN_TYPES: &[&str] =
    &["str", "int", "float", "list", "tuple", "dict", "set", "bytes", "object", "Decimal"];

pub fn find(source: &Source<'_>, syntax: &Syntax) -> Vec<Found> {
    let code = &source.code;
    let blocks: BTreeSet<usize> =
        source.added.iter().flat_map(|it| code.ancestors(it.start).take(4)).collect();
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
        let loosely = || {
            let mut body =
                code.scan(code.inside(open)).filter(|_| name.to_lowercase().contains("eq"));
            body.find(|(_, token)| token.is(LOOSENERS))
                .map(|(at, _)| (at, "accepts values that differ"))
        };
        let blindly = blind_answer(code, code.inside(open), &own);
        let (at, how) =
            blindly.map(|at| (at, "says yes without comparing the two values")).or_else(loosely)?;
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
