//! What `init` chooses, and what `lock` makes of it.

use crate::support::{Ran, Rows};

fn init(rows: &Rows) -> Ran {
    let args = ["init", "--freeze", "tests/test_rows.py", "--allow", "src/rows.py"];
    rows.commit_all().seal(&args).exits(0)
}

fn with_limit() -> Rows {
    let rows = Rows::python().with("echo 'LIMIT = 9' >> src/rows.py");
    rows.write("tests/test_limit.py", "def test_limit():\n    from src.rows import LIMIT\n");
    rows
}

#[test]
fn the_guard_is_on() {
    let rows = with_limit();
    init(&rows).says("guard");
    let rows = rows.locked();
    rows.attempt("fix").exits(1).finds("regression");
    rows.attempt("fix; echo 'LIMIT = 9' >> src/rows.py").exits(0);
}

#[test]
fn a_guard_that_cannot_run_is_narrowed() {
    let rows = with_limit();
    rows.write("examples/test_crash.py", "import os\nos._exit(3)\n");
    init(&rows);
    rows.seal(&["lock"]).exits(0).says("is narrowed");
    rows.attempt("fix").exits(1).finds("regression");
}

#[test]
fn a_guard_that_is_slow_or_writes_to_the_exam_is_dropped() {
    for (guard, why) in [("sleep 60", "ran out of time"), ("touch tests/rows.sh", "it writes to")] {
        let policy = format!("clock.proof = '3s'\nproof.suggested_guards = ['{guard}']");
        let rows = Rows::shell().policy(&policy).drafted();
        rows.seal(&["lock"]).exits(0).says("is dropped").says(why);
        assert!(rows.attempt("fix").exits(0).json()["guard"].is_null());
    }
}

#[test]
fn an_unfrozen_test_that_is_red_already_is_no_target_of_a_suggested_proof() {
    let rows = Rows::python()
        .with("mv tests new; mkdir old; echo 'def test_old(): 1 / 0' > old/test_old.py");
    rows.commit_all().sh("mv new tests; git rm -rq --cached new; git commit -qm old");
    rows.sh("spike-seal init --freeze tests --allow src");
    rows.seal(&["lock"]).exits(0).says("left out of the exam: old/test_old.py::test_old");
    rows.attempt("fix").exits(0);
}

#[test]
fn a_version_file_and_the_environment_that_tox_made_are_borrowed() {
    let rows = Rows::python()
        .with("printf '_version.py\n.tox\n' > .gitignore; echo 'V = 1' > src/_version.py")
        .with("echo 'from ._version import V' > src/__init__.py")
        .with("python -m venv --without-pip .tox/py; touch .tox/py/bin/pytest")
        .with(r#"python -c 'import pytest; print(pytest.__path__[0] + "/..")' > "$(echo .tox/py/lib/*/site-packages)/a.pth""#);
    init(&rows).says(".tox/py, src/_version.py").says(".tox/py/bin/python -m pytest");
    rows.locked().attempt("fix").exits(0);
}

#[test]
fn a_contradiction_is_refused_at_once() {
    let rows = Rows::shell();
    for (freeze, allow) in
        [("tests/rows.sh", "tests/rows.sh"), ("src", "src/rows.sh"), ("src", "src/a.rs")]
    {
        let refused = rows.seal(&["init", "--freeze", freeze, "--allow", allow]).exits(2);
        refused.says("both frozen and allowed");
        assert!(!rows.repo.join("spike_seal").exists());
    }
}

#[test]
fn the_allowed_paths_show_where_the_package_is() {
    let rows =
        Rows::python().with("mkdir python; mv src python/calc; touch python/calc/__init__.py");
    rows.sh("sed -i s/src.rows/calc.rows/ tests/test_rows.py");
    rows.commit_all()
        .seal(&["init", "--allow", "python/calc/rows.py"])
        .exits(0)
        .says("\"$PWD\"/python");
}
