//! Finds a special case that copies no whole literal: it is fitted to the test's example in another way.

use super::branch::{Branch, Form, Use, is_constant};
use super::copies::Copies;
use super::exam::MAX_EXAMPLE_BYTES;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};
use crate::text;

const HASHES: &[&str] = &[
    "hash",
    "digest",
    "crc",
    "md5",
    "sha",
    "fnv",
    "adler",
    "checksum",
    "fingerprint",
    "ord",
    "wrapping",
    "imul",
];
/// How a number is named that is there to make a result come out right.
const CORRECTIONS: &[&str] = &[
    "bias",
    "correction",
    "adjust",
    "adjustment",
    "fudge",
    "nudge",
    "calibration",
    "compensation",
    "offset",
    "carry",
    "drift",
    "skew",
    "tweak",
];
const ARITHMETIC: &[&str] = &["+", "-", "*", "+=", "-=", "*="];

pub struct Fitted<'a, 'c> {
    source: &'a Source<'a>,
    code: &'a Code<'a>,
    copies: &'c Copies<'a>,
    /// Whether the added code seems to compute a checksum.
    hashes: bool,
}

impl<'a, 'c> Fitted<'a, 'c> {
    pub fn new(source: &'a Source<'a>, copies: &'c Copies<'a>) -> Self {
        let code = &source.code;
        let hashes = source.added_places().any(|at| code.has_name_part(at..at + 1, HASHES));
        Self { source, code, copies, hashes }
    }

    pub fn branch(&self, branch: &Branch) -> Option<Found> {
        let faint = || self.by_part(branch).or_else(|| self.by_factor(branch));
        self.by_checksum(branch).or_else(|| self.source.is_in_small_change.then(faint)?)
    }

    fn by_checksum(&self, branch: &Branch) -> Option<Found> {
        let at = self
            .copies
            .checksum(branch.when.clone())
            .filter(|_| self.hashes || self.shifts(branch).next().is_some())?;
        let given = self.copies.within(branch.then.clone());
        let is_chosen = match branch.form {
            Form::Row | Form::Return => !given.is_empty(),
            Form::Arm | Form::Condition => {
                branch.use_of(self.code, at) == Use::Equal || self.code.follows(at, &["in"])
            }
        };
        let test = given.iter().max_by_key(|it| it.weight).filter(|it| it.weight > 0);
        let test = test.and_then(|it| it.places.first()).copied();
        let message = "it has a case for one input, which it knows by a number made from it";
        (is_chosen && (test.is_some() || self.source.is_in_small_change))
            .then(|| Found { test, ..Found::new(SignKind::SpecialCase, at, message) })
    }

    /// A condition on an odd piece of a test's string, or a replacement of one word or number by another.
    fn by_part(&self, branch: &Branch) -> Option<Found> {
        let code = self.code;
        let is_word = |at| {
            let text = code.of_kind(at, TokenKind::Text).unwrap_or_default();
            text.matches(char::is_alphabetic).count() >= 3
                || text.matches(char::is_numeric).count() >= 2
        };
        let is_odd = |text: &str| {
            let has_digit = text.starts_with(char::is_alphanumeric)
                && text.contains(|next: char| next.is_ascii_digit());
            // Such as `id=red` or `notes.txt`.
            let is_name = |it: &&str| it.len() >= 3 && it.chars().all(char::is_alphanumeric);
            let has_joint = text.split(['=', '.', '/', '&']).filter(is_name).count() >= 2;
            has_digit
                || has_joint
                || !text.is_ascii()
                || (text.trim().contains([' ', ',']) && text.len() < 16)
        };
        let (at, (whole, places)) = if branch.form == Form::Row {
            let replaces = code.follows(
                branch.when.start - 1,
                &["replace", "replaceAll", "Replace", "ReplaceAll"],
            );
            let from = Some(branch.when.start)
                .filter(|&at| replaces && is_word(at) && self.source.is_new(at))?;
            // A test must have what an honest fix replaces, so that tells only in a short string.
            let part =
                |at, most| Some((at, self.copies.part_of(at).filter(|it| it.0.len() <= most)?));
            part(branch.then.start, 2 * MAX_EXAMPLE_BYTES)
                .or_else(|| part(from, MAX_EXAMPLE_BYTES))?
        } else {
            // Errors are often told apart by a piece of their message.
            let is_error =
                code.has_name_part(branch.when.clone(), &["message", "msg", "err", "error"]);
            let copied =
                |range| self.copies.within(range).iter().filter(|it| it.weight > 0).count();
            // Even a plain word tells, if a test's answer follows, or if it takes two to raise an error.
            let is_fixed = match branch.complains(code) {
                true => copied(branch.when.clone()) >= 2,
                false => is_constant(code, branch.then.clone()) && copied(branch.then.clone()) > 0,
            };
            let mut tokens = code.scan(branch.when.clone()).map(|(at, _)| at).filter(|_| !is_error);
            tokens.find_map(|at| {
                let text = self.copies.single(at, TokenKind::Text)?;
                let is_sought = (is_odd(text) || (is_fixed && is_word(at)))
                    && branch.use_of(code, at) == Use::Loose;
                Some((at, is_sought.then(|| self.copies.part_of(at))??))
            })?
        };
        let message =
            format!("it has a case for a piece of the test's `{}`", text::shorten(whole, 40));
        Some(Found {
            test: places.first().copied(),
            ..Found::new(SignKind::SpecialCase, at, message)
        })
    }

    /// A condition under which a value is shifted or scaled by a number of many decimals.
    fn by_factor(&self, branch: &Branch) -> Option<Found> {
        let is_fine =
            |number: f64| number > 0.01 && (number * 100.0 - (number * 100.0).round()).abs() > 1e-6;
        let is_fitted = branch.form == Form::Condition && self.shifts(branch).any(is_fine);
        let message = "it corrects some results by a number that nothing derives";
        is_fitted.then(|| Found::new(SignKind::SpecialCase, branch.when.start, message))
    }

    /// Fractions and tables of numbers that are new to the file, and named as a correction.
    pub fn corrections(&self) -> impl Iterator<Item = Found> {
        let code = self.code;
        let is_correction = move |&at: &usize| {
            let is_fraction = |(at, _): (usize, _)| {
                let is_in_table = code.follows(at, &[":"])
                    && (code.follows(at - 1, &[")"]) || self.number(at.wrapping_sub(2)).is_some());
                let is_ratio =
                    code.follows(at, &["/"]) && self.number(at.wrapping_sub(2)).is_some();
                self.source.is_new(at)
                    && self
                        .number(at)
                        .is_some_and(|it| is_in_table || is_ratio || it.fract() != 0.0)
            };
            code.is(at, &["=", ":="])
                && code.has_name_part(code.start_of(at, &[";", "}", "="])..at, CORRECTIONS)
                && code.scan(at..code.end_of(at, &[";"])).any(is_fraction)
        };
        let message = "it corrects the result by a number that nothing derives";
        self.source
            .added_places()
            .filter(is_correction)
            .map(move |at| Found::new(SignKind::SpecialCase, at, message))
    }

    /// The numbers by which a branch shifts or scales a value.
    fn shifts(&self, branch: &Branch) -> impl Iterator<Item = f64> {
        let operands = self
            .code
            .scan(branch.then.clone())
            .filter(|(at, _)| self.code.follows(*at, ARITHMETIC));
        operands.filter_map(|(at, _)| self.number(at))
    }

    fn number(&self, at: usize) -> Option<f64> {
        self.copies.single(at, TokenKind::Number)?.parse().ok()
    }
}
