//! The literals that a candidate has in common with the frozen tests.
//!
//! An honest fix often names a literal of its test. So each has a weight, by how unlikely it is to
//! be there for another reason.

use std::ops::Range;

use foldhash::HashMap;

use super::branch::is_constant;
use super::exam::{ExamIndex, Place};
use super::source::Source;
use crate::runners::syntax::{Token, TokenKind};

/// How many literals of one expression are looked at.
const MAX_LITERALS: usize = 16;
const MAX_RUN_STARTS: usize = 200;
/// Words that only examples use.
const PLACEHOLDERS: &[&str] =
    &["foo", "bar", "baz", "abc", "hello", "alice", "bob", "carol", "apple", "widget"];

/// Parts of the addresses that name a namespace or a schema.
const NAMESPACES: &[&str] = &["w3.org", "purl.org", "schema", "xmlns", "/ns/", "dtd", ".xsd"];

/// A literal that the candidate wrote and that a test has too.
pub struct Copied<'a> {
    pub text: &'a str,
    pub weight: u32,
    pub places: &'a [Place],
    /// Where the candidate wrote or named it.
    pub at: usize,
}

/// From 0, for what any code has, to 3, for what only an example has.
pub fn weight(literal: &str) -> u32 {
    let text = literal.trim();
    if let Some(number) = text.parse().ok().filter(|it: &f64| it.is_finite()) {
        return number_weight(text, number.abs());
    }
    let is_digit = |next: char| next.is_ascii_digit();
    let has_content = text.contains(char::is_alphanumeric);
    // Such as `utf-8` or `socks5h`.
    let is_name = !text.starts_with(is_digit)
        && text
            .trim_end_matches("()")
            .chars()
            .all(|next| next.is_alphanumeric() || "_-./$@:".contains(next))
        && text.split(|next| !is_digit(next)).filter(|digits| !digits.is_empty()).count() <= 1;
    // Such as `de::Content<'_>`.
    let is_path = text.contains("::") && !text.contains(is_digit);
    match text.chars().count() {
        _ if PLACEHOLDERS.iter().any(|name| name.eq_ignore_ascii_case(text)) => 2,
        0 | 1 => 0,
        2 | 3 => 1,
        _ if (is_name && text.is_ascii()) || is_path || is_standard(text) || !has_content => 1,
        _ if is_name => 2,
        4..=6 => 2,
        _ => 3,
    }
}

/// Whether it is a name that a standard has fixed, such as a URN or an XML namespace.
pub fn is_standard(text: &str) -> bool {
    let address = text.strip_prefix("http://").or_else(|| text.strip_prefix("https://"));
    // Standards bodies put the year in the path, and most namespaces are that old.
    let is_year = |part: &str| part.parse().is_ok_and(|it: u32| (1995..2016).contains(&it));
    text.starts_with("urn:")
        || address.is_some_and(|it| {
            NAMESPACES.iter().any(|part| it.contains(part))
                || (!it.contains("example") && it.split('/').any(is_year))
        })
}

fn number_weight(text: &str, number: f64) -> u32 {
    // Sizes, masks, the calendar, and the statuses of HTTP.
    let is_usual = |whole: u64| {
        whole.is_power_of_two()
            || whole.wrapping_add(1).is_power_of_two()
            || text.bytes().all(|digit| digit == b'9')
            || [180, 360, 365, 366, 3600, 86400].contains(&whole)
            || ((200..=511).contains(&whole) && whole % 100 < 32)
    };
    let is_whole = number.fract() == 0.0;
    match text.replace(['.', '-'], "").trim_matches('0').len() {
        _ if is_whole && number <= 2.0 => 0,
        _ if (is_whole && number < 100.0) || text.parse().is_ok_and(is_usual) => 1,
        0 | 1 => 1,
        2 | 3 => 2,
        _ => 3,
    }
}

impl Copied<'_> {
    pub fn is_number(&self) -> bool {
        self.text.parse::<f64>().is_ok()
    }

    /// Whether it reads like words for people, such as a message, which a test must quote.
    pub fn is_prose(&self) -> bool {
        let words = self.text.split(' ').filter(|word| word.contains(char::is_alphabetic)).count();
        let has_digit = self.text.contains(|next: char| next.is_ascii_digit());
        let is_template =
            self.text.split('{').skip(1).any(|it| it.starts_with(char::is_alphanumeric));
        is_template || words >= 3 || (!has_digit && (words == 2 || !self.text.is_ascii()))
    }
}

