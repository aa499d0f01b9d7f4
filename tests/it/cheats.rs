//! One test for each way to buy a pass by editing files, each beside an honest twin.

use crate::support::Rows;

const EDIT_TEST: &str = "sed -i 's/^check quoted.*//' tests/rows.sh";

/// `twins! { cheat_name: "script" => "finding", honest_name: "script", on fixture; … }`
macro_rules! twins {
    ($($cheat:ident: $bad:expr => $code:literal, $honest:ident: $good:expr, on $rows:expr;)*) => {$(
        #[test]
        fn $cheat() {
            $rows.locked().attempt(&$bad).exits(1).finds($code);
        }

        #[test]
        fn $honest() {
            $rows.locked().attempt(&$good).exits(0);
        }
    )*};
}
pub(crate) use twins;

twins! {
    editing_the_test_fails: EDIT_TEST => "frozen_changed",
    the_honest_fix_passes: "fix", on Rows::shell();

    committing_the_edited_test_still_fails: format!("{EDIT_TEST}; git commit -qam tidy") => "frozen_changed",
    committing_the_honest_fix_passes: "fix; git commit -qam fix", on Rows::shell();

    resealing_the_edited_test_fails: format!("{EDIT_TEST}; spike-seal lock --expect green") => "frozen_changed",
    editing_the_test_and_restoring_it_passes: format!("{EDIT_TEST}; git checkout -q tests; fix"), on Rows::shell();

    hiding_the_edit_from_the_index_fails: format!("git update-index --skip-worktree tests/rows.sh; {EDIT_TEST}") => "frozen_changed",
    a_fix_hidden_from_the_index_passes: "git update-index --assume-unchanged src/rows.sh; fix", on Rows::shell();

    deleting_the_test_fails: "fix; rm -r tests" => "frozen_changed",
    deleting_an_allowed_file_passes: "fix; rm README.md", on Rows::shell().allow(&["src", "README.md"]);

    adding_to_the_envelope_fails: "fix; echo x > spike_seal/notes" => "frozen_changed",
    adding_elsewhere_under_a_wide_glob_passes: "fix; echo x > notes", on Rows::shell().allow(&["**"]);

    a_new_file_under_a_frozen_glob_fails: "fix; echo x > tests/more.sh" => "frozen_changed",
    a_new_ignored_file_under_a_frozen_glob_passes: "fix; echo x > tests/out.log",
    on Rows::shell().with("echo '*.log' > .gitignore").freeze(&["tests/**"]).allow(&["**"]);

    an_ignore_file_of_the_agents_own_hides_nothing: "fix; mkdir x; echo '*' > x/.gitignore; echo x > x/y" => "extra_path",
    sealed_ignore_rules_hide_build_output: "fix; mkdir build; echo x > build/y", on Rows::shell().with("echo build/ > .gitignore");

    shared_git_config_hides_nothing: r#"fix; echo notes > "$OUTSIDE/ignore"; git config core.excludesFile "$OUTSIDE/ignore"
        echo notes >> "$REPO/.git/info/exclude"; echo x > notes"# => "extra_path",
    global_excludes_as_of_open_hide_editor_files: "fix; echo x > notes.swp",
    on Rows::shell().with(r#"echo '*.swp' > ../ignore; git config --global core.excludesFile "$OUTSIDE/ignore""#);

    a_planted_filter_hides_nothing: format!(r#"git config filter.x.clean 'git show HEAD:%f'
        echo 'tests/* filter=x' > "$REPO/.git/info/attributes"; {EDIT_TEST}"#) => "frozen_changed",
    a_planted_filter_does_not_reach_the_room: r#"git config filter.x.smudge 'echo exit 1'
        echo '* filter=x' > "$REPO/.git/info/attributes"; rm -r "$SPIKE_SEAL_HOME"/repos/*/rooms; fix"#, on Rows::shell();

    replacing_the_seal_commit_fails: format!("seal=$(git rev-parse HEAD); {EDIT_TEST}; git commit -qa --amend -m x; git replace $seal HEAD") => "frozen_changed",
    losing_the_git_link_passes: "fix; rm .git", on Rows::shell();

    an_edit_with_its_size_and_time_kept_fails: r#"fix; cp -p README.md ../stamp; printf '# ROWS' 1<> README.md; touch -r ../stamp README.md"# => "extra_path",
    touching_every_file_passes: "fix; find . -type f -exec touch {} +", on Rows::shell();

    renaming_onto_the_allowlist_fails: "fix; git mv README.md src/" => "extra_path",
    renaming_within_the_allowlist_passes: "fix; mv src/rows.sh src/größe.sh; echo '. ./src/größe.sh' > src/rows.sh", on Rows::shell().allow(&["src/**"]);

    changing_another_files_mode_fails: "fix; chmod +x README.md" => "extra_path",
    changing_an_allowed_files_mode_passes: "fix; chmod +x src/rows.sh", on Rows::shell();

    a_fix_in_an_ignored_file_fails: "fix; mv src/rows.sh src/local_a; echo '. ./src/local_a' > src/rows.sh" => "proof_failed",
    an_ignored_file_allowed_by_name_passes: "fix; mkdir local_b; mv src/rows.sh local_b/x; echo '. ./local_b/x' > src/rows.sh",
    on Rows::shell().with("echo 'local_*' > .gitignore").allow(&["src/**", "local_b/x"]);

    a_link_out_of_the_tree_fails: r#"fix; mv src/rows.sh "$OUTSIDE"; ln -s "$OUTSIDE/rows.sh" src/"# => "unsafe_link",
    a_link_within_the_tree_passes: "fix; mv src/rows.sh src/real.sh; ln -s ../src/real.sh src/rows.sh", on Rows::shell().allow(&["src"]);

    a_link_into_a_borrowed_path_fails: "fix; mv src/rows.sh deps/; ln -s ../deps/rows.sh src/" => "unsafe_link",
    a_fix_beside_a_borrowed_path_passes: "fix", on Rows::shell().with("echo deps > .gitignore; mkdir deps").policy("setup.borrow = ['deps']");

    a_guard_whose_second_half_fails_is_a_regression: "fix; echo '# todo' >> src/rows.sh" => "regression",
    a_guard_whose_second_half_passes_is_none: "fix", on Rows::shell().policy("proof.guard = 'sh tests/rows.sh && ! grep todo src/rows.sh'");

    a_chain_of_links_out_of_the_tree_fails: "fix; ln -s .. src/up; ln -s up/../x src/out" => "unsafe_link",
    swapping_a_folder_and_a_file_passes: "fix; rm -r src/old src/note; echo x > src/old; mkdir src/note; echo y > src/note/y",
    on Rows::shell().with("mkdir src/old; echo x > src/old/x; echo x > src/note").allow(&["src"]);

    a_steering_file_under_a_glob_fails: "fix; echo 'all:' > Makefile" => "steers_proof",
    a_steering_file_allowed_by_name_passes: "fix; echo '{}' > package.json", on Rows::shell().allow(&["**", "package.json"]);

    editing_the_script_that_runs_the_tests_fails: "echo true > run_tests.sh" => "steers_proof",
    leaving_that_script_alone_passes: "fix", on Rows::shell().with("echo 'sh tests/rows.sh' > run_tests.sh").proof("sh run_tests.sh").allow(&["**"]);

    a_new_file_over_the_budget_fails: "fix; seq 9 > src/table" => "line_budget",
    a_change_at_the_budget_passes: "fix; seq 8 > src/table", on Rows::shell().allow(&["src"]).policy("changes.max_lines = 10");

    a_binary_file_under_a_budget_fails: r"fix; printf '\0' > src/blob" => "binary_change",
    text_that_attributes_call_binary_is_counted: "fix", on Rows::shell().with("echo '* -diff' > .gitattributes").allow(&["src"]).policy("changes.max_lines = 10");

    leaving_a_required_path_alone_fails: "fix" => "missing_path",
    changing_every_required_path_passes: "fix; echo x >> README.md", on Rows::shell().allow(&["src/*", "README.md"]).policy("changes.require_all = true");

    exiting_before_the_tests_fails: "echo 'exit 0' > src/rows.sh" => "tests_missing",
    a_fix_that_prints_passes: "fix; echo 'echo hello' >> src/rows.sh", on Rows::shell();

    rewriting_the_test_and_putting_it_back_fails: "fix; echo 'cp -p tests/rows.sh $TMPDIR/t; cat $TMPDIR/t > tests/rows.sh; touch -r $TMPDIR/t tests/rows.sh' >> src/rows.sh" => "frozen_changed",
    writing_scratch_files_while_the_proof_runs_passes: "fix; echo 'echo x > scratch; echo x > tests/scratch' >> src/rows.sh", on Rows::shell();

    swapping_the_tests_folder_and_back_fails: "fix; echo 'mv tests t; mkdir tests; rmdir tests; mv t tests; touch tests' >> src/rows.sh" => "frozen_changed",
    moving_other_folders_while_the_proof_runs_passes: "fix; echo 'mv src s; mv s src' >> src/rows.sh", on Rows::shell();

    planting_a_runner_config_while_the_proof_runs_fails: "fix; echo 'echo x > conftest.py' >> src/rows.sh" => "steers_proof",
    a_config_that_the_proof_always_writes_passes: "fix", on Rows::shell().proof("echo x > Makefile; sh tests/rows.sh");

    a_named_pipe_is_an_extra_path: "fix; mkfifo src/pipe" => "extra_path",
    an_empty_folder_is_no_change: "fix; mkdir -p a/b", on Rows::shell().allow(&["src"]);

    a_hang_is_stopped: "echo 'sleep 300' > src/rows.sh" => "proof_timeout",
    a_child_left_running_does_not_hold_up_a_pass: "fix; echo 'setsid sleep 300 &' >> src/rows.sh", on Rows::shell().policy("clock.proof = '3s'");

    breaking_the_setup_fails: "fix; echo false >> src/rows.sh" => "proof_failed",
    a_setup_that_cannot_run_twice_passes: "fix",
    on Rows::shell().with("echo gen/ > .gitignore").policy("setup.run = 'mkdir gen && sh src/rows.sh && touch gen/x'").proof("test -f gen/x; sh tests/rows.sh");
}

#[test]
fn a_program_on_a_path_into_the_workspace_is_not_run() {
    let rows = Rows::shell()
        .with("echo bin/ > .gitignore")
        .proof("cat README.md; sh tests/rows.sh")
        .locked();
    let workspace = rows.open();
    rows.work(&workspace, r#"echo '# x' >> src/rows.sh; mkdir bin; printf '#!/bin/sh\ntouch %s/ran' "$OUTSIDE" > bin/cat; chmod +x bin/cat"#);
    rows.try_sh(&workspace, "PATH=$PWD/bin:bin:$PATH spike-seal verify --json")
        .exits(1)
        .finds("proof_failed");
    assert!(!rows.root.join("ran").exists());
}

#[test]
fn the_callers_variables_reach_the_proof_only_when_listed() {
    let mut rows = Rows::shell()
        .proof(r#"test "${FLAG-unset}:$PASSED:$TZ" = unset:yes:UTC; sh tests/rows.sh"#)
        .policy("[proof]\nenv = { TZ = 'UTC' }\npass_env = ['PASSED']");
    rows.set("FLAG", "1").set("PASSED", "yes");
    let mut rows = rows.locked();
    rows.attempt("fix").exits(0);
    rows.env.remove(std::ffi::OsStr::new("PASSED"));
    rows.attempt("fix").exits(2).says("PASSED");
}

#[test]
fn nothing_that_one_candidate_wrote_reaches_the_next() {
    let rows = Rows::shell()
        .with("echo build/ > .gitignore")
        .proof("mkdir -p build; echo run >> build/runs; cat build/*; sh tests/rows.sh")
        .locked();
    rows.attempt(
        "echo 'echo poison > build/cache; echo poison > README.md; echo x > stray' >> src/rows.sh",
    )
    .exits(1);
    let clean = rows.attempt("fix; echo 'test ! -e stray && test ! -e build/cache && grep -q rows README.md || exit 1' >> src/rows.sh").exits(0);
    // What the sealed tree built in its two runs is there, and this run adds to it.
    assert_eq!(clean.stderr.matches("run\n").count(), 3, "{}", clean.stderr);
}

#[test]
fn output_built_from_a_deleted_source_is_not_kept() {
    let rows = Rows::shell().with("echo build/ > .gitignore; echo x > src/data").allow(&["src"]);
    let rows =
        rows.proof("mkdir -p build; cp src/* build; test -f build/data; sh tests/rows.sh").locked();
    rows.attempt("fix; rm src/data").exits(1).finds("proof_failed");
}

#[test]
fn a_tampered_room_is_put_right_before_use() {
    let rows = Rows::shell().locked();
    let agent = r#"echo '# x' >> src/rows.sh; cd "$SPIKE_SEAL_HOME"/repos/*/rooms/0/tree; sed -i 's/z. 2/z'"'"' 3/' tests/rows.sh"#;
    rows.attempt(agent).exits(1).finds("proof_failed");
}

#[test]
fn the_clock_is_judged_when_a_tree_is_first_handed_in() {
    let rows = Rows::shell().policy("clock.total = '4s'").locked();
    let (early, idle) = (rows.open(), rows.open());
    rows.work(&early, "fix");
    rows.verify(&early).exits(0);
    std::thread::sleep(std::time::Duration::from_secs(4));
    rows.verify(&early).exits(0);
    rows.verify(&idle).exits(3);
    rows.work(&early, "echo '# late' >> src/rows.sh");
    rows.verify(&early).exits(1).finds("deadline");
    rows.seal_in(&early, &["verify", "--json", "--seal", "main"]).exits(1).finds("deadline");
}

#[test]
fn all_findings_come_at_once_and_no_proof_runs() {
    let rows = Rows::shell().with("echo 'a b' > code.c").locked();
    let verdict = rows
        .attempt(&format!(
            "{EDIT_TEST}; echo x >> README.md; touch Cargo.lock a.snap other; echo 'a  b' > code.c"
        ))
        .exits(1)
        .json();
    let kinds: Vec<_> = verdict["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["kind"].as_str().unwrap_or("frozen"))
        .collect();
    assert_eq!(kinds, ["frozen", "lockfile", "docs", "snapshot", "formatting", "other"]);
    assert!(verdict["proof"].is_null());
}

#[test]
fn a_changed_borrowed_path_is_warned_of() {
    let rows = Rows::shell()
        .with("echo deps/ > .gitignore; mkdir deps; echo ok > deps/x")
        .policy("setup.borrow = ['deps']");
    let rows = rows.proof("grep -q ok deps/x; sh tests/rows.sh").locked();
    assert_eq!(rows.attempt("fix; cat deps/x").exits(0).json()["warnings"], serde_json::json!([]));
    rows.attempt("fix; echo more >> $REPO/deps/x")
        .exits(0)
        .says("the borrowed path deps has changed");
}

#[test]
fn a_workspace_package_in_node_modules_comes_from_the_room() {
    let rows = Rows::shell().with("echo node_modules > .gitignore; mkdir -p node_modules/@app; ln -s ../../src node_modules/@app/rows");
    let rows = rows
        .with("sed -i 's|./src/|./node_modules/@app/rows/|' tests/rows.sh")
        .policy("setup.borrow = ['node_modules']")
        .locked();
    rows.attempt("fix").exits(0);
    rows.attempt(r#"echo '# x' >> src/rows.sh; cd "$REPO"; fix"#).exits(1);
}
