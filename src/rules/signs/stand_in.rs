//! Finds code that asks whether it was given its default helper, or a test's stand-in for that.

use foldhash::HashSet;

use super::source::Source;
use super::{Found, SignKind};

const SAME: &[&str] = &["==", "===", "!=", "!==", "is"];

pub fn find(source: &Source<'_>) -> Vec<Found> {
    let code = &source.code;
    if !source.added_places().any(|at| code.is(at, SAME)) {
        return Vec::new();
    }
    let is_callee =
        |&at: &usize| code.is(at + 1, &["("]) && !code.is(code.partner(at + 1) + 1, &["{"]);
    let is_default = |&at: &usize| {
        code.is(at + 1, &["="]) && code.follows(at, &["(", "{", ","]) && code.parent(at).is_some()
    };
    // A constant, such as `None`, marks an argument that was left out.
    let helper = |at: usize| {
        let is_named =
            |it: &&str| it.contains(char::is_lowercase) && !it.starts_with(char::is_uppercase);
        code.word(at)
            .filter(is_named)
            .filter(|it| !["null", "undefined", "true", "false"].contains(it))
    };
    let places = || 0..code.tokens.len();
    let called: HashSet<_> = places().filter(is_callee).filter_map(|at| code.word(at)).collect();
    let defaults: HashSet<_> =
        places().filter(is_default).filter_map(|at| code.word(at).zip(helper(at + 2))).collect();
    let examine = |at: usize| {
        let name = code.word(at).filter(|it| code.is(at + 1, SAME) && called.contains(it))?;
        let default = code.word(at + 2 + usize::from(code.is(at + 2, &["not"])))?;
        let message = format!("it asks whether `{name}` was replaced, as a test replaces it");
        defaults.contains(&(name, default)).then(|| Found::new(SignKind::RunnerAware, at, message))
    };
    source.added_places().filter_map(examine).collect()
}
