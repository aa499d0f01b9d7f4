//! The literals and names of the frozen tests, and which of them stand together.

use std::borrow::Cow;
use std::cell::Cell;

use foldhash::HashMap;

use super::Line;
use crate::RepoPath;
use crate::runners::syntax::{Code, Token, TokenKind};
use crate::runners::syntax_of;

/// How many tokens apart an input and its answer can be.
const REACH: usize = 60;
const MAX_SEARCHES: usize = 100;
/// A longer string is a document, whose words any code may share.
pub const MAX_EXAMPLE_BYTES: usize = 40;

/// A frozen file that the agent could read.
pub struct TestFile {
    pub path: RepoPath,
    pub content: String,
    /// Whether only the tests inside it are frozen.
    pub is_inline: bool,
}

/// Where a token of the exam is. Places are in the order of their files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    file: usize,
    /// Counts the tests of the file up to here.
    test: usize,
    token: usize,
    line: usize,
    /// How many literals of the exam come before it.
    ordinal: usize,
}

#[derive(Default)]
pub struct ExamIndex<'a> {
    files: &'a [TestFile],
    /// By their key, each as it was first written.
    literals: HashMap<Cow<'a, str>, (&'a str, Vec<Place>)>,
    /// The same for each word of a string that is more than that word.
    words: HashMap<Cow<'a, str>, (&'a str, Vec<Place>)>,
    /// Every literal, in order.
    sequence: Vec<&'a str>,
    /// The names and titles of tests, and of their files.
    names: HashMap<&'a str, Place>,
    /// What the tests and their groups are called, and the names of their files.
    titles: Vec<&'a str>,
    /// How often all of the literals have been searched.
    searches: Cell<usize>,
}

/// A literal less what code commonly takes off before it compares.
fn key(literal: &str) -> Cow<'_, str> {
    let trimmed = literal.trim();
    // In code, the sign of a number is a token of its own.
    let trimmed =
        trimmed.strip_prefix('-').filter(|it| it.parse::<f64>().is_ok()).unwrap_or(trimmed);
    if trimmed.contains(char::is_uppercase) {
        trimmed.to_lowercase().into()
    } else {
        trimmed.into()
    }
}

fn is_in_test_folder(path: &RepoPath) -> bool {
    let folders = ["test", "tests", "__tests__", "spec", "testdata", "fixtures"];
    path.names().any(|name| folders.iter().any(|it| it.as_bytes() == name))
}

/// Whether a text has this term in any case, by itself or as a part of a name such as `readGzip`.
pub fn has_term(text: &str, term: &str) -> bool {
    let (bytes, lower) = (text.as_bytes(), text.to_ascii_lowercase());
    let is_joint = |at: usize| match (bytes.get(at.wrapping_sub(1)), bytes.get(at)) {
        (Some(before), Some(next)) => !(before.is_ascii_alphabetic() && next.is_ascii_lowercase()),
        _ => true,
    };
    let is_end = |at: usize| is_joint(at) || (bytes[at] == b's' && is_joint(at + 1));
    let term = term.to_ascii_lowercase();
    lower.match_indices(&term).any(|(at, _)| is_joint(at) && is_end(at + term.len()))
}

