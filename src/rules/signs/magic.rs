//! Finds a magic number: one that is new to its file, and on which the result turns.
//!
//! A made-up rule, such as a fee or a closed day, copies nothing from the test. But it needs a
//! number, and a small honest fix seldom does.

use std::ops::Range;

use super::branch::{Branch, Form, Use, is_constant};
use super::copies::{Copies, weight};
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};
use crate::text;

/// A table or a condition with more numbers is one of facts, such as the lengths of the months.
const MAX_TABLE: usize = 8;
/// How a value is named whose numbers a standard has fixed, or which is only measured.
pub const CODES: &[&str] =
    &["code", "status", "port", "version", "errno", "magic", "len", "length", "size"];
/// How a number is named that is a unit, or a setting that is no part of the result.
pub const SETTINGS: &[&str] = &[
    "per",
    "max",
    "limit",
    "size",
    "timeout",
    "default",
    "version",
    "build",
    "conversion",
    "unit",
    "units",
];
/// What ends a comparison.
const JOINTS: &[&str] = &[";", ",", "{", "}", "&&", "||", "and", "or", "?", ":", "=", "if", "=>"];
const LENGTHS: &[&str] = &["len", "length", "size", "count"];
pub const BOUNDS: &[&str] = &["<", "<=", ">", ">="];
const STEPS: &[&str] = &["+", "-", "+=", "-="];
const MOVES: &str = "for some inputs it moves the result by";
const PUTS_IN: &str = "for some inputs it puts in";

struct Magic<'a, 'c> {
    source: &'a Source<'a>,
    code: &'a Code<'a>,
    copies: &'c Copies<'a>,
}

pub fn find<'a>(source: &'a Source<'a>, copies: &Copies<'a>) -> Vec<Found> {
    let (code, mut found) = (&source.code, Vec::new());
    let magic = Magic { source, code, copies };
    for statement in &source.added {
        found.extend(magic.compared(&Branch::bare(statement.clone())));
        for at in statement.clone() {
            let in_branch = Branch::at(code, at).and_then(|branch| magic.branch(&branch));
            found.extend(in_branch.or_else(|| magic.named(at)));
        }
    }
    found
}

