//! `series`: what must not be lost between checkpoints, and what must not be carried.

use serde_json::json;

use crate::support::steps::{self, FILE, column, run};

/// Like a compiler, reports nothing until every test builds. `src/drop` names tests to leave out.
const COMPILED: &str = r#"for test in tests/test_*.sh; do . "./$test" || exit 1; done
{
    echo '<testsuite>'
    for test in tests/test_*.sh; do
        grep -qs "$test" src/drop || echo "<testcase classname='$test' name='holds'/>"
    done
    echo '</testsuite>'
} >"$SPIKE_SEAL_JUNIT"
"#;

#[test]
fn an_earlier_test_is_missed_even_where_the_baseline_could_not_list_it() {
    let scene = steps::scene(3, "");
    scene.write("run-tests.sh", COMPILED).commit_all();
    let agent = "[ $word != w2 ] || echo tests/test_01.sh >src/drop";
    let ran = run(&scene, &["--keep-going"], agent).exits(1).finds("tests_missing");
    assert_eq!(column(&ran, "verdict"), json!(["pass", "fail", "pass"]));
    assert_eq!(scene.sh("git ls-tree --name-only spike-series/series:src"), "w0\nw1\nw3");
}

#[test]
fn an_empty_policy_takes_no_empty_file_with_it() {
    let scene = steps::scene(1, "policy = 'rules.toml'");
    scene.write("../exam/rules.toml", "").write("src/empty", "").commit_all();
    run(&scene, &[], "").exits(0);
    assert_eq!(scene.sh("git ls-tree --name-only spike-series/series:src"), "empty\nw0\nw1");
}

#[test]
fn a_committed_report_of_an_earlier_run_is_not_shown_to_the_agent() {
    let scene = steps::scene(1, "");
    run(&scene, &["--out", "out"], "").exits(0);
    scene.commit_all();
    run(&scene, &["--out", "out", "--restart"], "[ ! -e out ] || touch seen").exits(0);
}

#[test]
fn a_task_may_start_with_an_empty_heading_and_its_agent_lie_beside_it() {
    let scene = steps::scene(1, "");
    scene.write(FILE, scene.read(FILE).replace("Make w1.", r"#\n\nMake w1."));
    scene.write("../exam/agent.sh", steps::HONEST);
    let ran = scene.seal(&["series", FILE, "--json", "--", "sh", "../exam/agent.sh"]).exits(0);
    assert_eq!(column(&ran, "task"), json!(["Make w1."]));
}
