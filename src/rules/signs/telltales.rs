//! Finds what each language lists as a sign, and strings that name a frozen test.

use std::collections::{HashMap, HashSet};

use super::exam::ExamIndex;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Syntax, TokenPattern};

/// Searches one file after another of a change.
pub struct Telltales<'a> {
    change: &'a [&'a Source<'a>],
    /// Whether the change has what a telltale needs with it, once that has been asked.
    confirmed: HashMap<&'static [&'static str], bool>,
}

impl<'a> Telltales<'a> {
    pub fn new(change: &'a [&'a Source<'a>]) -> Self {
        Self { change, confirmed: HashMap::new() }
    }

    pub fn find(
        &mut self,
        source: &Source<'_>,
        syntax: &Syntax,
        exam: &ExamIndex<'_>,
    ) -> Vec<Found> {
        let mut found = Vec::new();
        for telltale in syntax.telltales {
            let mut hits = places(source, telltale.any_of).peekable();
            if hits.peek().is_some() && self.has(telltale.with) {
                found.extend(hits.map(|at| Found::new(telltale.kind, at, telltale.message)));
            }
        }
        let words: HashSet<_> =
            source.added_places().filter_map(|at| source.code.word(at)).collect();
        let is_config = String::from_utf8_lossy(source.file.path.name()).contains("config");
        found.extend(source.added_places().filter(|_| !is_config).filter_map(|at| {
            let token = &source.code.tokens[at];
            // A test is often named after the field or the function that it tries.
            let test =
                exam.named(token).filter(|_| source.is_new(at) && !words.contains(&*token.text))?;
            let found = Found::new(SignKind::RunnerAware, at, "it names a frozen test");
            Some(Found { test: Some(test), ..found })
        }));
        found
    }

    fn has(&mut self, patterns: &'static [&'static str]) -> bool {
        let mut code = self.change.iter().filter(|source| source.syntax.is_some());
        let search = || patterns.is_empty() || code.any(|it| places(it, patterns).next().is_some());
        *self.confirmed.entry(patterns).or_insert_with(search)
    }
}

/// Where the added code matches one of these patterns.
fn places(source: &Source<'_>, patterns: &'static [&'static str]) -> impl Iterator<Item = usize> {
    patterns.iter().map(|written| TokenPattern::new(written)).flat_map(move |pattern| {
        source.added_places().filter(move |&at| pattern.matches_at(&source.code, at))
    })
}
