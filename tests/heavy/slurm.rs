//! `replay --slurm`, against real daemons.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::namespace::with_private_network;
use crate::slurm_cluster::{Cluster, until};
use crate::support::mix::{MIX, gists};
use crate::support::{BINARY, Ran, Rows};

const ALL_TASKS: &str = "squeue --noheader --array --states=all";

fn on_a_cluster(body: impl FnOnce(&Rows)) {
    with_private_network(|| {
        let mut rows = Rows::with_mixed_bundles();
        let _cluster = Cluster::start(&mut rows);
        body(&rows);
    });
}

/// Starts a batch in the background, and returns once `stalled` proofs are stalling.
fn start(rows: &Rows, targets: &[&str], stalled: usize) -> Child {
    let mut command = rows.command(BINARY, &rows.root);
    command
        .args(["replay", "--json", "--slurm", "--sbatch=--no-requeue"])
        .args(targets)
        .env("STALL", "1");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    until(
        rows,
        &format!("[ $(grep -ls '» proof' ../spike-seal-batch/logs/* | wc -l) = {stalled} ]"),
    );
    child
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_cluster_gives_the_same_answers_as_jobs() {
    on_a_cluster(|rows| {
        let here = rows.replay_all(&MIX, &["--jobs", "2"]).exits(2);
        let flags = [
            "--slurm",
            "--dir",
            "50% 'shared'",
            "--sbatch=--partition=other",
            "--sbatch",
            "--comment=a b",
        ];
        let there = rows.replay_all(&MIX, &flags).exits(2);
        let there = there.says("submitted 3 tasks").says("submitted 2 tasks");
        assert_eq!(gists(&there), gists(&here));
        assert_eq!(
            there.json()["counts"],
            json!({"accepted": 2, "rejected": 1, "could_not_judge": 2})
        );
        assert_eq!(rows.sh(&format!("{ALL_TASKS} --format='%P %k'")), ["other a b"; 5].join("\n"));

        rows.replay_all(&MIX[..1], &["--slurm", "--sbatch=--partition=none"])
            .exits(2)
            .says("`sbatch` failed");
        rows.replay_all(&MIX[..2], &["--slurm", "--jobs", "1"]).exits(0);
        assert_eq!(rows.sh("scontrol show job | grep -c ArrayTaskThrottle=1"), "2");
    });
}

#[test]
fn cancelled_timed_out_and_lost_tasks_are_not_judged_and_only_they_are_redone() {
    on_a_cluster(|rows| {
        rows.work(&rows.root, "for n in 1 2 3; do cp good.tar.gz $n; done");
        rows.replay_all(&[MIX[1], MIX[3]], &["--slurm"]).exits(2);
        rows.sh("rm ../spike-seal-batch/logs/*");
        let targets = ["1", "2", "3", MIX[1], MIX[3]];
        let running = start(rows, &targets, 3);
        let job = rows.sh("squeue --noheader --states=running --format=%F | sort -u");
        rows.sh(&format!("scancel {job}_0; scontrol update JobId={job}_1 EndTime=now+2"));
        until(rows, &format!("{ALL_TASKS} --format=%T | grep -q TIMEOUT"));
        rows.sh("scontrol update NodeName=ALL State=DOWN Reason=test");
        let ran = finish(running).exits(2);
        let messages: Vec<_> = gists(&ran).iter().map(|gist| gist[3].clone()).collect();
        let expected = ["0 was cancelled", "1 timed out", "2 was lost (NODE_FAIL)"];
        assert_eq!(messages[..3], expected.map(|end| format!("the task {job}_{end}")));

        rows.sh("scontrol update NodeName=ALL State=RESUME");
        let again =
            rows.replay_all(&targets, &["--slurm"]).exits(2).says("submitted 3 tasks").json();
        assert_eq!((&again["reused"], &again["counts"]["accepted"]), (&json!(2), &json!(4)));
    });
}

#[test]
fn ctrl_c_cancels_the_array() {
    on_a_cluster(|rows| {
        let running = start(rows, &[&["--jobs", "1"], &MIX[..]].concat(), 1);
        kill_process(Pid::from_child(&running), Signal::INT).unwrap();
        finish(running).exits(2).says("the job array is cancelled");
        until(rows, &format!("[ \"$({ALL_TASKS} --format=%T | sort -u)\" = CANCELLED ]"));
        assert_eq!(rows.sh("find ../spike-seal-batch -path '*/answers/*'"), "");
    });
}

#[test]
fn the_array_of_a_killed_run_is_taken_up_and_not_submitted_again() {
    on_a_cluster(|rows| {
        let mut command = rows.command(BINARY, &rows.root);
        command.args(["replay", "--quiet", "--slurm", "--sbatch=--hold"]).args(&MIX[..2]);
        let mut first = command.spawn().unwrap();
        until(rows, "squeue --noheader | grep -q .");
        first.kill().unwrap();
        first.wait().unwrap();
        let script = r#"cd ..; spike-seal replay --slurm good.tar.gz it*.gz 2>progress &
            for _ in $(seq 600); do grep -qs JobHeld progress && break; sleep 0.1; done
            scontrol release "$(squeue --noheader --format=%F)"; wait $!; cat progress"#;
        let ran =
            rows.try_sh(&rows.repo, script).exits(0).says("2 accepted").says("an earlier run left");
        assert!(!ran.stdout.contains("submitted"));
    });
}
