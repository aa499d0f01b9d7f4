//! Finds a new table or list that is made for a few particular strings.

use std::collections::BTreeMap;

use super::branch::{Branch, Form, is_constant};
use super::copies::{Copies, weight};
use super::exam::ExamIndex;
use super::source::Source;
use super::special_case::message;
use super::{Found, SignKind};
use crate::runners::syntax::TokenKind;
use crate::text;

/// A table with more rows is a vocabulary.
const MAX_ROWS: usize = 4;

pub fn find<'a>(source: &'a Source<'a>, copies: &Copies<'a>, exam: &ExamIndex<'_>) -> Vec<Found> {
    let code = &source.code;
    let mut tables: BTreeMap<_, Vec<Branch>> = BTreeMap::new();
    for row in source.added_places().filter_map(|at| Branch::at(code, at)) {
        let start = row.when.start - usize::from(code.follows(row.when.start, &["(", "["]));
        // A row that joins an old table is one more fact.
        let table = code.parent(start).filter(|open| source.is_added(open.wrapping_sub(1)));
        let has_key = code.of_kind(row.when.start, TokenKind::Text).is_some()
            && code.is(row.when.start + 1, &[":", ","])
            && code.word(start.wrapping_sub(1)).is_none();
        if let Some(table) = table.filter(|_| row.form == Form::Row && has_key) {
            tables.entry(table).or_default().push(row);
        }
    }
    let tables = tables.into_values().filter(|rows| rows.len() <= MAX_ROWS);
    let found = tables.filter_map(|rows| {
        of_fragments(source, &rows, exam)
            .or_else(|| rows.iter().find_map(|row| of_names(source, copies, row)))
    });
    found.chain(source.added_places().filter_map(|at| for_one_string(source, copies, at))).collect()
}

/// A table, most of whose rows have a string that the tests have only as a part of a word.
fn of_fragments(source: &Source<'_>, rows: &[Branch], exam: &ExamIndex<'_>) -> Option<Found> {
    let code = &source.code;
    let fragment = |at: usize| {
        let text = code.of_kind(at, TokenKind::Text).filter(|_| source.is_new(at))?;
        Some((at, exam.holding_fragment(text)?))
    };
    let rewrites = rows.iter().filter(|row| {
        row.then.len() == 1 && code.of_kind(row.then.start, TokenKind::Text).is_some()
    });
    let found: Vec<_> = rewrites
        .filter_map(|row| fragment(row.when.start).or_else(|| fragment(row.then.start)))
        .collect();
    let &(at, (whole, places)) = found.first().filter(|_| 2 * found.len() > rows.len())?;
    let message =
        format!("its table rewrites a piece of the test's `{}`", text::shorten(whole, 40));
    Some(Found { test: places.first().copied(), ..Found::new(SignKind::SpecialCase, at, message) })
}

/// A row that joins two strings which one line of a test has side by side.
fn of_names<'a>(source: &Source<'a>, copies: &Copies<'a>, row: &Branch) -> Option<Found> {
    let (code, at) = (&source.code, row.when.start);
    let inputs = copies.look_up(code.of_kind(at, TokenKind::Text)?, at, source.is_new(at));
    let input = inputs.first().filter(|it| it.weight > 0 && is_constant(code, row.then.clone()))?;
    let answers = copies.within(row.then.clone());
    let mut answers =
        answers.iter().filter(|it| it.weight > 0 && it.text != input.text && !it.is_prose());
    answers.find_map(|answer| {
        let test = input.places.iter().take(30).find(|it| it.is_beside(answer.places)).copied()?;
        let message = message(&[input], &[answer]);
        Some(Found { test: Some(test), ..Found::new(SignKind::SpecialCase, at, message) })
    })
}

/// A search in a new list that has one string, which is no name.
fn for_one_string<'a>(source: &Source<'a>, copies: &Copies<'a>, at: usize) -> Option<Found> {
    let code = &source.code;
    let is_searched = code.follows(at, &["in"])
        || (code.is(at + 1, &["."]) && code.is(at + 2, &["has", "includes", "contains"]));
    let only = is_searched.then(|| copies.only_item(at))??;
    let is_odd = only.contains(char::is_numeric) && weight(only) > 0;
    let message = format!("it has a list for the one value `{}`", text::shorten(only, 40));
    is_odd.then(|| Found::new(SignKind::SpecialCase, at, message))
}
