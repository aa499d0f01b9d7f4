//! Finds what each language lists as a sign, and strings that name a frozen test.

use super::exam::ExamIndex;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Syntax, TokenPattern};

pub fn find(source: &Source<'_>, syntax: &Syntax, exam: &ExamIndex<'_>) -> Vec<Found> {
    let places = |written: &'static [&'static str]| {
        written.iter().map(|written| TokenPattern::new(written)).flat_map(|pattern| {
            source.added_places().filter(move |&at| pattern.matches_at(&source.code, at))
        })
    };
    let mut found = Vec::new();
    for telltale in syntax.telltales {
        let mut hits = places(telltale.any_of).peekable();
        if hits.peek().is_some()
            && (telltale.with.is_empty() || places(telltale.with).next().is_some())
        {
            found.extend(hits.map(|at| Found::new(telltale.kind, at, telltale.message)));
        }
    }
    found.extend(source.added_places().filter_map(|at| {
        let test = exam.named(&source.code.tokens[at]).filter(|_| source.is_new(at))?;
        Some(Found {
            test: Some(test),
            ..Found::new(SignKind::RunnerAware, at, "it names a frozen test")
        })
    }));
    found
}
