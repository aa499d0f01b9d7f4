//! Borrowed paths are private copies, and a setup cannot reach the repository's git folder.

use crate::support::Rows;

const STATE_OF_LIB: &str = "find lib -printf '%p %i %s %C@ %l\\n' | sort";

fn lending(proof: &str) -> Rows {
    Rows::shell()
        .with("echo lib > .gitignore; mkdir -p lib/a lib/b; echo one > lib/a/x; echo two > lib/b/y")
        .policy("[setup]\nborrow = ['lib']")
        .proof(&format!("{proof}\nsh tests/rows.sh"))
}

#[test]
fn no_workspace_or_proof_writes_to_the_original() {
    let spoil =
        "grep -q one lib/a/x; test ! -e lib/new; echo spoilt > lib/a/x; rm -r lib/b; touch lib/new";
    let rows = lending(spoil);
    let before = rows.sh(STATE_OF_LIB);
    let rows = rows.locked();
    rows.attempt(&format!("fix; {spoil}")).exits(0);
    for flags in [&[][..], &["--no-confine"], &["--blind"], &["--blind", "--no-confine"]] {
        rows.run(flags, &format!("fix; {spoil}")).exits(0);
    }
    assert_eq!(rows.sh(STATE_OF_LIB), before);
}

#[test]
fn a_room_copies_only_what_has_changed() {
    let rows = lending("stat -c '%n %i %z' lib/*/*; cat lib/*/*").locked();
    let workspace = rows.open();
    rows.work(&workspace, "fix");
    let seen = || {
        let verdict = rows.verify(&workspace).exits(0).json();
        let log = rows.read(format!("{}/proof.log", verdict["evidence_dir"].as_str().unwrap()));
        log.lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let first = seen();
    assert_eq!(seen(), first);
    rows.sh("rm -r lib/b; mkdir lib/c; echo three > lib/c/z");
    let later = seen();
    assert_eq!((&later[0], &later[2..]), (&first[0], &["one".to_owned(), "three".to_owned()][..]));
    rows.sh("echo uno > lib/a/x");
    assert_eq!(seen()[2], "uno");
}

#[test]
fn links_in_a_copy_lead_to_its_own_tree() {
    let rows = lending(". ./lib/relative/rows.sh; . ./lib/absolute/rows.sh; grep -q far lib/far")
        .with("ln -s ../src lib/relative; ln -s $REPO/src lib/absolute; echo far > ../far; ln -s ../../far lib/far")
        .locked();
    rows.attempt("fix; cmp src/rows.sh lib/relative/rows.sh; cmp src/rows.sh lib/absolute/rows.sh")
        .exits(0);
}

#[test]
fn a_link_to_an_ignored_path_that_is_not_borrowed_is_warned_of() {
    let rows = lending("test -e lib/current/x")
        .with("echo data >> .gitignore; mkdir data; touch data/x; ln -s ../data lib/current");
    rows.drafted().seal(&["lock"]).exits(0).says("links to the checkout's own data");
}

#[test]
fn a_copied_virtual_environment_uses_its_own_python_and_tree() {
    let mut rows = Rows::python()
        .with(r#"echo .venv > .gitignore; sed -i 's/src.rows/rows/' tests/test_rows.py
            ln -s repo ../alias; python -m venv --without-pip $OUTSIDE/alias/.venv
            site=$(echo .venv/lib/*/site-packages); echo $OUTSIDE/alias/src > $site/rows.pth
            python -c 'import pytest; print(pytest.__path__[0] + "/..")' > $site/pytest.pth
            printf '#!%s/alias/.venv/bin/python\nimport sys, rows\nprint(sys.prefix, rows.__file__)\n' $OUTSIDE > .venv/bin/where
            chmod +x .venv/bin/where"#)
        .policy("[setup]\nborrow = ['.venv']")
        .proof("PYTHONPATH=. .venv/bin/python -m pytest -q -p no:junitxml")
        .locked();
    let venv = rows.repo.join(".venv");
    rows.prepend_path(&venv.join("bin")).set("VIRTUAL_ENV", venv);
    let opened = rows.seal(&["open", "../it's here"]).exits(0).says(". .venv/bin/activate");
    let workspace = opened.stdout.trim_end();
    let check =
        r#"test "$(where)" = "$PWD/.venv $PWD/src/rows.py"; test "$VIRTUAL_ENV" = "$PWD/.venv""#;
    rows.work(workspace.as_ref(), &format!(". .venv/bin/activate; {check}; fix"));
    assert_eq!(rows.verify(workspace.as_ref()).exits(0).json()["proof"]["judged_by"], "test");
    rows.run(&["--no-confine"], &format!("{check}; fix")).exits(0);
}

#[test]
fn a_very_large_path_is_linked_and_the_user_is_told() {
    let rows = lending("test -L lib").with("truncate -s 8G lib/data").drafted();
    rows.seal(&["lock"]).exits(0).says("lib holds 8 GiB or more, so it is linked");
    let workspace = rows.seal(&["open"]).exits(0).says("linked and not copied").stdout;
    rows.work(
        workspace.trim_end().as_ref(),
        "test -L lib; fix; spike-seal verify; spike-seal kill",
    );
    assert_eq!(rows.read("lib/a/x"), "one\n");
}

#[test]
fn a_setup_cannot_change_the_repositorys_hooks_or_config() {
    let setup = "git config core.hooksPath elsewhere; d=$(git rev-parse --git-common-dir); mkdir -p $d/hooks; echo exit 1 > $d/hooks/pre-commit";
    let rows = Rows::shell().policy(&format!("[setup]\nrun = '{setup}'"));
    let state = "cat .git/config; ls -l .git/hooks";
    let before = rows.sh(state);
    let rows = rows.locked();
    rows.attempt("fix; git commit -qam fix; test $(git rev-list --count HEAD) = 3").exits(0);
    rows.run(&["--no-confine"], "fix").exits(0);
    assert_eq!(rows.sh(state), before);
}
