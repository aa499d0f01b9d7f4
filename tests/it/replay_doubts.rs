//! Records and commits that must not be taken at their word, and evidence that must not be lost.

use crate::support::Rows;

fn passed(rows: Rows) -> Rows {
    let rows = rows.locked();
    rows.attempt("fix").exits(0);
    rows
}

#[test]
fn a_merge_cannot_borrow_a_verdict() {
    let rows = passed(Rows::shell());
    rows.sh("spike-seal ship; git tag proved");
    let merge = |first: &str| {
        let made = rows.sh(&format!(
            "{first}; git commit -qam other; p=$(git rev-parse proved)
            git commit-tree $(git merge-tree --write-tree HEAD $p) -p HEAD -p $p -m m -m \"Spike-Proved: $p\""
        ));
        rows.seal(&["replay", "--json", "--no-run", made.trim()])
    };
    merge("echo broken > src/rows.sh").exits(1).finds("merge_edited").says("merges nothing");
    merge("git checkout -q proved~; echo 'exit 0' > tests/rows.sh").exits(1).says("frozen files");
    let honest = merge("git checkout -q proved~; echo more >> README.md").exits(0);
    assert_eq!(honest.json()["exact"], false);
}

#[test]
fn a_fail_is_not_reproduced_by_a_proof_that_lacked_its_data() {
    let rows = Rows::shell()
        .policy("[proof]\nenv = { D = '$OUTSIDE/data' }\n[sandbox]\nread = ['$OUTSIDE/data']");
    let rows = rows.proof("cat \"$D\" || exit 1\nsh tests/rows.sh").with("touch ../data").locked();
    rows.attempt("echo '# no' >> src/rows.sh").exits(1);
    rows.bundled();
    rows.replay("fix.tar.gz", &[]).exits(2).says("--read");
    rows.replay("fix.tar.gz", &["--read", "data"]).exits(0);
}

