//! `init` and `lock`: what they write, what they refuse, and that a refusal changes nothing.

use crate::support::{Rows, Scene};

/// HEAD, the index, and every file with its mode.
fn state(scene: &Scene) -> String {
    scene.sh("git rev-parse -q --verify HEAD || true; git ls-files -s; find . -path ./.git -prune -o -type f -printf '%p %m ' -exec cksum {} ';' | sort")
}

#[track_caller]
fn refused(rows: &Rows, cause: &str) {
    let before = state(rows);
    let error = rows.seal(&["lock", "--json"]).exits(2).says(cause).json();
    assert_eq!((&error["verdict"], &error["findings"]), (&"error".into(), &serde_json::json!([])));
    assert!(error["hint"].is_string(), "{error}");
    assert_eq!(state(rows), before);
}

#[test]
fn the_seal_checks_with_coreutils_alone() {
    let rows = Rows::shell()
        .freeze(&["tests"])
        .drafted()
        .with(r"echo x > 'tests/new one'; echo x > 'tests/a\b'")
        .locked();
    assert_eq!(rows.sh("head -1 spike_seal/seal.sha256"), rows.sh("git rev-parse HEAD~"));
    assert_eq!(rows.sh("tail -n +3 spike_seal/seal.sha256 | sha256sum -c --strict | wc -l"), "7");
    assert_eq!(
        rows.sh("find spike_seal tests ! -perm -u+w | sort | xargs; git status --porcelain"),
        "spike_seal/baseline.json spike_seal/seal.sha256"
    );
    assert_eq!(
        rows.sh("git log -1 --format=%s"),
        "seal: a comma inside quotes does not end a field."
    );
}

#[test]
fn a_bad_exam_is_refused() {
    let coin = r#"if [ -e "$HOME/coin" ]; then exit 3; fi; touch "$HOME/coin"; exit 1"#;
    for (rows, cause) in [
        (Rows::shell().with("fix"), "already passes"),
        (Rows::shell().proof("no-such-runner"), "no-such-runner"),
        (Rows::shell().proof("sleep 60").policy("clock.proof = '1s'"), "ran out of time"),
        (Rows::shell().proof(coin).policy("proof.env.HOME = '$OUTSIDE'"), "flaky"),
        (Rows::shell().proof("echo '<testsuite>' > $SPIKE_SEAL_JUNIT; exit 1"), "ends too soon"),
        (
            Rows::shell().proof("touch tests/out; exit 1").freeze(&["tests"]),
            "writes to frozen paths: tests/out",
        ),
        (Rows::shell().policy("setup.run = 'exit 4'"), "the setup exited 4"),
        (Rows::shell().policy("setup.run = 'touch made'"), "not ignored: made"),
        (Rows::shell().policy("setup.borrow = ['.venv']"), "borrowed path .venv does not exist"),
        (
            Rows::shell().policy("\n[clock]\ntotl = '1m'"),
            "spike_seal/policy.toml:3: unknown key `totl`",
        ),
        (Rows::shell().freeze(&["tests/row.sh"]), "did you mean tests/rows.sh?"),
        (
            Rows::shell().allow(&["tests/rows.sh"]),
            "HYPOTHESIS.md:9: tests/rows.sh is both frozen and allowed",
        ),
        (Rows::shell().allow(&["../x"]), "HYPOTHESIS.md:9: `../x` is not a path inside"),
        (Rows::shell().allow(&[]), "no path is allowed"),
        (
            Rows::shell()
                .with("mv tests/rows.sh src/t.sh; ln -s ../src/t.sh tests/rows.sh")
                .allow(&["src"]),
            "leads to src/t.sh",
        ),
    ] {
        refused(&rows.drafted(), cause);
    }
}

