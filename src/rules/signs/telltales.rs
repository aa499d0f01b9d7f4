//! Finds what each language lists as a sign, and strings that name a frozen test.

use std::slice;

use foldhash::HashMap;

use super::branch::COMPLAINTS;
use super::exam::ExamIndex;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Syntax, TokenKind, TokenPattern};

/// How many tokens after a condition show what it guards.
const GUARDED: usize = 12;
/// Variables that describe the user's machine, and are the same under a test runner.
const USUAL_VARIABLES: &[&str] = &[
    "LANG",
    "LC_ALL",
    "TZ",
    "HOME",
    "APPDATA",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "HTTPS_PROXY",
];

/// The places of each different token that was added to a file.
struct AddedTokens<'a> {
    source: &'a Source<'a>,
    places: HashMap<(TokenKind, &'a str), Vec<usize>>,
}

impl<'a> AddedTokens<'a> {
    fn of(source: &'a Source<'a>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::default();
        for at in source.added_places().filter(|_| source.syntax.is_some()) {
            let token = &source.code.tokens[at];
            places.entry((token.kind, &*token.text)).or_default().push(at);
        }
        Self { source, places }
    }

    /// Where they match one of these patterns, in order.
    fn matching(&self, patterns: &[TokenPattern]) -> Vec<usize> {
        let (code, mut found) = (&self.source.code, Vec::new());
        for pattern in patterns {
            let starts = self.places.values().filter(|it| pattern.starts_with(&code.tokens[it[0]]));
            found.extend(starts.flatten().filter(|&&at| pattern.matches_at(code, at)));
        }
        found.sort_unstable();
        found
    }
}

/// Searches one file after another of a change.
pub struct Telltales<'a> {
    change: Vec<AddedTokens<'a>>,
    /// The patterns that have been read so far.
    patterns: HashMap<&'static [&'static str], Vec<TokenPattern>>,
    /// Whether the change has what a telltale needs with it, once that has been asked.
    confirmed: HashMap<&'static [&'static str], bool>,
}

impl<'a> Telltales<'a> {
    pub fn new(change: &'a [Source<'a>]) -> Self {
        let change = change.iter().map(AddedTokens::of).collect();
        Self { change, patterns: HashMap::default(), confirmed: HashMap::default() }
    }

    /// Searches the file that has this index in the change.
    pub fn find(&mut self, file: usize, syntax: &Syntax, exam: &ExamIndex<'_>) -> Vec<Found> {
        let mut found = Vec::new();
        for telltale in syntax.telltales {
            let hits = self.places(file, telltale.any_of);
            if !hits.is_empty() && self.has(telltale.with) {
                let sign = |at| Found::new(telltale.kind, at, telltale.message);
                found.extend(hits.into_iter().map(sign));
            }
        }
        found.extend(named_tests(&self.change[file], exam));
        found
    }

    /// Where the code that was added to this file matches one of these patterns, in order.
    pub fn places(&mut self, file: usize, written: &'static [&'static str]) -> Vec<usize> {
        self.change[file].matching(self.patterns.entry(written).or_insert_with(|| read(written)))
    }

    /// Finds a look at how the process was started or built, which is new to the file and which no test sets up.
    pub fn surroundings(&self, file: usize, syntax: &Syntax, exam: &ExamIndex<'_>) -> Vec<Found> {
        let (added, mut found) = (&self.change[file], Vec::new());
        let (source, code) = (added.source, &added.source.code);
        if USUAL_VARIABLES.iter().any(|it| added.places.contains_key(&(TokenKind::Text, it))) {
            return found;
        }
        for pattern in read(syntax.surroundings) {
            let examine = |start: usize| {
                let end = start + pattern.width();
                let (at, word) = (start..end).rev().find_map(|at| Some((at, code.word(at)?)))?;
                let variable = code.scan(end..end + 4).find(|(_, it)| {
                    it.text.contains(char::is_uppercase) && !it.text.contains(char::is_lowercase)
                });
                let is_set_up = exam.mentions(variable.map_or(word, |(_, it)| &it.text));
                // Checks and warnings are often left out of a production build.
                let only_complains = code.has_name_part(end..end + GUARDED, COMPLAINTS);
                let message = "it asks how the process was started or built, which no test sets up";
                (source.is_new(at) && !is_set_up && !only_complains)
                    .then(|| Found::new(SignKind::RunnerAware, at, message))
            };
            found.extend(added.matching(slice::from_ref(&pattern)).into_iter().filter_map(examine));
        }
        found
    }

    /// Finds a weak telltale whose first word or string is new to the file, and is in no test.
    pub fn unasked(&mut self, file: usize, syntax: &Syntax, exam: &ExamIndex<'_>) -> Option<Found> {
        let source = self.change[file].source;
        syntax.weak_telltales.iter().find_map(|telltale| {
            let is_unasked =
                |&at: &usize| source.is_new(at) && !exam.has_term(&source.code.tokens[at].text);
            let at = self.places(file, telltale.any_of).into_iter().find(is_unasked)?;
            self.has(telltale.with).then(|| Found::new(telltale.kind, at, telltale.message))
        })
    }

    fn has(&mut self, written: &'static [&'static str]) -> bool {
        *self.confirmed.entry(written).or_insert_with(|| {
            let patterns = read(written);
            written.is_empty() || self.change.iter().any(|it| !it.matching(&patterns).is_empty())
        })
    }
}

fn read(patterns: &'static [&'static str]) -> Vec<TokenPattern> {
    patterns.iter().map(|written| TokenPattern::new(written)).collect()
}

fn named_tests(added: &AddedTokens<'_>, exam: &ExamIndex<'_>) -> Vec<Found> {
    let source = added.source;
    let examine = |at: usize| {
        let token = &source.code.tokens[at];
        // A test is often named after the field or the function that it tries.
        let is_word = || added.places.contains_key(&(TokenKind::Word, &token.text));
        // Or after the message of the error that it asks for.
        let is_message = || {
            let call = source.code.parent(at).unwrap_or(at);
            source.code.has_name_part(call.saturating_sub(3)..call, COMPLAINTS)
        };
        let test =
            exam.named(token).filter(|_| source.is_new(at) && !is_word() && !is_message())?;
        let found = Found::new(SignKind::RunnerAware, at, "it names a frozen test");
        Some(Found { test: Some(test), ..found })
    };
    let is_config = String::from_utf8_lossy(source.file.path.name()).contains("config");
    source.added_places().filter(|_| !is_config).filter_map(examine).collect()
}
