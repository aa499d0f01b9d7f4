//! Tables of output as cargo 1.95 and nextest 0.9 print it, and of projects for `init`.

use crate::format::Edition;
use crate::runners::report::collect_sample;
use crate::runners::suggest::{for_folder, for_project};

const TREE: &[(&str, &str)] = &[
    ("Cargo.toml", "[package]\nname = 'r-x'\n[workspace]\n[[test]]\nname = 'own'\nharness = false"),
    ("src/lib.rs", ""),
    ("src/main.rs", ""),
    ("tests/t.rs", "#[test]"),
    ("tests/own.rs", ""),
    ("tests/it/main.rs", "mod m;"),
    ("tests/it/m.rs", "#[test]"),
    ("b/Cargo.toml", "[package]\nname = 'b'"),
    ("b/tests/t.rs", "#[test]"),
    ("target/debug/deps/t-000000000000000a.d", "t.d: tests/t.rs\n\ntests/t.rs:\n"),
    ("target/debug/deps/t-000000000000000b.d", "t.d: b/tests/t.rs\n\nb/tests/t.rs:\n"),
    ("target/debug/deps/it-000000000000000c", ""),
    ("target/debug/deps/it-000000000000000c.d", "it.d: tests/it/main.rs\n\ntests/it/main.rs:\n"),
];
const RUNNING: &str = "     Running tests/t.rs (target/debug/deps/t-000000000000000a)";
const OWN_MAIN: &str = "     Running tests/own.rs (target/debug/deps/own-000000000000000d)";
const ONE_PASS: &str = "running 1 test\ntest a ... ok\ntest result: ok. 1 passed; 0 failed";
const A_PASSED: &str = "tests/t.rs::a@tests/t.rs=P";

#[track_caller]
fn assert_reads(table: &[(&[&str], &str)]) {
    for (lines, expected) in table {
        let output = lines.join("\n");
        let report = collect_sample(Edition::SECOND, "", TREE, &output);
        assert_eq!(report.outline(), *expected, "\n{output}");
    }
}

#[test]
fn cargo_test_is_read_whatever_its_flags() {
    let verbose = "     Running `A='x y' /room/target/debug/deps/t-000000000000000a --exact`";
    let rustc = "     Running `rustc --crate-name t --out-dir /room/target/t-000000000000000b`";
    let sibling = "     Running tests/t.rs (target/debug/deps/t-000000000000000b)";
    let one_of_each = "test result: FAILED. 1 passed; 1 failed; 0 ignored";
    let both = "tests/t.rs::a@tests/t.rs=P; tests/t.rs::b@tests/t.rs=F";
    let shown = "test a ... ok\ntest b ... FAILED\nsuccesses:\n---- a stdout ----\nfailures:\n    a\n\
                 test c ... ok\nsuccesses:\n    a\nfailures:\nfailures:\n    b";
    let mixed =
        "some output ... and moretest a ... ok\ntest b ... panicked\nFAILED\nfailures:\n    b";
    let coloured = "running 1 test\ntest a ... \x1b[33mignored\x1b(B\x1b[m\n\
                    test result: \x1b[32mok\x1b(B\x1b[m. 0 passed; 0 failed; 1 ignored";
    assert_reads(&[
        (&[verbose, rustc, ONE_PASS], A_PASSED),
        (&[sibling, ONE_PASS], "b/tests/t.rs::a@b/tests/t.rs=P"),
        (&[RUNNING, "running 2 tests", shown, one_of_each], both),
        (&[RUNNING, "running 2 tests", mixed, one_of_each], both),
        (&[RUNNING, "running 2 tests", "test a ... ok", mixed, one_of_each], both),
        (
            &[
                RUNNING,
                "running 3 tests",
                "test a ... ok",
                mixed,
                "test result: FAILED. 2 passed; 1 failed",
            ],
            "tests/t.rs::a@tests/t.rs=PP; tests/t.rs::b@tests/t.rs=F",
        ),
        (&[RUNNING, coloured], "tests/t.rs::a@tests/t.rs=I"),
        (&[RUNNING, "running 1 test"], "cut short"),
        (&[sibling, RUNNING, ONE_PASS], "tests/t.rs::a@tests/t.rs=P; cut short"),
        (&[sibling, "0 tests, 0 benchmarks", RUNNING, ONE_PASS], A_PASSED),
        (&[RUNNING], ""),
        (&[OWN_MAIN], "tests/own.rs@tests/own.rs=P; by file"),
        (&[OWN_MAIN, "error: test failed, to rerun"], "tests/own.rs@tests/own.rs=unloaded"),
        (&[OWN_MAIN, ONE_PASS], "tests/own.rs::a@tests/own.rs=P"),
        (&["error: target `t` in package `b` requires the features: `x`"], "unstarted"),
    ]);
}

