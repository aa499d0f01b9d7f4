//! Bundles from each kind of repository, replayed once it is gone.

use crate::support::{Rows, Scene};

/// Seals in `dir`, signed; has `agent` pass there; and replays the bundle with nothing else left.
#[track_caller]
fn travels(rows: &Rows, dir: &str, agent: &str) {
    let (key, dir) = (rows.key("dev"), rows.repo.join(dir));
    rows.seal_in(&dir, &["lock", "--sign", &key]).exits(0);
    let workspace = rows.seal_in(&dir, &["open"]).exits(0).stdout;
    rows.work(workspace.trim_end().as_ref(), &format!("{agent}; spike-seal verify --sign {key}"));
    rows.work(&dir, "spike-seal bundle -o $OUTSIDE/fix.tar.gz");
    rows.work(&rows.root, "chmod -R u+w .; rm -rf repo state other");
    rows.replay("fix.tar.gz", &["--trust", "dev.allowed", "--expect", "pass"]).exits(0);
}

fn proving(check: &str) -> Rows {
    Rows::shell().proof(&format!("{check}\nsh tests/rows.sh"))
}

/// Stores `data/*` and the source in rot13, with a program that notes each call.
fn filtered() -> Rows {
    proving("grep -q plain data/words").allow(&["src/rows.sh", "data/new"]).with(
        r#"printf '#!/bin/sh\necho >> %s/calls; tr a-z n-za-m\n' $OUTSIDE > ../bin/turn-letters
        chmod +x ../bin/turn-letters
        git config filter.rot.clean turn-letters; git config filter.rot.smudge turn-letters
        printf '%s filter=rot\n' 'data/*' src/rows.sh tests/rows.sh > .gitattributes
        mkdir data; echo plain > data/words"#,
    )
}

#[test]
fn a_filter_travels_as_content_and_is_never_run() {
    let rows = filtered().drafted();
    travels(&rows, ".", "fix; echo new > data/new");
    let [before, after] = [(); 2].map(|()| {
        rows.replay("fix.tar.gz", &[]).exits(0).says("a git filter made data/new, data/words");
        std::fs::read(rows.root.join("calls")).unwrap()
    });
    assert_eq!(before, after);
    rows.repack("git init -q ../look; git -C ../look index-pack --stdin < objects.pack");
    let all =
        rows.work(&rows.root, "cat open/*.json; git -C look cat-file --batch --batch-all-objects");
    assert!(all.contains("cynva") && !all.contains("turn-letters"));
}

#[test]
fn recorded_content_can_neither_be_dropped_nor_stand_in_for_another_file() {
    let rows = filtered().locked();
    rows.attempt("fix").exits(0);
    rows.bundled();
    rows.repack("sed -i 's,data/words,README.md,' manifest.json");
    rows.replay("altered.tar", &[]).exits(2).says("README.md, which no filter applies to");

    let rows = filtered().with("echo 123 > data/digits").locked();
    rows.attempt("fix").exits(0);
    rows.bundled();
    rows.repack(r#"sed -zi 's/{[^{}]*"data.digits"[^}]*},//' manifest.json"#);
    rows.replay("altered.tar", &[]).exits(2).says("lacks the content of data/digits");
}

#[test]
fn line_ends() {
    let rows = proving(r#"test "$(wc -c < dos.txt) $(wc -c < unix.txt)" = '3 2'"#).with(
        r"git config core.autocrlf true; printf 'a\r\n' | tee dos.txt > unix.txt
        printf 'dos.txt text eol=crlf\n*.sh text eol=lf\n' > .gitattributes",
    );
    travels(&rows.drafted(), ".", "fix");
}

#[test]
fn nested_submodules() {
    let rows = proving("grep -q deep lib/inner/file").with(
        "mkdir ../other; cd ../other; git init -q inner; git init -q lib
        (cd inner; echo deep > file; git add .; git commit -qm one)
        (cd lib; git submodule -q add $OUTSIDE/other/inner; git commit -qm one)
        cd $REPO; git submodule -q add $OUTSIDE/other/lib; git submodule -q update --init --recursive",
    );
    travels(&rows.drafted(), ".", "fix");
}

#[test]
fn a_sparse_checkout() {
    let rows = proving("test -f far/away").with("mkdir far; touch far/away").drafted();
    rows.sh("git sparse-checkout set --sparse-index src tests spike_seal; test ! -e far");
    travels(&rows, ".", "fix");
}

#[test]
fn reftable() {
    travels(&Rows::shell_in(Scene::with_init("--ref-format=reftable")).drafted(), ".", "fix");
}

#[test]
fn sha256() {
    travels(&Rows::shell_in(Scene::with_init("--object-format=sha256")).drafted(), ".", "fix");
}

#[test]
fn shallow_and_partial_clones() {
    for flags in ["--depth 1", "--filter=blob:none --sparse"] {
        let rows = proving("test -s far/away").with("mkdir far; echo x > far/away").drafted();
        rows.sh(&format!(
            "git add -A; git commit -qm envelope; git config uploadpack.allowFilter true
            git clone -q {flags} file://$REPO ../other; cd ../other
            test -e far || git sparse-checkout set src tests spike_seal"
        ));
        travels(&rows, "../other", "fix");
    }
}

#[test]
fn a_linked_worktree() {
    let rows = Rows::shell().drafted();
    rows.sh("git worktree add -q ../other; mv spike_seal ../other");
    travels(&rows, "../other", "fix");
}

#[test]
fn a_project_in_a_subfolder() {
    let rows =
        Rows::shell().freeze(&["app/tests"]).allow(&["app/src"]).proof("cd app; sh tests/rows.sh");
    let rows = rows.with("mkdir app; mv src tests app").drafted();
    rows.sh("mv spike_seal app; sed -i 's,sh spike_seal,sh app/spike_seal,' app/spike_seal/HYPOTHESIS.md");
    travels(&rows, "app", "cd app; fix");
}
