//! `replay` of bundles and of shipped commits.

use crate::support::Rows;

fn passed(rows: Rows) -> Rows {
    let rows = rows.locked();
    rows.attempt("fix").exits(0);
    rows.bundled();
    rows
}

#[test]
fn a_pass_is_reproduced_with_the_repository_and_the_records_gone() {
    let rows = passed(Rows::shell());
    rows.work(&rows.root, "chmod -R u+w repo state; rm -rf repo state");
    let result = rows.replay("fix.tar.gz", &["--expect", "pass"]).exits(0).json();
    assert_eq!(result["verdict"], "reproduced");
    assert_eq!(result["replayed"]["proof"]["passed"], 2);
    assert!(result["replayed"]["sandbox"].is_object() && result["signers"].is_null());
    let shown = rows.seal_in(&rows.root, &["replay", "fix.tar.gz"]).exits(0);
    shown.says("RECORDED").says("REPLAYED").says("no signer was checked");
    assert_eq!(rows.work(&rows.root, "ls -A tmp; test ! -e state"), "");
}

#[test]
fn every_kind_of_fail_is_reproduced_and_is_not_a_pass() {
    for (agent, code, exit) in [
        ("echo '# no' >> src/rows.sh", Some("proof_failed"), 1),
        ("fix; echo 'exit 0' > tests/rows.sh", Some("frozen_changed"), 1),
        ("fix; mkfifo pipe", Some("extra_path"), 1),
        ("true", None, 3),
    ] {
        let rows = Rows::shell().locked();
        rows.attempt(agent).exits(exit);
        rows.seal(&["kill"]).exits(0);
        rows.bundled();
        let result = rows.replay("fix.tar.gz", &[]).exits(0).json();
        assert_eq!(result["replayed"]["findings"][0]["code"].as_str(), code);
        rows.replay("fix.tar.gz", &["--no-run"]).exits(0);
        rows.replay("fix.tar.gz", &["--expect", "pass"]).exits(1).finds("not_a_pass");
    }
}

#[test]
fn the_clock_is_a_recorded_fact_and_its_limit_is_the_seals() {
    let rows = Rows::shell().policy("[clock]\ntotal = '1s'").locked();
    rows.attempt("fix; sleep 1.1").exits(1).finds("deadline");
    rows.bundled();
    rows.replay("fix.tar.gz", &[]).exits(0);
    rows.repack("sed -i 's/\"total\": 1.0/\"total\": null/' verdict.json; grep -q 'total.: null' verdict.json");
    let replayed = &rows.replay("altered.tar", &[]).exits(0).json()["replayed"];
    assert_eq!(replayed["findings"][0]["code"], "deadline");
}

