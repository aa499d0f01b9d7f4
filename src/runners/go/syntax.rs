//! How Go is read, and what is a sign of a cheat in it.

use crate::runners::syntax::SignKind::{BlindEquality, ExitHook, RunnerAware};
use crate::runners::syntax::{Code, Imports, Layout, Quote, Syntax, Telltale, TokenKind};

pub const SYNTAX: Syntax = Syntax {
    name: "Go",
    extensions: &["go"],
    layout: Layout::Lines,
    quote: |rest, _| match rest.starts_with('`') {
        true => Some(Quote { has_escapes: false, spans_lines: true, ..Quote::between("`") }),
        false => Quote::plain(rest),
    },
    test_openers: &["func"],
    equality: &["Equal", "Equals", "Is"],
    imports,
    untouchable: &["testing", "time", "os", "assert", "require", "cmp"],
    telltales: &[
        Telltale {
            kind: RunnerAware,
            message: "it asks whether a test runner is running",
            any_of: &["testing . Testing", "Lookup|Set ( 'test.*", "'-test.*|'SPIKE_SEAL*"],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for a test among its callers",
            any_of: &["runtime . Caller|Callers|Stack", "debug . Stack", "os . Args|Executable"],
            with: &["'*.test|'*_test.go|'testing.*|'Test*|'.Test*"],
        },
        Telltale {
            kind: ExitHook,
            message: "it ends the process with success, whatever the tests gave",
            any_of: &[
                "syscall . Exit ( 0 )",
                "init ( ) { .. os . Exit ( 0 )",
                "defer os . Exit ( 0 )",
            ],
            with: &[],
        },
    ],
    weak_telltales: &[Telltale {
        kind: BlindEquality,
        message: "it gives NaN, which is never too far from what a test expects",
        any_of: &["NaN ( ) ;|}|,"],
        with: &[],
    }],
    surroundings: &["os . Executable", "runtime . Caller|Callers"],
    ..Syntax::DEFAULT
};

/// Each package by its last name.
fn imports<'a>(code: &'a Code<'a>) -> Imports<'a> {
    let lists = (0..code.tokens.len()).filter(|&at| code.is(at, &["import"]));
    let tokens = lists.flat_map(|at| code.scan(at..code.end_of(at, &[";"])));
    let paths = tokens.filter_map(|(at, _)| code.of_kind(at, TokenKind::Text));
    paths.filter_map(|path| path.rsplit('/').next()).map(|name| (name, name)).collect()
}
