//! Only what is provably ours is removed, all work is saved first, and `ship` is all or nothing.

use crate::support::Rows;

#[test]
fn another_folder_at_the_workspaces_path_is_left_alone() {
    let repository =
        "git init -q $w; cd $w; echo draft > thesis; git add -A; git commit -qm unpushed";
    for replace in [
        format!("git worktree remove -f $w; {repository}"),
        format!("rm -rf $w/* $w/.git; {repository}"),
        "git worktree remove -f $w; git worktree add -q --detach $w; echo draft > $w/thesis"
            .to_owned(),
        "rm -rf $w; mkdir $w; echo draft > $w/thesis".to_owned(),
        "rm -rf $w; mkdir ../mine; echo draft > ../mine/thesis; ln -s $OUTSIDE/mine $w".to_owned(),
    ] {
        for ending in [&["kill"][..], &["kill", "--purge"], &["ship"]] {
            let rows = Rows::shell().locked();
            let workspace = rows.open();
            rows.work(&workspace, "fix; spike-seal verify");
            rows.sh(&format!("w={}; {replace}", workspace.display()));
            let state = format!("cd {}; cat thesis; git log -1 || true", workspace.display());
            let before = rows.sh(&state);
            rows.seal(ending).exits(0).says("left as it is");
            assert_eq!(rows.sh(&state), before, "{replace}");
        }
    }
}

#[test]
fn a_workspace_that_was_copied_back_or_lost_its_git_folder_is_still_ours() {
    for script in
        ["cp -a $w ../copy; rm -rf $w; mv ../copy $w", "rm $w/.git", "rm $w/.git; git init -q $w"]
    {
        let rows = Rows::shell().locked();
        let workspace = rows.open();
        rows.sh(&format!("w={}; {script}; echo idea > $w/notes", workspace.display()));
        let killed = rows.seal(&["kill", "--json"]).exits(0).json();
        assert!(rows.read(killed["unverified"].as_str().unwrap()).contains("+idea"), "{script}");
        assert_eq!((workspace.exists(), &*rows.sh("git worktree list | wc -l")), (false, "1"));
    }
}

