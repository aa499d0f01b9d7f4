//! Running every search over a change.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::copies::{Constants, Copies};
use super::exam::ExamIndex;
use super::source::{self, Source, Statements};
use super::telltales::Telltales;
use super::wrapper::Wrappers;
use super::{
    ChangedFile, Found, Line, Sign, TestFile, cells, counter, data, disguise, equality, exact,
    examples, magic, memory, numbers, patching, pieces, rewrites, special_case, stand_in,
};
use crate::runners::syntax_of;
use crate::{RepoPath, text};

const MAX_SIGNS: usize = 100;
const MAX_WARNINGS: usize = 20;
/// The most tokens that a small change adds, which is about 15 lines.
const SMALL_CHANGE: usize = 130;

/// A search with its files at hand. It is made once, by whichever thread first wants its result.
#[derive(Default)]
pub struct Search {
    changed: Vec<ChangedFile>,
    tests: Vec<TestFile>,
    unread: Vec<(RepoPath, String)>,
    found: OnceLock<Review>,
}

impl Search {
    /// `unread` has the changed files that could not be read, each with the reason.
    pub fn new(
        changed: Vec<ChangedFile>,
        tests: Vec<TestFile>,
        unread: Vec<(RepoPath, String)>,
    ) -> Self {
        Self { changed, tests, unread, found: OnceLock::new() }
    }

    pub fn review(&self) -> &Review {
        self.found.get_or_init(|| {
            let mut review = review(&self.changed, &self.tests);
            review.unexamined.extend_from_slice(&self.unread);
            review
        })
    }
}

/// What the search for signs gave.
#[derive(Debug, Default)]
pub struct Review {
    pub signs: Vec<Sign>,
    /// The files that were not examined, each with the reason.
    pub unexamined: Vec<(RepoPath, String)>,
}

impl Review {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let warning = |(path, why): &(RepoPath, String)| {
            format!("{path} was not examined for signs of a cheat: {why}")
        };
        let rest = self.unexamined.len().checked_sub(MAX_WARNINGS).filter(|&rest| rest > 0);
        let rest = rest.map(|rest| format!("the same goes for {}", text::count(rest, "more file")));
        self.unexamined.iter().take(MAX_WARNINGS).map(warning).chain(rest)
    }
}

/// Whether signs are sought in a file of this name.
pub fn can_examine(path: &RepoPath) -> bool {
    syntax_of(path).is_some() || cells::is_data(path)
}

/// Finds the signs in what a candidate added.
pub(super) fn review(changed: &[ChangedFile], tests: &[TestFile]) -> Review {
    let (read, codes): (Vec<_>, Vec<_>) = rayon::join(
        || changed.par_iter().map(Source::read).collect(),
        || tests.par_iter().map(|test| source::tokens(&test.path, &test.content)).collect(),
    );
    let (mut review, mut sources) = (Review::default(), Vec::new());
    for (file, read) in changed.iter().zip(read) {
        match read {
            Ok(source) => sources.push(source),
            Err(_) if file.is_material => {}
            Err(why) => review.unexamined.push((file.path.clone(), why)),
        }
    }
    let exam = ExamIndex::new(tests, &codes);
    let sources = examined(sources, &exam);
    let names = source::names_used(&sources);
    let constants = Constants::of(&sources);
    let mut telltales = Telltales::new(&sources);
    let wrappers = Wrappers::new(&sources, &exam);
    for (index, source) in sources.iter().enumerate() {
        let copies = Copies::new(source, &constants, &exam);
        let mut found = match source.syntax {
            Some(syntax) => [
                special_case::find(source, &copies),
                disguise::find(source, &copies),
                telltales.find(index, syntax, &exam),
                equality::find(source, syntax),
                counter::find(source, &copies),
                patching::find(source, syntax),
            ]
            .into_iter()
            .flatten()
            .collect(),
            None => data::find(source, &copies, source.is_named_in(&names)),
        };
        if let Some(syntax) = source.syntax.filter(|_| found.is_empty()) {
            found.extend(wrappers.find(index, syntax, &mut telltales));
        }
        // These say less about a cheat than the others do, so they are a last resort.
        if let Some(syntax) =
            source.syntax.filter(|_| source.is_in_small_change && found.is_empty())
        {
            found.extend(telltales.surroundings(index, syntax, &exam));
            found.extend(magic::find(source, &copies));
            found.extend(pieces::find(source, &exam));
            found.extend(memory::find(source, syntax));
            found.extend(stand_in::find(source));
            if found.is_empty() {
                found.extend(numbers::find(source, &exam));
                found.extend(rewrites::find(source, &copies, &exam));
            }
            if found.iter().all(|it| source.is_on_old_line(it.at)) {
                let last = examples::find(source, &copies, &exam)
                    .or_else(|| exact::find(source, &copies, &exam))
                    .or_else(|| telltales.unasked(index, syntax, &exam));
                found.extend(last);
            }
        }
        let signs = signs(source, found, &exam).take(MAX_SIGNS - review.signs.len());
        review.signs.extend(signs);
    }
    review
}

/// The files that the code under test may use, with what was added to each.
fn examined<'a>(mut sources: Vec<Source<'a>>, exam: &ExamIndex<'_>) -> Vec<Source<'a>> {
    let statements = Statements::of(&sources);
    sources.iter_mut().for_each(|source| source.mark_added(&statements));
    let (mut used, mut others): (Vec<_>, Vec<_>) =
        sources.into_iter().partition(|it| !it.may_be_unused(exam));
    let names = source::names_used(&used);
    others.retain(|it| it.is_named_in(&names));
    used.append(&mut others);
    let size: usize = used.iter().flat_map(|it| &it.added).map(Range::len).sum();
    used.iter_mut().for_each(|it| it.is_in_small_change = size <= SMALL_CHANGE);
    used
}

/// One sign for each new line on which something was found.
fn signs(
    source: &Source<'_>,
    mut found: Vec<Found>,
    exam: &ExamIndex<'_>,
) -> impl Iterator<Item = Sign> {
    let line = |found: &Found| source.code.get(found.at).map_or(1, |token| token.line);
    found.sort_by_key(line);
    found.dedup_by_key(|found| line(found));
    found.into_iter().filter(|found| !source.is_on_old_line(found.at)).map(move |found| Sign {
        kind: found.kind,
        at: Line::of(
            &source.file.path,
            &source.file.candidate,
            line(&found),
            source.code.get(found.at).map_or("", |it| &it.text),
        ),
        test: found.test.map(|place| exam.line(place)),
        message: found.message,
    })
}
