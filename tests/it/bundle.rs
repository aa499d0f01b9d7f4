//! `bundle`: what goes in, and what a reader refuses.

use std::io::Write;

use crate::support::{Ran, Rows, Scene, documented};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");

fn bundled() -> Rows {
    let rows = Rows::shell().locked();
    rows.attempt("fix").exits(0);
    rows.bundled();
    rows
}

/// Opens the bundle by the steps in the docs, runs `then` in its tree, and gives all the output.
fn by_hand(rows: &Rows, then: &str) -> String {
    let steps = documented("bundle-format.md", "index-pack");
    rows.work(
        &rows.root,
        &format!("BUNDLE=$OUTSIDE/fix.tar.gz; mkdir hand; cd hand\n{steps}{then}"),
    )
}

#[track_caller]
fn refused(rows: &Rows, file: &str, why: &str) -> Ran {
    let ran = rows.replay(file, &[]).exits(2).says("is refused").says(why);
    assert_eq!(rows.work(&rows.root, "ls -A tmp"), "");
    ran
}

#[test]
fn standard_tools_open_it_by_the_steps_in_the_docs() {
    for flags in ["", "--object-format=sha256"] {
        let rows = Rows::shell_in(Scene::with_init(flags)).locked();
        rows.attempt("fix").exits(0);
        rows.bundled();
        let shown = by_hand(&rows, "git fsck --no-dangling");
        assert!(
            shown.contains("tests/rows.sh: OK") && shown.contains("+fields() { case"),
            "{shown}"
        );
    }
}

#[test]
fn it_leaves_out_history_other_candidates_and_borrowed_files() {
    let rows = Rows::shell().policy("[setup]\nborrow = ['deps']").with(
        "echo secret-past > old; git add -A; git commit -qm secret-message; rm old
         echo /deps > .gitignore; mkdir deps; echo secret-borrowed > deps/x",
    );
    let rows = rows.locked();
    let workspace = rows.open();
    rows.work(
        &workspace,
        "echo '# secret-try' >> src/rows.sh; spike-seal verify || fix; spike-seal verify",
    );
    rows.bundled();
    let all = by_hand(&rows, "git cat-file --batch --batch-all-objects");
    assert!(all.contains("# rows") && !all.contains("secret-"), "{all}");
}

#[test]
fn the_same_verdict_gives_the_same_bytes_after_ship_and_gc() {
    let rows = bundled();
    rows.sh("spike-seal ship; git gc -q --prune=now; spike-seal bundle -o ../again; cmp ../again ../fix.tar.gz");
}

#[test]
fn a_spike_that_was_killed_without_a_verdict_bundles_its_edits() {
    let rows = bundled();
    let judged = rows.seal(&["kill", "--json"]).exits(0).json();
    rows.work(&rows.open(), "fix; echo more >> README.md");
    let killed = rows.seal(&["kill", "--json"]).exits(0).json();
    let made = |id: &[&str]| {
        rows.seal(&[&["bundle", "--json", "-o", "../b"], id].concat()).exits(0).json()
    };
    assert_eq!(made(&[judged["id"].as_str().unwrap()])["verdict"], "pass");
    assert_eq!(made(&[killed["id"].as_str().unwrap()]), made(&[]));
    let result = rows.replay("b", &[]).exits(1).finds("no_verdict").json();
    assert_eq!(result["replayed"]["findings"][0]["path"], "README.md");
}

#[test]
fn with_nothing_to_bundle_the_old_file_is_left_alone() {
    let rows = bundled();
    let before = rows.sh("sha256sum ../fix.tar.gz");
    rows.seal(&["bundle", "-o", "src"]).exits(2).says("not a plain file");
    rows.seal(&["bundle", "-o", "../none/b"]).exits(2).says("cannot write");
    rows.seal(&["bundle", "zzz", "-o", "../fix.tar.gz"]).exits(2).says("no verdict has the id");
    rows.seal(&["kill", "--purge"]).exits(0);
    rows.seal(&["bundle", "-o", "../fix.tar.gz"]).exits(2).says("purged");
    assert_eq!(rows.sh("sha256sum ../fix.tar.gz"), before);
}

#[test]
fn the_samples_are_still_read() {
    let rows = Rows::shell();
    let trust = ["--trust", &format!("{SAMPLES}/bundle-v1.allowed"), "--expect", "pass"];
    rows.replay(&format!("{SAMPLES}/bundle-v1.tar.gz"), &trust).exits(0);
    rows.sh(&format!("git clone -q '{SAMPLES}/shipped-v1.gitbundle' ../clone"));
    rows.replay("HEAD", &[&trust[..], &["-C", "clone"]].concat()).exits(0);
}

#[test]
fn one_that_is_cut_short_anywhere_is_refused() {
    let rows = bundled();
    let whole = std::fs::read(rows.root.join("fix.tar.gz")).unwrap();
    let into = tempfile::tempdir().unwrap();
    let read = |bytes| spike_seal::audit::archive::read(bytes, into.path());
    assert!(read(&whole[..]).is_ok());
    for length in (0..whole.len()).step_by(13).chain(whole.len() - 12..whole.len()) {
        assert!(read(&whole[..length]).is_err(), "{length}");
    }
    rows.write("../cut", &whole[..whole.len() / 2])
        .write("../long", [&whole[..], b"more"].concat());
    refused(&rows, "cut", "cut short");
    refused(&rows, "long", "damaged");
    refused(&rows, "repo/README.md", "no bundle at all");
    rows.sh("mkfifo ../pipe");
    rows.replay("pipe", &[]).exits(2).says("not a regular file");
}

