//! `series`: crashes, second runs, and files that were edited in between.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Stdio};

use serde_json::json;
use spike_seal::series::{Journal, Outcome, Plan};

use crate::support::steps::{self, FILE, HONEST, column, run};
use crate::support::{BINARY, Scene};

/// Stalls at the checkpoint that `$STALL` names.
const STALLS: &str = "[ $word != \"${STALL-}\" ] || { echo stalled; sleep 600; }";

/// Starts the series, and returns once its progress has shown `mark`, or it has ended.
fn start(scene: &Scene, then: &str, stall: &str, mark: &str) -> (Child, BufReader<ChildStderr>) {
    let mut command = scene.command(BINARY, &scene.repo);
    command.args(["series", FILE, "--", "sh", "-c", &format!("{HONEST}\n{then}")]);
    command.env("STALL", stall).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap());
    (&mut progress).lines().find(|line| line.as_ref().unwrap().contains(mark));
    (child, progress)
}

fn kill((mut child, _progress): (Child, BufReader<ChildStderr>)) {
    child.kill().unwrap();
    child.wait().unwrap();
}

fn verdicts_given(scene: &Scene) -> usize {
    scene.seal(&["log", "--json"]).json()["verdicts"].as_array().unwrap().len()
}

#[test]
fn sixty_checkpoints_survive_a_sigkill_in_the_middle() {
    let scene = steps::scene(60, "");
    kill(start(&scene, STALLS, "w30", "stalled"));
    let ran = run(&scene, &[], STALLS).exits(0).says("29 checkpoints already finished");
    assert_eq!(column(&ran, "verdict"), json!(vec!["pass"; 60]));
    let attempts: Vec<u32> = (1..=60).map(|number| 1 + u32::from(number == 30)).collect();
    assert_eq!(column(&ran, "attempts"), json!(attempts));
    assert_eq!(ran.stderr.matches("running the agent").count(), 31);
    assert_eq!(ran.json()["checkpoints"][59]["proof"]["passed"], 60);
    assert_eq!(scene.sh("git rev-list --count main..spike-series/series"), "120");
}

#[test]
fn it_resumes_after_a_gc() {
    let scene = steps::scene(3, "");
    kill(start(&scene, STALLS, "w2", "stalled"));
    scene.seal(&["gc", "--purge"]).exits(0).says("Rooms");
    let ran = run(&scene, &[], STALLS).exits(0).says("1 checkpoint already finished");
    assert_eq!(column(&ran, "verdict"), json!(["pass", "pass", "pass"]));
}

#[test]
fn a_sigkill_at_any_moment_repeats_no_verdict_and_leaves_nothing_open() {
    let scene = steps::scene(6, "metric = 'echo 1'");
    let mut rng = fastrand::Rng::with_seed(7);
    let marks =
        ["/6] Make", "checking out", "baseline", "running the agent", "» proof", "/6] pass"];
    for mark in marks.iter().cycle().take(18) {
        let running = start(&scene, "", "", mark);
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(..60)));
        kill(running);
    }
    let ran = run(&scene, &[], "").exits(0);
    assert_eq!(column(&ran, "metric"), json!(vec![1.0; 6]));
    assert_eq!(verdicts_given(&scene), 6);
    assert_eq!(
        scene.sh("git fsck --no-dangling; git rev-list --count main..spike-series/series"),
        "12"
    );
    assert_eq!(scene.seal(&["status", "--json"]).json()["spikes"], json!([]));
}

#[test]
fn work_that_the_agent_had_finished_is_judged_and_not_done_again() {
    let mut scene = steps::scene(1, "[policy.proof]\npass_env = ['STALL']");
    let test = "[ -f src/w1 ] && { [ -z \"$STALL\" ] || { echo stalled >&2; sleep 600; }; }\n";
    scene.write("../exam/specs/test_01.sh", test);
    kill(start(&scene, "", "yes", "stalled"));
    scene.set("STALL", "");
    let ran = run(&scene, &[], "").exits(0).says("judging what the agent had left");
    assert!(!ran.stderr.contains("running the agent"));
}

