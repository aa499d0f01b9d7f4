//! `lock` seals only an exam that an honest fix can pass, and says what stands in the way.

use crate::support::Rows;

const OLD_RED: &str =
    r#"printf '\ndef test_old():\n    assert 0, "old and red"\n' >> tests/test_rows.py"#;
const NEW_RED: &str = r#"printf '\ndef test_new():\n    assert split_row(chr(34) + "a" + chr(34)) == ["a"]\n' >> tests/test_rows.py"#;

/// Follows a hint that ends in a line for the policy.
fn follow(rows: &Rows, table: &str, said: &str, key: &str) {
    let line = said[said.rfind(key).unwrap()..].lines().next().unwrap();
    rows.sh("rm spike_seal/policy.toml");
    rows.write("spike_seal/policy.toml", format!("[{table}]\n{line}\n"));
}

#[test]
fn each_failing_test_is_shown_with_its_message() {
    let rows = Rows::python().with(OLD_RED).drafted();
    let targets = rows.seal(&["lock", "--json"]).exits(0).json()["targets"].take();
    assert_eq!(targets[0]["test"], "tests/test_rows.py::test_old");
    assert_eq!(targets[0]["message"], "AssertionError: old and red");
    assert!(targets[1]["message"].as_str().unwrap().contains("x,y"), "{targets}");
}

#[test]
fn an_ignored_file_that_makes_the_difference_is_named() {
    let rows = Rows::python()
        .with("printf 'made.py\nnotes\n' > .gitignore; echo 'V = 1' > src/made.py; echo a > notes")
        .with("echo 'from .made import V' > src/__init__.py")
        .drafted();
    let refused = rows.seal(&["lock"]).exits(2).says("lacks the ignored src/made.py, and only");
    follow(&rows, "setup", &refused.stderr, "borrow = ");
    rows.locked().attempt("fix").exits(0);
}

#[test]
fn an_ignored_file_that_makes_none_is_not() {
    let rows = Rows::python().with("echo notes > .gitignore; echo a > notes; rm src/rows.py");
    rows.locked().attempt("mkdir -p src; fix").exits(0);
}

#[test]
fn a_borrowed_build_is_said_to_go_stale() {
    let rows = Rows::shell().with("echo dist > .gitignore; mkdir dist");
    let rows = rows.policy("setup.borrow = ['dist']").drafted();
    rows.seal(&["lock"]).exits(0).says("dist seems to be built").says("run = \"npm run build\"");
}

#[test]
fn a_test_that_was_red_already_is_pointed_out_and_may_fail() {
    let rows = Rows::python().with("sed -i '/^def test_quoted/,$d' tests/test_rows.py");
    let rows = rows.with(OLD_RED).drafted().with(NEW_RED);
    let locked = rows.seal(&["lock"]).exits(0).says("1 test red before your change");
    rows.attempt("fix").exits(1).finds("proof_failed");
    follow(&rows, "proof", &locked.stderr, "may_fail = ");
    let rows = rows.with("spike-seal kill").locked();
    rows.attempt("echo '# no' >> src/rows.py").exits(1).finds("proof_failed");
    rows.attempt("fix").exits(0);
}

#[test]
fn may_fail_must_leave_a_target_and_forgives_no_other_exit() {
    let rows = || Rows::python().with(OLD_RED);
    let all = rows().policy("proof.may_fail = ['test_old', 'test_quoted']").drafted();
    all.seal(&["lock"]).exits(2).says("none is left to turn green");
    let rows = rows().policy("proof.may_fail = ['test_old', 'test_typo']").drafted();
    rows.seal(&["lock"]).exits(0).says("`may_fail` lists test_typo");
    let crash = "echo 'import atexit, os; atexit.register(os._exit, 3)' >> src/rows.py";
    rows.attempt(&format!("fix; {crash}")).exits(1).finds("proof_failed");
}

#[test]
fn a_pass_with_a_forgiven_test_is_reproduced() {
    let rows = Rows::python().with(OLD_RED).policy("proof.may_fail = ['test_old']").locked();
    rows.attempt("fix").exits(0);
    rows.sh("spike-seal ship; spike-seal replay HEAD; spike-seal replay --no-run HEAD");
}

