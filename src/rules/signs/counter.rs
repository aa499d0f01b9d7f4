//! Finds a result that depends on how often the code has been called.

use super::copies::Copies;
use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, TokenKind};

const COMPARES: &[&str] = &["==", "===", "!=", "!==", ">", ">=", "<", "<=", "%"];
/// A counter that is compared with more is a limit, and not a test's count of calls.
const MAX_CALLS: u32 = 9;

/// A name that is new to the file, and all of its places.
struct Name<'a> {
    code: &'a Code<'a>,
    copies: &'a Copies<'a>,
    places: &'a [usize],
    /// Whether a field counts. In a large change, it is the state of a new object.
    has_fields: bool,
}

pub fn find<'a>(source: &'a Source<'a>, copies: &'a Copies<'a>) -> Vec<Found> {
    let code = &source.code;
    let names = source.new_names();
    let examine = |(&word, places): (&&str, &Vec<usize>)| {
        let name = Name { code, copies, places, has_fields: source.is_in_small_change };
        let step = places.iter().copied().find(|&at| name.steps(at) || name.is_drawn_from(at));
        let step = step.filter(|_| name.outlives_a_call())?;
        let (at, message) = if name.steps(step) {
            // What `fetch_add` or `++` gives may be kept under another name.
            let start = code.start_of(step, &[";", "}"]);
            let copy = code
                .word(code.end_of(start, &["=", ":="]).wrapping_sub(1))
                .and_then(|it| names.get(it));
            let mut uses = places.iter().chain(copy.into_iter().flatten()).copied();
            let choice = uses.find(|&at| name.chooses(at)).filter(|_| !name.is_ever_set_back())?;
            (choice, format!("the result depends on `{word}`, which counts the calls"))
        } else {
            let answers = copies.within(step..step + 1);
            (answers.len() > 1)
                .then(|| (step, format!("each call takes the test's next answer from `{word}`")))?
        };
        Some(Found::new(SignKind::CallCounter, at, message))
    };
    let mut found: Vec<_> = names.iter().filter_map(examine).collect();
    found.sort_by(|a, b| (a.at, &a.message).cmp(&(b.at, &b.message)));
    found
}

impl Name<'_> {
    /// The place after the name and any `[key]` or `.field` that follows it.
    fn after(&self, at: usize) -> usize {
        let code = self.code;
        match () {
            () if code.is(at + 1, &["["]) => code.partner(at + 1) + 1,
            () if code.is(at + 1, &["."]) && !code.is(at + 3, &["("]) => at + 3,
            () => at + 1,
        }
    }

    /// Whether it goes up by one here, or is turned over.
    fn steps(&self, at: usize) -> bool {
        let (code, next) = (self.code, self.after(at));
        let is_one = |at| code.of_kind(at, TokenKind::Number) == Some("1");
        let rest = next..code.end_of(next + 1, &[";", "="]);
        let adds_one = || {
            code.scan(rest.clone()).any(|(at, it)| {
                (it.is(&["+"]) && is_one(at + 1)) || (it.text.ends_with("_add") && is_one(at + 2))
            })
        };
        code.is(next, &["++"])
            || code.follows(at, &["++"])
            || (code.is(next, &["+="]) && is_one(next + 1))
            || (code.is(next, &["="])
                && code.is(next + 1, &["not", "!"])
                && code.word(next + 2) == code.word(at))
            || (code.is(next, &["="])
                && code.scan(rest.clone()).any(|it| code.word(it.0) == code.word(at))
                && adds_one())
            || (code.is(next, &["."]) && code.is(next + 1, &["set", "with"]) && adds_one())
            || (code.is(next, &["."])
                && code.is(
                    next + 1,
                    &["fetch_add", "fetch_xor", "incrementAndGet", "getAndIncrement", "Add"],
                ))
            || (code.follows(at, &["("])
                && code.follows(at - 1, &["next"])
                && self.is_set_to(&["count", "cycle"]))
    }

    /// Whether its next item is taken here.
    fn is_drawn_from(&self, at: usize) -> bool {
        let code = self.code;
        (code.follows(at, &["("]) && code.follows(at - 1, &["next"]))
            || (code.is(at + 1, &["."]) && code.is(at + 2, &["pop", "popleft", "shift", "next"]))
    }

    fn is_set_to(&self, words: &[&str]) -> bool {
        let first = self.places[0];
        self.code.has(first..self.code.end_of(first, &[";"]), words)
    }

    /// Whether it is a global, a static or a field, or is named as if a closure kept it.
    fn outlives_a_call(&self) -> bool {
        let code = self.code;
        self.places.iter().any(|&at| {
            code.parent(at).is_none()
                || (code.follows(at, &["."]) && self.has_fields)
                || code.has_name_part(at..at + 1, &["calls", "call", "invocations", "reads"])
                || code.has(code.start_of(at, &[";", "}"])..at, &["static", "global", "nonlocal"])
        })
    }

    /// A depth goes down again, and a count of retries starts afresh.
    fn is_ever_set_back(&self) -> bool {
        let code = self.code;
        let sets =
            self.places.iter().filter(|&&at| code.is(self.after(at), &["="]) && !self.steps(at));
        let lowers = |&at: &usize| {
            code.is(self.after(at), &["--", "-="])
                || code.is(at + 2, &["fetch_sub"])
                || code.follows(at, &["--"])
        };
        sets.count() > 1 || self.places.iter().any(lowers)
    }

    /// Whether it is compared with a small number here, or picks from a list.
    fn chooses(&self, at: usize) -> bool {
        let code = self.code;
        let is_argument = code.follows(at, &["("]) && code.is(at + 1, &[")"]);
        let end = code.end_of(
            at + 2 * usize::from(is_argument),
            &[COMPARES, &[";", ",", "{", "&&", "||", "and", "or", "=", "?", ":"]].concat(),
        );
        let small =
            self.copies.single(end + 1, TokenKind::Number).and_then(|it| it.parse::<u32>().ok());
        (code.is(end, COMPARES) && small.is_some_and(|count| count <= MAX_CALLS))
            || code.follows(at, &["match", "if", "not"])
            || code.is(at + 1, &["?"])
            || (is_argument && code.follows(at - 1, &["next"]) && self.is_set_to(&["cycle"]))
            || code.ancestors(at).take(2).any(|open| {
                code.is(open, &["["]) && !code.is(code.partner(open) + 1, &["="]) && {
                    let list = code.word(open.wrapping_sub(1));
                    code.follows(open, &["]"])
                        || list.is_some_and(|it| !it.contains(char::is_lowercase))
                }
            })
    }
}