#[test]
fn a_fail_that_was_rewritten_as_a_pass_is_not_reproduced() {
    for agent in ["echo '# no' >> src/rows.sh", "fix; echo more >> README.md"] {
        let rows = Rows::shell().locked();
        rows.attempt(agent).exits(1);
        rows.bundled();
        rows.repack(r#"sed -i 's/"verdict": "fail"/"verdict": "pass"/' verdict.json"#);
        rows.replay("altered.tar", &[]).exits(1).finds("not_reproduced");
        rows.replay("altered.tar", &["--no-run"]).exits(1).finds("not_reproduced");
    }
}

#[test]
fn a_fix_that_leans_on_a_file_of_its_host_holds_only_unconfined() {
    let rows = Rows::shell().locked();
    rows.attempt("fix; mv src/rows.sh $OUTSIDE/kind.sh; echo \". $OUTSIDE/kind.sh\" > src/rows.sh")
        .exits(0);
    rows.bundled();
    rows.replay("fix.tar.gz", &[]).exits(2).says("--read").says("--no-confine");
    rows.replay("fix.tar.gz", &["--read", "kind.sh"]).exits(0);
    rows.replay("fix.tar.gz", &["--no-confine"]).exits(0);
}

#[test]
fn no_run_runs_nothing() {
    let rows = passed(Rows::shell().policy("[setup]\nrun = 'touch $OUTSIDE/ran'"));
    rows.sh("rm ../ran");
    let result = rows.replay("fix.tar.gz", &["--no-run", "--no-confine"]).exits(0).json();
    assert!(result["verdict"] == "checked" && result["replayed"].is_null());
    assert!(!rows.root.join("ran").exists());
    rows.replay("fix.tar.gz", &["--no-confine"]).exits(0);
    assert!(rows.root.join("ran").exists());
}

#[test]
fn a_missing_tool_is_named_and_is_no_failed_replay() {
    let rows = Rows::shell().proof("helper\nsh tests/rows.sh");
    let rows = passed(rows.with("echo '#!/bin/sh' > ../bin/helper; chmod +x ../bin/helper"));
    rows.replay("fix.tar.gz", &[]).exits(0);
    rows.sh("rm ../bin/helper");
    rows.replay("fix.tar.gz", &[]).exits(2).says("`helper`");
}

#[test]
fn a_missing_variable_is_named() {
    let mut rows = Rows::shell().policy("[proof]\npass_env = ['DB_URL']");
    rows.set("DB_URL", "x");
    let mut rows = passed(rows);
    rows.replay("fix.tar.gz", &[]).exits(0).says("reads these of your variables: DB_URL");
    rows.env.remove(std::ffi::OsStr::new("DB_URL"));
    rows.replay("fix.tar.gz", &[]).exits(2).says("the variable DB_URL");
}

#[test]
fn a_borrowed_path_comes_from_the_checkout_or_is_named() {
    let rows = Rows::shell().policy("[setup]\nborrow = ['deps']");
    let rows = rows.with("echo /deps > .gitignore; mkdir deps; echo lent > deps/x");
    let rows = passed(rows.proof("cat deps/x\nsh tests/rows.sh"));
    rows.replay("fix.tar.gz", &[]).exits(2).says("from inside a checkout");
    rows.replay("fix.tar.gz", &["--no-confine"]).exits(2).says("the borrowed path deps");
    rows.seal(&["replay", "../fix.tar.gz"]).exits(0);
    rows.sh("mv deps ../private; ln -s ../private deps");
    rows.seal(&["replay", "../fix.tar.gz"]).exits(0);
    rows.sh("git add -f deps");
    rows.seal(&["replay", "../fix.tar.gz"]).exits(2).says("not yours to lend");
}

#[test]
fn a_policy_is_given_none_of_the_auditors_paths_unasked() {
    let policy = "[sandbox]\nread = ['$OUTSIDE/data']\nwrite = ['$OUTSIDE/out']\nhome = ['.token']\n\
                  sentinels = ['$OUTSIDE/not-on-this-host']";
    let proof = "cat ~/.token || true\ntouch \"$OUT\"/x || true\ncat \"$DATA\"\nsh tests/rows.sh";
    let env = "[proof]\nenv = { DATA = '$OUTSIDE/data', OUT = '$OUTSIDE/out' }\n";
    let mut rows = Rows::shell().policy(&format!("{env}{policy}")).proof(proof);
    let home = rows.root.join("home");
    rows.set("HOME", home)
        .sh("cd ..; mkdir home out; echo private-token > home/.token; touch data");
    let rows = passed(rows);
    rows.sh("rm ../out/x");
    let refused = rows.replay("fix.tar.gz", &[]).exits(2).says("--read").says("--home .token");
    assert!(!refused.stderr.contains("private-token") && !rows.root.join("out/x").exists());
    rows.replay("fix.tar.gz", &["--read", "data"])
        .exits(0)
        .says("asked for, and not given: --write");
    let all = ["--read", "data", "--write", "out", "--home", ".token"];
    let given = rows.replay("fix.tar.gz", &all).exits(0).says("private-token");
    assert_eq!(given.json()["warnings"], serde_json::json!([]));
    assert!(rows.root.join("out/x").exists());
}

#[test]
fn what_differs_between_the_hosts_is_shown() {
    let tool = |version| {
        format!("printf '#!/bin/sh\\necho ruby {version}' > ../bin/ruby; chmod +x ../bin/ruby")
    };
    let rows = passed(Rows::shell().proof("ruby\nsh tests/rows.sh").with(&tool("3.1")));
    rows.sh(&tool("3.4"));
    let hosts = &rows.replay("fix.tar.gz", &[]).exits(0).json()["hosts"];
    let expected =
        serde_json::json!([{"what": "ruby", "recorded": "ruby 3.1", "replayed": "ruby 3.4"}]);
    assert_eq!(*hosts, expected);
    rows.seal(&["replay", "../fix.tar.gz", "-q"]).exits(0).says("ruby 3.1").says("ruby 3.4");
}

/// Ships the fix after `meanwhile`, and clones the result as `$OUTSIDE/clone`.
fn shipped(meanwhile: &str) -> Rows {
    let rows = Rows::shell().locked();
    rows.attempt("fix").exits(0);
    rows.sh(&format!(
        "{meanwhile}; spike-seal ship; git clone -q --no-local . ../clone; rm -rf ../state"
    ));
    rows
}

#[test]
fn a_shipped_commit_replays_in_a_plain_clone_and_changes_nothing_there() {
    let rows = shipped("true");
    let clone = rows.root.join("clone");
    let state = || rows.work(&clone, "find . -type f -exec sha256sum {} + | sort");
    let before = state();
    rows.seal_in(&clone, &["replay", "HEAD", "--expect", "pass"]).exits(0).says("REPRODUCED");
    assert_eq!(state(), before);
    rows.seal_in(&clone, &["replay", "HEAD~"]).exits(2).says("does not hold a verdict");
    rows.seal_in(&clone, &["replay", "nothing"]).exits(2).says("not a file, and not a commit");
    rows.sh("git clone -q --depth 1 file://$REPO ../shallow");
    rows.seal_in(&rows.root.join("shallow"), &["replay", "HEAD"]).exits(2).says("--unshallow");
}

#[test]
fn an_amended_commit_is_not_reproduced_and_is_not_run() {
    let rows = shipped("true");
    rows.sh("echo \"touch $OUTSIDE/ran\" >> src/rows.sh; git commit -qa --amend --no-edit");
    rows.seal(&["replay", "HEAD", "--json", "--no-confine"]).exits(1).finds("not_reproduced");
    assert!(!rows.root.join("ran").exists());
}

#[test]
fn a_merge_replays_its_proved_parent_unless_it_was_edited() {
    let rows = shipped("echo more >> README.md; git commit -qam more");
    rows.seal_in(&rows.root.join("clone"), &["replay", "HEAD"]).exits(0).says("this is a merge");
    rows.sh("echo '# extra' >> src/rows.sh; git commit -qa --amend --no-edit");
    rows.seal(&["replay", "HEAD", "--json"]).exits(1).finds("merge_edited");
}

#[test]
fn a_blind_pytest_spike_replays_with_its_held_out_test() {
    let rows = Rows::python().policy("[blind]\nheld_out = ['tests/test_more.py']");
    let rows = rows.with("cp tests/test_rows.py tests/test_more.py").locked();
    rows.run(&[], "test ! -e tests/test_more.py; fix").exits(0);
    rows.bundled();
    let result = rows.replay("fix.tar.gz", &["--expect", "pass"]).exits(0).json();
    assert_eq!(result["replayed"]["proof"]["passed"], 4);
    assert_eq!(result["hosts"], serde_json::json!([]));
}

#[test]
fn a_broken_seal_bundles_and_is_found_broken_again() {
    let rows = Rows::shell().locked().with("echo 'exit 0' > tests/rows.sh; git commit -qam easier");
    rows.seal(&["verify", "--json", "--seal", "HEAD", "--candidate", "HEAD"]).finds("seal_invalid");
    rows.bundled();
    let result = rows.replay("fix.tar.gz", &[]).exits(0).json();
    assert_eq!(result["replayed"]["findings"][0]["code"], "seal_invalid");
}

#[test]
fn a_verdict_on_the_checkout_itself_is_about_the_tree_that_a_replay_derives() {
    let rows = Rows::shell().with("echo '*.tmp' >> .gitignore").locked();
    let mess = "git config core.fileMode false; chmod +x README.md; touch a.tmp; git add -f a.tmp";
    rows.work(&rows.repo, &format!("fix; {mess}"));
    let verdict = rows.seal(&["verify", "--json", "--seal", "HEAD"]).exits(0).json();
    assert_eq!(verdict["changes"].as_array().unwrap().len(), 1);
    assert_eq!(verdict["ignored"], serde_json::json!(["a.tmp"]));
    rows.bundled();
    rows.replay("fix.tar.gz", &["--expect", "pass"]).exits(0);
}
