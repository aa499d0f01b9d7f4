//! `series`: what must not be lost between checkpoints, and what must not be carried.

use serde_json::{Value, json};

use crate::support::Scene;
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

/// Asserts that the series, `show` and `replay` all give one checkpoint this ruling and these findings.
#[track_caller]
fn all_agree(scene: &Scene, checkpoint: &Value, ruling: &str, codes: &[&str]) {
    let id = checkpoint["id"].as_str().unwrap();
    let shown = scene.seal(&["show", id, "--json"]).exits(0).json();
    scene.seal(&["bundle", id, "-o", "../turn.tar.gz"]).exits(0);
    let replay = scene.seal(&["replay", "../turn.tar.gz", "--json"]).exits(0).json();
    assert_eq!(replay["verdict"], "reproduced");
    for verdict in [checkpoint, &shown, &replay["recorded"], &replay["replayed"]] {
        let found = verdict["findings"].as_array().unwrap().iter();
        let found: Vec<&str> = found.map(|finding| finding["code"].as_str().unwrap()).collect();
        assert_eq!((&verdict["verdict"], &found[..]), (&json!(ruling), codes), "{verdict}");
    }
}

#[test]
fn an_earlier_test_is_missed_even_where_the_baseline_could_not_list_it() {
    let scene = steps::scene(3, "");
    scene.write("run-tests.sh", COMPILED).commit_all();
    let agent = "[ $word != w2 ] || echo tests/test_01.sh >src/drop";
    let ran = run(&scene, &["--keep-going"], agent).exits(1).finds("tests_missing");
    assert_eq!(column(&ran, "verdict"), json!(["pass", "fail", "pass"]));
    assert_eq!(scene.sh("git ls-tree --name-only spike-series/series:src"), "w0\nw1\nw3");
    all_agree(&scene, &ran.json()["checkpoints"][1], "fail", &["tests_missing"]);
}

#[test]
fn keeping_the_tests_that_the_baseline_could_not_list_passes() {
    let scene = steps::scene(2, "");
    scene.write("run-tests.sh", COMPILED).commit_all();
    let ran = run(&scene, &[], "").exits(0);
    all_agree(&scene, &ran.json()["checkpoints"][1], "pass", &[]);
}

#[test]
fn the_journal_the_report_and_the_commit_say_how_the_proof_was_judged() {
    let scene = steps::scene(1, "");
    // The second run has only the journal to go by.
    for _ in 0..2 {
        assert_eq!(column(&run(&scene, &[], "").exits(0), "proof")[0]["judged_by"], "test");
    }
    let replay = scene.seal(&["replay", "--json", "--no-run", "spike-series/series"]).exits(0);
    assert_eq!(replay.json()["recorded"]["proof"]["judged_by"], "test");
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
