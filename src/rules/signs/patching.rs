//! Finds an assignment to a part of another module.

use std::collections::HashSet;

use super::source::Source;
use super::{Found, SignKind};
use crate::runners::syntax::{Code, Syntax};

/// Calls that set a part of their first argument.
const SETTERS: &[&str] = &["setattr", "defineProperty", "defineProperties", "assign"];

pub fn find(source: &Source<'_>, syntax: &Syntax) -> Vec<Found> {
    let code = &source.code;
    let targets: Vec<_> = source.added_places().filter_map(|at| target(code, at)).collect();
    if targets.is_empty() {
        return Vec::new();
    }
    let imports = (syntax.imports)(code);
    let is_function = |&at: &usize| code.follows(at, &["def", "function"]);
    let functions: HashSet<_> =
        source.added_places().filter(is_function).filter_map(|at| code.word(at)).collect();
    let examine = |(root, value): (usize, usize)| {
        let name = code.word(root)?;
        let loaded = code.get(root + 2).filter(|_| code.is(root, &["require", "__import__"]));
        let module =
            imports.get(name).copied().or(loaded.map(|it| it.text.trim_start_matches("node:")))?;
        let is_function = code.is(value, &["lambda", "function", "async"])
            || code.is(code.partner(value) + 1, &["=>"])
            || code.word(value).is_some_and(|name| functions.contains(name));
        let message =
            format!("it replaces a part of `{}`", if module == "global" { name } else { module });
        ((syntax.untouchable.contains(&module) || is_function) && !fills_a_gap(code, root, value))
            .then(|| Found::new(SignKind::PatchesImport, root, message))
    };
    targets.into_iter().filter_map(examine).collect()
}

/// Whether a part is set only if it is missing, as in an old version of the language.
fn fills_a_gap(code: &Code<'_>, root: usize, value: usize) -> bool {
    let head = code.parent(root).map_or(0..0, |open| code.header(open));
    let part = code.word(value.wrapping_sub(2));
    code.is(head.start, &["if"])
        && code.has(head.clone(), &["not", "!"])
        && code.scan(head).any(|(_, token)| Some(&*token.text) == part)
}

/// If this sets a part of something: where that thing's name is, and where the value starts.
fn target(code: &Code<'_>, at: usize) -> Option<(usize, usize)> {
    let is_reflected = code.is(at, &["set"]) && code.is(at.wrapping_sub(2), &["Reflect"]);
    if (code.is(at, SETTERS) || is_reflected) && code.is(at + 1, &["("]) {
        return Some((at + 2, code.start_of(code.partner(at + 1), &[","])));
    }
    let is_part =
        code.is(at, &["="]) && (code.is(at.wrapping_sub(2), &["."]) || code.follows(at, &["]"]));
    let root = is_part.then(|| code.start_of(at, &[";", "}", ",", ":", "=", "=>"]))?;
    // In `let a: b.C = d`, that is a type.
    let is_type = code.follows(root, &[":"])
        || code.follows(at - 1, &["["])
        || code.has(code.header(at), &["const", "let", "var"]);
    let is_item = code.follows(at, &["]"])
        && !code.is(root + 1, &["["])
        && !code.has(root..at, &["prototype"]);
    (!is_item && !is_type).then_some((root, at + 1))
}