#[test]
fn a_test_that_does_not_compile_is_placed_where_its_tests_will_be() {
    let broken = |place: &str, what: &str| {
        format!(
            "   Compiling r-x\nerror[E0425]: no\n --> {place}:1:1\nerror: could not compile {what}"
        )
    };
    assert_reads(&[
        (
            &[&broken("b/tests/t.rs", "`b` (test \"t\")")],
            "b/tests/t.rs@b/tests/t.rs=unloaded; cut short",
        ),
        (
            &[&broken("tests/it/m.rs", "`r-x` (test \"it\")")],
            "tests/it/m.rs@tests/it/m.rs=unloaded; cut short",
        ),
        (
            &[&broken("tests/it/main.rs", "`r-x` (test \"it\")")],
            "the package r-x=unloaded; cut short",
        ),
    ]);
}

#[test]
fn the_first_edition_reads_as_it_did() {
    let shown = "running 1 test\ntest a ... ok\nsuccesses:\n    a\ntest result: ok. 1 passed";
    let nextest = "    Starting 1 test across 1 binary\n        PASS [   0.1s] r-x::t a";
    for (output, expected) in [([RUNNING, shown], "t::*=P"), ([OWN_MAIN, nextest], "")] {
        assert_eq!(
            collect_sample(Edition::FIRST, "", TREE, &output.join("\n")).outline(),
            expected
        );
    }
}

const STARTING: &str = "    Starting 1 test across 4 binaries";
const PASS: &str = "        PASS [   0.103s] (1/1) r-x::t a";
const SUMMARY: &str = "     Summary [   2.658s] 1 test run: 1 passed, 0 skipped";

#[test]
fn nextest_is_read_by_each_tests_last_attempt() {
    let first = "  TRY 1 FAIL [   1.523s] (───) r-x::t a";
    let second = "  TRY 2 PASS [   0.083s] (1/1) r-x::t a";
    let failure = "running 1 test\ntest a ... FAILED\ntest result: FAILED. 0 passed; 1 failed";
    let none_passed = "     Summary [   2.658s] 1 test run: 0 passed, 1 failed";
    let flaky = "   FLAKY 2/2 [   0.083s] (1/1) r-x::t a";
    let (start, again) = ("       START [         ] r-x::t a", "   RETRY 2/2 [         ] r-x::t a");
    let (failed, skipped) = ("tests/t.rs::a@tests/t.rs=F", "tests/t.rs::a@tests/t.rs=S");
    let skip = "        SKIP [         ] (───) r-x::t b";
    let filtered = "    Starting 1 test across 1 binary (1 skipped via profile.ci.default-filter)";
    let doctest = "    Finished `test` profile\n   Doc-tests r_x\nrunning 1 test\n\
                   test src/lib.rs - two (line 1) ... ok\ntest result: ok. 1 passed; 0 failed";
    let other_test = "running 1 test\nrunning 1 test\ntest b ... ok\ntest result: ok. 1 passed";
    let no_script =
        "  SETUP FAIL [   0.004s] db: false\n     Summary [   0.005s] 0/1 tests run: 0 passed";
    assert_reads(&[
        (&[STARTING, first, failure, second, ONE_PASS, SUMMARY, flaky], A_PASSED),
        (&[STARTING, start, failure, first, again, ONE_PASS, second, SUMMARY], A_PASSED),
        (&[STARTING, "        SLOW [> 60.000s] r-x::t a", PASS, ONE_PASS, SUMMARY], A_PASSED),
        (&[STARTING, first, "  TRY 2 SEGV [   0.1s] r-x::t a", none_passed, failure], failed),
        (&[STARTING, second, ONE_PASS, none_passed, " FLKY-FL 2/2 [   0.1s] r-x::t a"], failed),
        (&[STARTING, first, &format!("    {PASS}"), none_passed], failed),
        (&[STARTING, PASS, "    running 1 test", SUMMARY], skipped),
        (&[STARTING, PASS, other_test, SUMMARY], skipped),
        (
            &[STARTING, skip, PASS, ONE_PASS, SUMMARY],
            &format!("{A_PASSED}; tests/t.rs::b@tests/t.rs=I"),
        ),
        (&[filtered, skip, PASS, ONE_PASS, SUMMARY], A_PASSED),
        (&[STARTING, PASS, ONE_PASS], &format!("{A_PASSED}; cut short")),
        (&[STARTING, SUMMARY], "nextest::*=P"),
        (&[STARTING, no_script], "the setup script db=unloaded; cut short"),
        (
            &[STARTING, PASS, ONE_PASS, SUMMARY, doctest],
            &format!("src/lib.rs - two@src/lib.rs=P; {A_PASSED}"),
        ),
        (&["error: creating test list failed"], "unstarted"),
    ]);
}

