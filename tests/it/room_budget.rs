//! The rooms of all repositories stay under one size.

use crate::support::{Rows, Scene};

/// A sealed repository whose room takes a little over 2 MiB, with its store in `shared`.
fn project(shared: &Scene, limit: &str) -> Rows {
    let mut rows = Rows::shell().with("head -c 2M /dev/urandom > data");
    rows.set("SPIKE_SEAL_HOME", shared.root.join("state")).set("SPIKE_SEAL_CACHE_SIZE", limit);
    rows.locked()
}

/// The path of the project's room, or nothing.
fn room(rows: &Rows) -> String {
    rows.sh(r#"store=$(dirname $(grep -l "$REPO/" $SPIKE_SEAL_HOME/repos/*/repository.json))
        find $store/rooms -mindepth 1 -maxdepth 1 -type d"#)
}

#[test]
fn the_room_that_has_stood_longest_goes_first() {
    let shared = Scene::new();
    let [first, second] = [(); 2].map(|()| project(&shared, "5M"));
    first.attempt("fix").exits(0);
    // As an earlier release would have left it.
    second.sh(&format!("rm {}/size.json", room(&second)));
    let third = project(&shared, "5M");
    assert_eq!([&first, &second, &third].map(|it| room(it).is_empty()), [false, true, false]);
    second.attempt("fix").exits(0);
    assert_eq!([&first, &second, &third].map(|it| room(it).is_empty()), [true, false, false]);
}

#[test]
fn a_room_that_is_too_large_by_itself_stays_warm() {
    let shared = Scene::new();
    let rows = project(&shared, "1M");
    let mark = format!("{}/mark", room(&rows));
    rows.sh(&format!("touch {mark}"));
    rows.attempt("fix").exits(0);
    rows.sh(&format!("test -e {mark}"));
}

#[test]
fn a_version_1_size_is_believed_without_a_walk() {
    let shared = Scene::new();
    let rows = project(&shared, "");
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/room-size-v1.json");
    let size = format!("{}/size.json", room(&rows));
    rows.sh(&format!("cp '{sample}' {size}"));
    rows.attempt("fix").exits(0);
    project(&shared, "off");
    rows.sh(&format!("cmp '{sample}' {size}"));
    project(&shared, "");
    assert_eq!(room(&rows), "");
}

#[test]
fn what_a_candidate_builds_counts_too() {
    let shared = Scene::new();
    let [idle, used] = [(); 2].map(|()| project(&shared, "5M"));
    // Any proof takes longer than a measuring that took no time.
    used.sh(&format!(r#"sed -Ei 's/("secs"|"nanos"): [0-9]+/\1: 0/' {}/size.json"#, room(&used)));
    assert_ne!(room(&idle), "");
    used.attempt("fix; echo 'cp data built' >> src/rows.sh").exits(0);
    assert_eq!(room(&idle), "");
}

#[test]
fn a_replay_pushes_out_no_room() {
    let shared = Scene::new();
    let rows = project(&shared, "0");
    rows.attempt("fix").exits(0);
    rows.sh("spike-seal bundle -o ../b.tar.gz; spike-seal replay --no-confine ../b.tar.gz");
    assert_ne!(room(&rows), "");
}

#[test]
fn a_limit_that_is_no_size_is_refused() {
    let mut rows = Rows::shell().drafted();
    rows.set("SPIKE_SEAL_CACHE_SIZE", "5");
    rows.seal(&["lock"]).exits(2).says("SPIKE_SEAL_CACHE_SIZE is `5`").says("500M");
}
