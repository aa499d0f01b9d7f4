//! A neighbour that fails for no fault of the candidate's is exit 2, with its name.

use crate::support::Rows;

/// A neighbour that takes its next outcome from a file outside, and passes once that is empty.
const SCRIPTED: &str = r#"
def test_service():
    import os, pathlib
    file = pathlib.Path(os.environ["SCRIPT"])
    script = file.read_text() if os.access(file, os.W_OK) and file.stat().st_size else ""
    if script:
        file.write_text(script[1:])
    assert script[:1] != "F"
"#;

#[test]
fn a_neighbour_fails_the_candidate_only_if_it_does_so_twice_and_passes_without_it() {
    let rows = Rows::python().policy("proof.env.SCRIPT = '$OUTSIDE/script'");
    rows.write("tests/test_rows.py", rows.read("tests/test_rows.py") + SCRIPTED);
    let rows = rows.with(": > ../script").locked();
    for (outcomes, agent, exit_code, said, left) in [
        ("FFP", "fix", 2, "this host cannot run the exam", "P"),
        ("FPPP", "fix", 2, "once, and not a second time", "P"),
        ("FPFP", "fix", 1, "proof_failed", "P"),
        // A target is never tried again.
        ("FPP", "echo >> src/rows.py", 1, "proof_failed", "P"),
    ] {
        rows.write("../script", outcomes);
        let verdict = rows.attempt(agent).exits(exit_code).says(said);
        assert!(verdict.stdout.contains("tests/test_rows.py::test_service"), "{outcomes}");
        assert_eq!(rows.read("../script"), left, "{outcomes}");
    }
}

#[test]
fn a_dependency_that_drifts_is_not_the_candidates_fault() {
    let rows = Rows::python().policy("proof.env.PYTHONPATH = '$OUTSIDE/site'");
    rows.write("../site/marks.py", "COMMA = 1")
        .write("tests/conftest.py", "from marks import COMMA");
    let rows = rows.locked();
    rows.write("../site/marks.py", "COMMA_MARK = 1");
    rows.attempt("fix").exits(2).says("test_plain");
}
