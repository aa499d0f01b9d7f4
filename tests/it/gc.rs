//! `gc` frees what can be made again, and none of the user's work.

use std::fs::File;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::Rows;

/// Runs `gc` outside the repository, after a dry run that must change nothing and say the same.
#[track_caller]
fn gc(rows: &Rows, flags: &[&str]) -> Value {
    let run = |more: &[&str]| {
        rows.seal_in(&rows.root, &[&["gc", "--json"], flags, more].concat()).exits(0).json()
    };
    let listing = || rows.work(&rows.root, "find . -printf '%p %s %T@ %m\n' | sort");
    let before = listing();
    let mut planned = run(&["--dry-run"]);
    assert_eq!(listing(), before);
    let done = run(&[]);
    planned["dry_run"] = false.into();
    assert_eq!(planned, done);
    done
}

fn kinds(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["kind"].as_str().unwrap()).collect()
}

fn store(rows: &Rows) -> PathBuf {
    rows.work(&rows.root, "echo $OUTSIDE/state/repos/*").into()
}

/// A repository with a failed verdict, whose spike was killed with further edits in it.
fn with_history() -> Rows {
    let rows = Rows::shell().locked();
    let workspace = rows.open();
    rows.work(&workspace, "echo '# judged' >> src/rows.sh");
    rows.verify(&workspace).exits(1);
    rows.work(&workspace, "echo '# saved' >> src/rows.sh");
    rows.seal(&["kill"]).exits(0);
    rows
}

#[test]
fn it_frees_the_rooms_and_all_that_is_kept_still_works() {
    let rows = Rows::shell().locked();
    rows.attempt("fix").exits(0);
    let du = || rows.sh("du -sB1 ../state | cut -f1").parse::<u64>().unwrap();
    let before = du();
    let report = gc(&rows, &["--purge"]);
    assert_eq!(report["freed_bytes"], before - du());
    assert_eq!(kinds(&report["freed"]), ["room"]);
    assert_eq!(kinds(&report["kept"]), ["history", "workspace"]);
    assert_eq!(report["freed"][0]["repository"], rows.repo.to_str().unwrap());
    rows.seal(&["gc"]).exits(0).says("Freed 0 B").says("Workspaces of open spikes");
    rows.seal(&["show", "--diff"]).exits(0).says("+fields() { case");
    rows.sh("spike-seal bundle -o ../b.tar.gz; spike-seal replay --no-confine ../b.tar.gz");
    rows.sh("spike-seal ship; sh tests/rows.sh");
}

#[test]
fn with_no_state_folder_it_makes_none() {
    let rows = Rows::shell();
    assert_eq!(gc(&rows, &[])["freed_bytes"], 0);
    assert!(!rows.root.join("state").exists());
}

#[test]
fn the_store_of_a_deleted_repository_goes_if_it_has_only_seals() {
    let rows = Rows::shell().locked();
    rows.sh("rm -rf $REPO");
    assert_eq!(kinds(&gc(&rows, &[])["freed"]), ["room", "store"]);
    assert_eq!(rows.work(&rows.root, "ls -A state/repos"), "");
}

#[test]
fn a_moved_repository_finds_its_verdicts_and_saved_work_again() {
    let rows = with_history();
    rows.sh("mv $REPO ../moved");
    assert_eq!(kinds(&gc(&rows, &[])["kept"]), ["gone_with_history"]);
    rows.work(&rows.root, "spike-seal -C moved status");
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["history"]);
    rows.work(&rows.root, "spike-seal -C moved show --diff | grep '+# judged'");
    rows.work(&store(&rows), "grep '+# saved' closed/*/unverified.patch");
}

#[test]
fn a_purge_takes_the_history_of_a_deleted_repository_but_no_open_work() {
    let rows = with_history();
    let workspace = rows.open();
    rows.work(&workspace, "fix; rm -rf $REPO");
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["gone_with_spike", "workspace"]);
    rows.work(&workspace, "sh tests/rows.sh");
    rows.seal_in(&workspace, &["kill"]).exits(0).says("saved as a patch");
    assert_eq!(kinds(&gc(&rows, &[])["kept"]), ["gone_with_history"]);
    assert_eq!(kinds(&gc(&rows, &["--purge"])["freed"]), ["store"]);
    assert_eq!(rows.work(&rows.root, "find state -type f"), "state/moving.lock");
}

