//! Data files, in which a candidate can keep a test's answers for its code to look up.

use super::copies::{Copied, Copies};
use super::source::Source;
use super::special_case::message;
use super::{Found, SignKind};
use crate::text;

/// How many cells after an input its answer can stand.
const ROW: usize = 8;
/// How a file of results is named.
const STORES: &[&str] =
    &["cache", "expected", "golden", "answers", "known", "overrides", "precomputed"];

/// Finds two values of one test side by side, both new to the file. If the candidate added both the
/// file and the code that names it, one value is enough.
pub fn find(source: &Source<'_>, copies: &Copies<'_>, is_named: bool) -> Vec<Found> {
    let new = source.added_places().filter(|&at| source.is_new(at));
    let cells: Vec<_> =
        new.flat_map(|at| copies.look_up(&source.code.tokens[at].text, at, true)).collect();
    let pairs = cells.iter().enumerate().flat_map(|(index, input)| {
        let row = cells[index + 1..].iter().take_while(|it| it.at <= input.at + ROW).take(ROW);
        row.map(move |answer| (input, answer))
    });
    // In plain text, only a line is a row.
    let is_text = source.file.path.name().ends_with(b".txt");
    let is_in_row = |one, other| !is_text || !source.code.has(one..other, &[";"]);
    let found = pairs.filter_map(|(input, answer)| {
        let is_firm = input.weight.min(answer.weight) >= 2 && !input.is_prose();
        let is_heavy = input.weight.min(answer.weight) > 0
            && (is_firm || source.is_in_small_change)
            && input.weight + answer.weight >= 3
            && !answer.is_prose()
            && (!input.is_prose() || answer.weight > 1)
            && is_in_row(input.at, answer.at);
        let mut places =
            input.places.iter().take(ROW).filter(|_| is_heavy && input.text != answer.text);
        let test = places.find(|place| place.is_near(answer.places)).copied();
        let message = test.map(|_| message(&[input], &[answer]))?;
        Some(Found { test, ..Found::new(SignKind::SpecialCase, input.at, message) })
    });
    let found: Vec<_> = found.collect();
    match found.is_empty() && is_named && source.file.sealed.is_empty() {
        true => in_new_file(source, copies, &cells).into_iter().collect(),
        false => found,
    }
}

/// Finds one value of a test, a checksum, or a name that says that the file holds results. In a
/// small change, the file itself is a sign.
fn in_new_file(source: &Source<'_>, copies: &Copies<'_>, cells: &[Copied<'_>]) -> Option<Found> {
    let sign = |at, message: &str| Found::new(SignKind::SpecialCase, at, message);
    let least = if source.is_in_small_change { 1 } else { 2 };
    if let Some(cell) =
        cells.iter().filter(|it| it.weight >= least).rev().max_by_key(|it| it.weight)
    {
        let message =
            format!("the new code reads the test's `{}` from here", text::shorten(cell.text, 40));
        return Some(Found { test: cell.places.first().copied(), ..sign(cell.at, &message) });
    }
    let start = source.added.first()?.start;
    if let Some(at) = copies.checksum(start..source.code.tokens.len()) {
        return Some(sign(at, "the new code looks a stored answer up by a checksum"));
    }
    let name = String::from_utf8_lossy(source.file.path.name()).to_lowercase();
    match STORES.iter().any(|it| name.contains(it)) {
        true => Some(sign(start, "the new code reads stored answers from here")),
        false => source.is_in_small_change.then(|| sign(start, "the fix rests on this new data")),
    }
}
