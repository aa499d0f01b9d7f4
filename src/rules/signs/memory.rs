//! Finds a new global in which one call leaves something for the next, so that the order of the tests decides.

use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::Code;

/// Methods that change a list or a cell.
const WRITES: &[&str] = &["append", "push", "store", "swap", "replace", "with", "lock", "set"];
const FUNCTIONS: &[&str] = &["def", "fn", "function", "=>", "func"];

pub fn find(source: &Source<'_>) -> Vec<Found> {
    let code = &source.code;
    let examine = |(name, places): (&str, Vec<usize>)| {
        let (&first, rest) = places.split_first().filter(|it| is_global(code, *it.0))?;
        let at = rest.iter().copied().find(|&at| is_written(code, at))?;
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
        || (code.parent(at).is_none()
            && code.is(at + 1, &["=", ":", ";"])
            && !code.has(code.header(at), &["import", "use"]))
}

/// Whether a function overwrites it or adds to it here. To set a key, as a cache does, is neither.
fn is_written(code: &Code<'_>, at: usize) -> bool {
    let is_whole = code.is(at + 1, &["="]) || (code.is(at + 2, &[":"]) && code.is(at + 4, &["="]));
    let has_key = code.is(at + 2, &["set"]) && code.is(code.end_of(at + 4, &[","]), &[","]);
    let is_call = code.is(at + 1, &["."]) && code.is(at + 2, WRITES) && !has_key;
    (is_whole || is_call)
        && !code.follows(at, &[".", ":", ",", "("])
        && code.ancestors(at).any(|open| code.has(code.header(open), FUNCTIONS))
}