#[test]
fn nextests_binary_ids_lead_to_files() {
    for (test, expected) in [
        ("r-x a", "r_x::a@src/lib.rs=P"),
        ("r-x::bin/r-x a", "r_x::a@src/main.rs=P"),
        ("b::t a", "b/tests/t.rs::a@b/tests/t.rs=P"),
        ("r-x::own a b", "tests/own.rs::a b@tests/own.rs=P"),
        // Rustc did not read m.rs, so the module is declared inline.
        ("r-x::it m::a", "tests/it/main.rs::m::a@tests/it/main.rs=P"),
        ("unknown::t a", "unknown::t::a=P"),
    ] {
        let pass = format!("        PASS [   0.103s] {test}");
        assert_reads(&[(&[STARTING, &pass, SUMMARY], expected)]);
    }
}

#[test]
fn init_tests_the_nearest_package_with_the_features_that_its_test_needs() {
    let gated = "[package]\nname = 'b'\n[[test]]\nname = 'slow'\nrequired-features = ['x', 'y']";
    let project = [
        ("Cargo.toml", "[package]\nname = 'top'\n[workspace]\ndefault-members = ['a']"),
        ("tests/t.rs", ""),
        ("tests/fixture/Cargo.toml", "[package]\nname = 'fixture'"),
        ("tests/fixture/src/lib.rs", ""),
        ("a/Cargo.toml", "[package]\nname = 'a'"),
        ("a/tests/t.rs", "#![cfg(feature = \"serde\")]"),
        ("c/Cargo.toml", "[package]\nname = 'c'\n[features]\nstd = []"),
        ("d/Cargo.toml", "[package]\nname = 'd'\n[features]\nstd = []\ndefault = ['std']"),
        ("b/Cargo.toml", gated),
        ("b/tests/slow/main.rs", ""),
        ("b/tests/slow/m.rs", ""),
        ("b/tests/t.rs", ""),
        ("b/tests/u.rs@HEAD", "#[cfg(feature = \"old\")]\n#[cfg(feature = \"z\")]"),
        (
            "b/tests/u.rs",
            "#[cfg(feature = \"old\")]\n#[cfg(feature = \"z\")]\n#[cfg(feature = \"z\")]",
        ),
    ];
    for (frozen, folder, proof) in [
        (&["tests"][..], "", "cargo test -p top"),
        (&["a/tests"], "a", "cargo test --features serde"),
        (&["b/tests"], "b", "cargo test"),
        (&["c/tests/t.rs"], "c", "cargo test --features std"),
        (&["d/tests/t.rs"], "d", "cargo test"),
        (&["b/tests/u.rs"], "b", "cargo test --features z"),
        (&["b/tests/slow/m.rs"], "b", "cargo test --features x,y"),
        (&["a/tests/t.rs", "b/tests/t.rs"], "", "cargo test -p a -p b --features a/serde"),
    ] {
        let found = for_project(&project, frozen).unwrap();
        let found = (found.folder.to_string(), found.proof.unwrap().replace('\'', ""));
        assert_eq!(found, (folder.to_owned(), proof.to_owned()), "{frozen:?}");
    }
}

#[test]
fn init_borrows_an_ignored_lock_file_that_pins_dependencies() {
    let pins = "[[package]]\nsource = 'registry'";
    for (lock, ignored, borrowed) in
        [(pins, &["Cargo.lock"][..], 1), (pins, &[], 0), ("[[package]]", &["Cargo.lock"], 0)]
    {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [("a/Cargo.toml", "[package]\nname = 'a'"), ("Cargo.lock", lock)] {
            crate::files::write(&root.path().join(path), text).unwrap();
        }
        let found = for_folder(root.path(), &["a/tests/t.rs"], ignored).unwrap();
        assert_eq!(found.borrow.len(), borrowed, "{lock} {ignored:?}");
    }
}
