//! `open`, `verify`, `ship`, `kill`, `status`, `log` and `show`, with one spike and with several.

use std::path::Path;

use crate::support::Rows;

/// A spike whose honest fix has passed, and its workspace.
fn passed(rows: Rows) -> (Rows, std::path::PathBuf) {
    let rows = rows.locked();
    let workspace = rows.open();
    rows.work(&workspace, "fix");
    rows.verify(&workspace).exits(0);
    (rows, workspace)
}

#[test]
fn the_evidence_folder_holds_the_verdict_and_the_checkout_is_untouched() {
    let rows = Rows::shell().locked();
    let objects = rows.sh("git count-objects");
    rows.attempt("echo '# x' >> src/rows.sh").exits(1);
    let verdict = rows.attempt("fix; echo 'echo hello' >> src/rows.sh").exits(0).json();
    let evidence = Path::new(verdict["evidence_dir"].as_str().unwrap());
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&rows.read(evidence.join("verdict.json")))
            .unwrap(),
        verdict
    );
    assert_eq!(
        (rows.read(evidence.join("exit")), rows.read(evidence.join("proof.log"))),
        ("0\n".into(), "hello\n".into())
    );
    let note = "HYPOTHESIS: a comma inside quotes does not end a field.\nRESULT: PASS\n\
                EVIDENCE: exit code 0; extra paths: none; lines changed: 3; findings: none\nDECISION: SHIP\n";
    assert_eq!(rows.read(evidence.join("note.txt")), note);
    assert_eq!(verdict["earlier_verdicts"], 1);
    assert_eq!(
        (
            rows.sh("git status --porcelain; git branch --format='%(refname:short)'"),
            rows.sh("git count-objects")
        ),
        ("main".into(), objects)
    );
}

#[test]
fn ship_merges_what_passed_and_saves_what_came_after() {
    let (rows, workspace) = passed(Rows::shell());
    let proved = rows.seal(&["show", "--json"]).exits(0).json()["candidate"]["tree"].clone();
    rows.work(&workspace, "echo afterthought >> README.md");
    let shipped = rows.seal_in(&workspace, &["ship", "--json"]).exits(0).json();
    assert_eq!(
        rows.sh("git rev-parse HEAD^{tree}; git status --porcelain"),
        proved.as_str().unwrap()
    );
    assert!(rows.read(shipped["unverified"].as_str().unwrap()).contains("+afterthought"));
    assert!(!workspace.exists());
    assert_eq!(rows.sh("git worktree list | wc -l; git fsck --strict --no-dangling"), "1");
}

#[test]
fn only_a_pass_ships() {
    let (rows, workspace) = passed(Rows::shell());
    let first = rows.seal(&["show", "--json"]).json()["id"].as_str().unwrap().to_owned();
    rows.work(&workspace, "echo x >> README.md");
    rows.verify(&workspace).exits(1);
    rows.seal(&["ship"]).exits(2).says(&format!("ship --id {first}"));
    rows.seal(&["ship", "--id", &first]).exits(0);
    assert_eq!(rows.read("README.md"), "# rows\n");
    rows.open();
    rows.seal(&["ship"]).exits(2).says("verify");
}

#[test]
fn shipping_onto_a_branch_that_moved_says_so() {
    let (rows, _) = passed(Rows::shell());
    let rows = rows.with("echo later >> README.md; git commit -qam later; echo wip > notes");
    assert_eq!(
        rows.seal(&["ship", "--json"]).exits(0).says("not what was proved").json()["exact"],
        false
    );
    assert_eq!(
        rows.sh("sh tests/rows.sh; tail -1 README.md; git status --porcelain"),
        "later\n?? notes"
    );
}

#[test]
fn a_conflict_or_a_local_edit_leaves_the_checkout_as_it_was() {
    for (script, cause) in [
        ("echo other > src/rows.sh; git commit -qam other", "conflicts"),
        ("echo other > src/rows.sh", "would be overwritten"),
        ("git switch -qc old HEAD~", "does not have the seal"),
    ] {
        let (rows, workspace) = passed(Rows::shell());
        let rows = rows.with(script);
        let state = || rows.sh("git rev-parse HEAD; git status --porcelain; cat src/rows.sh");
        let before = state();
        rows.seal(&["ship"]).exits(2).says(cause);
        assert_eq!((state(), workspace.exists()), (before, true));
    }
}

#[test]
fn a_rewritten_and_collected_seal_still_verifies_and_ships() {
    let (rows, workspace) = passed(Rows::shell());
    let rows = rows.with("git commit -q --amend -m reworded; rm -r .git/worktrees; git reflog expire --expire=now --all; git gc -q --prune=now");
    rows.verify(&workspace).exits(0);
    assert_eq!(rows.seal(&["ship", "--json"]).exits(0).json()["exact"], true);
    assert_eq!(rows.sh("git rev-list --count HEAD; git fsck --no-dangling"), "3");
}

#[test]
fn a_second_spike_follows_the_first() {
    let (rows, _) = passed(Rows::shell());
    rows.seal(&["ship"]).exits(0);
    rows.seal(&["open"]).exits(0).says("HEAD is 1 commit ahead of the seal");
    rows.seal(&["kill"]).exits(0);
    rows.sh("spike-seal init --force --claim second --proof 'grep -q done README.md' --allow README.md; spike-seal lock");
    assert_eq!(rows.attempt("echo done >> README.md").exits(0).json()["earlier_verdicts"], 0);
    rows.seal(&["ship"]).exits(0);
    assert_eq!(rows.sh("git log --format=%s | cut -d: -f1 | xargs"), "fix seal fix seal start");
}