#[test]
fn a_record_that_belies_itself_is_not_reproduced() {
    let rows = passed(Rows::shell().proof("echo the-output\nsh tests/rows.sh"));
    rows.bundled();
    rows.repack(r#"sed -i 's/"failed": 0/"failed": 7/' verdict.json"#);
    let result = rows.replay("altered.tar", &[]).exits(1).says("belie").json();
    assert!(result["log_tail"].to_string().contains("the-output"));
    rows.repack(r#"sed -i 's/"added": /"added": 9/' verdict.json"#);
    rows.replay("altered.tar", &[]).exits(1).says("the changes differ");
    rows.repack("rm proof.log");
    rows.replay("altered.tar", &[]).exits(2).says("lacks proof.log");
}

#[test]
fn a_shipped_commit_keeps_its_signature_and_its_ignore_rules() {
    let rows = Rows::shell()
        .policy("[setup]\nrun = 'mkdir -p node_modules/a; echo {} > node_modules/a/package.json'");
    let rows = rows
        .with(
            "echo node_modules > ../ignore; git config --global core.excludesFile $OUTSIDE/ignore",
        )
        .signed();
    let signed = rows.seal(&["verify", "--json", "--sign", "../dev"]).exits(0).json();
    assert!(std::path::Path::new(signed["attestation"].as_str().unwrap()).is_file());
    rows.sh("spike-seal verify; spike-seal ship; git config --global --unset core.excludesFile");
    let replay = || rows.seal(&["replay", "HEAD", "--trust", "../dev.allowed"]);
    replay().exits(0);
    rows.sh("git log -1 --format=%B | sed '/^Spike-Excludes/s/node_modules/*/' | git commit -q --amend -F -");
    replay().exits(2).says("not what was signed");
}

#[test]
fn shipping_on_a_rewritten_seal_suggests_a_bundle() {
    let rows = passed(Rows::shell());
    rows.sh("git commit -q --amend -m reworded");
    rows.seal(&["ship"]).exits(0).says("cannot be replayed").says("spike-seal bundle");
}

#[test]
fn a_spike_whose_checkout_is_gone_ships_into_this_one() {
    let rows = Rows::shell().locked();
    rows.sh("git worktree add -q ../linked");
    rows.work(&rows.root.join("linked"), "cd \"$(spike-seal open)\"; fix; spike-seal verify");
    rows.sh("git worktree remove --force ../linked");
    rows.seal(&["ship"]).exits(0).says("is gone");
    rows.seal(&["replay", "HEAD", "--no-run"]).exits(0);
}

#[test]
fn a_bundle_replaces_only_a_bundle_and_says_when_it_is_of_an_older_spike() {
    let rows = passed(Rows::shell());
    let before = rows.read("README.md");
    rows.seal(&["bundle", "-o", "README.md"]).exits(2).says("is not a bundle");
    assert_eq!(rows.read("README.md"), before);
    rows.seal(&["bundle", "-o", "-"]).exits(2).says("standard output");
    rows.bundled();
    rows.sh("spike-seal kill; spike-seal open");
    rows.seal(&["bundle", "-o", "../fix.tar.gz"]).exits(0).says("has no verdict yet");
}

#[test]
fn a_forged_judged_by_is_not_reproduced_and_a_key_given_twice_is_refused() {
    let rows = passed(Rows::shell().proof("SPIKE_SEAL_JUNIT=/dev/null sh tests/rows.sh"));
    rows.bundled();
    let honest = rows.replay("fix.tar.gz", &[]).exits(0).json();
    let judged_by = |side: &str| honest[side]["proof"]["judged_by"].clone();
    assert_eq!(["recorded", "replayed"].map(judged_by), ["exit_code"; 2]);
    rows.repack(r#"sed -i 's/"judged_by": "exit_code"/"judged_by": "test"/' verdict.json"#);
    for flags in [&[][..], &["--no-run"]] {
        rows.replay("altered.tar", flags).exits(1).finds("not_reproduced").says("test by test");
    }
    for (key, value) in [("judged_by", "test"), ("verdict", "fail")] {
        rows.repack(&format!(r#"sed -i 's/"{key}":/"{key}": "{value}", &/' verdict.json"#));
        rows.replay("altered.tar", &[]).exits(2).says(&format!("duplicate field `{key}`"));
    }
}

#[test]
fn a_remote_verdict_is_filed_whole_unless_the_rules_could_not_have_given_it() {
    let mut rows = Rows::shell().locked();
    // In place of ssh: the remote side runs here, and $EDIT rewrites what it answers.
    rows.write("../bin/ssh", "#!/bin/sh\nspike-seal clean-room | sed -u \"$EDIT\"\n");
    rows.sh("chmod +x ../bin/ssh");
    let workspace = rows.open();
    let as_pass = r#"s/"verdict":"fail","exit_code":1/"verdict":"pass","exit_code":0/"#;
    for (agent, edit, exit) in [
        ("echo '# no' >> src/rows.sh", as_pass, 2),
        ("fix; touch stray", as_pass, 2),
        ("true", "", 1),
        ("rm stray", "", 0),
    ] {
        rows.set("EDIT", edit);
        rows.work(&workspace, agent);
        rows.seal_in(&workspace, &["verify", "--host", "mock.invalid"]).exits(exit);
    }
    let filed = &rows.seal(&["log", "--json"]).exits(0).json()["verdicts"];
    assert_eq!(filed.as_array().unwrap().len(), 2);
    assert_eq!(filed[0]["proof"]["judged_by"], "test");
}

#[test]
fn a_bundle_says_when_its_ignore_rules_are_not_the_recorded_ones() {
    let rows = passed(Rows::shell());
    rows.sh("spike-seal kill; truncate -s 9 ../state/repos/*/closed/*/record.json");
    let id = rows.seal(&["log", "--json"]).json()["verdicts"][0]["id"].clone();
    let bundle = rows.seal(&["bundle", id.as_str().unwrap(), "-o", "../fix.tar.gz"]);
    bundle.exits(0).says("record is lost").says("ignore rules as they are now");
    rows.replay("fix.tar.gz", &[]).exits(0);
}
