//! Several spikes on one seal: comparing them, and killing them all.

use serde_json::json;

use crate::support::{Ran, Rows};

fn squeezed(ran: Ran) -> Vec<String> {
    let line = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    ran.exits(0).stdout.lines().map(line).collect()
}

fn open_ids(rows: &Rows) -> Vec<String> {
    let spikes = rows.seal(&["status", "--json"]).exits(0).json()["spikes"].take();
    spikes.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn status_and_log_compare_the_spikes_on_a_seal() {
    let rows = Rows::python().policy("agent.attempts = 2").locked();
    let fitted = r#"sed -i "1a\\    if row == '\"x,y\",z': return ['x,y', 'z']" src/rows.py"#;
    rows.run(&[], fitted).exits(0);
    assert!(!rows.seal(&["status"]).stdout.contains("SIGNS"));
    rows.run(&[], "if grep 'No file was'; then fix; fi").exits(0);
    rows.seal(&["run", "--", "sh", "-c", r#"echo why > "$GIVE_UP_FILE""#]).exits(3);
    rows.open();
    let ids = open_ids(&rows);
    let cells = ["bash 1 PASS 1 1 ", "bash 2 PASS 0 3 ", "sh 1, gave up NO CHANGE 0 0 "];
    let (status, log) = (squeezed(rows.seal(&["status"])), squeezed(rows.seal(&["log"])));
    for (id, cells) in ids.iter().zip(cells) {
        assert!(status.iter().any(|it| it.starts_with(&format!("{id} {cells}"))), "{status:#?}");
        assert!(log.iter().any(|it| it.starts_with(id) && it.contains(cells)), "{log:#?}");
    }
    assert_eq!(status.last(), Some(&format!("{} - - - - - -", ids[3])));
    assert_eq!(log[0], "ID WHEN AGENT ATTEMPT VERDICT SIGNS LINES TIME FINDINGS CLAIM");

    let first = rows.seal(&["status", "--json"]).json()["spikes"][0].take();
    assert_eq!(first["agent"], json!({"name": "bash", "attempt": 1, "gave_up": null}));
    assert_eq!((&first["last_verdict"], &first["lines"]), (&json!("pass"), &json!(1)));
    assert_eq!(first["signs"][0]["kind"], "special_case");
    assert!(first["seconds"].is_f64());
}

#[test]
fn killing_all_saves_each_ones_work_unless_it_purges() {
    let rows = Rows::shell().locked();
    rows.seal(&["kill", "--all"]).exits(0).says("No spike is open");
    for flags in [&[][..], &["--purge"]] {
        let workspaces = [rows.open(), rows.open()];
        workspaces.iter().for_each(|it| _ = rows.work(it, "fix"));
        rows.seal(&["kill", "--all", "--id", &open_ids(&rows)[0]]).exits(2);
        let args = [&["kill", "--all", "--json"], flags].concat();
        let result = rows.seal_in(&workspaces[0], &args).exits(0).json();
        assert_eq!(result["left"], json!([]));
        for (at, workspace) in workspaces.iter().enumerate() {
            let patch = result["killed"][at]["unverified"].as_str().map(|it| rows.read(it));
            assert_eq!(patch.is_some_and(|it| it.contains("case $1")), flags.is_empty());
            assert!(!workspace.exists());
        }
    }
}

#[test]
fn killing_all_goes_on_past_a_spike_that_is_in_use_or_damaged() {
    let rows = Rows::shell().locked();
    let workspaces = [rows.open(), rows.open(), rows.open()];
    let ids = open_ids(&rows);
    rows.sh(&format!("echo > $(echo ../state/repos/*/spikes/{})/record.json", ids[1]));
    let agent = r#"SPIKE_SEAL_HOME="$OUTSIDE/state" spike-seal kill --all || echo "code $?""#;
    rows.run(&["--id", &ids[0], "--no-confine"], agent)
        .says(&format!("spike     {}", ids[2]))
        .says(&format!("{0} is not killed: the spike {0} is in use", ids[0]))
        .says(&format!("{} is not killed: the spike's record is lost", ids[1]))
        .says("2 of 3 spikes could not be killed")
        .says("code 2");
    assert_eq!(workspaces.each_ref().map(|it| it.exists()), [true, true, false]);
    let result = rows.seal(&["kill", "--all", "--json"]).exits(2).json();
    assert_eq!([&result["killed"][0]["id"], &result["left"][0]["id"]], [&ids[0], &ids[1]]);
    rows.seal(&["kill", "--all", "--purge"]).exits(0);
    assert!(!workspaces[1].exists());
}

#[test]
fn killing_all_of_one_envelope_leaves_the_others() {
    let rows = Rows::shell().locked();
    let kept = rows.open();
    rows.sh("spike-seal --envelope other init --claim c --proof 'sh tests/rows.sh' --freeze tests --allow src
        spike-seal --envelope other lock");
    let other = rows.sh("spike-seal --envelope other open");
    rows.seal(&["kill", "--all", "--envelope", "other"]).exits(0);
    assert!(kept.exists() && !std::path::Path::new(&other).exists());
}