#[test]
fn edits_in_a_half_opened_workspace_are_saved() {
    let setup = "test ! -e $OUTSIDE/slow || { touch $OUTSIDE/in; sleep 60; }";
    for flag in ["", "--blind"] {
        let rows = Rows::shell().policy(&format!("[setup]\nrun = '{setup}'")).locked();
        rows.sh(&format!(
            r#"touch ../slow; spike-seal open {flag} ../sandbox >/dev/null 2>&1 &
            until [ -e ../in ]; do sleep 0.05; done; kill -KILL $!; wait $! || true
            [ -n "{flag}" ] || (cd ../sandbox; echo aside >> README.md; git stash -q)
            echo hours-of-work > ../sandbox/src/rows.sh
            until spike-seal status 2>>../said; [ ! -e ../sandbox ]; do sleep 0.05; done
            patch=$(sed -n 's/.*saved in //p' ../said)/unverified.patch
            test $(grep -c ^diff $patch) = 1; git apply $patch
            [ -n "{flag}" ] || grep -q aside $(dirname $patch)/saved/*.patch"#
        ));
        assert_eq!(rows.sh("cat src/rows.sh; git worktree list | wc -l"), "hours-of-work\n1");
    }
}

#[test]
fn commits_stashes_and_staged_changes_are_saved() {
    let leave = "echo committed > a; git add a; git commit -qm left; git reset -q --hard HEAD~
        echo stashed >> README.md; echo untracked > b; git stash -qu
        echo staged > c; git add c; rm c; git config core.fsmonitor \"touch $OUTSIDE/ran\"";
    for flags in [&[][..], &["--no-confine"]] {
        let rows = Rows::shell().locked();
        // A worktree's config and stashes are the repository's own.
        let is_confined = flags.is_empty();
        let script = if is_confined { leave } else { leave.split("; git config").next().unwrap() };
        rows.run(flags, script).exits(3);
        let killed = rows.seal(&["kill", "--json"]).exits(0).json();
        let patches = killed["saved"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let patches = patches.collect::<Vec<_>>().join(" ");
        rows.sh(&format!(
            "git apply {patches}; {}",
            if is_confined { "" } else { "git stash pop -q" }
        ));
        assert_eq!(
            rows.sh("cat a b c; tail -1 README.md"),
            "committed\nuntracked\nstaged\nstashed"
        );
        assert!(!rows.root.join("ran").exists());
        rows.seal(&["kill", "--purge", "--id", killed["id"].as_str().unwrap()]).exits(0);
        rows.sh("! grep -rq committed $SPIKE_SEAL_HOME");
    }
}

#[test]
fn a_commit_of_what_passed_needs_no_saving_and_an_odd_repository_is_kept_whole() {
    let rows = Rows::shell().locked();
    for (flags, agent, saved) in [
        (&[][..], "fix; git commit -qam fix", 0),
        (&["--no-confine"], "fix; git commit -qam fix", 0),
        (&[], "fix; mkdir -p .git/objects/00; mkfifo .git/objects/00/x", 1),
        (&["--blind"], "git init -q; git add -A; git commit -qm own; fix", 1),
    ] {
        rows.run(flags, agent).exits(0);
        let killed = rows.seal(&["kill", "--json"]).exits(0).json();
        let found = killed["saved"].as_array().unwrap();
        assert_eq!(found.len(), saved, "{agent}");
        found.iter().for_each(|git_dir| _ = rows.sh(&format!("git --git-dir {git_dir} log")));
    }
}

#[test]
fn a_nested_repository_is_saved_and_changed_hooks_are_pointed_out() {
    let rows = Rows::shell().locked();
    let script = "git config core.hooksPath own; git init -q inner; git -C inner commit -q --allow-empty -m kept";
    rows.work(&rows.open(), script);
    let killed = rows.seal(&["kill", "--json"]).exits(0).json();
    assert_eq!(rows.sh(&format!("git -C {}/inner log --format=%s", killed["saved"][0])), "kept");
    assert_eq!(killed["hooks_changed"], true);
    rows.open();
    assert_eq!(rows.seal(&["kill", "--json"]).json()["hooks_changed"], false);
}

#[test]
fn a_ship_that_cannot_write_a_file_leaves_the_checkout_whole() {
    let rows = Rows::shell()
        .allow(&["src"])
        .with("mkdir src/old; echo 1 | tee src/old/x src/a src/z")
        .locked();
    rows.attempt("fix; rm -r src/old src/a; echo 2 > src/old; mkdir src/a src/new; echo 2 > src/a/b; touch src/new/c; yes | head -c 2M > src/z").exits(0);
    let state = "echo wip > notes; git rev-parse HEAD; git status --porcelain; ls .git; find src | sort; cat $(git ls-files src)";
    rows.sh("git config core.logAllRefUpdates true; git update-ref ORIG_HEAD HEAD");
    let before = rows.sh(state);
    rows.try_sh(&rows.repo, "trap '' XFSZ; ulimit -f 1000; spike-seal ship")
        .exits(2)
        .says("put back as it was");
    assert_eq!(rows.sh(state), before);
    rows.seal(&["ship"]).exits(0);
    assert_eq!(rows.sh("git status --porcelain; cat src/a/b"), "?? notes\n2");
}

#[test]
fn ship_refuses_during_a_bisect() {
    let rows = Rows::shell().locked();
    rows.attempt("fix").exits(0);
    rows.sh("git bisect start");
    rows.seal(&["ship"]).exits(2).says("git bisect reset");
    rows.sh("git bisect reset; spike-seal ship");
}

#[test]
fn shipped_objects_are_synced_as_the_user_has_asked() {
    for files in [1, 40] {
        let syncs = |setting: &str| {
            let rows = Rows::shell().allow(&["src"]).locked();
            rows.attempt(&format!("fix; for n in $(seq {files}); do echo $n > src/$n; done"))
                .exits(0);
            rows.sh(&format!(
                r#"git config core.fsync {setting}; GIT_TRACE2_EVENT=$OUTSIDE/trace spike-seal ship -q >/dev/null
                call=$(grep -E '"cmd_name".*"(unpack-objects|index-pack)"' ../trace | cut -d, -f2)
                grep -F "$call" ../trace | grep -c hardware-flush || true"#
            ))
        };
        assert_eq!((&*syncs("none"), &*syncs("all")), ("0", "1"));
    }
}

#[test]
fn the_next_init_keeps_the_policy() {
    let rows = Rows::shell().policy("[proof]\nguard = 'test -s README.md'").locked();
    let init = ["init", "--force", "--claim", "next", "--proof", "false", "--allow", "src"];
    rows.seal(&init).exits(0).says("keeping");
    assert_eq!(
        rows.sh("cat spike_seal/policy.toml; stat -c %A spike_seal/policy.toml | cut -c3"),
        format!("{}w", rows.policy)
    );
    rows.seal(&["lock"]).exits(0).says("guard");
}

#[test]
fn a_file_in_a_submodule_that_is_only_touched_leaves_it_a_submodule() {
    let rows = Rows::shell()
        .with("git init -q ../dep; cd ../dep; echo 1 > x; git add x; git commit -qm x; cd $REPO; git submodule -q add $OUTSIDE/dep dep")
        .locked();
    rows.attempt("fix; touch dep/x").exits(0);
    assert!(rows.sh("spike-seal ship -q >/dev/null; git ls-tree HEAD dep").starts_with("160000"));
}