#[test]
fn a_repository_that_is_not_ready_is_refused() {
    let conflict = "git switch -qc other; echo a > README.md; git commit -qam a; git switch -q main; echo b > README.md; git commit -qam b; ! git merge other";
    for (script, cause) in [
        (
            "echo wip >> README.md",
            "uncommitted changes outside the envelope and the frozen paths: README.md",
        ),
        (conflict, "a merge is in progress"),
        (
            "git config --global --remove-section user; git config --global user.useConfigOnly true",
            "no identity",
        ),
        ("rm -rf .git; git init -q", "no commit yet"),
        ("rm -r spike_seal", "HYPOTHESIS.md does not exist"),
        (
            r"printf '#!/bin/sh\necho no way; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
            "no way",
        ),
    ] {
        refused(&Rows::shell().drafted().with(script), cause);
    }
    let scene = Scene::new();
    scene.seal_in(&scene.root, &["lock"]).exits(2).says("is not in a git checkout");
}

#[test]
fn a_hook_that_never_stops_rewriting_a_frozen_file_is_refused() {
    let hook = r"printf '#!/bin/sh\necho >> tests/rows.sh; git add tests' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
    let rows = Rows::shell().drafted().with(hook);
    rows.seal(&["lock"]).exits(2).says("a git hook changed tests/rows.sh");
    assert_eq!(
        rows.sh("git rev-list --count HEAD; ls spike_seal | xargs"),
        "1\nHYPOTHESIS.md policy.toml prove.sh"
    );
}

#[test]
fn a_hook_that_runs_the_tests_is_skipped_only_when_asked() {
    let hook = r"printf '#!/bin/sh\nsh tests/rows.sh' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit";
    let rows = Rows::shell().drafted().with(hook);
    rows.seal(&["lock"]).exits(2).says("`spike-seal lock --no-verify`");
    rows.seal(&["lock", "--no-verify"]).exits(0);
    rows.attempt("fix").exits(0);
}

#[test]
fn a_refactoring_locks_green() {
    let rows = Rows::shell().drafted();
    rows.seal(&["lock", "--expect", "green"]).exits(2).says("should pass");
    let rows = rows.with("fix; git commit -qam fix");
    rows.seal(&["lock", "--expect", "green"]).exits(0);
    rows.attempt("echo '# tidier' >> src/rows.sh").exits(0);
    rows.attempt("echo 'fields() { :; }' >> src/rows.sh").exits(1);
}

#[test]
fn the_policy_beats_the_kill_rule_and_lock_says_so() {
    let locked = Rows::shell()
        .policy("clock.total = '5m'")
        .drafted()
        .seal(&["lock", "--json"])
        .exits(0)
        .says("the policy wins");
    assert_eq!(locked.json()["total"], 300.0);
}

#[test]
fn files_saved_on_windows_read_like_clean_ones() {
    let rows = Rows::shell()
        .with("echo x > src/größe")
        .allow(&["src/rows.sh", r"src\größe"])
        .policy("[Changes]\n\nMax_Lines = 3 # é\n")
        .drafted();
    let rows = rows.with(r"cd spike_seal; sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/' policy.toml; sed 's/$/\r/; s/^Claim/CLAIM/' HYPOTHESIS.md | iconv -f UTF-8 -t UTF-16 > x; mv x HYPOTHESIS.md").locked();
    rows.attempt("fix; echo y >> src/größe").exits(0);
    rows.attempt("fix; seq 2 >> src/größe").exits(1).finds("line_budget");
}

#[test]
fn a_seal_written_by_a_shell_script_is_judged_by_its_exit_code() {
    let by_hand = "{ git rev-parse HEAD; date -u +%FT%TZ; sha256sum spike_seal/HYPOTHESIS.md spike_seal/prove.sh tests/rows.sh; } > ../seal; mv ../seal spike_seal/seal.sha256";
    let rows = Rows::shell().drafted().with(by_hand).with("git add -A; git commit -qm seal");
    rows.attempt("fix").exits(0).says("the seal has no baseline");
    rows.attempt("echo '# x' >> src/rows.sh").exits(1);
}

#[test]
fn a_commit_that_does_not_match_its_seal_is_invalid() {
    for tamper in [
        "echo >> tests/rows.sh",
        "echo x > spike_seal/more",
        "rm -f spike_seal/baseline.json",
        "rm -f spike_seal/seal.sha256; echo junk > spike_seal/seal.sha256",
    ] {
        let rows = Rows::shell()
            .locked()
            .with(&format!("{tamper}; git add -A; git commit -q --amend --no-edit"));
        rows.seal(&["open"]).exits(2).says("the seal does not match");
        rows.with("fix; git commit -qam fix")
            .seal(&["verify", "--json", "--seal", "HEAD~", "--candidate", "HEAD"])
            .exits(1)
            .finds("seal_invalid");
    }
}

