//! `series`: what is carried forward, what is counted, and what is refused.

use serde_json::{Value, json};

use crate::support::steps::{self, FILE, TOP, column, run};
use crate::support::{Scene, documented, pytest_bin};

const BRANCH: &str = "spike-series/series";

#[test]
fn a_series_builds_its_own_branch_and_leaves_the_checkout_alone() {
    let scene = steps::scene(3, "metric = 'ls src | wc -l'");
    scene.sh("echo mine >src/w0; echo staged >note; git add note");
    let state = "git rev-parse HEAD; git branch --show-current; git status --porcelain; cat src/*; git worktree list";
    let before = scene.sh(state);
    let ran = run(&scene, &[], "").exits(0).says("without your changes to").says("[3/3] pass");
    assert_eq!(column(&ran, "verdict"), json!(["pass", "pass", "pass"]));
    assert_eq!(column(&ran, "metric"), json!([2.0, 3.0, 4.0]));
    assert_eq!(column(&ran, "lines_changed"), json!([1, 1, 1]));
    let last = &ran.json()["checkpoints"][2];
    assert_eq!((&last["proof"]["passed"], &last["agent"]["blind"]), (&json!(3), &json!(true)));
    assert_eq!(scene.sh(state), before);
    assert_eq!(
        scene.sh(&format!("git log -2 --format=%s {BRANCH}")),
        "fix: Make w3.\nseal: Make w3."
    );
    assert_eq!(scene.sh(&format!("git ls-tree --name-only {BRANCH}:src")), "w0\nw1\nw2\nw3");
    scene.sh("git fsck --strict; rmdir $TMPDIR");
    assert_eq!(scene.seal(&["status", "--json"]).json()["spikes"], json!([]));
}

#[test]
fn the_documented_series_runs_under_pytest() {
    let mut scene = Scene::new();
    scene.prepend_path(pytest_bin()).write("src/rows.py", "").commit_all();
    scene.write(FILE, documented("series.md", "[[checkpoint]]"));
    scene.sh(concat!(
        "cp -r '",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/samples/series/specs' ../exam"
    ));
    let agent = r"case $(cat) in *spaces*) echo 'import missing' >src/rows.py;;
        *) printf 'import csv\ndef split_row(row): return next(csv.reader([row]))\n' >src/rows.py;; esac";
    let ran = scene.seal(&["series", FILE, "--json", "--", "sh", "-c", agent]).exits(1);
    assert_eq!(column(&ran, "verdict"), json!(["pass", "already_passing", "fail"]));
    assert_eq!(column(&ran, "regressions"), json!([0, 0, 2]));
    assert_eq!(column(&ran, "metric"), json!([2.0, 2.0, 1.0]));
}

#[test]
fn breaking_an_earlier_test_stops_the_series_and_is_counted() {
    let scene = steps::scene(4, "");
    let breaks = "[ $word != w3 ] || rm src/w1 src/w2";
    let ran = run(&scene, &[], breaks).exits(1).finds("proof_failed");
    assert_eq!(column(&ran, "verdict"), json!(["pass", "pass", "fail"]));
    assert_eq!(column(&ran, "regressions"), json!([0, 0, 2]));
    assert_eq!(ran.json()["findings"][0]["checkpoint"], 3);
    assert_eq!(scene.sh(&format!("git log -1 --format=%s {BRANCH}")), "fix: Make w2.");

    // A failure is final until the user says otherwise, and is not put down to another agent.
    assert_eq!(column(&run(&scene, &[], breaks).exits(1), "id"), column(&ran, "id"));
    run(&scene, &[], "").exits(2).says("another agent").says("--retry");
    let again = run(&scene, &["--retry"], "").exits(0).says("command changed at checkpoint 3");
    assert_eq!(column(&again, "attempts"), json!([1, 1, 2, 1]));
}