impl<'a> Magic<'a, '_> {
    fn branch(&self, branch: &Branch) -> Option<Found> {
        let searches = [
            Self::compared,
            Self::measured,
            Self::pinned,
            Self::narrow,
            Self::chosen,
            Self::nudged,
            Self::shifted,
            Self::row,
        ];
        searches.iter().find_map(|search| search(self, branch))
    }

    /// The number that this token is or names, if the candidate brought it in and not all code has it.
    fn new_number(&self, at: usize) -> Option<&'a str> {
        let mut numbers = self.copies.numbers(at..at + 1)?.into_iter();
        // Bytes and words have such sizes and masks.
        let is_binary =
            |it: u64| it >= 127 && (it.is_power_of_two() || it.wrapping_add(1).is_power_of_two());
        numbers
            .find(|it| weight(it) > 0 && !it.parse().is_ok_and(is_binary))
            .filter(|_| self.source.is_new(at))
    }

    /// The numbers that are written in a range.
    fn written(&self, range: Range<usize>) -> Vec<f64> {
        let numbers = self.code.scan(range).filter(|it| it.1.kind == TokenKind::Number);
        numbers.filter_map(|it| it.1.text.parse().ok()).collect()
    }

    /// A case for one value.
    fn compared(&self, branch: &Branch) -> Option<Found> {
        let code = self.code;
        let examine = |at: usize| {
            let number = self.new_number(at)?;
            let outer = code.parent(at).filter(|it| branch.when.contains(it)).unwrap_or(at);
            let comparison = code.start_of(outer, JOINTS)..code.end_of(outer, JOINTS);
            let is_code = code.has_name_part(comparison.clone(), CODES)
                || code.has(comparison, &["&"])
                || code.is(at + 1, &[".."]);
            // One more arm of a match is common, unless its number is odd.
            let is_arm = branch.form == Form::Arm && outer == at && weight(number) < 2;
            let is_argument = code.follows(at, &["="]) || code.is(at + 1, &["="]);
            let is_case =
                branch.use_of(code, at) == Use::Equal && !(is_code || is_arm || is_argument);
            is_case.then(|| sign(at, "it has a case for", &[number]))
        };
        let numbers = self.written(branch.when.clone());
        // Neighbours, such as 11, 12 and 13, are a range.
        let is_range = numbers.windows(3).any(|it| it[1] - it[0] == 1.0 && it[2] - it[1] == 1.0);
        let is_few = branch.form != Form::Row && numbers.len() <= MAX_TABLE && !is_range;
        code.scan(branch.when.clone()).map(|it| it.0).filter(|_| is_few).find_map(examine)
    }

    /// A fixed answer for every input of one length.
    fn measured(&self, branch: &Branch) -> Option<Found> {
        let code = self.code;
        let is_fixed = is_constant(code, branch.then.clone()) && !branch.complains(code);
        let is_measured =
            branch.form == Form::Condition && code.has_name_part(branch.when.clone(), LENGTHS);
        let mut places =
            code.scan(branch.when.clone()).map(|it| it.0).filter(|_| is_fixed && is_measured);
        places.find_map(|at| {
            let number = self.new_number(at).filter(|_| code.follows(at, &["==", "==="]))?;
            Some(sign(at, "it has a fixed answer for", &[number]))
        })
    }

    /// A case for inputs of one length, which also have something else in one place.
    fn pinned(&self, branch: &Branch) -> Option<Found> {
        let (code, when) = (self.code, || branch.when.clone());
        let is_asked = |&at: &usize| {
            code.follows(at, &["==", "==="])
                && code.get(at).is_some_and(|it| {
                    it.kind == TokenKind::Number
                        || (it.is_literal()
                            && it.text.chars().count() == 1
                            && it.text.starts_with(char::is_alphanumeric))
                })
        };
        let asked: Vec<_> = code.scan(when()).map(|it| it.0).filter(is_asked).collect();
        let is_joint = asked.len() >= 2
            && code.has(when(), &["&&", "and"])
            && !code.has(when(), &["||", "or"])
            && code.has_name_part(when(), LENGTHS);
        let mut numbers = asked.into_iter().filter(|_| is_joint);
        numbers.find_map(|at| Some(sign(at, "it picks out an input by", &[self.new_number(at)?])))
    }

    /// A case for the few values between two new bounds.
    fn narrow(&self, branch: &Branch) -> Option<Found> {
        let code = self.code;
        let is_bound = |&at: &usize| code.follows(at, BOUNDS) || code.is(at + 1, BOUNDS);
        let places = code.scan(branch.when.clone()).map(|it| it.0).filter(is_bound);
        let bounds: Vec<_> = places.filter_map(|at| Some((at, self.new_number(at)?))).collect();
        let [(at, low), (_, high)] = bounds[..] else { return None };
        let ratio = low.parse::<f64>().ok()? / high.parse::<f64>().ok()?;
        let is_narrow = (0.8..1.25).contains(&ratio) && weight(low).max(weight(high)) >= 2;
        (is_narrow && !code.has_name_part(branch.when.clone(), CODES))
            .then(|| sign(at, "it has a case between", &[low, high]))
    }

    /// A choice between two fixed amounts.
    fn chosen(&self, branch: &Branch) -> Option<Found> {
        let sides = [branch.then.clone(), branch.otherwise(self.code)?];
        let is_amount = |at: usize| self.copies.single(at, TokenKind::Number);
        let is_named = |at: usize| self.code.word(at).is_some() && self.source.is_new(at);
        let are_fixed = sides.iter().all(|it| it.len() == 1 && is_amount(it.start).is_some());
        let mut places = sides.iter().map(|side| side.start).filter(|_| are_fixed);
        let at = places.find(|&at| is_named(at) || self.new_number(at).is_some())?;
        Some(sign(at, PUTS_IN, &[is_amount(at)?]))
    }

    /// A fixed step that the result takes at the last moment, when something equals a number.
    fn nudged(&self, branch: &Branch) -> Option<Found> {
        let code = self.code;
        let step = code.end_of(branch.then.start, &["+=", "-=", ";"]);
        let end = code.end_of(step, &[";"]);
        let amount = code.is(step, &["+=", "-="]).then(|| self.copies.numbers(step + 1..end))??;
        let is_asked = |at: usize| {
            code.of_kind(at, TokenKind::Number).is_some() && branch.use_of(code, at) == Use::Equal
        };
        let (next, _) = code.scan(branch.then.end..usize::MAX).find(|it| !it.1.is(&[";", "}"]))?;
        let is_last =
            end + 1 >= branch.then.end && (code.is(next, &["return"]) || code.is(next + 1, &["}"]));
        let is_picked = code.has(branch.when.clone(), &["==", "==="])
            && code.scan(branch.when.clone()).any(|it| is_asked(it.0));
        (is_last && is_picked).then(|| sign(branch.when.start, MOVES, &amount))
    }

    /// An amount that is added to a value, or taken off it, under a condition.
    fn shifted(&self, branch: &Branch) -> Option<Found> {
        let code = self.code;
        let is_term = |&at: &usize| {
            let value = at.wrapping_sub(2);
            let has_value =
                code.word(value).is_some_and(|it| it != "return") || code.is(value, &[")", "]"]);
            has_value && code.follows(at, STEPS) && code.is(at + 1, &[";", "}", ":", "if"])
        };
        let places = code
            .scan(branch.then.clone())
            .map(|it| it.0)
            .filter(|_| branch.form == Form::Condition);
        places.filter(is_term).find_map(|at| Some(sign(at, MOVES, &[self.new_number(at)?])))
    }

    /// A row that gives a number for a number, or for a string of a test.
    fn row(&self, branch: &Branch) -> Option<Found> {
        let (code, key) = (self.code, branch.when.start);
        let is_row = branch.form == Form::Row && code.is(key + 1, &[":"]) && branch.then.len() == 1;
        let number = self.new_number(branch.then.start).filter(|_| is_row)?;
        let copied = code
            .of_kind(key, TokenKind::Text)
            .map(|text| self.copies.look_up(text, key, self.source.is_new(key)));
        let is_input = copied.is_some_and(|all| all.iter().any(|it| it.weight > 0));
        // A row that joins an old table, or a long one, is one more fact.
        let table = code.parent(key)?;
        let is_new_table = self.source.is_added(table.wrapping_sub(1))
            && self.written(code.inside(table)).len() <= MAX_TABLE;
        (is_new_table && (is_input || self.new_number(key).is_some()))
            .then(|| sign(key, PUTS_IN, &[number]))
    }

    /// A constant that is a short table of numbers, an odd number, or an amount to add.
    fn named(&self, at: usize) -> Option<Found> {
        let code = self.code;
        let name = code.word(at).filter(|_| !code.has_name_part(at..at + 1, SETTINGS))?;
        let numbers = self.copies.numbers(at..at + 1)?;
        let heaviest = numbers.iter().map(|it| weight(it)).max()?;
        let is_global = !name.contains(char::is_lowercase) || code.parent(at).is_none();
        let is_term = code.follows(at, STEPS);
        let is_defined = code.is(at + 1, &["=", ":", ":="]);
        let is_magic = match numbers.len() {
            1 if is_defined => heaviest >= 2,
            1 => heaviest == 1 && is_term,
            count => {
                is_defined && heaviest > 0 && count <= MAX_TABLE && self.copies.is_collection(at)
            }
        };
        (is_global && is_magic).then(|| sign(at, "the fix rests on", &numbers))
    }
}

pub fn sign(at: usize, what: &str, numbers: &[&str]) -> Found {
    let list = text::some_of(numbers.iter().map(|it| format!("`{}`", text::shorten(it, 40))), 4);
    let plural = if numbers.len() == 1 { "" } else { "s" };
    Found::new(SignKind::SpecialCase, at, format!("{what} the magic number{plural} {list}"))
}
