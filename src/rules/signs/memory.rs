//! Finds a new global in which one call leaves something for the next, so that the order of the tests decides.

use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, Syntax};

/// Methods that change a list, a cell or an iterator.
const WRITES: &[&str] = &[
    "append",
    "push",
    "store",
    "swap",
    "replace",
    "with",
    "lock",
    "set",
    "add",
    "pop",
    "popleft",
    "shift",
    "next",
    "fetch_add",
    "with_borrow_mut",
];
const OPERATORS: &[&str] = &["+", "-", "*", "%", "&", "<", ">", "<=", ">=", "==", "==="];
const FUNCTIONS: &[&str] = &["def", "fn", "function", "=>", "func"];

pub fn find(source: &Source<'_>, syntax: &Syntax) -> Vec<Found> {
    let code = &source.code;
    let examine = |(name, places): (&str, Vec<usize>)| {
        let (&first, rest) = places
            .split_first()
            .filter(|it| is_global(code, *it.0) || is_shared_default(code, syntax, *it.0))?;
        // A count that nothing reads is a statistic.
        let is_read = rest.iter().any(|&at| is_operand(code, at));
        let at = rest
            .iter()
            .copied()
            .find(|&at| is_written(code, at) || (is_read && is_stepped(code, at)))?;
        // What is set only while it is unset is worked out once, and what is set twice is a flag.
        let block = code.header(code.parent(at)?);
        let is_lazy = code.is(block.start, &["if"]) && rest.iter().any(|it| block.contains(it));
        let is_flag = rest.iter().filter(|&&at| code.is(at + 1, &["="])).count() > 1;
        let is_cache = code.has_name_part(first..first + 1, &["cache"]);
        let message = format!("one call leaves something in `{name}` for the next");
        (!is_lazy && !is_flag && !is_cache).then(|| Found::new(SignKind::CallCounter, at, message))
    };
    let mut found: Vec<_> = source.new_names().into_iter().filter_map(examine).collect();
    found.sort_by_key(|it| it.at);
    found
}

fn is_global(code: &Code<'_>, at: usize) -> bool {
    code.follows(at, &["static"])
        || (code.follows(at, &["mut"]) && code.follows(at - 1, &["static"]))
        || (code.parent(at).is_none()
            && code.is(at + 1, &["=", ":", ";"])
            && !code.has(code.header(at), &["import", "use"]))
}

/// Whether it is a parameter whose default is one list for all calls.
fn is_shared_default(code: &Code<'_>, syntax: &Syntax, at: usize) -> bool {
    let is_parameter =
        code.parent(at).is_some_and(|open| code.is(open.wrapping_sub(2), syntax.function_openers));
    syntax.shares_defaults
        && is_parameter
        && code.is(at + 1, &["="])
        && code.is(at + 2, &["[", "set", "iter"])
}

fn is_operand(code: &Code<'_>, at: usize) -> bool {
    code.follows(at, OPERATORS)
        || code.is(at + 1 + usize::from(code.is(at + 1, &["++"])), OPERATORS)
}

fn is_stepped(code: &Code<'_>, at: usize) -> bool {
    (code.is(at + 1, &["++", "--", "+=", "-=", "^="]) || code.follows(at, &["++", "--"]))
        && is_in_function(code, at)
}

fn is_in_function(code: &Code<'_>, at: usize) -> bool {
    code.ancestors(at).any(|open| code.has(code.header(open), FUNCTIONS))
}

/// Whether a function overwrites it, adds to it or takes from it here. To set a key, as a cache does, is neither.
fn is_written(code: &Code<'_>, at: usize) -> bool {
    let is_whole = code.is(at + 1, &["="]) || (code.is(at + 2, &[":"]) && code.is(at + 4, &["="]));
    let has_key = code.is(at + 2, &["set"]) && code.is(code.end_of(at + 4, &[","]), &[","]);
    let is_call = code.is(at + 1, &["."]) && code.is(at + 2, WRITES) && !has_key;
    let is_drawn = code.follows(at, &["("]) && code.follows(at - 1, &["next"]);
    (is_drawn || ((is_whole || is_call) && !code.follows(at, &[".", ":", ",", "("])))
        && is_in_function(code, at)
}
