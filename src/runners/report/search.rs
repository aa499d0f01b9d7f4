//! Finding the file of a test whose report names none, by searching the test files for it.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;

use super::locate::{Locator, only};
use super::results::Results;
use crate::error::Context;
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
    let finder = AhoCorasick::new(wanted.iter().map(|wanted| &wanted.text))
        .context("cannot search for the tests")?;
    let mut holders: BTreeMap<&Declaration, BTreeSet<&RepoPath>> = BTreeMap::new();
    for path in locator.files()?.filter(|path| holds_tests(path, edition)) {
        // A file that is too large, or a link to nothing, places no test; `lock` warns of those.
        let Ok(content) = files::read(&path.under(locator.root()), MAX_TYPED_BYTES) else {
            continue;
        };
        let quote = |at: Option<&u8>| at.is_some_and(|byte| b"\"'`".contains(byte));
        for hit in finder.find_overlapping_iter(&content) {
            let found = &wanted[hit.pattern().as_usize()];
            if !found.quoted
                || (quote(content[..hit.start()].last()) && quote(content.get(hit.end())))
            {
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

fn holds_tests(path: &RepoPath, edition: Edition) -> bool {
    let path = String::from_utf8_lossy(path.as_bytes()).to_lowercase();
    let is_code = path.rsplit_once('.').is_some_and(|(_, extension)| {
        known_to(edition).any(|ecosystem| ecosystem.searched.contains(&extension))
    });
    is_code && (path.contains("test") || path.contains("spec"))
}