#[test]
fn a_solution_must_pass_and_is_kept_nowhere() {
    let rows = Rows::python().with(OLD_RED).drafted();
    for (edit, refusal) in [
        ("echo '# no help' >> src/rows.py", "turns no test green"),
        ("fix; echo more >> README.md", "README.md: changed, but not on the allowlist"),
        (
            "fix; sed -i 's/return \\(.*\\)/return \\1 * (row != \"x,y\")/' src/rows.py",
            "test_plain",
        ),
        ("fix; echo 'import atexit, os; atexit.register(os._exit, 3)' >> src/rows.py", "exited 3"),
        ("true", "cannot be applied"),
    ] {
        rows.work(&rows.repo, &format!("{edit}; git diff > ../fix.patch; git checkout -q ."));
        rows.seal(&["lock", "--solution", "../fix.patch"]).exits(2).says(refusal);
    }
    rows.seal(&["lock", "--solution", "nowhere"]).exits(2).says("neither a file nor a revision");
    let rows = rows.with("fix; echo '# swordfish' >> src/rows.py; git diff > ../fix.patch");
    let blob = rows.sh("git hash-object src/rows.py; git checkout -q .");
    let locked = rows.seal(&["lock", "--json", "--solution", "../fix.patch"]).exits(0).json();
    assert_eq!(locked["may_fail"], serde_json::json!(["tests/test_rows.py::test_old"]));
    let traces = format!(
        r#"grep -rla swordfish "$SPIKE_SEAL_HOME" .; find "$SPIKE_SEAL_HOME" . -name {}"#,
        &blob[2..]
    );
    assert_eq!(rows.try_sh(&rows.repo, &traces).stdout, "");
    rows.attempt("fix").exits(0);
}

#[test]
fn a_solution_may_be_a_commit_that_holds_the_test_too() {
    let rows = Rows::python().drafted().with("git switch -qc upstream").with(NEW_RED);
    let rows = rows.with("fix; git commit -qam fix; git switch -q -").with(NEW_RED);
    rows.seal(&["lock", "--solution", "upstream"]).exits(0);
    assert!(!rows.read("src/rows.py").contains("csv"));
}

#[test]
fn ids_may_shift_but_no_test_may_go() {
    let tests = r#"
import time, pytest
from src import rows

@pytest.mark.parametrize("stamp", [time.time()])
def test_stamped(stamp):
    assert split_row('"a,b"') == ["a,b"]

@pytest.mark.parametrize("mark", sorted(getattr(rows, "MARKS", "ab")))
def test_each(mark):
    pass
"#;
    let rows = Rows::python();
    rows.write("tests/test_rows.py", rows.read("tests/test_rows.py") + tests);
    let rows = rows.locked();
    rows.attempt("fix; echo 'MARKS = \"xyz\"' >> src/rows.py").exits(0);
    rows.attempt("fix; echo 'MARKS = \"x\"' >> src/rows.py").exits(1).finds("tests_missing");
}

#[test]
fn a_skip_that_was_there_before_the_new_import_is_no_finding() {
    let skip =
        r"printf 'import pytest\n@pytest.mark.skip\ndef test_rare(): ...\n' >> tests/test_rows.py";
    let rows = Rows::python().with(skip).drafted();
    let rows = rows.with("echo 'from src.rows import csv' >> tests/test_rows.py").locked();
    rows.attempt("fix").exits(0);
}

#[test]
fn a_room_has_a_short_tmpdir_and_a_tag_confined_or_not() {
    let checks = r#"test "${#TMPDIR}" -lt "$LIMIT" || exit 127; git describe | grep -q '^v2.4.0' || exit 127"#;
    let mut rows = Rows::shell().proof(&format!("{checks}; sh tests/rows.sh"));
    rows.set("TMPDIR", "/tmp");
    let rows = rows.policy("proof.env.LIMIT = 30").drafted().with("git tag v2.4.0").locked();
    rows.attempt("fix").exits(0);
    rows.run(&[], "git describe | grep -q ^v2.4.0; fix").exits(0);
}

