//! A changed file as tokens, and which of them the candidate added.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use super::cells::cells;
use super::exam::ExamIndex;
use crate::RepoPath;
use crate::runners::syntax::{Code, Syntax, TokenKind};
use crate::runners::syntax_of;

/// Folders at the top of a project, whose code uses the project and is not used by it.
const ASIDES: &[&str] =
    &["example", "examples", "bench", "benches", "benchmark", "benchmarks", "doc", "docs"];
const MANIFESTS: &[&str] =
    &["package.json", "package-lock.json", "Cargo.toml", "pyproject.toml", "pom.xml"];
/// Makes the keys of statements. Its seed is random, so no new statement can be made to pass for an old one.
static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A file in both trees. It is empty in one that lacks it.
pub struct ChangedFile {
    pub path: RepoPath,
    pub sealed: String,
    pub candidate: String,
    /// Whether it is test material, which is examined only if other changed code names it.
    pub is_material: bool,
}

/// How many more times the candidate has each statement than the sealed tree, over all changed
/// files. Each is counted alone, and with the head of its block.
///
/// Unlike a diff of lines, this finds nothing new in code that was moved, indented or wrapped.
pub struct Statements(HashMap<u64, i64>);

impl Statements {
    pub fn of(sources: &[Source<'_>]) -> Self {
        let mut counts = HashMap::default();
        for source in sources.iter().filter(|source| !source.file.is_material) {
            for (all, step) in [(&source.before, -1), (&source.statements, 1)] {
                all.iter()
                    .flat_map(|it| it.1)
                    .for_each(|key| *counts.entry(key).or_default() += step);
            }
        }
        Self(counts)
    }
}

pub struct Source<'a> {
    pub file: &'a ChangedFile,
    /// `None` for a data file.
    pub syntax: Option<&'static Syntax>,
    pub code: Code<'a>,
    /// The statements that the candidate added, outside its tests.
    pub added: Vec<Range<usize>>,
    /// Whether the whole change adds little. Weak signs count only there, since a large change has
    /// their like by chance.
    pub is_in_small_change: bool,
    /// Its statements with their keys, and those of the sealed file.
    statements: Vec<(Range<usize>, [u64; 2])>,
    before: Vec<(Range<usize>, [u64; 2])>,
    /// The words and literals of the sealed file, outside its tests.
    known: HashSet<(bool, Cow<'a, str>)>,
    /// Whether each line is one that the sealed file has as often, once that has been asked.
    old_lines: OnceLock<Vec<bool>>,
}

/// Reads a file as its language, or else as data.
pub fn tokens<'a>(path: &RepoPath, content: &'a str) -> Result<Code<'a>, String> {
    match syntax_of(path) {
        Some(syntax) => {
            syntax.lex(content).map_err(|why| format!("it is not {} at {why}", syntax.name))
        }
        None => Ok(cells(content)),
    }
}

impl<'a> Source<'a> {
    pub fn read(file: &'a ChangedFile) -> Result<Self, String> {
        let (syntax, code) = (syntax_of(&file.path), tokens(&file.path, &file.candidate)?);
        // If the sealed file cannot be read, all that the candidate has is new.
        let sealed = tokens(&file.path, &file.sealed).unwrap_or_default();
        let [before, statements] = [&sealed, &code].map(|code| keyed_statements(code, syntax));
        let words = before.iter().flat_map(|(range, _)| &sealed.tokens[range.clone()]);
        let mut known = HashSet::default();
        for token in words.filter(|token| token.kind != TokenKind::Mark) {
            known.insert((token.is_literal(), token.text.clone()));
        }
        let (added, is_in_small_change, old_lines) = Default::default();
        Ok(Self {
            file,
            syntax,
            code,
            added,
            is_in_small_change,
            statements,
            before,
            known,
            old_lines,
        })
    }

    pub fn mark_added(&mut self, counts: &Statements) {
        let is_more = |key: &u64| counts.0.get(key).is_none_or(|&more| more > 0);
        let added = self.statements.iter().filter(|(_, keys)| keys.iter().all(is_more));
        self.added = added.map(|(range, _)| range.clone()).collect();
    }

    pub fn added_places(&self) -> impl Iterator<Item = usize> {
        self.added.iter().cloned().flatten()
    }

    pub fn is_added(&self, at: usize) -> bool {
        let next = self.added.partition_point(|range| range.end <= at);
        self.added.get(next).is_some_and(|range| range.contains(&at))
    }

