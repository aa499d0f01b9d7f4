//! A seal whose tree is no longer the one that `lock` proved.

use crate::support::Rows;

#[test]
fn a_seal_that_has_met_its_fix_passes_nothing() {
    for history in [
        "fix; git commit -qa --amend -m squashed",
        "git switch -qc upstream HEAD~; fix; git commit -qam fix; git switch -q main; git rebase -q upstream",
    ] {
        let rows = Rows::shell().allow(&["src"]).locked().with(history);
        rows.seal(&["open"]).exits(2).says("already passes");
        rows.run(&[], "echo junk > src/junk").exits(2).says("already passes");
        rows.sh("git tag seal; echo junk > src/junk; git add src; git commit -qm junk");
        rows.seal(&["verify", "--seal", "seal", "--candidate", "HEAD"])
            .exits(2)
            .says("already passes");
        rows.sh("chmod u+w tests/rows.sh; sed -i 's/^check plain.*/&; check next x 1/' tests/rows.sh; spike-seal lock");
        rows.open();
    }
}

#[test]
fn an_honest_rebase_still_works_and_is_checked_once() {
    let rows = Rows::python().locked().with(
        "git switch -qc upstream HEAD~; echo 'def test_new(): pass' > tests/test_new.py
        git add tests; git commit -qm more; git switch -q main; git rebase -q upstream",
    );
    let first = rows.run(&[], "fix").exits(0).says("still red");
    assert_eq!(first.json()["proof"]["passed"], 3);
    assert!(!rows.attempt("fix").exits(0).stderr.contains("still red"));
}

#[test]
fn a_seal_as_it_was_locked_or_only_reworded_costs_no_further_run() {
    let rows = Rows::shell().locked().with("git commit -q --amend -m reworded");
    assert!(!rows.run(&["--no-confine"], "fix").exits(0).stderr.contains("still red"));
}