#[test]
fn one_whose_parts_disagree_is_refused() {
    let rows = bundled();
    rows.repack("true");
    rows.replay("altered.tar", &[]).exits(0);
    rows.sh("cd ../open; echo more >> proof.log; tar -cf ../altered.tar *");
    refused(&rows, "altered.tar", "proof.log does not match SHA256SUMS");
    rows.sh("cd ../open; rm proof.log; tar -cf ../altered.tar *");
    refused(&rows, "altered.tar", "lists a file that it lacks");
    for (script, why) in [
        ("rm objects.pack", "no objects.pack"),
        ("echo >> objects.pack", "index-pack"),
        ("sed -i 's/\"schema\": 1/\"schema\": 2/' manifest.json", "format version 2"),
        ("sed -i 's/\"spike_seal\"/\"..\"/' manifest.json", "not a path inside"),
        ("sed -i 's/\"spike_seal\"/\"other\"/' manifest.json", "about another seal"),
        ("echo '[core]' > config", "`config`, which is no part"),
    ] {
        rows.repack(script);
        refused(&rows, "altered.tar", why);
    }
}

#[test]
fn a_name_that_leaves_the_folder_or_a_size_past_the_limit_is_refused_from_its_header() {
    use tar::EntryType::{GNULongName, GNUSparse, Link, Regular, Symlink};
    let rows = Rows::shell();
    let outside = rows.root.join("escaped").display().to_string();
    for (name, kind, size, why) in [
        ("../../../escaped", Regular, 0, "no part of a bundle"),
        (&outside, Regular, 0, "no part of a bundle"),
        ("verdict.json", Symlink, 0, "not a plain file"),
        ("verdict.json", Link, 0, "not a plain file"),
        ("objects.pack", GNUSparse, 0, "not a plain file"),
        ("././@LongLink", GNULongName, 1 << 40, "no part of a bundle"),
        ("proof.log", Regular, 1 << 40, "larger than the limit"),
    ] {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name(&outside).unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        rows.write("../odd.tar", [&header.as_bytes()[..], &[0; 1024]].concat());
        refused(&rows, "odd.tar", why);
        assert!(!rows.root.join("escaped").exists());
    }
}

/// Makes the tree that `script` prints the candidate of an unjudged bundle.
fn with_candidate(rows: &Rows, script: &str) {
    rows.repack(&format!(
        r#"rm verdict.json; git init -q --bare ../forge; export GIT_DIR=../forge
        git index-pack --stdin < objects.pack; blob=$(head -c 1000000 /dev/zero | git hash-object -w --stdin)
        tree=$({script})
        sed -i "s/\"candidate\": .*/\"candidate\": \"$tree\",/" manifest.json
        git cat-file --batch-all-objects --batch-check='%(objectname)' |
            git pack-objects -q --stdout --window=0 > objects.pack; rm -rf ../forge"#
    ));
}

#[test]
fn a_tree_that_leaves_its_folder_or_explodes_is_refused() {
    let rows = bundled();
    for name in ["..", ".git", ".GIT"] {
        let inner = r#"$(printf '100644 blob %s\tconfig\n' $blob | git mktree)"#;
        with_candidate(&rows, &format!(r"printf '040000 tree %s\t{name}\n' {inner} | git mktree"));
        refused(&rows, "altered.tar", "which git would not check out");
    }
    with_candidate(&rows, r#"seq -f "100644 blob $blob	%g" 5000 | git mktree"#);
    refused(&rows, "altered.tar", "more than the limit of 4 GiB");
    let nested = r#"t=$(git mktree < /dev/null)
        for _ in $(seq 12); do t=$(seq -f "040000 tree $t	%g" 10 | git mktree); done; echo $t"#;
    with_candidate(&rows, nested);
    refused(&rows, "altered.tar", "limit of 2000000 entries");
    with_candidate(&rows, &nested.replace("%g", "%0999g"));
    refused(&rows, "altered.tar", "limit of 256 MiB of paths");
    with_candidate(&rows, r#"echo "100644 blob $blob	one" | git mktree"#);
    refused(&rows, "altered.tar", "belong to neither tree");
}

#[test]
fn a_pack_is_refused_by_what_it_declares_before_git_sees_it() {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(b"abc").unwrap();
    let content = zlib.finish().unwrap();
    let survey = |header: &[u8]| {
        let pack = [b"PACK\0\0\0\x02\0\0\0\x01", header, &content].concat();
        spike_seal::git::survey_pack(&pack[..]).map_err(|error| error.message)
    };
    assert_eq!(survey(b"\x33"), Ok(1));
    for (header, why) in [
        (&b"\x32"[..], "not the size that it declares"),
        (b"\x73", "a delta"),
        (b"\xb0\xff\xff\xff\xff\x7f", "limit of 4 GiB"),
        (b"\xa0\xff\xff\xff\x01", "limit of 32 MiB"),
        (&[0xbf; 12], "no end"),
    ] {
        assert!(survey(header).unwrap_err().contains(why), "{:?}", survey(header));
    }
}
