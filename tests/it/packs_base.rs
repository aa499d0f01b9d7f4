//! What `packs resolve` compares a change with.

use serde_json::{Value, json};

use crate::packs::{change, project, resolve};
use crate::support::Scene;

fn changed(scene: &Scene) -> Value {
    resolve(scene).exits(0).json()["changed"].clone()
}

/// `origin/release/1` has `api/first`, and the branch `work` adds `api/second` to it.
fn stacked() -> Scene {
    let scene = project();
    change(&scene, "api/first");
    scene.sh("git push -q origin HEAD:refs/heads/release/1");
    change(&scene, "api/second");
    scene
}

fn event(scene: &mut Scene, name: &str, event: Value) {
    let file = scene.root.join("event.json");
    scene
        .set("GITHUB_EVENT_NAME", name)
        .set("GITHUB_EVENT_PATH", &file)
        .write(file, event.to_string());
}

#[test]
fn what_the_target_branch_gained_since_is_not_a_change() {
    let scene = project();
    change(&scene, "api/a");
    scene.sh("git checkout -q main; echo > unowned; git add -A; git commit -qm later; git push -q origin main; git checkout -q work");
    assert_eq!(changed(&scene), json!(["api/a"]));
}

#[test]
fn the_base_comes_from_the_flag_the_variable_ci_or_the_remote() {
    let (both, second) = (json!(["api/first", "api/second"]), json!(["api/second"]));
    for name in ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"] {
        let mut scene = stacked();
        assert_eq!(changed(scene.set(name, "")), both);
        assert_eq!(changed(scene.set(name, "release/1")), second);
        assert_eq!(changed(scene.set("UPSTREAM_BASE", "origin/main")), both);
        assert_eq!(scene.seal(&["packs", "resolve", "--base", "HEAD~"]).json()["changed"], second);
    }
    let scene = stacked();
    scene.sh("git remote set-head origin release/1");
    assert_eq!(changed(&scene), second);
}

#[test]
fn a_merge_queue_compares_with_the_target_and_not_the_entry_ahead() {
    let mut scene = stacked();
    let ahead = scene.sh("git rev-parse HEAD~");
    scene.sh("git remote set-head origin release/1");
    event(
        &mut scene,
        "merge_group",
        json!({"merge_group": {"base_ref": "refs/heads/main", "base_sha": ahead}}),
    );
    assert_eq!(changed(&scene), json!(["api/first", "api/second"]));
    event(&mut scene, "merge_group", json!({}));
    resolve(&scene).exits(2).says("nothing names its target branch");
    scene.set("GITHUB_REF", format!("refs/heads/gh-readonly-queue/main/pr-7-{ahead}"));
    assert_eq!(changed(&scene), json!(["api/first", "api/second"]));
}

#[test]
fn only_a_push_to_the_default_branch_compares_with_the_tip_before_it() {
    let mut scene = stacked();
    let before = scene.sh("git rev-parse HEAD~");
    for (branch, count) in [("refs/heads/main", 1), ("refs/heads/work", 2)] {
        event(
            &mut scene,
            "push",
            json!({"ref": branch, "before": before, "repository": {"default_branch": "main"}}),
        );
        assert_eq!(changed(&scene).as_array().unwrap().len(), count);
    }
}

#[test]
fn a_tag_cannot_pose_as_the_target_branch() {
    let scene = stacked();
    scene.sh("git tag origin/main HEAD~");
    assert_eq!(changed(&scene), json!(["api/first", "api/second"]));
    scene
        .seal(&["packs", "resolve", "--base", "origin/main"])
        .exits(2)
        .says("more than one commit");
}

#[test]
fn a_shallow_clone_is_told_what_to_fetch_and_that_works() {
    let mut scene = stacked();
    scene.sh("git push -q origin work; git clone -q --depth 1 -b work file://$OUTSIDE/origin.git ../shallow");
    scene.repo = scene.root.join("shallow");
    resolve(&scene).exits(2).says("git fetch");
    let hint = scene.set("GITHUB_BASE_REF", "main").seal(&["packs", "resolve"]).exits(2).stderr;
    scene.sh("git fetch -q --depth 1 origin main:refs/remotes/origin/main");
    resolve(&scene).exits(2).says("too shallow").says("git fetch --unshallow");
    scene.sh(hint.split('`').nth(1).unwrap());
    assert_eq!(changed(&scene), json!(["api/first", "api/second"]));
}

#[test]
fn a_shallow_clone_is_trusted_only_if_no_cut_could_hide_a_better_base() {
    let scene = stacked();
    scene.sh("git checkout -q main; git commit -q --allow-empty -m on; git push -q origin main; git checkout -q work");
    scene.sh("git rev-parse main~ > .git/shallow");
    assert_eq!(changed(&scene), json!(["api/first", "api/second"]));
    // The true base is now the tip of main, but the way to it is cut. An older one can be seen.
    scene.sh("rm .git/shallow; git checkout -qb side main; git commit -q --allow-empty -m side
              git checkout -q work; git merge -q side -m merge; git rev-parse side > .git/shallow");
    assert_eq!(scene.sh("git merge-base main HEAD"), scene.sh("git rev-parse main~"));
    resolve(&scene).exits(2).says("too shallow");
}

#[test]
fn no_merge_base_or_several_is_refused() {
    let scene = stacked();
    scene
        .sh("git checkout -qb other main; git commit -q --allow-empty -m a; git merge -q work -m b
              git checkout -q work; git merge -q other~ -m c");
    scene.seal(&["packs", "resolve", "--base", "other"]).exits(2).says("more than one merge base");
    scene.sh("git checkout -q --orphan apart; git commit -qm apart");
    resolve(&scene).exits(2).says("no merge base");
    scene.sh("git remote remove origin");
    resolve(&scene).exits(2).says("--base");
}
