//! When a pack's failure is forgiven.

use serde_json::{Value, json};
use spike_seal::gates::packs::{Record, Status};

use crate::packs::{MATRIX, MATRIX_FILE};
use crate::packs_run::{admit, ledger, resolved, run};

const FILE: &str = "ci/quarantine.yml";

fn row(pack: &str, test: &str) -> String {
    format!("- pack: {pack}\n  test: {test}\n  reason: the clock\n  expires: 2999-12-31\n")
}

/// Shell that reports these `CLASS.NAME` tests, of which those that end in `!` fail.
fn report(tests: &str) -> String {
    let case = |test: &str| {
        let (class, name) = test.trim_end_matches('!').split_once('.').unwrap();
        let outcome = if test.ends_with('!') { "<failure/>" } else { "" };
        format!(r#"<testcase classname="{class}" name="{name}">{outcome}</testcase>"#)
    };
    format!(
        "echo '<testsuite>{}</testsuite>' > $SPIKE_SEAL_JUNIT",
        tests.split(' ').map(case).collect::<String>()
    )
}

#[test]
fn a_failure_of_quarantined_tests_alone_is_forgiven_and_the_record_says_so() {
    let typed = "\u{feff}# café\r\n\r\n- {Pack: LEDGER, Test: ' A.flaky', Expires: 2999/12/31}\r\n";
    for rows in [&row("ledger", "A::flaky"), &row("ledger", "flaky"), typed] {
        let scene = resolved(&format!("{}; exit 1", report("A.flaky! A.sound")), &[(FILE, rows)]);
        run(&scene).exits(0).says("only in quarantined tests");
        let result = ledger(&scene);
        assert_eq!(
            (&result["status"], &result["forgiven"][0]["expires"]),
            (&json!("forgiven"), &json!("2999-12-31"))
        );
        admit(&scene).exits(0).says("1 failed test forgiven");
        admit(scene.write(FILE, rows.replace("2999", "2001"))).exits(2).says("expired");
        admit(scene.write(FILE, "")).exits(2).finds("pack_failed");
    }
}

#[test]
fn anything_less_is_not_forgiven() {
    let (flaky, rows) = (report("A.flaky!"), row("ledger", "flaky") + &row("api", "A.other"));
    let quick = MATRIX.replace("120", "1").replace("max_retries: 1", "max_retries: 0");
    for (script, matrix) in [
        ("exit 1".to_owned(), MATRIX),
        (format!("{}; exit 1", report("A.flaky")), MATRIX),
        (format!("{}; exit 1", report("A.flaky! A.other!")), MATRIX),
        (format!("{}; exit 1", report("A.flaky B.flaky!")), MATRIX),
        (format!("{}; exit 1", report("A.not_flaky!")), MATRIX),
        (format!("{}; exit 0", report("A.other!")), MATRIX),
        (format!("{flaky}; kill -9 $$"), MATRIX),
        (
            format!("{flaky}; echo '<testsuite><testcase' > $SPIKE_SEAL_REPORTS/cut.xml; exit 1"),
            MATRIX,
        ),
        (format!("test $SPIKE_SEAL_ATTEMPT = 2 || {flaky}; exit 1"), MATRIX),
        (format!("{flaky}; sleep 600"), &quick),
    ] {
        let scene = resolved(&script, &[(FILE, &rows), (MATRIX_FILE, matrix)]);
        assert_eq!(run(&scene).code, Some(1), "{script}");
        assert_eq!(ledger(&scene)["forgiven"], json!([]));
        admit(&scene).exits(2).finds("pack_failed");
    }
}

#[test]
fn a_row_is_live_through_its_last_day() {
    let today = || time::OffsetDateTime::now_utc().date();
    let (scene, day) = (resolved("true", &[]), today());
    let until = |day: time::Date| {
        run(scene.write(FILE, row("ledger", "t").replace("2999-12-31", &day.to_string())))
    };
    assert!(until(day).code == Some(0) || today() != day);
    until(day.previous_day().unwrap()).exits(2).says("expired");
}

#[test]
fn plain_cargo_test_is_read_and_must_run_to_its_end() {
    let source = "#[test] fn flaky() { panic!() }\n#[test] fn sound() {}\n";
    let scene = resolved(
        "cd ledger && cargo test -q --offline",
        &[
            (FILE, &row("ledger", "flaky")),
            ("ledger/Cargo.toml", "[package]\nname = 'ledger'\nedition = '2021'\n[workspace]\n"),
            ("ledger/src/lib.rs", source),
        ],
    );
    run(&scene).exits(0).says("only in quarantined tests");
    run(scene.write("ledger/tests/later.rs", "#[test] fn broken() { panic!() }"))
        .exits(1)
        .says("broken");
    run(scene.write("ledger/tests/later.rs", "#[test] fn dies() { std::process::abort() }"))
        .exits(1);
}

#[test]
fn the_sample_record_still_opens() {
    let file =
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/packs-record.json");
    let record = Record::read(&file).unwrap();
    assert_eq!(
        record.results.iter().map(|result| result.status).collect::<Vec<_>>(),
        [Status::Passed, Status::Forgiven]
    );
    let stored: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(json!(record), stored);
}

#[test]
fn a_failure_that_may_hide_more_is_not_forgiven_and_the_record_says_why() {
    let (flaky, rows) = (report("A.flaky!"), row("ledger", "flaky"));
    let chained = MATRIX.replace("ledger.sh", "ledger.sh && true");
    for (exit, matrix, why) in [(3, MATRIX, "does not exit 3"), (1, &chained, "skips the rest")] {
        let scene =
            resolved(&format!("{flaky}; exit {exit}"), &[(FILE, &rows), (MATRIX_FILE, matrix)]);
        run(&scene).exits(1).says(why);
        assert!(ledger(&scene)["not_forgiven"].as_str().unwrap().contains(why));
        admit(&scene).exits(2).finds("pack_failed");
    }
}
