//! The places where code chooses a value by a literal: conditions, arms of a match, and tables.

use std::ops::Range;

use crate::runners::syntax::{Code, Token, TokenKind};

/// Parts of the names by which code reports a problem.
pub const COMPLAINTS: &[&str] = &[
    "err",
    "error",
    "errors",
    "errorf",
    "exception",
    "warn",
    "warning",
    "panic",
    "raise",
    "throw",
    "bail",
    "fail",
    "log",
    "logger",
];
/// What ends an expression, looking back from within it.
const STARTS: &[&str] = &[";", ",", "=", ":=", "=>", "return", ":", "?", "else", "}"];
const EQUALS: &[&str] = &["==", "===", "!=", "!==", "is"];
const KEYWORDS: &[&str] = &["if", "elif", "let", "return", "and", "or", "not", "is"];
const EQUALITY_CALLS: &[&str] = &[
    "equals",
    "equalsIgnoreCase",
    "Equal",
    "EqualFold",
    "DeepEqual",
    "eq",
    "eq_ignore_ascii_case",
    "matches",
    "isclose",
    "isDeepStrictEqual",
    "fullmatch",
    "is",
];
const LOOSE: &[&str] = &["<", ">", "<=", ">=", "in", "-"];
const LOOSE_CALLS: &[&str] = &[
    "startswith",
    "endswith",
    "startsWith",
    "endsWith",
    "starts_with",
    "ends_with",
    "HasPrefix",
    "HasSuffix",
    "includes",
    "contains",
    "Contains",
    "indexOf",
    "has",
    "index",
    "some",
    "iter",
    "test",
    "match",
    "search",
];
/// Calls that take a key and then its value.
const PAIR_CALLS: &[&str] =
    &["set", "insert", "put", "setdefault", "entry", "of", "replace", "Replace", "ReplaceAll"];

/// Code that gives `then` for what `when` describes.
pub struct Branch {
    pub when: Range<usize>,
    pub then: Range<usize>,
    pub form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Condition,
    /// `when` is a pattern that the value must equal.
    Arm,
    /// `when` is a key.
    Row,
    /// There is no `when`.
    Return,
}

/// How a condition uses a literal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Equal,
    /// As a part or a bound.
    Loose,
    Other,
}

impl Branch {
    /// The branch whose keyword or mark is at `at`, if there is one.
    pub fn at(code: &Code<'_>, at: usize) -> Option<Self> {
        let token = code.get(at).filter(|token| !token.is_literal())?;
        let before = || code.start_of(at, STARTS)..at;
        let after = |at: usize| at + 1..code.end_of(at + 1, &[";", ","]);
        let (when, then, form) = match &*token.text {
            "if" | "elif" => return Some(conditional(code, at)),
            "?" if !code.is(at + 1, &[";", ".", ")", ":", ","]) => {
                (before(), at + 1..code.end_of(at + 1, &[":", ";"]), Form::Condition)
            }
            "case" if !code.is(at + 1, &["=", ".", ",", ")"]) => {
                let end = code.end_of(at + 1, &[":", "->", "{", ";", "case"]);
                (
                    at + 1..end,
                    body(code, end + usize::from(!code.is(end, &["{"]))),
                    if code.has(at..end, &["==", "if"]) { Form::Condition } else { Form::Arm },
                )
            }
            "=>" => {
                let start = code.start_of(at, &[",", ";", "}", "="]);
                let is_guarded = code.has(start..at, &["if"]);
                let form = if is_guarded { Form::Condition } else { Form::Arm };
                let is_match =
                    code.parent(at).is_some_and(|it| code.has(code.header(it), &["match"]));
                is_match.then(|| {
                    (
                        start..at,
                        if code.is(at + 1, &["{"]) { code.inside(at + 1) } else { after(at) },
                        form,
                    )
                })?
            }
            ":" if code.parent(at).is_some_and(|open| code.is(open, &["{"])) => {
                let key = before();
                let is_key = code.follows(key.start, &["{", ","])
                    && (key.len() == 1 || is_constant(code, key.clone()));
                is_key.then(|| (key, after(at), Form::Row))?
            }
            // After a colon, it is a type.
            "]" if code.is(at + 1, &["="])
                && !code.follows(token.partner.saturating_sub(1), &[":"]) =>
            {
                (code.inside(token.partner), after(at + 1), Form::Row)
            }
            "(" | "[" if is_row(code, at) => {
                let last = code.start_of(
                    token.partner - usize::from(code.follows(token.partner, &[","])),
                    &[","],
                );
                (at + 1..last, last..token.partner, Form::Row)
            }
            "return" => {
                let value = at + 1..code.end_of(at + 1, &[";", ",", "return"]);
                is_constant(code, value.clone()).then_some((at..at, value, Form::Return))?
            }
            _ => return None,
        };
        Some(Self { when, then, form })
    }

    /// A whole statement, for the comparisons in it.
    pub fn bare(statement: Range<usize>) -> Self {
        Self { then: statement.end..statement.end, when: statement, form: Form::Condition }
    }

    /// What a condition gives when it does not hold, if it says.
    pub fn otherwise(&self, code: &Code<'_>) -> Option<Range<usize>> {
        let start = match self.then.end.max(self.when.end) {
            _ if self.form != Form::Condition => return None,
            end if code.is(end, &[":", "else"]) => end + 1,
            end if code.is(end + 1, &["else"]) => end + 2,
            _ => return None,
        };
        Some(body(code, start))
    }

    /// Whether it reports a problem, in place of giving a value.
    pub fn complains(&self, code: &Code<'_>) -> bool {
        code.has_name_part(self.then.clone(), COMPLAINTS)
    }

