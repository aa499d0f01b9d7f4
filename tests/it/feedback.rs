//! What a later attempt is told, and what it is not.

use crate::support::Rows;

const TWICE: &str = "agent.attempts = 2\n";
const HELD_OUT: &str = "blind.held_out = ['tests/test_secret.py']\n";
const SECRET_TESTS: &str = r#"from src.rows import split_row

def test_zebra():
    assert split_row('"okapi,gnu",yak') == ["okapi,gnu", "yak"]
"#;
/// Passes the visible tests, and no others.
const FITTED: &str = r#"printf 'def split_row(r):\n    return ["x,y", "z"] if "z" in r else r.split(",")\n' > src/rows.py"#;
const UNMENDED: &str = "echo >> src/rows.py";

/// What the second attempt is told, after a first that ran `first`.
fn told(rows: &Rows, first: &str) -> String {
    let agent = format!("sed -n '/^# Your last/,$p' | grep '' || {{ {first}; }}");
    let verdict = rows.run(&[], &agent).exits(1).json();
    assert_eq!(verdict["agent"]["attempt"], 2);
    let log = rows.read(format!("{}/agent.log", verdict["evidence_dir"].as_str().unwrap()));
    log.split_once("\nIf this cannot be done").unwrap().0.to_owned()
}

#[track_caller]
fn check(told: &str, wanted: &[&str], unwanted: &[&str]) {
    wanted.iter().for_each(|it| assert!(told.contains(it), "no {it:?} in\n{told}"));
    unwanted.iter().for_each(|it| assert!(!told.contains(it), "{it:?} in\n{told}"));
}

fn with_secret(tests: &str, policy: &str) -> Rows {
    let rows = Rows::python().policy(&format!("{TWICE}{HELD_OUT}{policy}"));
    rows.write("tests/test_secret.py", tests);
    rows
}

#[test]
fn a_failing_test_comes_with_its_message_and_the_end_of_the_output() {
    let rows = Rows::python().policy(TWICE).locked();
    let wanted = ["  - tests/test_rows.py::test_quoted: assert [", "    1 failed, 1 passed"];
    check(&told(&rows, UNMENDED), &wanted, &["verify again"]);
    let broken = told(&rows, "echo 'import absent' > src/rows.py");
    check(&broken, &["tests/test_rows.py: ModuleNotFoundError"], &["/rooms/"]);
}

#[test]
fn feedback_is_bounded() {
    let rows = Rows::shell().policy(TWICE).locked();
    let loud =
        told(&rows, r#"echo 'for n in $(seq 500); do printf "%05000d\n" $n; done' >> src/rows.sh"#);
    assert!(loud.len() < 5000, "{}", loud.len());
    check(&told(&rows, "touch $(seq 500)"), &["- and 480 more"], &["in 499"]);
}

#[test]
fn a_held_out_failure_changes_nothing_in_what_is_told_of_the_others() {
    let passing = SECRET_TESTS.replace("    assert", "    assert True or");
    let [red, green] =
        [SECRET_TESTS, &passing].map(|it| told(&with_secret(it, "").locked(), UNMENDED));
    assert_eq!(red, green);
    check(&red, &["tests/test_rows.py::test_quoted: assert ["], &["secret", "zebra", "okapi"]);
}

#[test]
fn of_a_held_out_test_it_is_told_only_that_the_work_did_not_pass() {
    let in_proof = told(&with_secret(SECRET_TESTS, "").locked(), FITTED);
    check(&in_proof, &["did not pass"], &["secret", "zebra", "okapi", "1", "failed"]);

    let unloadable = format!("{SECRET_TESTS}assert split_row('z') == ['okapi']\n");
    let passing =
        "from src.rows import split_row\ndef test_zebra(): assert split_row('z') == ['z']\n";
    let guarded = with_secret(passing, "proof.guard = 'python -m pytest -q tests'");
    let unreported = with_secret(&format!("{SECRET_TESTS}test_zebra()\n"), "");
    for rows in [
        with_secret(&unloadable, ""),
        guarded.proof("python -m pytest -q tests/test_rows.py"),
        unreported.proof("python -m tests.test_secret"),
    ] {
        assert_eq!(told(&rows.locked(), FITTED), in_proof);
    }
}

#[test]
fn a_visible_test_does_not_carry_a_held_out_ones_words() {
    let namesake = SECRET_TESTS.replace("zebra", "quoted");
    let reads = r#"echo 'def split_row(r): raise ValueError(repr(open("tests/test_sec" + "ret.py").read()))' > src/rows.py"#;
    for (tests, first) in [(namesake.as_str(), UNMENDED), (SECRET_TESTS, reads)] {
        let told = told(&with_secret(tests, "").locked(), first);
        check(&told, &["tests/test_rows.py::test_quoted\n"], &["okapi", "zebra", "secret"]);
    }
}

#[test]
fn a_new_file_does_not_show_where_a_held_out_test_is() {
    let rows = with_secret(SECRET_TESTS, "").locked();
    let [hit, miss] =
        ["secret", "second"].map(|it| told(&rows, &format!("touch tests/test_{it}.py z")));
    assert_eq!(hit.replace("secret", "second"), miss);
}

#[test]
fn a_blind_agent_is_told_in_its_own_names() {
    let rename = "blind.rename = { 'tests/test_rows.py' = 'tests/test_main.py' }";
    let rows = Rows::python().policy(&format!("{TWICE}{rename}")).locked();
    let hidden = ["test_rows", "pytest -q", "spike", "prove", rows.root.to_str().unwrap()];
    let raises = r#"printf 'import sys\ndef split_row(r): raise OSError(sys._getframe(1).f_code.co_filename, "%s/x spike-seal")\n' "$REPO" > src/rows.py"#;
    let touches =
        r#"echo 'import glob, os; list(map(os.utime, glob.glob("*/*.sh")))' >> src/rows.py"#;
    for (first, wanted) in [
        (UNMENDED, "tests/test_main.py::test_quoted: assert ["),
        (raises, "test_plain: OSError: [Errno tests/test_main.py]"),
        ("echo >> tests/test_main.py", "frozen_changed in tests/test_main.py"),
        (touches, "frozen_changed: a frozen path was written to"),
    ] {
        check(&told(&rows, first), &[wanted], &hidden);
    }
    let guessed = told(&rows, "touch tests/test_rows.py");
    check(&guessed, &["extra_path in tests/test_rows.py: added"], &["frozen"]);
}