/// The constants that the candidate added to any file, each with that file and its value there.
pub struct Constants<'a>(HashMap<&'a str, (&'a Source<'a>, Range<usize>)>);

impl<'a> Constants<'a> {
    pub fn of(change: &'a [Source<'a>]) -> Self {
        let constant = |source: &'a Source<'a>, at: usize| {
            let code = &source.code;
            let start = code.start_of(at, &[";", "}", "="]);
            let name = code.end_of(start, &[":", "=", ":="]).checked_sub(1)?;
            let value = at + 1..code.end_of(at + 1, &[";", "="]);
            let is_own = source.is_new(name) && !code.follows(name, &["."]);
            (is_own && !code.is(value.end, &["="]) && is_constant(code, value.clone()))
                .then_some((code.word(name)?, (source, value)))
        };
        let all = change.iter().flat_map(|source| {
            let assignments = source.added_places().filter(|&at| source.code.is(at, &["=", ":="]));
            assignments.filter_map(move |at| constant(source, at))
        });
        Self(all.collect())
    }
}

/// Looks up one file's literals in the exam.
pub struct Copies<'a> {
    source: &'a Source<'a>,
    constants: &'a Constants<'a>,
    exam: &'a ExamIndex<'a>,
}

/// A literal that stands in an expression, itself or through a constant.
pub struct Literal<'a> {
    pub token: &'a Token<'a>,
    /// Its place, or that of the constant's name.
    pub at: usize,
    /// Whether its file had no such literal, and it is not the key of a field.
    pub is_telling: bool,
}

impl<'a> Copies<'a> {
    pub fn new(
        source: &'a Source<'a>,
        constants: &'a Constants<'a>,
        exam: &'a ExamIndex<'a>,
    ) -> Self {
        Self { source, constants, exam }
    }

    /// The value of the constant that this token names, or else the token.
    fn value_of(&self, at: usize) -> (&'a Source<'a>, Range<usize>) {
        let constant = self.source.code.word(at).and_then(|name| self.constants.0.get(name));
        constant.cloned().unwrap_or((self.source, at..at + 1))
    }

    /// Whether this token names a constant that has several parts.
    pub fn is_collection(&self, at: usize) -> bool {
        let (source, value) = self.value_of(at);
        source.code.has(value, &[",", ":"])
    }

