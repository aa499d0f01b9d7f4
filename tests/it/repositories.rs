//! Repositories as people really have them. In each, a fix passes, confined too, and ships.

use crate::support::{Rows, Scene};

const ROT13: &str =
    "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
    echo '*.dat filter=rot' > .gitattributes; echo hello > table.dat";
const SUBMODULE: &str = "git init -q ../lib; echo hello > ../lib/table; git -C ../lib add -A; git -C ../lib commit -qm lib
    git submodule -q add ../lib vendor/lib";

#[track_caller]
fn works(rows: Rows) -> Rows {
    let rows = rows.locked();
    rows.attempt("fix; echo x >> README.md").exits(1).finds("extra_path");
    rows.seal(&["kill"]).exits(0);
    let agent = r#"test -z "$(git status --porcelain)"; fix; git commit -qam fix"#;
    let confined = crate::confined::succeeds(rows.run(&[], agent));
    rows.seal(&["kill"]).exits(0);
    let verdict = rows.attempt(agent).exits(0).json();
    assert_eq!(
        (verdict["changes"].as_array().unwrap().len(), &verdict["candidate"]),
        (1, &confined["candidate"])
    );
    rows.seal(&["ship"]).exits(0);
    assert_eq!(
        rows.sh("git rev-parse HEAD^{tree}; git status --porcelain; git fsck --no-dangling"),
        verdict["candidate"]["tree"]
    );
    rows
}

/// The same project, drafted in another checkout that `script` makes at `../other`.
fn elsewhere(script: &str) -> Rows {
    let mut rows = Rows::shell().with("git add -A; git commit -qm first; echo more >> README.md; git config uploadpack.allowFilter true").drafted().with(script);
    rows.sh("mv spike_seal ../other");
    rows.repo = rows.root.join("other");
    rows
}

#[test]
fn other_object_and_ref_formats() {
    works(Rows::shell_in(Scene::with_init("--object-format=sha256")));
    works(Rows::shell_in(Scene::with_init("--ref-format=reftable")));
}

#[test]
fn other_indexes_and_a_detached_head() {
    works(Rows::shell().with("git config feature.manyFiles true"));
    works(Rows::shell().with("git config core.splitIndex true"));
    works(Rows::shell().drafted().with("git switch -q --detach"));
    works(
        Rows::shell()
            .with("mkdir docs; echo x > docs/x")
            .proof("cat docs/x; sh tests/rows.sh")
            .drafted()
            .with("git sparse-checkout set --sparse-index src tests spike_seal"),
    );
}

#[test]
fn shallow_and_partial_clones_and_linked_worktrees() {
    works(elsewhere("git clone -q --depth 1 file://$PWD ../other"));
    works(elsewhere(
        "mkdir docs; echo x > docs/x; git add docs; git commit -qm docs; git clone -q --filter=blob:none --sparse file://$PWD ../other; git -C ../other sparse-checkout set src tests spike_seal",
    ));
    works(elsewhere("git worktree add -q ../other"));
}

#[test]
fn line_ends_that_git_converts_are_no_change() {
    let rows = works(
        Rows::shell()
            .with(r"printf 'a\r\nb\r\n' > dos.txt; git add dos.txt; git config core.autocrlf true")
            .allow(&["src", "dos.txt"]),
    );
    let changes = rows.attempt(r"rm README.md; git checkout -q README.md; grep -q $'\r' README.md; fix; printf 'c\r\n' >> dos.txt").exits(0).json()["changes"].clone();
    assert_eq!(
        (changes.as_array().unwrap().len(), &changes[0]["added"], &changes[0]["deleted"]),
        (2, &1.into(), &0.into())
    );
    works(
        Rows::shell()
            .with("echo '*.md text eol=crlf' > .gitattributes")
            .freeze(&["tests", "spike_seal"]),
    )
    .attempt("touch README.md")
    .exits(3);
    Rows::shell()
        .locked()
        .attempt(r"fix; git config core.autocrlf true; sed -i 's/$/\r/' README.md")
        .exits(1)
        .finds("extra_path");
}

