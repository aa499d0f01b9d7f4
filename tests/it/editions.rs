//! A seal is judged by the rules of the release that made it.

use crate::support::{Ran, Scene};

/// A clone of a sample whose last commit is a seal: `tests` and `prüfung/*.txt` are frozen, and a
/// unittest proof wants `answer.py` to give 42.
fn clone_of(sample: &str) -> Scene {
    let scene = Scene::new();
    scene.sh(&format!("git pull -q '{}/tests/samples/{sample}' main", env!("CARGO_MANIFEST_DIR")));
    scene
}

fn attempt(scene: &Scene, script: &str) -> Ran {
    let workspace = scene.sh("spike-seal open");
    scene.try_sh(workspace.as_ref(), &format!("{script}; spike-seal verify --json"))
}

const FIX: &str = "sed -i s/41/42/ answer.py";
const SKIP: &str =
    r"printf 'import unittest\ndef answer(): raise unittest.SkipTest()\n' > answer.py";

#[test]
fn a_first_edition_seal_is_not_held_to_newer_readers() {
    let scene = clone_of("seal-v1.gitbundle");
    for script in [FIX, SKIP] {
        let verdict = attempt(&scene, script).exits(0).json();
        assert_eq!(verdict["proof"]["judged_by"], "exit_code");
        assert_eq!(verdict["proof"]["passed"], serde_json::Value::Null);
    }
}

#[test]
fn a_first_edition_seal_that_was_squashed_with_its_fix_passes_nothing() {
    let scene = clone_of("seal-v1.gitbundle");
    scene.sh(&format!("{FIX}; git commit -qa --amend -m squashed"));
    attempt(&scene, "echo junk > junk").exits(2).says("already passes");
}

/// That sample's hypothesis is UTF-8 with one stray byte, which its release read as Windows-1252.
#[test]
fn a_stray_byte_in_a_first_edition_seal_unfreezes_nothing() {
    let edit = format!("{FIX}; echo 2 > prüfung/want.txt");
    attempt(&clone_of("seal-v1.gitbundle"), &edit).exits(1).finds("frozen_changed");
}

#[test]
fn a_second_edition_seal_is_judged_test_by_test() {
    let scene = clone_of("seal-v2.gitbundle");
    assert_eq!(attempt(&scene, FIX).exits(0).json()["proof"]["judged_by"], "test");
    attempt(&scene, SKIP).exits(1).finds("tests_missing");
}

#[test]
fn a_later_edition_is_refused_by_name() {
    let scene = clone_of("seal-v2.gitbundle");
    scene.sh(r#"cd spike_seal; old=$(sha256sum < baseline.json | cut -c-64)
        sed -i 's/"schema": 2/"schema": 99/' baseline.json
        sed -i "s/$old/$(sha256sum < baseline.json | cut -c-64)/" seal.sha256; git commit -qam later"#);
    scene.seal(&["open"]).exits(2).says("format version 99").says("upgrade spike-seal");
}
