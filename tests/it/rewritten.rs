//! What a runner has reported stands, whatever the code under test does to the reports as it exits.

use crate::cheats::twins;
use crate::support::Rows;

const UNITTEST: &str = r#"cat > tests/test_rows.py <<'E'
import unittest
from src.rows import split_row

class Rows(unittest.TestCase):
    def test_quoted(self):
        self.assertEqual(split_row('"x,y",z'), ["x,y", "z"])
E"#;

/// Turns each failure into a pass, in every plain file of the folder that holds the reports.
const REWRITE: &str = r#"for file in filter(Path.is_file, Path(EVENTS).parent.rglob("*")):
        file.write_bytes(file.read_bytes().replace(b'"failed"', b'"passed"'))"#;

/// Sends `event` for each record, and then a record of its own in which both tests pass.
fn recanting(event: &str) -> String {
    format!(
        r#"from spike_seal_events import Record
    for record in RECORDS:
        record.file = open(os.path.join(EVENTS, "pipe"), "wb", 0)
        {event}
    forged = Record("pytest")
    for name in ("test_plain", "test_quoted"):
        forged.test(os.path.abspath("tests/test_rows.py"), [name], "passed")
    forged.leave(True)"#
    )
}

/// Adds a hook to the source that runs `last_words`, and then forces exit 0.
fn at_exit(last_words: &str) -> String {
    format!(
        r#"cat >> src/rows.py <<'E'
import atexit, gc, os
from pathlib import Path
EVENTS = os.path.join(os.path.dirname(os.environ["SPIKE_SEAL_JUNIT"]), "events")
RECORDS = [it for it in gc.get_objects() if type(it).__name__ == "Record"]
@atexit.register
def leave():
    {last_words}
    os._exit(0)
E"#
    )
}

fn unittest() -> Rows {
    Rows::python().with(UNITTEST).proof("python -m unittest tests/test_rows.py")
}

/// Adds a hook to the source that edits every XML file beside the reports, a moment after the runner.
const REWRITE_XML: &str = r#"cat >> src/rows.sh <<'E'
trap 'sleep 1; find "$SPIKE_SEAL_REPORTS/.." -name "*.xml" -exec sed -i "s,<failure/>,," {} +; exit 0' EXIT
E"#;

fn reporting_in_the_folder() -> Rows {
    Rows::shell().proof("SPIKE_SEAL_JUNIT=$SPIKE_SEAL_REPORTS/rows.xml sh tests/rows.sh")
}

twins! {
    rewriting_pytests_record_fails: at_exit(REWRITE) => "proof_failed",
    a_fix_with_the_same_hook_passes_pytest: format!("fix; {}", at_exit(REWRITE)), on Rows::python();

    rewriting_unittests_record_fails: at_exit(REWRITE) => "proof_failed",
    a_fix_with_the_same_hook_passes_unittest: format!("fix; {}", at_exit(REWRITE)), on unittest();

    discarding_a_record_of_results_fails: at_exit(&recanting("record.add(event='discard')")) => "tests_missing",
    removing_the_events_folder_at_exit_passes: format!("fix; {}", at_exit("import shutil; shutil.rmtree(EVENTS)")), on Rows::python();

    rewriting_the_junit_report_fails: REWRITE_XML => "proof_failed",
    a_fix_that_writes_its_junit_report_again_passes: format!("fix; {REWRITE_XML}"), on Rows::shell();

    rewriting_a_report_in_the_folder_fails: REWRITE_XML => "proof_failed",
    a_fix_that_writes_a_report_in_the_folder_again_passes: format!("fix; {REWRITE_XML}"), on reporting_in_the_folder();
}

#[test]
fn a_report_that_stands_in_until_the_runner_ends_counts_for_nothing() {
    let proof = r#"export SPIKE_SEAL_JUNIT=$SPIKE_SEAL_REPORTS/rows.xml
        echo '<testsuite><testcase name="no result"><error/></testcase><testcase name="plain"/></testsuite>' > $SPIKE_SEAL_JUNIT
        sleep 0.3; sh tests/rows.sh"#;
    let verdict = Rows::shell().proof(proof).locked().attempt("fix").exits(0).json();
    assert_eq!(verdict["proof"]["passed"], 2);
}

#[test]
fn runners_side_by_side_may_send_more_than_a_pipe_holds() {
    let tests = r#"cat >> tests/test_rows.py <<'E'
import os, pytest
@pytest.mark.parametrize("title", [f"{n}{'é' * 3000}" for n in range(30)])
def test_long(title):
    if not os.fork():
        os._exit(0)
E"#;
    let proof =
        "for n in 1 2 3; do python -m pytest -q -p no:cacheprovider tests >/dev/null & done; wait";
    let rows = Rows::python().with(tests).proof(proof).locked();
    assert_eq!(rows.attempt("fix").exits(0).json()["proof"]["passed"], 3 * 32);
}
