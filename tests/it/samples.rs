//! A repository and its store, as an earlier release left them, still open whole.

use spike_seal::Digest;

use crate::support::Scene;

/// The sample was made in `/srv/example`, and a store is tied to its paths. This moves it here.
fn unpack(sample: &str) -> Scene {
    let mut scene = Scene::new();
    scene.sh(&format!(
        "tar -xzf '{}/tests/samples/{sample}' --no-same-owner -C ..",
        env!("CARGO_MANIFEST_DIR")
    ));
    scene.repo = scene.root.join("rows");
    let key = |path: &str| Digest::of(path).short();
    let store = key(&format!("{}/.git", scene.repo.display()));
    let workspace = key(&scene.sh("echo $OUTSIDE/state/work/*"));
    scene.sh(&format!(
        r#"cd ../state; old=$(ls repos); mv repos/$old repos/{store}; mv workspaces/* workspaces/{workspace}
        grep -rIl /srv/example . ../rows/.git/worktrees | xargs sed -i "s|/srv/example|$OUTSIDE|; s|$old|{store}|""#
    ));
    scene
}

#[test]
fn a_version_1_store_lists_verifies_and_ships() {
    let scene = unpack("store-v1.tar.gz");
    let log = scene.seal(&["log", "--json"]).exits(0).json();
    let [passed, failed] = &log["verdicts"].as_array().unwrap()[..] else { panic!("{log}") };
    let stored = scene.read(format!("{}/verdict.json", passed["evidence_dir"].as_str().unwrap()));
    for (field, value) in
        serde_json::from_str::<serde_json::Value>(&stored).unwrap().as_object().unwrap()
    {
        assert_eq!(&passed[field], value, "{field}");
    }
    scene.seal(&["show", failed["id"].as_str().unwrap(), "--diff"]).exits(0).says("+answer=40");
    let again = scene.seal(&["verify", "--json"]).exits(0).json();
    assert_eq!(
        (&again["candidate"], &again["earlier_verdicts"]),
        (&passed["candidate"], &2.into())
    );
    assert_eq!(again["proof"]["test_by_test"], true);
    scene.seal(&["ship"]).exits(0);
    scene.seal(&["kill", "--purge", "--id", failed["spike"].as_str().unwrap()]).exits(0);
    assert_eq!(scene.sh("cat code.sh; git worktree list | wc -l"), "answer=42\n1");
}

#[test]
fn a_version_1_tag_finds_the_store_and_a_version_1_place_serves_for_a_purge() {
    let scene = unpack("store-v1.tar.gz");
    let samples = format!("{}/tests/samples", env!("CARGO_MANIFEST_DIR"));
    let workspace = scene.sh(&format!(
        r#"sed "s|/srv/example|$OUTSIDE|" '{samples}/spike-seal-v1.json' > .git/spike-seal.json
        cd ../state/repos/*; mkdir tokens; touch tokens/$(grep -Eo '[0-9a-f]{{64}}' '{samples}/spike-seal-v1.json')
        mv $OUTSIDE/rows $OUTSIDE/moved; spike-seal -C $OUTSIDE/moved log | grep -q PASS
        cd $OUTSIDE/state/repos/*/spikes/*; cp '{samples}/place-v1.json' place.json; : > record.json
        spike-seal -C $OUTSIDE/moved kill --purge --json | grep '"workspace"'"#
    ));
    assert!(workspace.contains("/srv/example/state/work/rows-0a1b2c"));
}

#[test]
fn a_version_1_turn_names_the_agent_and_its_attempt() {
    let scene = unpack("store-v1.tar.gz");
    let sample = format!("{}/tests/samples/turn-v1.json", env!("CARGO_MANIFEST_DIR"));
    scene.sh(&format!("cd ../state/repos/*/spikes/*; cp '{sample}' turn.json"));
    scene.seal(&["status"]).exits(0).says("claude, attempt 2").says("the tests contradict");
}

#[test]
fn a_version_1_note_of_the_checkout_says_what_was_there_at_open() {
    let scene = unpack("store-v1.tar.gz");
    let sample = format!("{}/tests/samples/checkout-v1.json", env!("CARGO_MANIFEST_DIR"));
    scene
        .sh("spike-seal kill --all; spike-seal open --here; echo answer=42 > code.sh; touch notes");
    scene.seal(&["verify", "--json"]).exits(1).finds("extra_path");
    scene.sh(&format!("cd ../state/repos/*/spikes/*; cp '{sample}' checkout.json"));
    scene.seal(&["verify"]).exits(0);
}

#[test]
fn a_version_1_note_of_the_network_goes_into_the_verdict() {
    let scene = unpack("store-v1.tar.gz");
    let sample = format!("{}/tests/samples/network-v1.json", env!("CARGO_MANIFEST_DIR"));
    scene.sh(&format!("cd ../state/repos/*/spikes/*; cp '{sample}' network.json"));
    let mut stored: serde_json::Value = serde_json::from_str(&scene.read(&sample)).unwrap();
    stored.as_object_mut().unwrap().remove("schema");
    assert_eq!(scene.seal(&["verify", "--json"]).exits(0).json()["network"], stored);
}

#[test]
fn a_later_version_is_refused_by_name() {
    let scene = unpack("store-v1.tar.gz");
    scene.sh(r#"sed -i 's/"schema": 1/"schema": 2/' ../state/repos/*/spikes/*/record.json"#);
    scene.seal(&["verify"]).exits(2).says("format version 2");
}
