//! What `lock` and `ship` leave in the user's history, index and files.

use crate::support::Rows;

/// Prints the branch, the index and every file.
const STATE: &str = "git rev-parse HEAD; git ls-files -s; git status --porcelain; find . -name .git -prune -o -type f -exec cksum {} + | sort";
/// Unstaged, staged and untracked work, and an uncommitted edit of the test.
const BUSY: &str = "echo wip >> README.md; echo s > staged; git add staged; echo n > notes; echo '# the exam' >> tests/rows.sh";

fn busy() -> Rows {
    Rows::shell().drafted().with("git tag start").with(BUSY)
}

fn detached() -> Rows {
    busy().with("spike-seal lock --detach --allow-dirty")
}

fn hook(rows: Rows, name: &str, script: &str) -> Rows {
    rows.write(format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    rows.with(&format!("chmod +x .git/hooks/{name}"))
}

fn status(rows: &Rows) -> String {
    rows.sh("git status --porcelain | tr ' \\n' '_ '")
}

#[test]
fn a_detached_lock_changes_nothing_and_is_found() {
    let rows = hook(busy(), "pre-commit", "exit 1");
    let before = rows.sh(STATE);
    rows.seal(&["lock", "--detach"]).exits(2).says("--allow-dirty");
    let locked = rows.seal(&["lock", "--detach", "--allow-dirty", "--json"]).exits(0).json();
    assert_eq!(locked["left_out"], serde_json::json!(["README.md", "staged", "notes"]));
    assert_eq!(rows.sh(STATE), before);
    rows.sh("git gc -q --prune=now; git switch -qc other");
    rows.attempt("test ! -e notes; test ! -e staged; grep -q 'the exam' tests/rows.sh; fix")
        .exits(0);
}

#[test]
fn the_latest_lock_wins_whether_or_not_it_is_detached() {
    let rows = Rows::shell().locked();
    for flags in [&["--detach"][..], &[], &["--detach"]] {
        rows.sh("echo '# again' >> tests/rows.sh");
        let locked = rows.seal(&[&["lock", "--json"], flags].concat()).exits(0).json();
        assert_eq!(rows.attempt("fix").exits(0).json()["seal"], locked["seal"]);
    }
}

#[test]
fn each_worktree_has_its_own_detached_seal() {
    let rows = detached().with("git worktree add -q ../second");
    rows.seal_in(&rows.root.join("second"), &["open"]).exits(2).says("nothing is sealed");
}

#[test]
fn a_dirty_lock_commits_only_the_exam() {
    let rows = busy().with("spike-seal lock --allow-dirty --message '-test: rows'");
    assert_eq!(rows.sh("git log -1 --format=%s"), "-test: rows");
    assert_eq!(rows.sh("git diff --name-only start HEAD -- . :^spike_seal"), "tests/rows.sh");
    assert_eq!(status(&rows), "_M_README.md A__staged ??_notes");
}

#[test]
fn a_squash_is_one_commit_with_the_tests_and_the_fix() {
    for lock in [
        "spike-seal lock --allow-dirty --detach",
        "spike-seal lock --allow-dirty --detach; git add tests",
        "for n in 1 2 3; do echo \"# $n\" >> tests/rows.sh; spike-seal lock --allow-dirty; done",
    ] {
        let rows = busy().with(lock);
        rows.attempt("fix").exits(0);
        let shipped =
            rows.seal(&["ship", "--squash", "-m", "fix(rows): quotes", "--json"]).exits(0);
        assert_eq!(shipped.json()["exact"], true);
        assert_eq!(rows.sh("git log --format=%s start.."), "fix(rows): quotes");
        assert_eq!(rows.sh("git diff --name-only start HEAD | xargs"), "src/rows.sh tests/rows.sh");
        assert_eq!(status(&rows), "_M_README.md A__staged ??_notes ??_spike_seal/");
        assert_eq!(rows.sh("ls spike_seal | xargs"), "HYPOTHESIS.md policy.toml prove.sh");
        rows.seal(&["open"]).exits(2).says("nothing is sealed");
        let refused = rows.seal(&["replay", "HEAD", "--json"]).exits(2).says("squashed").json();
        let command = refused["hint"].as_str().unwrap().split('`').nth(1).unwrap();
        rows.sh(&format!("{}; spike-seal replay ../b", command.replace("FILE", "../b")));
    }
}

#[test]
fn a_squash_keeps_what_the_user_has_since_added_to_a_sealed_test() {
    let rows = detached().with("echo '# later' >> tests/rows.sh");
    rows.attempt("fix").exits(0);
    rows.seal(&["ship", "--squash"]).exits(0);
    assert_eq!(rows.sh("git diff -U0 tests | tail -n 1"), "+# later");
}

#[test]
fn the_users_copy_of_a_test_is_no_clash_even_where_the_fix_changed_it() {
    let rows = Rows::shell().freeze(&["tests/*.sh"]).allow(&["src", "tests/data"]).drafted();
    rows.sh("echo '# the exam' >> tests/rows.sh; echo : > tests/new.sh; spike-seal lock --detach");
    rows.attempt("fix; echo x > tests/data").exits(0);
    rows.sh("git checkout tests; git add tests/new.sh; spike-seal ship");
    assert_eq!(status(&rows), "");
    assert_eq!(rows.sh("tail -n 1 tests/rows.sh"), "# the exam");
}

#[test]
fn a_squash_that_is_refused_changes_nothing() {
    let pushed = "git update-ref refs/remotes/origin/main HEAD";
    for (lock, then, cause) in [
        ("", "echo mine >> src/rows.sh", "src/rows.sh"),
        ("--detach", "echo mine >> src/rows.sh", "src/rows.sh"),
        (
            "--detach",
            "echo a >> tests/rows.sh; git add tests; echo b >> tests/rows.sh",
            "tests/rows.sh",
        ),
        ("--detach", "echo mine > src/rows.sh; git commit -qm mine src", "conflicts"),
        ("", "git commit -qm more README.md", "commits after the seal"),
        ("", pushed, "has been pushed"),
    ] {
        let rows = busy().with(&format!("spike-seal lock --allow-dirty {lock}"));
        rows.attempt("fix").exits(0);
        let before = rows.sh(&format!("{then}; {STATE}"));
        rows.seal(&["ship", "--squash"]).exits(2).says(cause);
        assert_eq!(rows.sh(STATE), before, "{then}");
        rows.seal(&["ship", "--squash", "--branch", "fix"]).exits(0);
        assert_eq!(rows.sh(STATE), before, "{then}");
        assert_eq!(rows.sh("git rev-parse fix~"), rows.sh("git rev-parse start"));
    }
}

#[test]
fn a_squash_spares_an_earlier_commit_that_is_more_than_a_seal() {
    let rows = Rows::shell().locked().with(
        "echo more >> README.md; git commit -qa --amend -m mine; echo '# 2' >> tests/rows.sh; spike-seal lock",
    );
    rows.attempt("fix").exits(0);
    rows.seal(&["ship", "--squash"]).exits(0);
    assert_eq!(rows.sh("git log -1 --format=%s HEAD~; git diff HEAD~ HEAD spike_seal"), "mine");
}

#[test]
fn a_detached_seal_ships_whole_and_replays() {
    for meanwhile in [":", "git commit -qm more README.md"] {
        let rows = detached();
        rows.attempt("fix").exits(0);
        rows.sh(&format!("{meanwhile}; spike-seal ship; spike-seal replay HEAD"));
        assert_eq!(
            rows.sh(
                "git status --porcelain src tests spike_seal; git for-each-ref refs/spike-seal"
            ),
            ""
        );
    }
}

#[test]
fn a_detached_seal_outlives_a_rewritten_branch_and_its_own_ref() {
    let rows = detached();
    rows.run(&[], "fix").exits(0);
    rows.sh("git commit -q --amend -m reworded README.md; spike-seal lock --detach --allow-dirty -m later; git gc -q --prune=now");
    rows.seal(&["ship", "--squash"]).exits(0).says("not what was proved");
    assert_eq!(rows.sh("git log -1 --format=%s HEAD~"), "reworded");
}

#[test]
fn a_new_branch_gets_the_proved_commit_and_must_be_new() {
    let rows = detached().with("git branch old/one");
    rows.attempt("fix").exits(0);
    let before = rows.sh(STATE);
    for (name, cause) in
        [("main", "exists"), ("old", "old/one"), ("a..b", "cannot be"), ("", "cannot be")]
    {
        rows.seal(&["ship", "--branch", name]).exits(2).says(cause);
    }
    rows.seal(&["ship", "--message", " "]).exits(2).says("one line");
    rows.seal(&["ship", "--branch", "fix/rows", "-m", "Spike-Verdict: mine"])
        .exits(0)
        .says("on fix/rows");
    assert_eq!(rows.sh(STATE), before);
    rows.seal(&["replay", "fix/rows"]).exits(0);
}

#[test]
fn a_formatter_and_a_check_of_subjects_work_from_start_to_end() {
    let format = r#"for f in $(git diff --cached --name-only); do sed 's/  *$//; s/^  "/\t"/' $f > .git/f; cmp -s $f .git/f || { cat .git/f > $f; THEN; }; done; exit ${status:-0}"#;
    for then in ["git add $f", "status=1"] {
        let rows = hook(busy(), "pre-commit", &format.replace("THEN", then));
        let rows =
            hook(rows, "commit-msg", r#"head -n 1 "$1" | grep -qE '^(fix|test): [a-z].*[^.]$'"#);
        let rows = hook(rows, "post-commit", "touch ../committed")
            .with("echo '# untidy  ' >> tests/rows.sh");
        rows.seal(&["lock", "--allow-dirty", "-m", "wip"]).exits(2).says("--message");
        rows.sh("echo '# untidy  ' >> tests/rows.sh");
        rows.seal(&["lock", "--allow-dirty"]).exits(0).says("rewrote tests/rows.sh");
        rows.attempt(
            "test \"$(tail -n 1 tests/rows.sh)\" = '# untidy'; test -e $OUTSIDE/committed; fix",
        )
        .exits(0);
        rows.seal(&["ship", "--squash", "-m", "done"]).exits(2).says("--message");
        rows.seal(&["ship", "--squash"]).exits(0);
        assert_eq!(
            rows.sh("git log --format=%s start.."),
            "fix: a comma inside quotes does not end a field"
        );
        assert_eq!(status(&rows), "_M_README.md A__staged ??_notes ??_spike_seal/");
    }
}

#[test]
fn a_bare_ship_takes_the_only_spike_that_passed() {
    let rows = Rows::shell().locked();
    rows.attempt("touch stray").exits(1);
    rows.open();
    rows.seal(&["ship"]).exits(2).says("--id");
    let passed = rows.attempt("fix").exits(0).json();
    let second = rows.attempt("fix").exits(0).json();
    rows.seal(&["ship"]).exits(2).says("--id");
    rows.seal(&["kill", "--id", second["spike"].as_str().unwrap()]).exits(0);
    let shipped = rows.seal(&["ship", "--json"]).exits(0).json();
    assert_eq!(shipped["verdict_id"], passed["id"]);
    assert_eq!(shipped["still_open"].as_array().unwrap().len(), 2);
}

#[test]
fn a_squash_leaves_the_seal_of_another_exam_and_names_its_files() {
    let rows = Rows::shell().drafted().with(
        "echo 'exit 1' > tests/other.sh; sed -i 's|^- tests/rows.sh|- tests|' spike_seal/HYPOTHESIS.md
        spike-seal lock -m first; sed -i 's|^- tests$|- tests/rows.sh|' spike_seal/HYPOTHESIS.md
        echo '# the exam' >> tests/rows.sh; spike-seal lock",
    );
    rows.attempt("fix").exits(0);
    rows.seal(&["ship", "--squash"]).exits(0).says("files     src/rows.sh, tests/rows.sh\n");
    assert_eq!(rows.sh("git log -1 --format=%s HEAD~"), "first");
}

#[test]
fn lock_and_ship_say_that_a_spike_has_an_earlier_seal() {
    let rows = detached();
    rows.attempt("fix").exits(0);
    rows.sh("echo '# stricter' >> tests/rows.sh");
    rows.seal(&["lock", "--detach", "--allow-dirty"]).exits(0).says("keep their earlier seal");
    rows.seal(&["ship", "--squash"]).exits(0).says("passed only the earlier seal");
}

#[test]
fn a_second_seal_takes_the_place_of_the_one_that_init_removed() {
    let rows = Rows::shell().locked().with(
        "spike-seal init --force --claim again --proof 'sh tests/rows.sh' --freeze tests --allow src
        spike-seal lock --detach",
    );
    rows.attempt("fix").exits(0);
    rows.seal(&["ship"]).exits(0);
    assert_eq!(status(&rows), "");
}

#[test]
fn a_staged_draft_of_a_sealed_test_is_no_clash() {
    for stage in ["git add tests", "git add -N tests"] {
        let rows = Rows::shell().freeze(&["tests"]).drafted().with(&format!(
            "echo : > tests/new.sh; {stage}; echo '# more' >> tests/new.sh; spike-seal lock --detach"
        ));
        rows.attempt("fix").exits(0);
        rows.seal(&["ship"]).exits(0);
        assert_eq!(status(&rows), "");
    }
}

#[test]
fn a_detached_seal_and_its_fix_get_subjects_that_the_hook_accepts() {
    let rows = hook(busy(), "commit-msg", r#"head -n 1 "$1" | grep -qE '^(fix|test): .*[^.]$'"#);
    rows.seal(&["lock", "--detach", "--allow-dirty"]).exits(0);
    rows.attempt("fix").exits(0);
    rows.sh("spike-seal ship; for n in 0 1; do git log -1 --format=%s HEAD~$n > ../m; .git/hooks/commit-msg ../m; done");
}