#[test]
fn filters_apply_as_they_were_at_lock() {
    let rows = Rows::shell()
        .with(ROT13)
        .proof("grep -q hello table.dat; sh tests/rows.sh")
        .allow(&["src", "table.dat"])
        .locked();
    rows.attempt("git config filter.rot.clean cat; git config filter.rot.smudge false; fix; echo again >> table.dat").exits(0);
    rows.sh(&format!("{ROT13}; spike-seal ship"));
    assert_eq!(rows.sh("git show HEAD:table.dat; cat table.dat"), "uryyb\nntnva\nhello\nagain");
}

#[test]
fn a_missing_filter_program_or_submodule_is_named_and_leaves_nothing() {
    let filter = Rows::shell()
        .with(&format!(
            "ln -s $(command -v tr) ../bin/my-tr; {}",
            ROT13.replace("'tr", "'sh -c \"exec my-tr \\$0 \\$1\"")
        ))
        .locked()
        .with("rm ../bin/my-tr");
    let submodule = Rows::shell()
        .with(SUBMODULE)
        .locked()
        .with("git submodule -q deinit --all; rm -rf .git/modules $SPIKE_SEAL_HOME");
    let lfs = Rows::shell().with("echo '*.bin filter=lfs' > .gitattributes").drafted();
    for (rows, command, name) in [
        (filter, "open", "my-tr"),
        (submodule, "open", "submodule vendor/lib"),
        (lfs, "lock", "filter `lfs`"),
    ] {
        rows.seal(&[command]).exits(2).says(name);
        assert_eq!(
            rows.sh("ls $SPIKE_SEAL_HOME/work 2>/dev/null || true; git worktree list | wc -l"),
            "1"
        );
    }
}

#[test]
fn submodules_are_there_and_cannot_be_edited() {
    let rows =
        Rows::shell().with(SUBMODULE).proof("grep -q hello vendor/lib/table; sh tests/rows.sh");
    let rows =
        works(rows.allow(&["src", "vendor"]).policy("setup.run = 'git submodule update --init'"));
    rows.attempt("fix; echo more >> vendor/lib/table").exits(1).says("inside a submodule");
    rows.sh(
        "cd vendor/lib; echo more >> table; git commit -qam more; cd ../..; git commit -qam bump",
    );
    rows.seal(&["verify", "--seal", "HEAD~2", "--candidate", "HEAD"])
        .exits(0)
        .says("vendor/lib/table");
}

#[test]
fn odd_names_and_links() {
    let rows = works(Rows::shell().with(r#"touch $'caf\xe9' $'two\nlines' ./-rf 'a\b'; ln -s README.md link; ln -s /nowhere dangling"#));
    assert_eq!(
        rows.attempt(r"echo x > $'caf\xe9'").exits(1).json()["findings"][0]["path"],
        r#""caf\xe9""#
    );
}

#[test]
fn a_user_who_signs_gets_signed_commits() {
    let rows = works(Rows::shell().with("ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh; git config user.signingkey $OUTSIDE/key; git config commit.gpgsign true"));
    assert_eq!(rows.sh("git log -2 --format=raw | grep -c ^gpgsig"), "2");
}

#[test]
fn a_project_in_a_subfolder_of_a_monorepo() {
    let rows = Rows::python().with("mkdir -p apps/rows; mv src tests apps/rows; mkdir tests; echo 'assert 0' > tests/test_rows.py");
    let project = rows.repo.join("apps/rows");
    rows.commit_all()
        .seal_in(&project, &["init", "--freeze", "tests/test_rows.py", "--allow", "src/rows.py"])
        .exits(0);
    let locked = rows.seal_in(&project, &["lock", "--json"]).exits(0).json();
    let tests = &locked["baseline"]["proof"]["results"]["tests"];
    let file = "apps/rows/tests/test_rows.py";
    assert_eq!(tests[format!("{file}::test_quoted")]["file"], file);
    rows.run(&[], "cd apps/rows; fix").exits(0);
    rows.seal_in(&project, &["ship"]).exits(0);
}