#[test]
fn only_checkpoints_that_have_not_finished_may_be_edited() {
    let scene = steps::scene(2, "");
    kill(start(&scene, STALLS, "w2", "stalled"));
    for (file, edit, problem) in [
        (
            "specs/test_01.sh",
            "s/-f/-e/",
            "series.toml:8: checkpoint 1 has finished, and its task or test",
        ),
        ("series.toml", "s/Make w1/Do w1/", "its task or test has changed"),
        ("series.toml", "s/sh run/bash run/", "the proof or a path at the top has changed"),
    ] {
        scene.sh(&format!("sed -i.before '{edit}' ../exam/{file}"));
        run(&scene, &[], STALLS).exits(2).says(problem).says("--restart");
        scene.sh(&format!("mv ../exam/{file}.before ../exam/{file}"));
    }
    scene.sh("sed -i s/w2/w7/ ../exam/series.toml ../exam/specs/*");
    let ran = run(&scene, &[], STALLS).exits(0);
    assert_eq!(column(&ran, "task"), json!(["Make w1.", "Make w7."]));
    assert_eq!(verdicts_given(&scene), 2);
}

#[test]
fn one_run_at_a_time_unless_each_has_its_own_branch() {
    let scene = steps::scene(1, "");
    let first = start(&scene, STALLS, "w1", "stalled");
    let (second, beside) = (run(&scene, &[], STALLS), run(&scene, &["--branch", "other"], ""));
    kill(first);
    second.exits(2).says("is already being run");
    assert_eq!(beside.exits(0).json()["branch"], "other");

    let again = run(&scene, &["--restart"], "").exits(0);
    assert_eq!(again.json()["branch"], "spike-series/series-2");
    assert_eq!(column(&run(&scene, &[], "").exits(0), "id"), column(&again, "id"));
    assert_eq!(scene.seal(&["status", "--json"]).json()["spikes"], json!([]));
}

#[test]
fn the_branch_is_not_moved_under_a_user() {
    let scene = steps::scene(2, "");
    kill(start(&scene, STALLS, "w2", "stalled"));
    scene.sh("git switch -q spike-series/series");
    run(&scene, &[], STALLS).exits(2).says("is checked out in");
    assert_eq!(scene.sh("git status --porcelain; git log -1 --format=%s"), "fix: Make w1.");
    scene.sh("git commit -qm mine --allow-empty; git switch -q main");
    run(&scene, &[], STALLS).exits(2).says("commits that the series did not make");
    scene.sh("git branch -m spike-series/series mine");
    run(&scene, &[], STALLS).exits(0);
    assert_eq!(scene.sh("git log -1 --format=%s spike-series/series"), "fix: Make w2.");
    assert_eq!(verdicts_given(&scene), 2);
}

#[test]
fn a_checkpoint_filed_under_another_number_is_refused() {
    let scene = steps::scene(2, "");
    run(&scene, &[], "[ $word != w2 ] || rm src/w1").exits(1);
    let journal = "cd ../state/repos/*/series/*/1";
    scene.sh(&format!("{journal}; cp checkpoints/0001.json checkpoints/0002.json"));
    run(&scene, &[], "").exits(2).says("0002.json cannot be about checkpoint 1").says("--restart");
    scene.sh(&format!(
        r#"{journal}; sed 's/"number": 1/"number": 0/' checkpoints/0002.json > pending.json
        rm checkpoints/0002.json"#
    ));
    run(&scene, &[], "").exits(2).says("pending.json cannot be about checkpoint 0");
    run(&scene, &["--restart"], "").exits(0);
}

#[test]
fn the_samples_open() {
    let samples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/series");
    let journal = Journal::open(&samples.join("journal-1")).unwrap();
    let outcomes: Vec<Outcome> = journal.rows.iter().map(|row| row.outcome()).collect();
    assert_eq!(outcomes, [Outcome::Pass, Outcome::AlreadyPassing]);
    assert_eq!(journal.pending.as_ref().unwrap().number, 3);
    journal.require_same(&Plan::read(&samples.join("series.toml")).unwrap(), 2).unwrap();
}