#[test]
fn a_spike_with_no_workspace_is_no_open_work_unless_its_record_is_damaged() {
    let rows = Rows::shell().locked();
    rows.work(&rows.open(), "rm -rf $REPO $PWD");
    rows.work(&store(&rows), "cd spikes/*; cp record.json $OUTSIDE; : > record.json");
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["gone_with_spike"]);
    rows.work(&store(&rows), "cp $OUTSIDE/record.json spikes/*/");
    assert_eq!(kinds(&gc(&rows, &["--purge"])["freed"]), ["store"]);
    assert_eq!(rows.work(&rows.root, "ls -A state/workspaces"), "");
}

#[test]
fn a_version_1_note_keeps_the_store_of_an_unmounted_disk() {
    let rows = with_history();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/repository-v1.json");
    let note = format!("sed \"s|/srv/example|$OUTSIDE|\" '{sample}' > repository.json");
    rows.work(&store(&rows), &format!("{note}; rm -rf $REPO"));
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["unreachable"]);
}

#[test]
fn an_earlier_releases_store_is_known_by_its_records_or_not_at_all() {
    let rows = with_history();
    rows.work(&store(&rows), "rm repository.json");
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["history"]);
    rows.sh("rm -rf $REPO; mkdir $REPO");
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["unreachable"]);
    rows.sh("rmdir $REPO");
    assert_eq!(kinds(&gc(&rows, &[])["kept"]), ["gone_with_history"]);
    rows.work(&store(&rows), "rm -r closed");
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["unnamed"]);
}

#[test]
fn a_room_is_not_taken_from_under_its_proof() {
    let rows = Rows::shell().policy("[proof]\npass_env = ['SPIKE_SEAL_HOME', 'OUTSIDE']").locked();
    rows.attempt("fix; echo 'spike-seal gc --json > $OUTSIDE/report' >> src/rows.sh").exits(0);
    let report: Value = serde_json::from_str(&rows.read("../report")).unwrap();
    assert_eq!(kinds(&report["kept"]), ["in_use", "history", "workspace"]);
    assert_eq!(report["freed_bytes"], 0);
}

#[test]
fn a_store_that_a_command_holds_stays() {
    let rows = Rows::shell().locked().with("rm -rf $REPO");
    let lock = File::open(store(&rows).join("objects.lock")).unwrap();
    lock.lock_shared().unwrap();
    assert_eq!(kinds(&gc(&rows, &["--purge"])["kept"]), ["in_use"]);
}

#[test]
fn what_is_not_ours_stays_and_a_hard_link_to_it_frees_nothing() {
    let rows = Rows::shell().locked();
    let strangers =
        "notes.txt rooms/todo ../../mine ../old-backup/a ../../work/lost/a $'../../\\xff'";
    rows.work(
        &store(&rows),
        &format!(
            "mkdir -p $OUTSIDE/own ../old-backup ../../work/lost; touch {strangers}
            head -c 4M /dev/urandom > $OUTSIDE/own/room.json
            ln $OUTSIDE/own/room.json rooms/0/tree/hard; ln -s $OUTSIDE/own rooms/0/tree/soft
            ln -s $OUTSIDE/own rooms/1; ln -s $OUTSIDE/own ../ffffffffffffffff; rm -rf $REPO"
        ),
    );
    let report = gc(&rows, &["--purge"]);
    assert_eq!(kinds(&report["freed"]), ["room", "store"]);
    assert_eq!(kinds(&report["kept"]), ["foreign"; 8]);
    assert!(report["freed_bytes"].as_u64().unwrap() < 4 << 20, "{report}");
    let store = PathBuf::from(report["freed"][1]["path"].as_str().unwrap());
    rows.work(&store, &format!("test -s $OUTSIDE/own/room.json; ls {strangers}"));
}

#[test]
fn what_killed_commands_left_goes_and_an_interrupted_gc_is_finished() {
    let rows = Rows::shell().locked();
    rows.work(
        &store(&rows),
        "mkdir -p .discarded-seals/a drafts/{old,new} git-sha1/.partial-{old,new}
        touch drafts/new/proof.log; touch -d '8 days ago' drafts/old/proof.log git-sha1/.partial-old
        rm -r rooms/0/room.json rooms/0/tree/src",
    );
    assert_eq!(kinds(&gc(&rows, &[])["freed"]), ["room", "leftover", "leftover", "leftover"]);
    let left = rows.work(&store(&rows), "echo drafts/* git-sha1/.partial-*");
    assert_eq!(left, "drafts/new git-sha1/.partial-new");
    rows.attempt("fix").exits(0);
}
