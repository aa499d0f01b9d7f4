//! Real pushes through the hook.

use crate::packs::{MATRIX, MATRIX_FILE, change, project};
use crate::support::{Ran, Scene};

fn hooked() -> Scene {
    let scene = project();
    scene.seal(&["packs", "install-hook"]).exits(0);
    scene
}

fn push(scene: &Scene, what: &str) -> Ran {
    scene.try_sh(&scene.repo, &format!("git push {what}"))
}

#[test]
fn a_push_with_an_unmapped_path_is_refused_until_it_is_owned_or_gone() {
    let scene = hooked();
    change(&scene, "api/a stray");
    push(&scene, "origin work").exits(1).says("refs/heads/work: no pack owns stray");
    assert_eq!(scene.sh("git ls-remote origin work"), "");
    scene.write(MATRIX_FILE, MATRIX.replace(".githooks/*", "stray\", \".githooks/*"));
    push(&scene, "origin work").exits(1);
    scene.commit_all();
    push(&scene, "origin work").exits(0);
    change(&scene, "other");
    push(&scene, "origin work").exits(1);
    scene.sh("git rm -q other; git commit -qm gone");
    push(&scene, "origin work").exits(0);
}

#[test]
fn it_is_the_pushed_commits_that_count_and_not_head() {
    let scene = hooked();
    change(&scene, "api/a");
    change(&scene, "stray");
    push(&scene, "origin 'HEAD~:refs/heads/good'").exits(0);
    scene.sh("git tag -am v1 v1; git checkout -q main; test ! -e .githooks");
    for refs in
        ["origin work", "origin work~:refs/heads/fine work", "origin v1", "../origin.git work"]
    {
        push(&scene, refs).exits(1).says("no pack owns stray");
    }
    push(&scene, "--no-verify origin work").exits(0);
    push(&scene, "origin work:main").exits(1).says("refs/heads/main: no pack owns stray");
    push(&scene, "--force origin work~:work").exits(0);
    push(&scene, "origin :work").exits(0);
}

#[test]
fn merging_the_target_branch_in_brings_no_paths_of_its_own() {
    let scene = hooked();
    change(&scene, "api/a");
    scene.sh("git push -q origin work; git checkout -q main");
    change(&scene, "vendor/x");
    scene.sh(
        "git push -q --no-verify origin main; git checkout -q work; git merge -q main -m merge",
    );
    push(&scene, "origin work").exits(0);
}

#[test]
fn a_first_push_is_checked_whole_and_the_matrix_cannot_be_dropped() {
    let scene = hooked();
    scene.sh("git rm -q --cached ci/path-matrix.yml; git commit -qm drop");
    push(&scene, "origin work").exits(1).says("no longer has ci/path-matrix.yml");
    scene.sh("git init -q --bare ../empty.git; git remote remove origin; git remote add origin ../empty.git");
    push(&scene, "origin main").exits(1).says("no pack owns notes/old");
}

#[test]
fn the_users_hooks_stay_in_place_and_keep_running() {
    for (folder, setup, hooks) in [
        (".git/hooks", "", &["pre-commit"][..]),
        (".git/hooks", "", &["pre-commit", "pre-push"]),
        (".git/mine", "git config core.hooksPath .git/mine", &["pre-commit", "pre-push"]),
        ("../shared", "git config --global core.hooksPath $OUTSIDE/shared", &["pre-commit"]),
    ] {
        let scene = project();
        let script = "#!/bin/sh\necho \"${0##*/} $1 $(wc -w)\" >> ../ran\ntest ! -e ../veto\n";
        hooks.iter().for_each(|name| _ = scene.write(format!("{folder}/{name}"), script));
        scene.sh(&format!("chmod +x {folder}/*; {setup}\nspike-seal packs install-hook; spike-seal packs install-hook"));
        change(&scene, "api/a");
        push(&scene, "origin work").exits(0);
        let expected = ["pre-commit  0\n", "pre-push origin 4\n"][..hooks.len()].concat();
        assert_eq!(scene.read("../ran"), expected);
        assert!(hooks.iter().all(|name| scene.read(format!("{folder}/{name}")) == script));
        assert!(!scene.root.join("shared/pre-push").exists());
        change(&scene, "stray");
        push(&scene, "origin work").exits(1).says("no pack owns stray");
        push(scene.write("../veto", ""), "origin work~:refs/heads/b").exits(hooks.len() as i32 - 1);
    }
}

#[test]
fn a_pre_push_of_the_users_own_in_githooks_is_left_alone() {
    let scene = project();
    scene.write(".githooks/pre-push", "#!/bin/sh\n").sh("git config core.hooksPath .githooks");
    let hint = scene.seal(&["packs", "install-hook"]).exits(2).stderr;
    assert_eq!(scene.read(".githooks/pre-push"), "#!/bin/sh\n");
    scene.write(".githooks/pre-push", format!("#!/bin/sh\n{}\n", hint.split('`').nth(1).unwrap()));
    scene.seal(&["packs", "install-hook"]).exits(0);
    change(&scene, "stray");
    push(&scene, "origin work").exits(1).says("no pack owns stray");
}

#[test]
fn the_hook_works_in_a_linked_worktree_off_the_path_with_another_matrix() {
    let scene = project();
    scene.sh("git mv ci/path-matrix.yml 'ci/my matrix.yml'; git commit -qm move
              spike-seal packs install-hook --matrix 'ci/my matrix.yml'; rm ../bin/spike-seal
              git worktree add -q ../linked; cd ../linked; touch stray; git add -A; git commit -qm x");
    scene
        .try_sh(&scene.root.join("linked"), "git push origin HEAD")
        .exits(1)
        .says("no pack owns stray");
    push(&scene, "origin work").exits(0);
}
