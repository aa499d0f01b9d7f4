//! `replay` of many targets on one machine. Slurm's own tests are in the heavy suite.

use serde_json::json;
use spike_seal::audit::batch::{Answer, Order};

use crate::support::Rows;
use crate::support::mix::{MIX, gist, gists};
use crate::support::steps;

#[test]
fn each_target_gets_the_answer_that_it_gets_alone() {
    let rows = Rows::with_mixed_bundles();
    let alone = MIX.map(|target| gist(&rows.replay(target, &[]).json()));
    assert_eq!(alone.each_ref().map(|gist| gist[1].clone()), [0, 0, 1, 2, 2]);
    for flags in [&[][..], &["--jobs", "3"]] {
        let batch = rows.replay_all(&MIX, flags).exits(2).finds("not_reproduced");
        assert_eq!(gists(&batch), alone);
        let summary = batch.json();
        assert_eq!(summary["counts"], json!({"accepted": 2, "rejected": 1, "could_not_judge": 2}));
        assert_eq!(
            [&summary["findings"][0]["target"], &summary["results"][4]["target"]],
            [MIX[2], MIX[4]]
        );
    }
    rows.replay_all(&MIX[..3], &[]).exits(1);
    rows.replay_all(&MIX[..2], &[]).exits(0);
    let table = rows.seal_in(&rows.root, &[&["replay"], &MIX[..]].concat()).exits(2);
    table.says("5 targets: 2 accepted, 1 rejected, 2 not judged").says("no signer was checked");
    assert_eq!(rows.work(&rows.root, "ls -A tmp"), "");
}

#[test]
fn the_options_reach_every_target() {
    let rows = Rows::with_mixed_bundles();
    rows.key("dev");
    rows.work(&rows.root, "cp good.tar.gz ./--no-run");
    let both = ["--no-run", MIX[1]];
    let first = |flags: &[&str], exit| {
        rows.replay_all(&both, flags).exits(exit).json()["results"][0].clone()
    };
    assert_eq!(first(&["--expect", "pass"], 1)["verdict"], "reproduced");
    assert_eq!(first(&["--no-run"], 0)["verdict"], "checked");
    assert_eq!(first(&["--trust", "dev.allowed"], 1)["verdict"], "untrusted");
    assert_eq!(first(&["--no-confine"], 0)["replayed"]["sandbox"], json!(null));
    assert_eq!(
        first(&["--read", "bin"], 0)["replayed"]["sandbox"]["read"],
        json!([rows.root.join("bin")])
    );
    rows.replay_all(&both, &["--trust", "nowhere"]).exits(2).says("nowhere");
    rows.replay_all(&both, &["--jobs", "0"]).exits(2);
}

#[test]
fn an_answer_is_reused_only_for_the_same_bytes_options_and_user() {
    let mut rows = Rows::with_mixed_bundles();
    let reused = |rows: &Rows, flags: &[&str]| {
        rows.replay_all(&MIX, &[&["--dir", "kept"], flags].concat()).exits(2).json()["reused"]
            .clone()
    };
    assert_eq!([reused(&rows, &[]), reused(&rows, &[]), reused(&rows, &["--no-run"])], [0, 4, 0]);
    rows.work(&rows.root, "cp forged.tar good.tar.gz");
    rows.replay_all(&MIX[..1], &["--dir", "kept"]).exits(1);
    rows.work(&rows.root, "for answer in kept/answers/*; do truncate -s 20 $answer; done");
    assert_eq!(reused(&rows, &[]), 0);
    let elsewhere = rows.root.join("other-state");
    rows.set("SPIKE_SEAL_HOME", elsewhere);
    assert_eq!(reused(&rows, &[]), 0);
}

#[test]
fn two_jobs_run_at_once_and_ctrl_c_keeps_no_answer_of_theirs() {
    let rows = Rows::with_mixed_bundles();
    let script = r#"STALL=1 spike-seal replay --jobs 2 --dir kept good.tar.gz it*.gz &
        for _ in $(seq 600); do
            [ "$(grep -ls '» proof' kept/logs/* | wc -l)" != 2 ] || { echo both; break; }
            sleep 0.1
        done
        kill -INT $!; wait $! || echo "exit $?"; find kept -name '*.json'"#;
    assert_eq!(rows.work(&rows.root, script), "both\nexit 2");
}

#[test]
fn the_commits_of_a_series_replay_in_a_plain_clone() {
    let scene = steps::scene(2, "");
    steps::run(&scene, &[], "").exits(0);
    scene.sh("git clone -q --no-local -b spike-series/series . ../clone; rm -r ../exam");
    let replay = ["replay", "--jobs", "2", "--expect", "pass", "--json", "HEAD", "HEAD~2"];
    let batch = scene.seal_in(&scene.root.join("clone"), &replay).exits(0);
    assert_eq!(batch.json()["results"][0]["replayed"]["proof"]["passed"], 2);
}

#[test]
fn slurm_is_refused_by_name_where_it_cannot_work() {
    let mut scene = crate::support::Scene::new();
    scene.set("PATH", "/nonexistent");
    for (flag, problem) in [
        ("--sbatch=--time=5", "`sbatch` is not installed here"),
        ("--sbatch=--array=1-3", "cannot be passed to sbatch"),
        ("--sbatch=short", "is not an option of sbatch"),
    ] {
        scene.seal(&["replay", "--slurm", flag, "a"]).exits(2).says(problem);
    }
    assert!(!scene.repo.join("spike-seal-batch").exists());
}

#[test]
fn the_samples_open() {
    let order: Order = serde_json::from_str(include_str!("../samples/batch/order-1.json")).unwrap();
    let answer: Answer =
        serde_json::from_str(include_str!("../samples/batch/answer-1.json")).unwrap();
    assert_eq!((order.tasks[0].target.to_str(), answer.exit_code()), (Some(answer.target()), 2));
}
