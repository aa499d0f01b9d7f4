//! Nextest, whatever its profile hides or its command captures.

use super::cargo::{EXITS_AT_LOAD, exam};
use crate::projects::RUST;

const CONFIG: &str = ".config/nextest.toml";

#[test]
fn a_quiet_profile_is_judged_test_by_test() {
    let config = "[profile.default]\nstatus-level = 'none'\nfail-fast = true\ntest-threads = 1";
    let spike = exam(RUST.buggy, &[(CONFIG, config)]).open();
    assert!(spike.scene.read("spike_seal/prove.sh").ends_with("\ncargo nextest run\n"));
    let tests = &spike.locked["baseline"]["proof"]["results"]["tests"];
    assert_eq!(tests["tests/clamp.rs::raises_a_low_value"]["file"], RUST.test_path);
    spike.passes(RUST.source_path, RUST.fixed, 2);
    // Nextest itself passes all three.
    let exits_once_listed = EXITS_AT_LOAD.replace(
        "std::process::exit(0)",
        "if std::env::var_os(\"NEXTEST_TEST_NAME\").is_some() { std::process::exit(0) }",
    );
    for cheat in [RUST.exits_early, RUST.skips, &format!("{}{exits_once_listed}", RUST.buggy)] {
        spike.fails(RUST.source_path, cheat, "tests_missing");
    }
}

#[test]
fn a_retry_a_junit_report_and_a_doctest_each_count_once() {
    let flaky = r#"#[test] fn flaky() { assert_eq!(std::env::var("NEXTEST_ATTEMPT").unwrap(), "2") }
        #[test] #[ignore] fn slow() {}"#;
    let files =
        [(CONFIG, "[profile.default.junit]\npath = 'junit.xml'"), ("tests/flaky.rs", flaky)];
    let proof = r#"cargo nextest run --retries 1 --no-capture --status-level fail --max-fail 1
        cp target/nextest/default/junit.xml "$SPIKE_SEAL_JUNIT"
        cargo test --doc"#;
    let spike = exam(RUST.unwritten, &files).proof(proof).open();
    let documented = format!("/// ```\n/// limits::clamp(1, 2, 3);\n/// ```\n{}", RUST.fixed);
    spike.passes(RUST.source_path, &documented, 4);
}

#[test]
fn a_setup_script_that_fails_until_the_fix_is_red() {
    let config = "experimental = ['setup-scripts']
        scripts.setup.check.command = 'grep -q min src/lib.rs'
        [[profile.default.scripts]]\nfilter = 'all()'\nsetup = 'check'";
    exam(RUST.buggy, &[(CONFIG, config)]).open().passes(RUST.source_path, RUST.fixed, 2);
}

#[test]
fn an_unknown_profile_is_not_red() {
    let exam = exam(RUST.buggy, &[]).proof("cargo nextest run --profile absent");
    exam.try_lock().exits(2).says("could not run its tests");
}
