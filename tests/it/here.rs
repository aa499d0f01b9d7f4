//! `open --here`: a spike in the user's own checkout.

use crate::support::Rows;

const FILES: &str = "git ls-files -s; find . -name .git -prune -o -type f -exec cksum {} + | sort";

fn opened() -> Rows {
    Rows::shell().locked().with("spike-seal open --here")
}

#[test]
fn it_judges_the_checkout_and_ships_what_passed() {
    let rows = opened();
    rows.seal(&["verify"]).exits(3);
    rows.sh("echo 'exit 0' > tests/rows.sh");
    rows.seal(&["status", "--json"]).exits(0).finds("frozen_changed");
    rows.verify(&rows.repo).exits(1).finds("frozen_changed");
    let rows =
        rows.with("git checkout tests; fix; spike-seal verify; echo '# later' >> src/rows.sh");
    assert!(!rows.seal(&["ship"]).exits(0).stdout.contains("workspace"));
    assert_eq!(rows.sh("git diff -U0 HEAD | tail -n +6"), "+# later");
    rows.sh("spike-seal replay HEAD");
}

#[test]
fn what_was_there_before_is_neither_judged_nor_shipped() {
    let rows = Rows::shell().allow(&["src"]).with("seq 20 > src/list").drafted().with(
        "git tag start; echo wip >> README.md; echo n > notes; echo x > src/other; sed -i 's/^1$/mine/' src/list
        mkdir .idea; echo a > .idea/state; echo .idea >> .git/info/exclude; mkfifo pipe
        echo '# the exam' >> tests/rows.sh; spike-seal lock --detach --allow-dirty",
    );
    rows.seal(&["open", "--here"]).exits(0).says("README.md");
    rows.seal(&["verify"]).exits(3);
    let rows =
        rows.with("fix; sed -i 's/^20$/fixed/' src/list; echo b > .idea/new; echo more >> notes");
    rows.verify(&rows.repo).exits(1).finds("extra_path");
    rows.sh("echo n > notes; spike-seal verify; spike-seal ship --squash");
    assert_eq!(
        rows.sh("git diff --name-only start HEAD | xargs"),
        "src/list src/rows.sh tests/rows.sh"
    );
    assert_eq!(
        rows.sh("git show HEAD:src/list | sed -n '1p;$p'; sed -n '1p;$p' src/list"),
        "1\nfixed\nmine\nfixed"
    );
    assert_eq!(
        rows.sh("git diff --name-only HEAD | xargs; cat notes src/other"),
        "README.md src/list\nn\nx"
    );
}

#[test]
fn a_test_that_was_weakened_before_it_opened_still_judges_as_sealed() {
    let rows = Rows::shell().locked().with("echo 'exit 0' > tests/rows.sh; spike-seal open --here");
    let rows = rows.with("echo '# no fix' >> src/rows.sh");
    rows.verify(&rows.repo).exits(1).finds("proof_failed");
}

#[test]
fn killing_it_only_ends_the_spike() {
    let linked = "git worktree add -q ../linked; cd ../linked";
    let damage = "truncate -s 9 $SPIKE_SEAL_HOME/repos/*/spikes/*/record.json";
    for (place, kill) in [
        (":", "spike-seal kill"),
        (":", "spike-seal kill --purge"),
        (":", &format!("{damage}; spike-seal kill --purge")),
        (linked, "spike-seal kill"),
        (linked, "spike-seal kill --purge"),
    ] {
        Rows::shell().locked().with(&format!(
            "{place}; spike-seal open --here; fix; echo n > notes; before=$({FILES})
            {kill}; test \"$before\" = \"$({FILES})\"; spike-seal open --here"
        ));
    }
}

#[test]
fn its_record_names_no_folder_that_an_earlier_release_could_remove() {
    let record = opened().sh("cat $SPIKE_SEAL_HOME/repos/*/spikes/*/record.json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&record).unwrap()["workspace"], "");
}

#[test]
fn gc_leaves_it_open_and_the_checkout_whole() {
    opened().with(&format!(
        "fix; before=$({FILES}); spike-seal gc --purge; test \"$before\" = \"$({FILES})\"
        spike-seal verify; spike-seal gc --purge; spike-seal ship"
    ));
}

#[test]
fn a_clash_is_refused() {
    let rows = opened();
    rows.seal(&["open", "--here"]).exits(2).says("already open in this checkout");
    rows.seal(&["open", "--here", "../elsewhere"]).exits(2);
    let id = rows.sh("ls $SPIKE_SEAL_HOME/repos/*/spikes");
    rows.seal(&["run", "--id", &id, "--no-confine", "--", "true"]).exits(2).says("your checkout");
    rows.seal_in(&rows.open(), &["open", "--here"]).exits(2).says("not your checkout");
    let blind =
        Rows::shell().policy("blind.rename = { 'tests/rows.sh' = 'tests/other.sh' }").locked();
    blind.seal(&["open", "--here"]).exits(2).says("blind");
}

#[test]
fn it_follows_a_repository_that_is_moved() {
    opened().with(
        "fix; old=$PWD; cd ..; mv $old moved; git init -q $old; spike-seal -C $old status
        cd moved; spike-seal verify; spike-seal ship; test -z \"$(git status --porcelain)\"",
    );
}

#[test]
fn a_repository_inside_the_checkout_is_not_part_of_it() {
    let rows = opened().with("git init -q inner");
    rows.seal_in(&rows.repo.join("inner"), &["kill"]).exits(2).says("no spike is open");
}

#[test]
fn an_earlier_edit_that_the_fix_overlaps_is_named_and_a_distant_one_stays_out() {
    let rows = Rows::shell().allow(&["src"]).with("seq 20 > src/list").locked().with(
        "sed -i 's/^2$/near/; s/^20$/far/' src/list; echo mine > src/local; spike-seal open --here
        fix; sed -i 's/^1$/draft/' src/list; git add src/list; sed -i 's/^draft$/fixed/' src/list
        echo more >> src/local",
    );
    let warning = "src/list, src/local overlaps your edits";
    rows.seal(&["verify"]).exits(0).says(warning);
    rows.seal(&["ship"]).exits(0).says(warning);
    assert_eq!(
        rows.sh("git show HEAD:src/list | sed -n '1p;$p'; tail -n 1 src/list"),
        "fixed\n20\nfar"
    );
}

#[test]
fn a_fix_from_before_it_opened_gets_a_way_out_that_works() {
    let rows = Rows::shell().locked().with("fix; spike-seal open --here");
    rows.seal(&["verify"]).exits(3).says("src/rows.sh were made before `open`");
    rows.sh("spike-seal kill; git stash; spike-seal open --here; git stash pop; touch notes");
    rows.seal(&["verify"]).exits(1).says("if it is yours, stash it");
    let id = rows.sh("ls $SPIKE_SEAL_HOME/repos/*/spikes");
    rows.sh(&format!("spike-seal bundle {id}-1 -o ../b; rm notes; spike-seal verify"));
    rows.seal(&["replay", "../b"]).exits(0);
}

#[test]
fn a_bare_ship_takes_another_spike_if_only_that_has_passed() {
    let rows = opened();
    let passed = rows.attempt("fix").exits(0).json();
    assert_eq!(rows.seal(&["ship", "--json"]).exits(0).json()["verdict_id"], passed["id"]);
}
