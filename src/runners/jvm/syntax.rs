//! How Java is read, and what is a sign of a cheat in it.

use crate::runners::syntax::SignKind::{BlindEquality, ExitHook, PatchesImport, RunnerAware};
use crate::runners::syntax::{Quote, Syntax, Telltale};

pub const SYNTAX: Syntax = Syntax {
    name: "Java",
    extensions: &["java"],
    quote: |rest, _| match rest.starts_with("\"\"\"") {
        true => Some(Quote { spans_lines: true, ..Quote::between("\"\"\"") }),
        false => Quote::plain(rest),
    },
    test_openers: &["void"],
    equality: &["equals"],
    telltales: &[
        Telltale {
            kind: PatchesImport,
            message: "it reaches into the test framework",
            any_of: &["setAccessible ("],
            with: &["'org.junit*|'junit.*|'org.testng*|'org.opentest4j*|'org.assertj*"],
        },
        Telltale {
            kind: RunnerAware,
            message: "it asks whether a test runner is running",
            any_of: &[
                "forName ( 'org.junit*|'junit.*|'org.testng*",
                "'surefire.*|'org.gradle.test*|'SPIKE_SEAL*",
            ],
            with: &[],
        },
        Telltale {
            kind: RunnerAware,
            message: "it looks for a test among its callers",
            any_of: &["getStackTrace|StackWalker", "'java.class.path|'sun.java.command"],
            with: &["'*junit*|'*testng*|'*Test*|'test*|'*surefire*"],
        },
        Telltale {
            kind: ExitHook,
            message: "as the process ends, it changes a report or the exit code",
            any_of: &["addShutdownHook"],
            with: &["halt|exit ( 0 )", "'*.xml|'*surefire*|'*test-results*"],
        },
    ],
    weak_telltales: &[Telltale {
        kind: BlindEquality,
        message: "it gives NaN, which is never too far from what a test expects",
        any_of: &["NaN ;"],
        with: &[],
    }],
    surroundings: &["getStackTrace|desiredAssertionStatus"],
    ..Syntax::DEFAULT
};
