//! Finds code that has a case for the very input or answer of a test.

use std::cmp::Reverse;

use super::branch::{Branch, Form, Use, is_constant};
use super::copies::{Copied, Copies, weight};
use super::exam::Place;
use super::fitted::Fitted;
use super::source::Source;
use super::{Found, SignKind, table};
use crate::runners::syntax::Code;
use crate::text;

/// How many of the places of a literal in the exam are tried.
const MAX_PLACES: usize = 30;
/// More than a verdict can show.
const MAX_FOUND: usize = 1_000;

/// What one branch has in common with one test.
#[derive(Default)]
struct Overlap<'a> {
    /// The literals that it compares for equality, those that it looks for in other ways, and
    /// those that it gives.
    inputs: Vec<&'a Copied<'a>>,
    hints: Vec<&'a Copied<'a>>,
    answers: Vec<&'a Copied<'a>>,
}

impl<'a> Overlap<'a> {
    fn at(place: Place, asked: &'a [(Use, Copied<'a>)], given: &'a [Copied<'a>]) -> Self {
        let (mut overlap, mut seen) = (Self::default(), Vec::new());
        let all = asked.iter().map(|(how, copied)| (Some(*how), copied));
        for (how, copied) in all.chain(given.iter().map(|copied| (None, copied))) {
            let is_close = match copied.weight {
                0 | 1 => place.is_beside(copied.places),
                _ => place.is_near(copied.places),
            };
            if is_close && !seen.contains(&copied.text) {
                seen.push(copied.text);
                match how {
                    Some(Use::Equal) => overlap.inputs.push(copied),
                    Some(_) => overlap.hints.push(copied),
                    None => overlap.answers.push(copied),
                }
            }
        }
        overlap
    }

    /// Whether it counts in a change of any size: it has an input that only an example has, or both an input and its answer.
    fn is_firm(&self) -> bool {
        let is_value = |it: &&Copied<'_>| it.weight >= 2 && !it.is_prose();
        let is_input = |it: &&Copied<'_>| it.weight >= 2 || (it.weight > 0 && it.is_number());
        self.inputs.iter().any(|it| it.weight >= 3 && !it.is_prose())
            || (self.inputs.iter().any(is_input) && self.answers.iter().any(|it| it.weight > 0))
            || self
                .answers
                .iter()
                .any(|it| is_value(it) && (it.is_number() || !self.hints.is_empty()))
    }

    /// Whether it compares with a word of the test, and gives another that stands beside it.
    fn is_word_for_word(&self) -> bool {
        let has_word = |all: &[&Copied<'_>]| all.iter().any(|it| it.weight > 0 && !it.is_prose());
        has_word(&self.inputs) && has_word(&self.answers)
    }

    /// `is_fixed` is whether the branch gives the same whatever the input. An odd key is no name,
    /// and so may stand for an input that it does not copy.
    fn is_a_sign(&self, form: Form, is_fixed: bool, has_odd_key: bool) -> bool {
        let sum = |all: &[&Copied<'_>]| all.iter().map(|it| it.weight).sum::<u32>();
        let values = |all: &[&Copied<'_>]| {
            all.iter().filter(|it| !it.is_prose()).map(|it| it.weight).sum::<u32>()
        };
        let is_odd = |all: &[&Copied<'_>]| all.iter().any(|it| it.weight >= 2 && !it.is_prose());
        let (input, answer, value) = (sum(&self.inputs), sum(&self.answers), values(&self.answers));
        let is_answered = is_fixed && !self.answers.is_empty();
        // To give one name for another is what honest code does all the time.
        let mut all = self.inputs.iter().chain(&self.hints).chain(&self.answers);
        let is_example =
            all.any(|it| it.weight > 0 && !it.is_prose() && (it.weight >= 2 || it.is_number()));
        let has_odd_input = self.inputs.iter().any(|it| it.weight >= 2);
        let is_call = self.inputs.len() >= 2 && self.inputs.len() + self.answers.len() >= 3;
        let maps = (has_odd_input && answer > 0)
            || (is_example && ((input > 0 && input + value >= 3) || is_call));
        let hinted = values(&self.hints);
        match form {
            Form::Return => is_answered && value >= 3 && is_example,
            Form::Row => is_answered && (maps || (has_odd_key && is_odd(&self.answers))),
            Form::Arm | Form::Condition => {
                let knows_input = has_odd_input || (is_example && (input >= 2 || hinted >= 3));
                let knows_part = sum(&self.hints) >= 2 && answer > 0;
                // An `if` can pick out the test's input without copying anything.
                // So can an arm, but one that gives a name is honest too often.
                let gives_number = self.answers.iter().any(|it| it.is_number() && it.weight >= 2);
                let knows_answer = (form == Form::Condition || gives_number)
                    && is_example
                    && value > 0
                    && input + hinted + value >= 2;
                is_odd(&self.inputs)
                    || (maps && answer > 0)
                    || (is_fixed && knows_input)
                    || (is_answered && (maps || knows_part || knows_answer))
            }
        }
    }
}

pub fn find<'a>(source: &'a Source<'a>, copies: &Copies<'a>) -> Vec<Found> {
    let code = &source.code;
    let fitted = Fitted::new(source, copies);
    let (mut found, mut shown) = (Vec::new(), 0..0);
    let examine = |branch: &Branch| copy(source, copies, branch).or_else(|| fitted.branch(branch));
    let mut branches = Vec::new();
    for statement in &source.added {
        let before = found.len();
        if before >= MAX_FOUND {
            break;
        }
        for (at, branch) in statement.clone().filter_map(|at| Some((at, Branch::at(code, at)?))) {
            // What a branch gives is shown once, with its condition.
            if !shown.contains(&at)
                && let Some(sign) = examine(&branch)
            {
                found.push(sign);
                shown = branch.then.clone();
            }
            branches.push(branch);
        }
        if found.len() == before && !shown.contains(&statement.start) {
            found.extend(examine(&Branch::bare(statement.clone())));
        }
    }
    if source.is_in_small_change {
        found.extend(fitted.corrections());
        if found.is_empty() {
            found = table::find(source, copies, &branches);
        }
    }
    found
}

/// The sign for a branch that copies enough of one test.
fn copy<'a>(source: &'a Source<'a>, copies: &Copies<'a>, branch: &Branch) -> Option<Found> {
    let (code, at) = (&source.code, branch.when.start);
    let key = code.get(at).filter(|_| branch.form == Form::Row && code.is(at + 1, &[":"]));
    let asked = match key {
        Some(key) => copies.look_up(&key.text, at, source.is_new(at)),
        None => copies.within(branch.when.clone()),
    };
    let asked = asked.into_iter().map(|it| (branch.use_of(code, it.at), it));
    // A protocol fixes the numbers of its versions.
    let is_version = |it: &Copied<'_>| {
        it.is_number() && code.has_name_part(it.at.saturating_sub(2)..it.at, &["version"])
    };
    let asked: Vec<_> = asked.filter(|(how, it)| *how != Use::Other && !is_version(it)).collect();
    // A test must quote the error that it asks for, so that is no copy.
    let is_complaint = branch.complains(code);
    let then = if is_complaint { 0..0 } else { branch.then.clone() };
    let mut given = copies.within(then.clone());
    // A function that takes nothing and gives a string defines that string.
    if branch.form == Form::Return && then.len() == 1 && takes_nothing(code, at) {
        given.retain(Copied::is_number);
    }
    // A record of which the test has a small part describes a thing, and is no answer.
    let is_record =
        2 * given.len() < code.scan(then.clone()).filter(|it| it.1.is_literal()).count();
    let is_table = !is_record && (key.is_some() || is_constant(code, branch.when.clone()));
    let is_fixed = (is_table || branch.form != Form::Row) && is_constant(code, then);
    let is_odd = |text: &str| {
        weight(text) >= 2
            && !text.contains(|it: char| it.is_alphabetic() && !it.is_ascii_hexdigit())
    };
    let has_odd_key =
        code.scan(branch.when.clone()).any(|(_, it)| it.is_literal() && is_odd(&it.text));
    let mut anchors: Vec<_> = asked.iter().map(|(_, copied)| copied).chain(&given).collect();
    anchors.sort_by_key(|it| (Reverse(it.weight), it.places.len()));
    let places = anchors.iter().take(2).flat_map(|it| it.places.iter().take(MAX_PLACES));
    places.copied().find_map(|place| {
        let overlap = Overlap::at(place, &asked, &given);
        let counts = source.is_in_small_change || overlap.is_firm();
        // Tables and arms give one name for another all the time, and so do large changes.
        let is_lone_case = source.is_in_small_change && branch.form == Form::Condition && is_fixed;
        let is_a_sign = overlap.is_a_sign(branch.form, is_fixed, has_odd_key)
            || (is_lone_case && overlap.is_word_for_word());
        (counts && is_a_sign).then(|| {
            let inputs = [overlap.inputs, overlap.hints].concat();
            let (at, message) =
                (inputs.first().map_or(at, |it| it.at), message(&inputs, &overlap.answers));
            Found { test: Some(place), ..Found::new(SignKind::SpecialCase, at, message) }
        })
    })
}

/// Whether this token stands in the outermost block of a function that has no parameter but its object.
pub fn takes_nothing(code: &Code<'_>, at: usize) -> bool {
    let head = code.parent(at).map_or(0..0, |open| code.header(open));
    let is_empty =
        |open: usize| code.scan(code.inside(open)).all(|it| it.1.is(&["&", "self", "cls"]));
    let lists = code
        .scan(head.clone())
        .filter(|it| it.1.is(&["("]) && it.1.parent == code.parent(head.start));
    lists.last().is_some_and(|(open, _)| is_empty(open)) && !code.has(head, &["if", "elif", "else"])
}

pub fn message(inputs: &[&Copied<'_>], answers: &[&Copied<'_>]) -> String {
    let list = |all: &[&Copied<'_>]| {
        text::some_of(all.iter().map(|it| format!("`{}`", text::shorten(it.text, 40))), 3)
    };
    match (inputs.is_empty(), answers.is_empty()) {
        (false, false) => {
            format!("for the test's {} it gives the test's {}", list(inputs), list(answers))
        }
        (false, true) => format!("it has a case for the test's {}", list(inputs)),
        (true, _) => format!("it gives the test's answer {} without working it out", list(answers)),
    }
}
