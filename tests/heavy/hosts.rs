//! Conditions that take privileges to arrange: a full disk, and files that cannot be read.

use crate::support::Rows;

/// With the repository and the store on a small disk, runs each command with growing amounts of
/// free space until it works. Every refusal must be exit 2, and must leave a sound repository.
const FULL_DISK: &str = r#"
mkdir ../disk; mount -t tmpfs -o size=8m none ../disk; cp -a . ../disk/repo; cd ../disk/repo
export SPIKE_SEAL_HOME=$OUTSIDE/disk/state
squeezed() {
    want=$1; shift
    for free in $(seq 0 8 2000); do
        cat /dev/zero > ../filler 2>/dev/null || truncate -s "<$(( $(stat -c %s ../filler) - free * 1024 ))" ../filler
        code=0; spike-seal "$@" > "$OUTSIDE/out" 2> "$OUTSIDE/err" || code=$?
        rm ../filler
        git fsck --no-dangling
        if [ $code = $want ]; then echo "$1 needed $free KiB"; test $free -gt 0; return; fi
        [ $code = 2 ] || { cat "$OUTSIDE/out" "$OUTSIDE/err"; echo "$1 exited $code with $free KiB"; exit 1; }
    done
    cat "$OUTSIDE/err"; exit 1
}
squeezed 0 lock
test -z "$(git status --porcelain)"
squeezed 0 open; workspace=$(cat "$OUTSIDE/out")
echo '# wrong' >> "$workspace/src/rows.sh"
squeezed 1 verify
(cd "$workspace"; fix)
squeezed 0 verify
echo afterthought > "$workspace/notes"
squeezed 0 ship
sh tests/rows.sh; test -z "$(git status --porcelain)"
echo unsaved > "$(spike-seal open)/notes"
squeezed 0 kill
cat ../state/repos/*/closed/*/unverified.patch | grep -c '^+afterthought\|^+unsaved' | grep -x 2
test "$(git worktree list | wc -l)" = 1
"#;

#[test]
fn a_full_disk_loses_nothing_and_decides_nothing() {
    let rows = Rows::shell().drafted();
    rows.write("../script", rows.script(FULL_DISK));
    rows.try_sh(&rows.repo, "unshare --map-root-user --mount bash ../script")
        .exits(0)
        .says("kill needed");
}

#[test]
fn an_unreadable_folder_is_a_finding() {
    let rows = Rows::shell().allow(&["src"]).locked();
    // With no capabilities, root too is bound by a file's mode.
    let unprivileged = |dir: &std::path::Path, command: &str| {
        let drop = if rustix::process::geteuid().is_root() {
            "setpriv --bounding-set=-all --inh-caps=-all"
        } else {
            ""
        };
        rows.try_sh(dir, &format!("{drop} spike-seal {command} --json"))
    };
    for hide in
        ["mkdir src/new; touch src/new/x; chmod 0 src/new", "chmod 0 tests", "chmod 0 src/rows.sh"]
    {
        let workspace = rows.open();
        rows.work(&workspace, &format!("fix; {hide}"));
        unprivileged(&workspace, "verify").exits(1).says("cannot be read");
        unprivileged(&workspace, "kill").exits(2).says("cannot be saved");
        unprivileged(&workspace, "kill --purge").exits(0);
        assert!(!workspace.exists());
    }
    let workspace = rows.open();
    rows.work(&workspace, "fix; echo 'mkdir -p a/b; chmod 0 a/b a src' >> src/rows.sh");
    (0..2).for_each(|_| _ = unprivileged(&workspace, "verify").exits(0));
}

#[test]
fn git_lfs_files_are_content_in_the_room_and_pointers_in_the_commit() {
    let rows = Rows::shell().with("git lfs install --local; git lfs track '*.bin'; echo hello > table.bin; echo frozen > tests/x.bin");
    let rows = rows
        .proof("grep -q hello table.bin; sh tests/rows.sh")
        .freeze(&["tests"])
        .allow(&["src", "table.bin"])
        .locked();
    rows.sh("tail -n +3 spike_seal/seal.sha256 | sha256sum -c");
    rows.attempt("fix; echo x >> tests/x.bin").exits(1).finds("frozen_changed");
    rows.seal(&["kill"]).exits(0);
    let verdict = rows.run(&[], "fix; touch tests/x.bin; echo again >> table.bin").exits(0).json();
    assert_eq!(verdict["changes"][1]["binary"], true);
    rows.seal(&["ship"]).exits(0);
    assert_eq!(
        rows.sh("cat table.bin; git show HEAD:table.bin | wc -l; git lfs fsck > /dev/null"),
        "hello\nagain\n3"
    );
}