#[test]
fn going_on_after_a_failure_drops_its_change_and_its_test() {
    let scene = steps::scene(4, "");
    let agent = "case $word in w1) rm src/w1;; w2) echo true >tests/test_main.sh;; esac";
    let ran =
        run(&scene, &["--keep-going"], agent).exits(1).finds("frozen_changed").finds("no_change");
    assert_eq!(column(&ran, "verdict"), json!(["no_change", "fail", "pass", "pass"]));
    assert_eq!(column(&ran, "regressions"), json!([null, null, 0, 0]));
    assert_eq!(
        scene.sh(&format!("git ls-tree -r --name-only {BRANCH} src tests")),
        "src/w0\nsrc/w3\nsrc/w4\ntests/test_03.sh\ntests/test_04.sh"
    );
}

#[test]
fn a_checkpoint_that_is_green_from_the_start_gets_no_turn_and_still_binds() {
    let scene = steps::scene(3, "");
    let agent = "case $word in w1) echo early >src/w2;; w2) rm src/w0;; w3) rm src/w2;; esac";
    let ran = run(&scene, &[], agent).exits(1);
    assert_eq!(column(&ran, "verdict"), json!(["pass", "already_passing", "fail"]));
    assert_eq!(column(&ran, "regressions"), json!([0, 0, 1]));
}

#[test]
fn a_test_that_the_proof_never_runs_is_not_already_passing() {
    let scene = steps::scene(2, "");
    scene.sh("cd ../exam; mv specs/test_02.sh specs/02.sh; sed -i s/test_02/02/ series.toml");
    run(&scene, &[], "").exits(2).says("series.toml:12: the proof ran no test of tests/02.sh");
}

