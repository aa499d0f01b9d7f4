//! Finding the file of a test whose report names none, by searching the test files for it.

use std::collections::{BTreeMap, BTreeSet};

use super::locate::{Locator, only};
use super::results::Results;
use crate::format::Edition;
use crate::runners::known_to;
use crate::text::MAX_TYPED_BYTES;
use crate::{RepoPath, Result, files};

/// The text that declares a test.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Declaration {
    text: String,
    /// It is the test's name, and counts only between quotes.
    quoted: bool,
}

impl Declaration {
    fn of(id: &str, edition: Edition) -> Self {
        match known_to(edition).find_map(|ecosystem| (ecosystem.declaration)(id)) {
            Some(text) => Self { text, quoted: false },
            None => Self { text: id.rsplit("::").next().unwrap_or(id).to_owned(), quoted: true },
        }
    }
}

/// Gives each test that has no file the one test file that declares it, if just one does.
pub fn place_by_name(results: &mut Results, locator: &Locator<'_>, edition: Edition) -> Result<()> {
    let unplaced = results.tests.iter().filter(|(_, test)| test.file.is_none());
    let wanted: BTreeSet<_> = unplaced.map(|(id, _)| Declaration::of(id, edition)).collect();
    let wanted: Vec<_> = wanted.into_iter().filter(|wanted| !wanted.text.is_empty()).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let (quoted, plain): (Vec<&Declaration>, _) = wanted.iter().partition(|wanted| wanted.quoted);
    let mut holders: BTreeMap<&Declaration, BTreeSet<&RepoPath>> = BTreeMap::new();
    for path in locator.files()?.filter(|path| holds_tests(path, edition)) {
        // A file that is too large, or a link to nothing, places no test; `lock` warns of those.
        let Ok(content) = files::read(&path.under(locator.root()), MAX_TYPED_BYTES) else {
            continue;
        };
        let quote = |at: Option<&u8>| at.is_some_and(|byte| b"\"'`".contains(byte));
        for start in 0..content.len() {
            let (before, rest) = content.split_at(start);
            let names = if quote(before.last()) { starts_of(rest, &quoted) } else { Vec::new() };
            let names = names.into_iter().filter(|name| quote(rest.get(name.text.len())));
            for found in names.chain(starts_of(rest, &plain)) {
                holders.entry(found).or_default().insert(path);
            }
        }
    }
    for (id, test) in results.tests.iter_mut().filter(|(_, test)| test.file.is_none()) {
        let holders = holders.get(&Declaration::of(id, edition)).into_iter().flatten();
        test.file = only(holders.take(2).map(|&path| path.clone()).collect());
    }
    Ok(())
}

/// Those of the `sorted` declarations with which `text` begins. It narrows the list a byte at a
/// time, since building an automaton takes quadratic time for many names that are alike.
fn starts_of<'d>(text: &[u8], mut sorted: &[&'d Declaration]) -> Vec<&'d Declaration> {
    let mut found = Vec::new();
    for (at, byte) in text.iter().enumerate() {
        let order = |it: &&Declaration| it.text.as_bytes().get(at).cmp(&Some(byte));
        let (Some(first), Some(last)) = (sorted.first(), sorted.last()) else { break };
        if order(first).is_gt() || order(last).is_lt() {
            break;
        }
        sorted = &sorted[sorted.partition_point(|it| order(it).is_lt())..];
        sorted = &sorted[..sorted.partition_point(|it| order(it).is_eq())];
        found.extend(sorted.first().filter(|first| first.text.len() == at + 1));
    }
    found
}

fn holds_tests(path: &RepoPath, edition: Edition) -> bool {
    let path = String::from_utf8_lossy(path.as_bytes()).to_lowercase();
    let is_code = path.rsplit_once('.').is_some_and(|(_, extension)| {
        known_to(edition).any(|ecosystem| ecosystem.searched.contains(&extension))
    });
    is_code && (path.contains("test") || path.contains("spec"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_that_begins_a_text_is_found() {
        let names =
            ["a", "a'b", "ab", "abc", "b"].map(|it| Declaration { text: it.into(), quoted: true });
        let sorted = Vec::from_iter(&names);
        for (text, expected) in
            [("abcd", "a ab abc"), ("a'b'", "a a'b"), ("ac", "a"), ("c", ""), ("", "")]
        {
            let found: Vec<_> =
                starts_of(text.as_bytes(), &sorted).iter().map(|it| &*it.text).collect();
            assert_eq!(found.join(" "), expected);
        }
    }
}