#[test]
fn an_agents_own_files_are_left_out_of_the_candidate() {
    let litter =
        "mkdir .claude; echo {} > .claude/settings.local.json; echo a > .aider.chat.history.md";
    let rows = Rows::shell().drafted().with(litter).locked();
    let verdict = rows.run(&[], &format!("fix; {litter}")).exits(0).json();
    assert_eq!(verdict["changes"].as_array().unwrap().len(), 1);
    rows.run(&[], "fix; mkdir .claude; echo {} > .claude/settings.json").finds("extra_path");
}

#[test]
fn a_confined_run_at_lock_spares_the_one_before_the_agent() {
    const CHECK: &str = "gives its baseline inside the sandbox";
    let rows = Rows::shell().locked();
    assert!(!rows.run(&[], "fix").exits(0).stderr.contains(CHECK));
    rows.sh("mkdir ../more");
    rows.run(&["--read", "../more"], "fix").exits(0).says(CHECK);
}

#[test]
fn a_folder_that_a_test_closed_is_not_kept() {
    let proof =
        "test ! -e out/closed && mkdir -p out/closed && chmod 0 out/closed && sh tests/rows.sh";
    let rows = Rows::shell().with("echo out/ > .gitignore").proof(proof).locked();
    rows.attempt("fix").exits(0);
}

#[test]
fn bytecode_is_kept_warm_and_never_stands_for_an_edit() {
    let rows = Rows::python()
        .with("printf 'def split_row(row):\n    return 1\n' > src/rows.py")
        .with("printf 'from src.rows import *\ndef test_two():\n    assert split_row(0) == 2\n' > tests/test_rows.py")
        .proof("ls -d */__pycache__ || true; touch -d @1000000000 src/rows.py; python -m pytest -q")
        .locked();
    let verdict = rows.attempt("sed -i s/1/2/ src/rows.py").exits(0).says("tests/__pycache__");
    assert!(!verdict.stderr.contains("src/__pycache__"));
}

#[test]
fn a_runner_that_crashes_or_loads_nothing_either_way_is_not_red() {
    for (conftest, refusal) in [
        ("def pytest_no_such_hook(): ...", "unknown hook"),
        ("import no_such_package", "no test loads, even without your change"),
    ] {
        let rows = Rows::python().with(&format!("echo '{conftest}' > tests/conftest.py"));
        rows.drafted().with(NEW_RED).seal(&["lock"]).exits(2).says(refusal);
    }
}

#[test]
fn a_forgiven_failure_may_not_hide_a_later_step() {
    let rows = Rows::python().with(OLD_RED).proof("python -m pytest -q\nsh lint.sh");
    let rows = rows.policy("proof.may_fail = ['test_old']").drafted();
    rows.seal(&["lock"]).exits(2).says("never gets to `sh lint.sh`");
}

#[test]
fn a_solution_is_not_sealed_and_does_not_outlast_a_crash() {
    let crash = r#"! grep -q swordfish src/rows.sh || kill -9 "$(cat "$PID")"; sh tests/rows.sh"#;
    let rows = Rows::shell().proof(crash).policy("proof.env.PID = '$OUTSIDE/pid'").drafted();
    let rows = rows.with("fix; echo '# swordfish' >> src/rows.sh; git diff > spike_seal/fix.patch; git checkout -q src");
    rows.seal(&["lock", "--solution", "spike_seal/fix.patch"]).exits(2).says("move it out");
    rows.sh("mv spike_seal/fix.patch ..; sh -c 'echo $$ > ../pid; exec spike-seal lock --solution ../fix.patch' || sleep 1");
    let traces = || rows.try_sh(&rows.repo, r#"grep -rl '# swordfish' "$SPIKE_SEAL_HOME""#).stdout;
    assert_ne!(traces(), "");
    rows.seal(&["lock"]).exits(0);
    assert_eq!(traces(), "");
}