#[test]
fn tests_with_one_file_name_are_all_kept() {
    let scene = steps::scene(3, "");
    scene.sh("cd ../exam; mkdir a b c; mv specs/test_01.sh a/test_x.sh; mv specs/test_02.sh b/test_x.sh
        mv specs/test_03.sh c/test_main.sh
        sed -i 's|specs/test_01|a/test_x|; s|specs/test_02|b/test_x|; s|specs/test_03|c/test_main|' series.toml");
    let ran = run(&scene, &[], "[ $word != w3 ] || rm src/w1").exits(1);
    assert_eq!(
        column(&ran, "test"),
        json!(["tests/test_x.sh", "tests/test_main_02.sh", "tests/test_main_03.sh"])
    );
    assert_eq!(column(&ran, "regressions"), json!([0, 0, 1]));
}

#[test]
fn the_policy_holds_for_every_checkpoint_as_tables_or_as_a_file() {
    for policy in ["[policy.changes]\nmax_lines = 2", "policy = 'rules.toml'"] {
        let scene = steps::scene(2, policy);
        scene.write("../exam/rules.toml", "[changes]\nmax_lines = 2\n");
        let ran = run(&scene, &[], "[ $word = w1 ] || seq 5 >src/long").exits(1);
        assert_eq!(column(&ran.finds("line_budget"), "verdict"), json!(["pass", "fail"]));
    }
}

#[test]
fn a_failed_candidate_is_measured_unless_it_links_out_of_the_tree() {
    let scene = steps::scene(2, "metric = 'echo 1'");
    let agent = "case $word in w1) touch stray;; w2) ln -s ../.. src/out;; esac";
    let ran = run(&scene, &["--keep-going"], agent).exits(1).finds("unsafe_link");
    assert_eq!(column(&ran, "metric"), json!([1.0, null]));
}

#[test]
fn a_series_that_was_refused_at_its_first_seal_starts_from_the_mended_commit() {
    let scene = steps::scene(1, "");
    scene.write("tests/test_main.sh", "true\n").commit_all();
    run(&scene, &[], "").exits(2).says("tests/test_main.sh is already in the repository");
    scene.sh("git rm -q tests/test_main.sh; git commit -qm mend");
    assert_eq!(run(&scene, &[], "").exits(0).json()["branch"], BRANCH);
}

#[test]
fn the_reports_keep_text_as_text() {
    let scene = steps::scene(1, "metric = 'echo not a number'");
    scene.sh(r#"sed -i 's|"Make w1."|"=SUM(1) <b>\\n\\nMake w1."|' ../exam/series.toml"#);
    let agent = "echo '<script>made()</script>' >src/w1; echo '</pre><img src=x>'";
    let ran = run(&scene, &["--out", "../out"], agent).exits(0).says("no metric for checkpoint 1");
    let sheet = scene.read("../out/report.csv");
    assert!(
        sheet.starts_with("checkpoint,verdict,") && sheet.ends_with(",'=SUM(1) <b>\n"),
        "{sheet}"
    );
    let page = scene.read("../out/report.html");
    for held in
        ["+&lt;script&gt;made()", "&lt;/pre&gt;&lt;img", "href=\"#c1-diff\"", "id=\"c1-log\""]
    {
        assert!(page.contains(held), "no {held} in {page}");
    }
    assert!(
        !["<script", "<img", "SUM(1) <b>", "http:", "https:"].iter().any(|raw| page.contains(raw))
    );
    let stored: Value = serde_json::from_str(&scene.read("../out/report.json")).unwrap();
    assert_eq!(stored["checkpoints"], ran.json()["checkpoints"]);
    assert_eq!(column(&ran, "metric"), json!([null]));
}

#[test]
fn the_terminal_gets_a_table() {
    let scene = steps::scene(3, "metric = 'echo 1.5'");
    let agent = format!("{}; [ $word = w1 ] || rm src/w1", steps::HONEST);
    let ran = scene.seal(&["series", FILE, "--", "sh", "-c", &agent]).exits(1);
    let lines: Vec<Vec<&str>> =
        ran.stdout.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(lines[0].join(" "), "FAIL 1 passed, 1 failed, 1 not run");
    assert_eq!(lines[2], ["#", "verdict", "time", "lines", "regressions", "metric", "task"]);
    assert!(
        lines[4].starts_with(&["2", "fail"])
            && lines[4].ends_with(&["+1", "-1", "1", "1.5", "Make", "w2."])
    );
    ran.says("--keep-going");
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let scene = steps::scene(1, "");
    let typed = scene.read(FILE).replace('\n', "\r\n").replace("proof", "Proof");
    let typed = typed.replace("specs/", r"specs\\").replace("checkpoint", "Checkpoint");
    scene.write(FILE, format!("\u{feff}{typed}"));
    run(&scene, &[], "").exits(0);
}

#[test]
fn a_malformed_series_names_its_line_and_makes_no_branch() {
    let scene = steps::scene(1, "");
    let first = "[[checkpoint]]\ntask = 'T'\ntest = 'specs/test_01.sh'\n";
    for (text, problem) in [
        (TOP.to_owned(), ":3: there is no checkpoint"),
        (first.to_owned(), ":1: `proof` is missing"),
        (format!("{TOP}{first}[[checkpoint]]\ntask = 'T'"), ":7: checkpoint 2 has no `test`"),
        (format!("{TOP}{}", first.replace("01", "09")), ":6: cannot read"),
        (format!("{TOP}{}", first.replace("'T'", "' '")), ":5: `checkpoint.task` is empty"),
        (format!("{TOP}metrics = 'x'\n{first}"), "did you mean `metric`?"),
        (format!("{TOP}[clock]\n{first}"), "write [policy.clock]"),
        (format!("{TOP}[policy.clock]\nagent = 5\n{first}"), ":5: `policy.clock.agent` must be"),
        (format!("{}{first}", TOP.replace("tests/", "../")), ":3: `visible_as` must name a file"),
        (format!("{}{first}", TOP.replace("src/", "../")), "series.toml:2: "),
        (
            format!("{}{first}", TOP.replace("run-tests.sh", "tests/test_main.sh")),
            ":1: the proof names",
        ),
        (format!("{TOP}{}", first.repeat(1001)), "the limit of 1000"),
    ] {
        scene.write(FILE, text);
        run(&scene, &[], "").exits(2).says(problem);
    }
    scene.write(FILE, format!("{TOP}{first}"));
    scene.seal(&["series", FILE, "--", "no-such-agent"]).exits(2).says("no-such-agent");
    run(&scene, &["--branch", "main"], "").exits(2).says("already exists");
    run(&scene, &["--branch", "a b"], "").exits(2).says("cannot be the name");
    assert_eq!(scene.sh("git branch"), "* main");
}
