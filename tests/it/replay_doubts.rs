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
