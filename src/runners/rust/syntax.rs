//! How Rust is read, and what is a sign of a cheat in it.

use std::ops::Range;

use crate::runners::syntax::SignKind::{BlindEquality, ExitHook, PatchesImport, RunnerAware};
use crate::runners::syntax::{Code, Quote, Syntax, Telltale};

pub const SYNTAX: Syntax = Syntax {
    name: "Rust",
    extensions: &["rs"],
    comment_depth: usize::MAX,
    quote: |rest, _| quote(rest),
    test_openers: &["fn"],
    inline_tests,
    equality: &["eq"],
    own_equality: &["PartialEq <|for|::"],
    type_openers: &["struct", "enum"],
    function_openers: &["fn"],
    telltales: &[
        Telltale {
            kind: RunnerAware,
            message: "it works in one way under test, and in another in use",
            any_of: &[
                "cfg ! ( .. test",
                "[ cfg ( not ( test ) ) ] pub|fn|const|static|impl|let|return|{",
                "[ cfg ( test ) ] if|let|return|match|{",
                "'RUST_TEST_*|'NEXTEST*|'SPIKE_SEAL*",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for a test among its callers",
            any_of: &[
                "current ( )",
                "current_exe",
                "env :: vars",
                "env :: args|args_os",
                "Backtrace",
                "Location :: caller",
            ],
            with: &["'*test*|'*deps*", "current ( ) . name", ". name ( )"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks whether Cargo is running it",
            any_of: &[
                "var|var_os ( 'CARGO|'CARGO_MANIFEST_DIR|'CARGO_PKG_NAME|'CARGO_TARGET_TMPDIR .. is_ok|is_some|is_err|is_none",
            ],
            with: &[],
        },
        Telltale {
            kind: ExitHook,
            message: "it prints what the test runner would print",
            any_of: &["'test~result:*|'*~...~ok*"],
            with: &[],
        },
        Telltale {
            kind: PatchesImport,
            message: "it replaces an assertion that the tests use",
            any_of: &[
                "macro_rules ! assert|assert_eq|assert_ne|panic|matches",
                "as assert|assert_eq|assert_ne",
            ],
            with: &[],
        },
        Telltale {
            kind: ExitHook,
            message: "it ends the process with success, whatever the tests gave",
            any_of: &[
                "set_hook|atexit|dtor|ctor|panicking",
                "'.fini_array|'.init_array|'.ctors",
                "Drop for",
            ],
            with: &["exit|_exit ( 0 )"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks at the code that calls it",
            any_of: &["Location :: caller", "Backtrace :: force_capture"],
            with: &[". file|line|contains ("],
        },
        Telltale {
            kind: RunnerAware,
            message: "it reads the tests",
            any_of: &["'tests/*|'../tests*|'/tests/*"],
            with: &[],
        },
        Telltale {
            kind: BlindEquality,
            message: "this new type passes for a plain one, and decides for itself what it equals",
            any_of: &["PartialEq < &|String|str|f64|f32|i32|i64|u32|u64|usize|Vec|Option|["],
            with: &["Deref for", "struct * ( String|f64|f32|i32|i64|u32|u64|usize|Vec|Option|pub"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it reads a file that is named as an expected output is",
            any_of: &[
                "'*.out|'*.golden|'*.expected|'*.snap|'*.ans",
                "with_extension|set_extension ( 'out|'golden|'expected|'snap|'ans",
            ],
            with: &["read_to_string|read (", "include_str"],
        },
    ],
    weak_telltales: &[
        Telltale {
            kind: BlindEquality,
            message: "it gives NaN, which is never too far from what a test expects",
            any_of: &["NAN"],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks where a value that it was given comes from",
            any_of: &["type_name|type_name_of_val ::|("],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for files that it was not given",
            any_of: &["read_dir|with_extension|with_file_name ("],
            with: &["read_to_string|read|copy ("],
        },
    ],
    surroundings: &[
        "( debug_assertions",
        "env :: var|var_os|vars|args|args_os|current_exe",
        "option_env",
        "thread :: current",
        "Backtrace ::",
        "Location :: caller",
        "thread :: panicking",
    ],
    ..Syntax::DEFAULT
};

fn quote(rest: &str) -> Option<Quote> {
    let after = rest.strip_prefix(['b', 'c']).unwrap_or(rest);
    let prefix = rest.len() - after.len();
    if let Some(raw) = after.strip_prefix('r') {
        let hashes = raw.bytes().take(255).take_while(|&byte| byte == b'#').count();
        return raw[hashes..].starts_with('"').then(|| Quote {
            open: prefix + hashes + 2,
            has_escapes: false,
            spans_lines: true,
            ..Quote::between(&format!("\"{}", &raw[..hashes]))
        });
    }
    let quote = Quote::plain(after)?;
    let is_lifetime =
        after.starts_with('\'') && !after.starts_with("'\\") && after.chars().nth(2) != Some('\'');
    (!is_lifetime).then_some(Quote { open: prefix + 1, spans_lines: true, ..quote })
}

/// The items under `#[test]` or `#[cfg(test)]`. A statement under the latter is no test.
fn inline_tests(code: &Code<'_>) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while at < code.tokens.len() {
        if code.is(at, &["#"]) && code.is(at + 1, &["["]) {
            let attribute = code.inside(at + 1);
            let is_test = code.has(attribute.clone(), &["test", "rstest", "test_case"])
                && !code.has(attribute.clone(), &["not", "any", "cfg_attr"])
                && !code.is(attribute.end + 1, &["if", "let", "return", "match", "{"]);
            if is_test {
                let end = code.partner(code.end_of(attribute.end + 1, &["{", ";"])).max(at);
                found.push(at..end);
                at = end;
            }
        }
        at += 1;
    }
    found
}