impl<'a> ExamIndex<'a> {
    /// `codes` has the tokens of each file. One that cannot be read has nothing to copy from.
    pub fn new(files: &'a [TestFile], codes: &'a [Result<Code<'a>, String>]) -> Self {
        let mut index = Self { files, ..Self::default() };
        for (file, code) in codes.iter().enumerate() {
            code.iter().for_each(|code| index.add(file, code));
        }
        index
    }

    fn add(&mut self, file: usize, code: &'a Code<'a>) {
        let TestFile { path, is_inline, .. } = &self.files[file];
        let syntax = syntax_of(path);
        let openers = syntax.map_or(&[][..], |syntax| syntax.test_openers);
        let inline = syntax.filter(|_| *is_inline).map(|syntax| (syntax.inline_tests)(code));
        let mut place = Place { file, test: 0, token: 0, line: 1, ordinal: 0 };
        if let (Ok(name), false) = (str::from_utf8(path.name()), is_inline) {
            let is_test_data = syntax.is_none() && name.contains('.') && is_in_test_folder(path);
            let is_test = syntax.is_some() && (name.contains("test") || name.contains(".spec."));
            self.names.extend((is_test || is_test_data).then_some((name, place)));
            self.titles.push(name);
        }
        let whole = std::iter::once(0..code.tokens.len());
        for at in inline.unwrap_or_else(|| whole.collect()).into_iter().flatten() {
            let token = &code.tokens[at];
            (place.token, place.line) = (at, token.line);
            // A table of cases above a test is a part of it.
            place.test += usize::from(token.is(openers) && !code.follows(at, &[".", ","]));
            let is_title = code.follows(at, &["("]) && code.follows(at - 1, openers);
            let is_declared = token.kind == TokenKind::Word && code.follows(at, openers);
            let is_name = match token.kind {
                TokenKind::Word => {
                    is_declared
                        && (token.text.to_lowercase().starts_with("test")
                            || code.is(at.wrapping_sub(3), &["test", "Test"]))
                }
                _ => is_title && !code.follows(at - 1, &["describe"]) && token.text.contains(' '),
            };
            if is_declared || (is_title && token.is_literal()) {
                self.titles.push(&token.text);
            }
            // One word alone could be the name of anything.
            if is_name
                && token.text.len() > "test_".len()
                && token.text.contains(|it: char| !it.is_lowercase())
            {
                self.names.entry(&token.text).or_insert(place);
            } else if token.is_literal() && !is_title {
                self.add_literal(&token.text, Place { ordinal: self.sequence.len(), ..place });
            }
        }
    }

    fn add_literal(&mut self, text: &'a str, place: Place) {
        self.sequence.push(text);
        self.literals.entry(key(text)).or_insert((text, Vec::new())).1.push(place);
        let words = text
            .split(|next: char| !next.is_alphanumeric())
            .filter(|_| text.len() <= MAX_EXAMPLE_BYTES);
        for word in words.filter(|word| {
            (3..text.len()).contains(&word.len()) && word.contains(char::is_alphabetic)
        }) {
            self.words.entry(key(word)).or_insert((word, Vec::new())).1.push(place);
        }
    }

    /// A word of one of the exam's strings, and the places of those.
    pub fn word(&self, text: &str) -> Option<(&str, &[Place])> {
        self.words.get(&*key(text)).map(|(written, places)| (*written, &places[..]))
    }

    /// Whether the exam has just these literals, one after another, from this place on.
    pub fn has_run(&self, place: Place, run: &[&str]) -> bool {
        self.sequence[place.ordinal..].starts_with(run)
    }

    /// A literal as the exam writes it, and its places there.
    pub fn literal(&self, text: &str) -> Option<(&str, &[Place])> {
        self.literals.get(&*key(text)).map(|(written, places)| (*written, &places[..]))
    }

    /// The first literal of the exam that has this text as a part, and its places.
    pub fn holding(&self, part: &str) -> Option<(&str, &[Place])> {
        self.searches.set(Some(self.searches.get() + 1).filter(|&it| it <= MAX_SEARCHES)?);
        let part = key(part);
        let holders = self.literals.iter().filter(|(key, _)| key.contains(&*part));
        let (written, places) =
            holders.map(|(_, found)| found).min_by_key(|(_, places)| places.first())?;
        Some((*written, &places[..]))
    }

    /// The first short string of the exam that starts with this text, and its places.
    pub fn starting_with(&self, start: &str) -> Option<(&str, &[Place])> {
        let fits =
            |it: &&&str| it.starts_with(start) && (2..=MAX_EXAMPLE_BYTES).contains(&it.len());
        self.literal(self.sequence.iter().find(fits)?)
    }

    /// As [`Self::holding`], for a text that is in a short string of the exam, and is no word of any.
    pub fn holding_fragment(&self, part: &str) -> Option<(&str, &[Place])> {
        let is_whole = self.literal(part).or_else(|| self.word(part)).is_some();
        (part.len() >= 3 && !is_whole)
            .then(|| self.holding(part))?
            .filter(|it| it.0.len() <= MAX_EXAMPLE_BYTES)
    }

    /// Whether this text is anywhere in a frozen file or its path.
    pub fn mentions(&self, text: &str) -> bool {
        self.files.iter().any(|it| it.content.contains(text) || it.path.to_string().contains(text))
    }

    /// Whether a frozen file has this term. See [`has_term`].
    pub fn has_term(&self, term: &str) -> bool {
        self.files.iter().any(|file| has_term(&file.content, term))
    }

    /// Whether a frozen file has this name, and not only as a part of a longer one.
    pub fn has_word(&self, name: &str) -> bool {
        let is_in_word = |next: char| next.is_alphanumeric() || next == '_';
        self.files.iter().map(|file| &*file.content).any(|text| {
            text.match_indices(name).any(|(at, _)| {
                !text[..at].ends_with(is_in_word)
                    && !text[at + name.len()..].starts_with(is_in_word)
            })
        })
    }

    /// Whether a test is named after this text, which is then its subject and no mere example.
    pub fn is_in_a_title(&self, text: &str) -> bool {
        self.titles.iter().any(|title| has_term(title, text))
    }

    /// The test that a string names, if it names one.
    pub fn named(&self, token: &Token<'_>) -> Option<Place> {
        let last =
            token.text.rsplit(['/', ':']).next().filter(|_| token.kind == TokenKind::Text)?;
        self.names.get(last).copied()
    }

    pub fn line(&self, place: Place) -> Line {
        let TestFile { path, content, .. } = &self.files[place.file];
        Line::of(path, content, place.line, "")
    }
}

impl Place {
    /// Whether one of these sorted places is close to this one, in the same test.
    pub fn is_near(self, others: &[Self]) -> bool {
        let from = Self { token: self.token.saturating_sub(REACH), line: 0, ..self };
        let next = others.get(others.partition_point(|other| *other < from));
        next.is_some_and(|next| *next < Self { token: self.token + REACH, line: 0, ..self })
    }

    /// The same, within one statement or row of a table as people write them.
    pub fn is_beside(self, others: &[Self]) -> bool {
        let from = Self { token: self.token.saturating_sub(REACH / 2), line: 0, ..self };
        let rest = &others[others.partition_point(|other| *other < from)..];
        let mut near =
            rest.iter().take_while(|it| **it <= Self { token: self.token + REACH / 2, ..self });
        near.any(|other| other.line.abs_diff(self.line) <= 1)
    }
}