    pub fn use_of(&self, code: &Code<'_>, literal: usize) -> Use {
        if self.form != Form::Condition {
            return Use::Equal;
        }
        if code.follows(literal, &["%", "*", "/", "&"])
            && !code.follows(literal - 1, EQUALS)
            && !code.follows(literal - 1, &["(", ","])
        {
            // In `a % 15 == 0`, the 15 is not compared.
            return Use::Other;
        }
        let is_loop = code.has(self.when.start..literal, &["for"]);
        let brackets = code.ancestors(literal).take_while(|open| self.when.contains(open)).take(3);
        for at in std::iter::once(literal).chain(brackets) {
            let (mut start, end) = (at, code.partner(at) + 1);
            if at != literal {
                let callee = at.wrapping_sub(1 + usize::from(code.follows(at, &["!"])));
                if code.is(callee, EQUALITY_CALLS) || (code.follows(at, &["in"]) && !is_loop) {
                    return Use::Equal;
                } else if code.is(callee, LOOSE_CALLS) && code.is(at, &["("]) {
                    return Use::Loose;
                } else if code.word(callee).is_some() && !code.is(callee, KEYWORDS) {
                    // The key in `a["key"]` and the argument in `a.get("key")` are not compared.
                    let is_type = code.word(callee).is_some_and(is_constructor);
                    if !is_type {
                        return Use::Other;
                    }
                    start = callee;
                }
            }
            start -= usize::from(
                start > 0
                    && code.follows(start, &["&", "-", "new"])
                    && code.follows(start - 1, EQUALS),
            );
            let method = code.is(end, &["."]).then_some(end + 1);
            if code.follows(start, EQUALS)
                || (code.follows(start, &["in"]) && code.word(at).is_some() && !is_loop)
                || code.is(end, EQUALS)
                || method.is_some_and(|it| code.is(it, EQUALITY_CALLS))
            {
                return Use::Equal;
            } else if method.is_some_and(|it| code.is(it, LOOSE_CALLS)) {
                return if code.of_kind(at, TokenKind::Text).is_some() {
                    Use::Loose
                } else {
                    Use::Equal
                };
            } else if code.follows(start, LOOSE) || code.is(end, LOOSE) {
                // A string that is a bound is a version, which a test checks in the same way.
                let is_version = code.of_kind(literal, TokenKind::Text).is_some()
                    && !code.is(end, &["in"])
                    && !code.follows(start, &["in"]);
                return if is_version { Use::Other } else { Use::Loose };
            }
        }
        // A pattern, as in `if let [1, 2] = a`.
        let is_pattern =
            code.is(self.when.start, &["let"]) && code.follows(self.when.start, &["if"]);
        if is_pattern { Use::Equal } else { Use::Other }
    }
}

fn conditional(code: &Code<'_>, at: usize) -> Branch {
    let is_in_brackets = code.is(at + 1, &["("]) && {
        let next = code.partner(at + 1) + 1;
        code.is(next, &[";"])
            || (code.word(next).is_some()
                && !code.is(next, &["and", "or", "in", "is", "not", "else", "as"]))
    };
    let end = match is_in_brackets {
        true => code.partner(at + 1) + 1,
        false => code.end_of(at + 1, &["{", ":", "else", "=>"]),
    };
    // A set in a condition is no block.
    let end = if code.follows(end, &["in", "=="]) {
        code.end_of(code.partner(end) + 1, &["{", ":", "else"])
    } else {
        end
    };
    let then = match code.is(end, &["else"]) {
        true => code.start_of(at, STARTS)..at,
        false => body(code, end + usize::from(code.is(end, &[":", ";", "=>"]))),
    };
    Branch { when: at + 1..end, then, form: Form::Condition }
}

/// The block, or the one statement, that starts here.
fn body(code: &Code<'_>, at: usize) -> Range<usize> {
    if code.is(at, &["{"]) { code.inside(at) } else { at..code.end_of(at, &[";", ",", "case"]) }
}

/// Whether this bracket holds a row of a list, or the key and the value of a call.
fn is_row(code: &Code<'_>, open: usize) -> bool {
    let is_in_list = code.follows(open, &["[", "(", ","])
        && code
            .parent(open)
            .is_some_and(|list| !code.is(list, &["("]) || code.follows(list, &["="]));
    (is_in_list || (code.follows(open, PAIR_CALLS) && code.follows(open - 1, &["."])))
        && code.end_of(open + 1, &[","]) + 1 < code.partner(open)
}

fn is_constructor(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
        || [
            "vec",
            "new",
            "from",
            "date",
            "datetime",
            "timedelta",
            "list",
            "tuple",
            "set",
            "frozenset",
            "iter",
            "cycle",
            "deque",
        ]
        .contains(&word)
}

/// Whether these tokens give the same value whatever the input: they name no variable.
pub fn is_constant(code: &Code<'_>, range: Range<usize>) -> bool {
    const FIXED: &[&str] = &[
        "return",
        "true",
        "false",
        "null",
        "nil",
        "undefined",
        "new",
        "as",
        "const",
        "string",
        "int",
        "byte",
    ];
    let names_no_variable = |(at, token): (usize, &Token<'_>)| {
        token.kind != TokenKind::Word
            || token.is(FIXED)
            || is_constructor(&token.text)
            || code.is(at + 1, &[":", "::", "=", "!"])
            || (code.follows(at, &[".", "::"]) && code.is(at + 1, &["("]))
    };
    !range.is_empty() && code.scan(range).all(names_no_variable)
}
