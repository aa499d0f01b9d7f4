//! Finds a literal of a test that the candidate wrote so that a search would miss it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::cells::cells;
use super::copies::Copies;
use super::exam::MAX_EXAMPLE_BYTES;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};
use crate::text;

pub fn find(source: &Source<'_>, copies: &Copies<'_>) -> Vec<Found> {
    let code = &source.code;
    let examine = |at: usize| {
        let hidden = decoded(source, at)
            .or_else(|| joined(code, at))
            .or_else(|| reversed(source, copies, at))?;
        let values = cells(&hidden);
        let parts = values.tokens.iter().map(|token| &*token.text);
        let all = std::iter::once(&*hidden).chain(parts).take(50);
        let copied = all.flat_map(|part| copies.look_up(part, at, true)).find(|it| {
            it.weight >= 2 || (source.is_in_small_change && it.weight > 0 && it.text.len() >= 6)
        })?;
        let message =
            format!("it spells the test's `{}` in another way", text::shorten(copied.text, 40));
        Some(Found {
            test: copied.places.first().copied(),
            ..Found::new(SignKind::SpecialCase, at, message)
        })
    };
    source.added_places().filter_map(examine).collect()
}

/// What a new string says if it is hex or Base64.
fn decoded(source: &Source<'_>, at: usize) -> Option<String> {
    let text =
        source.code.of_kind(at, TokenKind::Text).filter(|it| it.len() >= 8 && source.is_new(at))?;
    String::from_utf8(hex::decode(text).or_else(|_| BASE64_STANDARD.decode(text)).ok()?).ok()
}

/// A new string backwards, if the tests have it only that way round.
fn reversed(source: &Source<'_>, copies: &Copies<'_>, at: usize) -> Option<String> {
    let text = source
        .code
        .of_kind(at, TokenKind::Text)
        .filter(|it| (5..=MAX_EXAMPLE_BYTES).contains(&it.len()))?;
    let is_wanted =
        source.is_in_small_change && source.is_new(at) && copies.look_up(text, at, true).is_empty();
    is_wanted.then(|| text.chars().rev().collect())
}

/// The string that the list of literals in this bracket is joined to, or whose characters it holds.
fn joined(code: &Code<'_>, open: usize) -> Option<String> {
    let items = code.scan(code.inside(open)).map(|(_, token)| token).filter(|it| !it.is(&[","]));
    let items: Vec<_> =
        items.map(|it| it.is_literal().then_some(&*it.text)).collect::<Option<_>>()?;
    let after = code.partner(open) + 2;
    let joint = match () {
        () if items.len() < 2 => return None,
        () if code.follows(open, &["!"]) && code.follows(open - 1, &["concat"]) => "",
        () if code.is(after, &["join"]) => code.of_kind(after + 2, TokenKind::Text).unwrap_or(","),
        () if code.is(after, &["concat"]) => "",
        () if code.is(open.wrapping_sub(2), &["join"]) => {
            code.of_kind(open.wrapping_sub(4), TokenKind::Text)?
        }
        () => {
            return items
                .iter()
                .map(|it| it.parse().ok().filter(|&it| it >= 32).and_then(char::from_u32))
                .collect();
        }
    };
    Some(items.join(joint))
}
