//! `lock --sign`, `verify --sign` and `replay --trust`, with real keys.

use std::collections::BTreeMap;
use std::process::Stdio;

use spike_seal::Digest;

use crate::support::{Rows, documented};

const TRUST: [&str; 2] = ["--trust", "dev.allowed"];

fn signed() -> Rows {
    let rows = Rows::shell().signed();
    rows.bundled();
    rows
}

#[test]
fn git_accepts_the_seal_and_ssh_keygen_alone_the_verdict() {
    let rows = signed();
    rows.sh("git -c gpg.ssh.allowedSignersFile=../dev.allowed verify-commit HEAD");
    let steps = documented("audit.md", "ssh-keygen -Y verify");
    let check = || {
        let script = format!("SIGNER=dev@example.com ALLOWED=../dev.allowed\n{steps}");
        rows.try_sh(&rows.root.join("open"), &script)
    };
    rows.repack("true");
    check().exits(0).says("Good \"spike-seal\" signature for dev@example.com");
    let statement = rows.read("../open/statement.json");
    for bound in
        ["git rev-parse HEAD", "sha256sum < ../open/proof.log", "sha256sum < ../open/agent.log"]
    {
        assert!(statement.contains(rows.sh(bound).trim_end_matches([' ', '-'])), "{bound}");
    }
    assert!(!statement.contains(rows.root.to_str().unwrap()));
    rows.repack(r#"sed -i 's/"payload":"eyJf/"payload":"eyJg/' attestation.json"#);
    check().exits(255);
}

#[test]
fn only_listed_signers_are_trusted_and_nothing_of_others_is_run() {
    let rows = signed();
    let result = rows.replay("fix.tar.gz", &TRUST).exits(0).says("» proof").json();
    assert_eq!(result["signers"]["verdict"], "dev@example.com");
    assert!(rows.replay("fix.tar.gz", &[]).exits(0).json()["signers"].is_null());
    rows.key("other");
    let refused = rows.replay("fix.tar.gz", &["--trust", "other.allowed"]).exits(1);
    assert!(!refused.finds("untrusted_signer").stderr.contains("» proof"));
    rows.sh(r#"cd ..; echo "dev@example.com valid-before=\"20200101\" $(cat dev.pub)" > old"#);
    rows.replay("fix.tar.gz", &["--trust", "old"]).exits(1).finds("untrusted_signer");
}

#[test]
fn both_signatures_are_required() {
    for (lock, verify, what) in [("", "--sign ../dev", "seal"), ("--sign ../dev", "", "verdict")] {
        let rows = Rows::shell().drafted();
        rows.key("dev");
        rows.work(&rows.repo, &format!(
            "spike-seal lock {lock}; (cd \"$(spike-seal open)\"; fix); spike-seal verify {verify}"
        ));
        rows.bundled();
        let ran = rows.replay("fix.tar.gz", &TRUST).exits(1).finds("unsigned");
        ran.says(&format!("the {what} has no SSH signature"));
    }
}

#[test]
fn namespaces_keep_the_two_roles_apart() {
    let rows = signed();
    rows.seal(&["verify", "--sign", &rows.key("ci")]).exits(0);
    rows.bundled();
    for (dev, ci, exit) in [("git", "spike-seal", 0), ("spike-seal", "git", 1)] {
        let line = |name, space| {
            format!("{name} namespaces=\"{space}\" {}", rows.read(format!("../{name}.pub")))
        };
        rows.write("../roles", line("dev", dev) + &line("ci", ci));
        rows.replay("fix.tar.gz", &["--trust", "roles", "--no-run"]).exits(exit);
    }
}

#[test]
fn a_shipped_commit_carries_its_signature() {
    let rows = signed();
    rows.sh("spike-seal ship; git clone -q --no-local . ../clone");
    let replay = || rows.replay("HEAD", &["-C", "clone", "--trust", "../dev.allowed"]);
    assert_eq!(replay().exits(0).json()["recorded"]["proof"]["judged_by"], "test");
    let amend = |edit: &str| {
        rows.sh(&format!(
        "cd ../clone; git log -1 --format=%B origin/main | sed '{edit}' | git commit -q --amend -F -"
    ))
    };
    amend(r#"s/"earlier_verdicts":1/"earlier_verdicts":0/"#);
    replay().exits(2).says("not the one that was signed");
    amend(r#"s/"judged_by":"test"/"judged_by":"file"/"#);
    replay().exits(2).says("not the one that was signed");
    amend("/^Spike-Attestation/d");
    replay().exits(1).finds("unsigned");
}

#[test]
fn a_key_that_only_an_agent_holds_signs() {
    let mut rows = Rows::shell().drafted();
    let (key, socket) = (rows.key("dev") + ".pub", rows.root.join("agent"));
    rows.set("SSH_AUTH_SOCK", &socket);
    let mut start = rows.command("ssh-agent", &rows.root);
    let mut agent = start.arg("-Da").arg(&socket).stdout(Stdio::null()).spawn().unwrap();
    let ran = rows.try_sh(&rows.repo, &rows.script(&format!(
        "for _ in $(seq 200); do [ -S ../agent ] || sleep 0.05; done; ssh-add -q ../dev; rm ../dev
        spike-seal lock --sign {key}; cd \"$(spike-seal open)\"; fix; spike-seal verify --sign {key}"
    )));
    agent.kill().and_then(|()| agent.wait()).unwrap();
    ran.exits(0);
    rows.bundled();
    rows.replay("fix.tar.gz", &TRUST).exits(0);
    rows.seal(&["verify", "--json", "--sign", &key]).exits(2).says("filed, but not signed");
}

#[test]
fn a_bad_key_is_refused_before_anything_is_judged() {
    let rows = Rows::shell().locked();
    rows.open();
    rows.seal(&["verify", "--sign", "none"]).exits(2).says("does not exist");
    rows.seal(&["verify", "--sign", "README.md"]).exits(2).says("is not an SSH key");
    rows.seal(&["log"]).says("No verdict");
}

#[test]
fn the_list_of_signers_reads_however_it_was_saved() {
    let rows = signed();
    let line = rows.read("../dev.allowed").trim().to_owned();
    let replay = |content: &[u8]| {
        rows.write("../list", content);
        rows.replay("fix.tar.gz", &["--trust", "list", "--no-run"])
    };
    let windows = format!("\u{feff}# Équipe\r\n\r\n  {line}\r\n");
    replay(windows.as_bytes()).exits(0);
    replay(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).exits(0);
    replay(line.replace(' ', "\t").as_bytes()).exits(0);
    replay(format!("\n{}", rows.read("../dev.pub")).as_bytes()).exits(2).says("list:2: ");
    replay(b"# no one\n").exits(2).says("lists no signer");
}

type Members = BTreeMap<String, Vec<u8>>;

/// One seeded change to a member: a bit, a byte more or less, a shorter end, or all of it gone.
fn alter(members: &mut Members, name: &str, way: usize, random: &mut fastrand::Rng) {
    let bytes = members.get_mut(name).unwrap();
    let at = random.usize(..bytes.len().max(1));
    match way {
        0 => _ = members.remove(name),
        1 => bytes.push(b'\n'),
        _ if bytes.is_empty() => bytes.push(random.u8(..)),
        2 => bytes.truncate(at),
        3 => bytes.insert(at, b' '),
        4 => _ = bytes.remove(at),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
}

fn pack(rows: &Rows, members: &Members) {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, &bytes[..]).unwrap();
    }
    rows.write("../altered.tar", tar.into_inner().unwrap());
}

/// As a forger would.
fn mend_checksums(members: &mut Members) {
    members.remove("SHA256SUMS");
    let lines = members.iter().map(|(name, bytes)| format!("{}  {name}\n", Digest::of(bytes)));
    members.insert("SHA256SUMS".into(), lines.collect::<String>().into_bytes());
}

#[test]
fn no_altered_member_is_ever_trusted() {
    let rows = signed();
    rows.sh("mkdir ../open; tar -C ../open -xf ../fix.tar.gz");
    let read =
        |name: &str| (name.to_owned(), std::fs::read(rows.root.join("open").join(name)).unwrap());
    let mut whole: Members = rows.sh("ls ../open").lines().map(read).collect();
    assert_eq!(whole.len(), 9);
    mend_checksums(&mut whole);
    pack(&rows, &whole);
    rows.replay("altered.tar", &TRUST).exits(0);
    let mut random = fastrand::Rng::with_seed(4);
    for name in whole.keys() {
        for way in 0..if name == "attestation.json" { 40 } else { 8 } {
            let mut members = whole.clone();
            alter(&mut members, name, way, &mut random);
            if name != "SHA256SUMS" {
                mend_checksums(&mut members);
            }
            pack(&rows, &members);
            let ran = rows.replay("altered.tar", &TRUST);
            assert!(matches!(ran.code, Some(1 | 2)), "{name}, way {way}: {ran:?}");
            assert!(!ran.stderr.contains("» proof"), "{name}, way {way}: {ran:?}");
        }
    }
}

#[test]
fn a_key_with_a_passphrase_asks_for_it() {
    let mut rows = Rows::shell().signed();
    rows.sh("cd ..; ssh-keygen -q -p -N sesame -f dev; touch ask; chmod +x ask");
    let ask = rows.root.join("ask");
    rows.set("SSH_ASKPASS", ask).set("SSH_ASKPASS_REQUIRE", "force");
    for (typed, exit) in [("wrong", 2), ("sesame", 0)] {
        rows.write("../ask", format!("#!/bin/sh\necho {typed}\n"));
        rows.seal(&["verify", "--sign", "../dev"]).exits(exit);
    }
    rows.bundled();
    rows.replay("fix.tar.gz", &TRUST).exits(0);
}

#[test]
fn one_key_may_be_listed_on_two_lines() {
    let rows = signed();
    let key = rows.read("../dev.pub");
    let [sealer, judge] = ["sealer namespaces=\"git\"", "judge namespaces=\"spike-seal\""];
    for list in [format!("{sealer} {key}{judge} {key}"), format!("{judge} {key}{sealer} {key}")] {
        rows.write("../both", list);
        rows.replay("fix.tar.gz", &["--trust", "both"]).exits(0).says("sealer").says("judge");
    }
}