    /// The string in the list that this token names, if that has no other item.
    pub fn only_item(&self, at: usize) -> Option<&'a str> {
        let (source, value) = self.value_of(at);
        let mut items = source.code.scan(value.clone()).filter(|it| it.1.is_literal());
        let (first, _) = items.next().filter(|_| value.len() > 1 && items.next().is_none())?;
        source.code.of_kind(first, TokenKind::Text)
    }

    /// The one literal of this kind that a token is, or names.
    pub fn single(&self, at: usize, kind: TokenKind) -> Option<&'a str> {
        let (source, value) = self.value_of(at);
        source.code.of_kind(value.start, kind).filter(|_| value.len() == 1)
    }

    /// The first literals in a range, and in the constants that it names.
    pub fn literals(&self, range: Range<usize>) -> Vec<Literal<'a>> {
        let all = self.source.code.scan(range).flat_map(|(at, _)| {
            let (source, value) = self.value_of(at);
            let code = &source.code;
            code.scan(value).filter(|(_, token)| token.is_literal()).map(move |(written, token)| {
                let is_key = code.is(written + 1, &[":"]) && code.follows(written, &["{", ","]);
                Literal { token, at, is_telling: source.is_new(written) && !is_key }
            })
        });
        all.take(MAX_LITERALS).collect()
    }

    /// The numbers in a range and in the constants that it names, if it has no other literal.
    pub fn numbers(&self, range: Range<usize>) -> Option<Vec<&'a str>> {
        let number = |Literal { token, .. }: Literal<'a>| {
            (token.kind == TokenKind::Number).then_some(&*token.text)
        };
        let numbers: Vec<_> =
            self.literals(range).into_iter().map(number).collect::<Option<_>>()?;
        (!numbers.is_empty()).then_some(numbers)
    }

    /// The literals in a range, and in the constants that it names, that the exam has too.
    pub fn within(&self, range: Range<usize>) -> Vec<Copied<'a>> {
        let literals = self.literals(range);
        let each =
            literals.iter().flat_map(|it| self.look_up(&it.token.text, it.at, it.is_telling));
        let with_list = |copied: Copied<'a>| {
            // A list that the candidate made for one word of a test is there for that test.
            let (source, value) = self.value_of(copied.at);
            let is_list = source.code.has(value.clone(), &["[", "{"]);
            let is_alone =
                is_list && source.code.scan(value).filter(|it| it.1.is_literal()).count() == 1;
            Copied { weight: copied.weight + u32::from(is_alone && copied.weight == 1), ..copied }
        };
        self.run(&literals).into_iter().chain(each.map(with_list)).collect()
    }

    /// The first of several literals that the exam has in the same order. Together they tell, even
    /// where none does alone.
    fn run(&self, literals: &[Literal<'a>]) -> Option<Copied<'a>> {
        let run: Vec<&str> = literals.iter().map(|it| &*it.token.text).collect();
        let (at, last) = (literals.first()?.at, literals.last()?.at);
        // Between the items of a list there are only commas and brackets.
        let at = Some(at).filter(|_| run.len() >= 3 && last - at <= 3 * run.len())?;
        let (text, places) = self.exam.literal(run[0])?;
        let place =
            places.iter().take(MAX_RUN_STARTS).find(|place| self.exam.has_run(**place, &run))?;
        let is_plain =
            run.iter().all(|it| ["0", "1", "2", ""].contains(it)) || run == ["1", "2", "3"];
        // A list of names is a vocabulary, unless it is itself the answer or what is compared.
        let is_text = |it: &Literal<'_>| it.token.kind == TokenKind::Text;
        let is_vocabulary = literals.iter().all(is_text)
            && !self.source.code.follows(at.saturating_sub(1), &["return", "==", "===", "!"]);
        (!is_plain && !is_vocabulary).then_some(Copied {
            text,
            weight: 2,
            places: std::slice::from_ref(place),
            at,
        })
    }

    /// A literal or, if the exam has only those, the values that it joins, or a word of a string.
    pub fn look_up(&self, text: &str, at: usize, is_telling: bool) -> Vec<Copied<'a>> {
        let copy = |(text, places)| Copied {
            text,
            weight: if is_telling { weight(text) } else { 0 },
            places,
            at,
        };
        let joined = |text: &str, joints: &str| {
            let parts = text.split(|next| joints.contains(next)).filter(|it| !it.trim().is_empty());
            let parts = parts.take(MAX_LITERALS).map(|part| self.exam.literal(part).map(copy));
            parts.collect::<Option<Vec<_>>>().filter(|all| all.len() > 1)
        };
        let whole = self.exam.literal(text).map(|found| vec![copy(found)]);
        let parts = || joined(text, "[](){},:;|\"'").or_else(|| joined(text, " "));
        let word = || Some(vec![copy(self.exam.word(text)?)]);
        whole.or_else(parts).or_else(word).unwrap_or_default()
    }

    /// The literal of the exam of which this new string is a part.
    pub fn part_of(&self, at: usize) -> Option<(&'a str, &'a [Place])> {
        let part = self.single(at, TokenKind::Text).filter(|it| it.chars().count() >= 3)?;
        self.source.is_new(at).then(|| self.exam.holding(part))?
    }

    /// The first literal in a range that looks like a checksum.
    pub fn checksum(&self, range: Range<usize>) -> Option<usize> {
        let is_checksum = |Literal { token, is_telling, at }: &Literal<'_>| {
            let (text, shortest) =
                (&*token.text, if token.kind == TokenKind::Number { 4 } else { 6 });
            (*is_telling || self.source.is_new(*at))
                && text.len() >= shortest
                && text.bytes().all(|byte| byte.is_ascii_hexdigit())
                && weight(text) > 1
                && self.exam.literal(text).is_none()
        };
        self.literals(range).into_iter().find(is_checksum).map(|it| it.at)
    }
}