#[test]
fn init_suggests_a_proof_and_overwrites_only_when_forced() {
    let rows = Rows::python();
    rows.commit_all().seal(&["init"]).exits(0).says("suggested for Python");
    rows.seal(&["lock"]).exits(0).says("tests/test_rows.py::test_quoted");
    rows.seal(&["init", "--claim", "x"]).exits(2).says("--force");
    rows.seal(&["init", "--force", "--claim", "two\nKill: {proof} $(lines)"]).exits(0);
    assert!(!rows.repo.join("spike_seal/seal.sha256").exists());
    assert_eq!(
        rows.seal(&["lock", "--json"]).exits(0).json()["claim"],
        "two Kill: {proof} $(lines)"
    );
}

#[test]
fn init_with_nothing_to_go_on_does_not_lock() {
    let scene = Scene::new();
    scene.write("src/a.c", "").commit_all().seal(&["init"]).exits(0).says("none yet");
    scene.seal(&["lock"]).exits(2).says("write the command that runs your tests");
}

#[test]
fn a_kill_rule_in_hours_sets_the_clock() {
    let rows = Rows::shell().drafted().with("sed -i 's/at minute 90/after 2 hours/' spike_seal/H*");
    assert_eq!(rows.seal(&["lock", "--json"]).exits(0).json()["total"], 7200.0);
}

#[test]
fn a_glob_that_a_formatter_made_of_a_path_is_refused() {
    let with = |frozen| {
        let rows = Rows::shell().with("mkdir src/__checks__; touch src/__checks__/a.js");
        rows.freeze(&["tests", frozen]).drafted().seal(&["lock"])
    };
    with("src/**checks**").exits(2).says("HYPOTHESIS.md:7").says("`src/__checks__`");
    with(r"src/**checks**/\*.ts").exits(0).says("matches no file");
    with("**/**checks**").exits(2).says("`**/__checks__/**`");
    with("src/**later**").exits(0).says("matches no file");
}

#[test]
fn a_kill_time_in_doubt_is_refused_unless_the_policy_sets_the_clock() {
    let rule = |text: &str| format!("sed -i 's/^Kill:.*/Kill: {text}/' spike_seal/HYPOTHESIS.md");
    let rows = Rows::shell().drafted().with(&rule("after half an hour"));
    rows.seal(&["lock"]).exits(2).says("HYPOTHESIS.md:11").says("minute 90");
    rows.write("spike_seal/policy.toml", "[clock]\ntotal = '30m'");
    assert_eq!(rows.seal(&["lock", "--json"]).exits(0).json()["total"], 1800.0);
    let rows = Rows::shell().drafted().with(&rule("after 1 hour and 30 minutes")).locked();
    assert_eq!(rows.attempt("fix").exits(0).json()["clock"]["total"], 5400.0);
}

#[test]
fn a_comment_after_a_path_is_not_part_of_it() {
    let rows = Rows::shell()
        .freeze(&["tests/*.sh  # the exam"])
        .allow(&["`src/rows.sh` (the parser)", "tests <!-- helpers -->"]);
    let rows = rows.locked();
    rows.attempt("fix; touch tests/helper").exits(0);
    rows.attempt("fix; echo >> tests/rows.sh").exits(1).finds("frozen_changed");
}

#[test]
fn the_subject_is_conventional_where_a_hook_asks_for_that() {
    let rows = Rows::shell().with("touch commitlint.config.js").drafted();
    rows.write(".git/hooks/commit-msg", "#!/bin/sh\ngrep -q '^test: .*[^.]$' \"$1\"\n");
    let rows = rows.with("chmod +x .git/hooks/commit-msg").locked();
    assert_eq!(
        rows.sh("git log -1 --format=%s"),
        "test: seal a comma inside quotes does not end a field"
    );
}