#[test]
fn several_envelopes_and_spikes_are_told_apart() {
    let rows = Rows::shell().locked();
    rows.sh("spike-seal --envelope exams/docs init --proof 'grep -q done README.md' --allow README.md; spike-seal lock --envelope exams/docs");
    let (one, two) = (rows.open(), rows.open());
    let docs = rows.seal(&["open", "--json", "--envelope", "exams/docs"]).exits(0).json();
    rows.work(&one, "fix");
    rows.work(Path::new(docs["workspace"].as_str().unwrap()), "echo done >> README.md");
    rows.seal(&["verify"])
        .exits(2)
        .says("3 spikes are open")
        .says(docs["id"].as_str().unwrap())
        .says("--id");
    rows.seal(&["verify", "--envelope", "exams/docs"]).exits(0);
    rows.seal(&["verify", "--id", docs["id"].as_str().unwrap()]).exits(0);
    rows.seal(&["-C", two.join("src").to_str().unwrap(), "verify"]).exits(3);
    rows.verify(&one).exits(0);
    let verdicts = rows.seal(&["log", "--json"]).exits(0).json();
    let rulings: Vec<_> = verdicts["verdicts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|verdict| verdict["verdict"].as_str().unwrap())
        .collect();
    assert_eq!(rulings, ["pass", "no_change", "pass", "pass"]);
}

#[test]
fn a_commit_is_judged_with_no_workspace() {
    let rows = Rows::shell()
        .with("echo '*.o' > .gitignore")
        .locked()
        .with("git tag seal; fix; touch x.o; git add -f x.o; git commit -qam fix");
    let verify =
        |candidate| rows.seal(&["verify", "--json", "--seal", "seal", "--candidate", candidate]);
    assert_eq!(verify("HEAD").exits(0).json()["ignored"], serde_json::json!(["x.o"]));
    verify("seal").exits(3);
    verify("seal~").exits(2).says("does not descend");
    verify("nothing").exits(2).says("not a commit");
    rows.seal(&["verify", "--seal", "seal~", "--candidate", "HEAD"]).exits(2).says("is not sealed");
    rows.seal(&["verify"]).exits(2).says("--seal REV");
}

#[test]
fn a_lost_record_is_never_guessed() {
    let (rows, workspace) = passed(Rows::shell());
    rows.sh("rm -r $SPIKE_SEAL_HOME/repos");
    rows.verify(&workspace).exits(2).says("record is lost").says("--seal REV");
    rows.seal_in(&workspace, &["verify", "--seal", "main"]).exits(0);
}

#[test]
fn kill_keeps_the_evidence_and_purge_drops_the_candidate() {
    let rows = Rows::shell().locked();
    let verdict = rows.attempt("echo '# secret' >> src/rows.sh").exits(1).json();
    let (id, spike) = (verdict["id"].as_str().unwrap(), verdict["spike"].as_str().unwrap());
    rows.seal(&["kill"]).exits(0);
    rows.seal(&["show", id, "--diff"]).exits(0).says("+# secret");
    rows.seal(&["kill", "--purge", "--id", spike]).exits(0);
    rows.seal(&["show", id, "--diff"]).exits(2).says("purged");
    rows.seal(&["show", id]).exits(0).says("FAILED quoted");
    rows.sh("! grep -r secret $SPIKE_SEAL_HOME");
    rows.attempt("fix").exits(0);
}

#[test]
fn a_workspace_deleted_by_hand_loses_no_evidence() {
    let (rows, workspace) = passed(Rows::shell());
    std::fs::remove_dir_all(workspace).unwrap();
    rows.seal(&["verify"]).exits(2).says("is gone");
    rows.seal(&["status"]).exits(0).says("is gone");
    rows.seal(&["ship"]).exits(0);
    assert_eq!(rows.sh("sh tests/rows.sh; git worktree list | wc -l"), "1");
}

#[test]
fn open_takes_only_a_new_or_empty_folder_outside() {
    let rows = Rows::shell().locked().with("mkdir ../full; echo mine > ../full/x");
    rows.seal(&["open", "inside"]).exits(2).says("inside the repository");
    rows.seal(&["open", "../full"]).exits(2).says("not an empty folder");
    assert_eq!(
        rows.seal(&["open", "../new place"]).exits(0).stdout,
        format!("{}/new place\n", rows.root.display())
    );
    assert_eq!(rows.sh("cat ../full/x; git -C '../new place' status --porcelain"), "mine");
}

#[test]
fn a_proof_that_asks_git_sees_the_candidate() {
    let asks = r#"test "$(git rev-parse --show-toplevel)" = "$PWD"; test -z "$(git status --porcelain)"; git show HEAD:src/rows.sh | cmp - src/rows.sh"#;
    let rows = Rows::shell().proof(&format!("{asks}; sh tests/rows.sh")).allow(&["src"]).locked();
    rows.attempt("fix; echo x > src/new").exits(0);
    rows.run(&[], "fix; echo x > src/new").exits(0);
}

#[test]
fn a_tool_that_has_gone_is_not_a_failed_fix() {
    let rows = Rows::shell()
        .with("ln -s $(command -v sh) ../bin/runner")
        .proof("runner tests/rows.sh")
        .locked();
    rows.attempt("fix; echo 'typo; exit' >> src/rows.sh").exits(1);
    rows.attempt("fix; rm $OUTSIDE/bin/runner").exits(2).says("`runner` was on PATH at lock");
}
