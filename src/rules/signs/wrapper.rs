//! Finds a new type with an equality of its own, which old code now uses and no test asks for.
//!
//! The tests then compare by the candidate's rule, however fair that rule is made to look.

use std::cell::{Cell, OnceCell};

use foldhash::HashSet;

use super::exam::ExamIndex;
use super::source::Source;
use super::telltales::Telltales;
use super::{Found, SignKind};
use crate::runners::syntax::Syntax;

/// How many new types of a change are looked for in the tests.
const MAX_TYPES: usize = 8;

/// Searches one file after another of a change.
pub struct Wrappers<'a> {
    change: &'a [Source<'a>],
    exam: &'a ExamIndex<'a>,
    /// The names that were added to old functions and types, once that has been asked.
    used: OnceCell<HashSet<&'a str>>,
    searches: Cell<usize>,
}

impl<'a> Wrappers<'a> {
    pub fn new(change: &'a [Source<'a>], exam: &'a ExamIndex<'a>) -> Self {
        Self { change, exam, used: OnceCell::new(), searches: Cell::new(0) }
    }

    /// Searches the file that has this index in the change.
    pub fn find(
        &self,
        file: usize,
        syntax: &Syntax,
        telltales: &mut Telltales<'_>,
    ) -> Option<Found> {
        let (source, code) = (&self.change[file], &self.change[file].code);
        let &at = telltales.places(file, syntax.own_equality).first()?;
        let used =
            self.used.get_or_init(|| self.change.iter().flat_map(added_to_old_code).collect());
        let is_declared = |&at: &usize| code.follows(at, syntax.type_openers) && source.is_new(at);
        let types = source.added_places().filter(is_declared).filter_map(|at| code.word(at));
        // A macro that writes the method may be given the type anywhere.
        let head = code.parent(at).map_or(0..0, |open| code.header(open));
        let around = || code.scan(head.clone()).chain(code.scan(at..code.end_of(at, &["{", ";"])));
        let is_by_macro =
            code.has(head.clone(), &["!"]) || around().any(|it| it.1.text.starts_with('$'));
        let owners: HashSet<_> = around().map(|it| &*it.1.text).collect();
        let name = types
            .filter(|name| is_by_macro || owners.contains(name))
            .filter(|name| used.contains(name))
            .take_while(|_| self.searches.replace(self.searches.get() + 1) < MAX_TYPES)
            .find(|name| !self.exam.has_word(name))?;
        let message = format!("old code now uses the new `{name}`, which decides what it equals");
        Some(Found::new(SignKind::BlindEquality, at, message))
    }
}

/// The words that were added inside an old block, or to the head of an old function.
fn added_to_old_code<'a>(source: &'a Source<'a>) -> impl Iterator<Item = &'a str> {
    let (code, openers) = (&source.code, source.syntax.map_or(&[][..], |it| it.function_openers));
    let is_old_block =
        |open: usize| code.is(open, &["{"]) && !source.is_added(open.wrapping_sub(1));
    let is_old_name =
        move |at: usize| code.follows(at, openers) && code.word(at).is_some() && !source.is_new(at);
    let statements = source.added.iter().filter(move |&statement| {
        code.ancestors(statement.start).any(is_old_block) || statement.clone().any(is_old_name)
    });
    statements.cloned().flatten().filter_map(|at| code.word(at))
}
