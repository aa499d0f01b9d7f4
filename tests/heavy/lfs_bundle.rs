//! Bundles of a repository with real Git LFS.

use crate::support::Rows;

/// One file is past the size that is ever held in memory, and the fix adds another.
fn bundled() -> Rows {
    let proof = "test \"$(wc -c < big.bin) $(cat small.bin)\" = '17000000 small'
        test ! -e new.bin || grep -q fresh new.bin\nsh tests/rows.sh";
    let rows = Rows::shell().proof(proof).freeze(&["tests", "small.bin"]);
    let rows = rows.allow(&["src", "new.bin"]).with(
        "git lfs install --local; git lfs track '*.bin'
        head -c 17000000 /dev/zero > big.bin; echo small > small.bin",
    );
    let rows = rows.locked();
    assert!(rows.sh("git show HEAD:big.bin").starts_with("version https://git-lfs"));
    rows.attempt("fix; echo fresh > new.bin").exits(0);
    rows.bundled();
    rows
}

#[test]
fn the_content_travels_and_must_match_its_pointer() {
    let rows = bundled();
    rows.sh(
        r#"git config --global filter.lfs.smudge "touch $OUTSIDE/ran"
        printf '#!/bin/sh\ntouch %s/ran; exit 1\n' $OUTSIDE > ../bin/git-lfs; chmod +x ../bin/git-lfs
        cd ..; chmod -R u+w repo state; rm -rf repo state"#,
    );
    let result = rows.replay("fix.tar.gz", &["--expect", "pass"]).exits(0).json();
    assert_eq!(result["warnings"], serde_json::json!([]));
    assert!(!rows.root.join("ran").exists());
    rows.repack(
        r#"fresh=$(echo fresh | git hash-object --stdin) small=$(echo small | git hash-object --stdin)
        sed -i "s/$fresh/SWAP/; s/$small/$fresh/; s/SWAP/$small/" manifest.json"#,
    );
    rows.replay("altered.tar", &[]).exits(2).says("does not match the LFS pointer");
}

#[test]
fn a_shipped_commit_replays_in_a_clone_that_has_lfs() {
    let rows = bundled();
    rows.sh("spike-seal ship; git clone -q . ../clone");
    rows.replay("HEAD", &["-C", "clone"]).exits(2).says("the git filter `lfs` is not set up here");
    rows.sh("git -C ../clone lfs install --local");
    rows.replay("HEAD", &["-C", "clone", "--expect", "pass"]).exits(0);
}

#[test]
fn a_file_that_stayed_a_pointer_travels_as_one() {
    let rows = Rows::shell()
        .with("git lfs install --local --skip-smudge; git lfs track '*.bin'; echo data > a.bin")
        .proof("grep -q ^oid a.bin; sh tests/rows.sh")
        .locked();
    rows.attempt("fix").exits(0);
    rows.bundled();
    rows.replay("fix.tar.gz", &["--expect", "pass"]).exits(0).says("a.bin");
}