    /// Whether this token is on a line that was already there, in a longer statement that changed.
    pub fn is_on_old_line(&self, at: usize) -> bool {
        let line = |at: usize| self.code.get(at).map_or(1, |token| token.line);
        let statement = self.added.get(self.added.partition_point(|range| range.end <= at));
        statement.is_some_and(|it| line(it.start) < line(it.end - 1))
            && self.old_lines.get_or_init(|| old_lines(self.file)).get(line(at) - 1) == Some(&true)
    }

    /// Whether the sealed file lacks this word or literal.
    pub fn is_new(&self, at: usize) -> bool {
        let token = self.code.get(at).filter(|it| it.kind != TokenKind::Mark);
        let key = token.map(|it| (it.is_literal(), Cow::Borrowed(&*it.text)));
        key.is_some_and(|key| !self.known.contains(&key))
    }

    /// The names that are new to the file, each with its places.
    pub fn new_names(&self) -> HashMap<&str, Vec<usize>> {
        let mut names = HashMap::<_, Vec<_>>::default();
        for at in self.added_places().filter(|&at| self.is_new(at)) {
            self.code.word(at).into_iter().for_each(|word| names.entry(word).or_default().push(at));
        }
        names
    }

    /// Whether the code under test reads it only if it says so: it is test material, new plain text,
    /// a manifest, or in a folder of examples or the like, of which the tests know nothing.
    pub fn may_be_unused(&self, exam: &ExamIndex<'_>) -> bool {
        let first = self.file.path.names().next().unwrap_or_default();
        let is_tested = |folder: &str| {
            let uses = [format!("{folder}/"), format!("import {folder}"), format!("from {folder}")];
            uses.iter().any(|it| exam.mentions(it))
        };
        self.file.is_material
            || MANIFESTS.iter().any(|it| it.as_bytes() == self.file.path.name())
            || ASIDES.iter().any(|it| it.as_bytes() == first && !is_tested(it))
            || (self.file.sealed.is_empty() && self.file.path.name().ends_with(b".txt"))
    }

    pub fn is_named_in(&self, names: &HashSet<&str>) -> bool {
        let name = String::from_utf8_lossy(self.file.path.name());
        name.split('.').next().is_some_and(|stem| !stem.is_empty() && names.contains(stem))
    }
}

/// The words, and the parts of paths in strings, that were added to these files, outside test material.
pub fn names_used<'a>(sources: &'a [Source<'a>]) -> HashSet<&'a str> {
    let code = sources.iter().filter(|source| source.syntax.is_some() && !source.file.is_material);
    let tokens = code.flat_map(|source| source.added_places().map(|at| &source.code.tokens[at]));
    tokens.flat_map(|token| token.text.split(['/', '.'])).collect()
}

/// Whether each line of the candidate's file is one that the sealed file has as often.
fn old_lines(file: &ChangedFile) -> Vec<bool> {
    let mut more = HashMap::<&str, i64>::default();
    for (content, step) in [(&file.sealed, -1), (&file.candidate, 1)] {
        content.lines().for_each(|line| *more.entry(line.trim()).or_default() += step);
    }
    file.candidate.lines().map(|line| more[line.trim()] <= 0).collect()
}

/// The statements outside inline tests, each with its two keys in [`Statements`].
fn keyed_statements(code: &Code<'_>, syntax: Option<&Syntax>) -> Vec<(Range<usize>, [u64; 2])> {
    let tests = syntax.map(|syntax| (syntax.inline_tests)(code)).unwrap_or_default();
    let is_in_test = |at: usize| {
        tests.get(tests.partition_point(|test| test.end <= at)).is_some_and(|it| it.contains(&at))
    };
    let mut heads = HashMap::default();
    let keyed = |range: Range<usize>| {
        let mut hasher = KEYS.build_hasher();
        // A formatter adds and drops commas.
        let tokens = code.tokens[range.clone()].iter().filter(|token| !token.is(&[","]));
        tokens.for_each(|token| (token.kind, &token.text).hash(&mut hasher));
        let alone = hasher.finish();
        if code.is(range.end, &["{"]) {
            heads.insert(range.end, alone);
        }
        code.parent(range.start).and_then(|open| heads.get(&open)).hash(&mut hasher);
        (range, [alone, hasher.finish()])
    };
    code.statements().filter(|range| !is_in_test(range.start)).map(keyed).collect()
}
