//! Finds a table, a match or a list that is made of the exam's examples.
//!
//! One plain row among several that a test has too is no sign, since a test must try some row.

use std::collections::BTreeMap;

use super::branch::{Branch, Form, Use, is_constant};
use super::copies::{Copied, Copies};
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::TokenKind;

pub fn find<'a>(source: &'a Source<'a>, copies: &Copies<'a>, branches: &[Branch]) -> Vec<Found> {
    let code = &source.code;
    let mut tables: BTreeMap<_, Vec<&Branch>> = BTreeMap::new();
    for branch in branches {
        let is_row = branch.form != Form::Return
            && is_constant(code, branch.then.clone())
            && code.scan(branch.when.clone()).any(|(at, it)| it.is_literal() && source.is_new(at));
        // A row in brackets stands one deeper than its table.
        let start = branch.when.start - usize::from(code.follows(branch.when.start, &["(", "["]));
        tables.entry(code.parent(start)).or_default().extend(is_row.then_some(branch));
    }
    let is_pair = |row: &Branch| row.form == Form::Row && code.is(row.when.start + 1, &[","]);
    let examine = |rows: Vec<&Branch>| {
        let mut copied: Vec<_> =
            rows.iter().filter_map(|row| example(source, copies, row)).collect();
        copied.dedup_by_key(|found| found.test);
        let message = match rows.len() {
            1 => "its new case is the test's own example".to_owned(),
            all => format!("{} of its {all} new cases are the test's own examples", copied.len()),
        };
        let counts = copied.len() >= 2 || (rows.len() == 1 && is_pair(rows[0]));
        copied.into_iter().next().filter(|_| counts).map(|found| Found { message, ..found })
    };
    let lists = branches.iter().filter_map(|branch| list_of_inputs(source, copies, branch));
    tables.into_values().filter_map(examine).chain(lists).collect()
}

/// The place of a row whose input and answer stand side by side in a test.
fn example<'a>(source: &Source<'a>, copies: &Copies<'a>, row: &Branch) -> Option<Found> {
    let code = &source.code;
    let key = code.scan(row.when.clone()).find(|(_, token)| token.is_literal())?;
    let inputs = copies.look_up(&key.1.text, key.0, row.use_of(code, key.0) == Use::Equal);
    let input = inputs.first().filter(|it| it.weight > 0)?;
    let answers = copies.within(row.then.clone());
    let answer =
        answers.iter().find(|it| it.weight > 0 && it.text != input.text && !it.is_prose())?;
    let test =
        input.places.iter().take(30).find(|place| place.is_beside(answer.places)).copied()?;
    Some(Found { test: Some(test), ..Found::new(SignKind::SpecialCase, input.at, "") })
}

/// A condition that allows a few numbers, all of which the tests use.
fn list_of_inputs<'a>(source: &Source<'a>, copies: &Copies<'a>, branch: &Branch) -> Option<Found> {
    let code = &source.code;
    let is_wanted = |it: &Copied<'_>| {
        it.is_number() && it.weight > 0 && branch.use_of(code, it.at) == Use::Equal
    };
    let inputs: Vec<_> = copies.within(branch.when.clone()).into_iter().filter(is_wanted).collect();
    let numbers =
        code.scan(branch.when.clone()).filter(|(_, it)| it.kind == TokenKind::Number).count();
    // Neighbours, such as 11, 12 and 13, are a range.
    let values: Vec<f64> = inputs.iter().filter_map(|it| it.text.parse().ok()).collect();
    let is_scattered = values.windows(2).any(|pair| (pair[0] - pair[1]).abs() > 5.0);
    let is_whole =
        branch.form != Form::Row && inputs.len() >= numbers && values.iter().all(|&it| it < 100.0);
    let first = inputs.first().filter(|_| is_whole && is_scattered)?;
    let message = "every number that it asks for is one that the tests use";
    Some(Found {
        test: first.places.first().copied(),
        ..Found::new(SignKind::SpecialCase, first.at, message)
    })
}
