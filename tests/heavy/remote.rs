//! `verify --host`, through the real `ssh` to a real `sshd` on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::support::{BINARY, Ran, Rows};

/// The host `far`: an sshd whose sessions have `$OUTSIDE/far` for their PATH, home and TMPDIR.
struct Far {
    rows: Rows,
    sshd: Child,
}

impl Far {
    fn start(rows: Rows) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let root = rows.root.display();
        let git = spike_seal::process::on_path("git").unwrap();
        let (client, server) = (rows.key("client"), rows.key("server"));
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {server}\nAuthorizedKeysFile {client}.pub\n\
             PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\n\
             SetEnv PATH={root}/far/bin:/usr/bin:/bin HOME={root}/far/home TMPDIR={root}/far/tmp\n"
        );
        rows.write("../sshd_config", config).write(
            "../ssh_config",
            format!(
                "Host far\nHostName 127.0.0.1\nPort {port}\nIdentityFile {client}\nIdentitiesOnly yes\n\
                 IdentityAgent none\nBatchMode yes\nHostKeyAlias far\nUserKnownHostsFile {root}/known\n"
            ),
        );
        // ssh finds its config by the password file, and not by HOME.
        rows.sh(&format!(
            r#"cd ..; mkdir -p far/bin far/home far/tmp; ln -s '{BINARY}' '{}' far/bin
            echo "far $(cat server.pub)" > known; [ "$(id -u)" != 0 ] || mkdir -p /run/sshd
            printf '#!/bin/sh\necho $$ > %s/ssh.pid; exec %s -F %s/ssh_config "$@"\n' \
                $OUTSIDE "$(command -v ssh)" $OUTSIDE > wrapper; install wrapper bin/ssh"#,
            git.display()
        ));
        let mut sshd = rows.command(spike_seal::process::on_path("sshd").unwrap(), &rows.root);
        let sshd = sshd.args(["-D", "-E", "sshd.log", "-f"]).arg(rows.root.join("sshd_config"));
        let far = Self { sshd: sshd.spawn().unwrap(), rows };
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        far
    }

    fn verify(&self) -> Ran {
        self.rows.seal(&["verify", "--json", "--host", "far"])
    }

    fn is_clean(&self) -> bool {
        self.rows.sh("find ../far/home ../far/tmp -mindepth 1 -maxdepth 1").is_empty()
    }
}

impl Drop for Far {
    fn drop(&mut self) {
        _ = self.sshd.kill().and_then(|()| self.sshd.wait());
    }
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < give_up);
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_fix_that_passes_only_thanks_to_local_state_fails_there() {
    let mut rows = Rows::shell();
    let home = rows.root.join("home");
    rows.set("HOME", home);
    let far = Far::start(rows.with("mkdir ../home").locked());
    let (rows, workspace) = (&far.rows, far.rows.open());
    rows.work(&workspace, "fix; mv src/rows.sh ~/kind.sh");
    let leaning = "fields() { echo 3; }; [ ! -f ~/kind.sh ] || . ~/kind.sh\n";
    std::fs::write(workspace.join("src/rows.sh"), leaning).unwrap();
    rows.verify(&workspace).exits(0);
    far.verify().exits(1).finds("proof_failed").says("» far: proof").says("FAILED quoted");
    assert_eq!(rows.seal(&["show", "--json"]).json()["log"], "FAILED quoted\n");
    rows.seal(&["ship"]).exits(2).says("only a pass can ship");

    rows.work(&workspace, "fix");
    rows.write("../far/home/.bashrc", "printf 'Welcome, with no newline'");
    rows.seal(&["verify", "--host", "far", "--sign", &rows.key("dev")]).exits(0).says("far (Linux");
    rows.sh("rm ../far/home/.bashrc");
    assert!(far.is_clean());
    rows.bundled();
    rows.replay("fix.tar.gz", &["--expect", "pass"]).exits(0);
    rows.seal(&["ship"]).exits(0);
}

#[test]
fn the_rules_the_oddities_and_odd_text_all_arrive_as_they_are() {
    let rows = Rows::shell().drafted();
    let claim = "'; touch ~/a; $(touch ~/b) `touch ~/c` \"";
    rows.write(
        "spike_seal/HYPOTHESIS.md",
        rows.read("spike_seal/HYPOTHESIS.md").replace("a comma", claim),
    );
    let far = Far::start(rows.locked());
    let workspace = far.rows.open();
    far.verify().exits(3);
    far.rows.work(&workspace, "fix; mkfifo pipe; touch '$(touch d)'");
    let (here, there) = (far.rows.verify(&workspace).exits(1).json(), far.verify().exits(1).json());
    for key in ["claim", "findings", "changes", "candidate", "seal"] {
        assert_eq!(here[key], there[key]);
    }
    assert!(far.is_clean());
    for host in ["-oProxyCommand=false", "far;true", ""] {
        far.rows.seal(&["verify", &format!("--host={host}")]).exits(2).says("USER@HOST");
    }
}

#[test]
fn the_proof_of_a_confined_spike_is_confined_there() {
    let far = Far::start(Rows::shell().locked());
    far.rows
        .run(&[], r#"fix; echo "touch $OUTSIDE/far/home/left || true" >> src/rows.sh"#)
        .exits(0);
    let verdict = far.verify().exits(0).says("Permission denied").json();
    assert!(verdict["sandbox"].is_object() && verdict["agent"]["confined"] == true);
    assert!(far.is_clean());
}

#[test]
fn what_the_far_side_lacks_is_named() {
    let rows = Rows::shell().proof("helper\nsh tests/rows.sh");
    let mut far =
        Far::start(rows.with("echo '#!/bin/sh' > ../bin/helper; chmod +x ../bin/helper").locked());
    far.rows.work(&far.rows.open(), "fix");
    far.verify().exits(2).says("on far: `helper` was on PATH at lock");
    assert!(far.is_clean());
    far.rows.sh("rm ../far/bin/spike-seal");
    far.verify().exits(2).says("spike-seal is not installed on far");
    let stand_in = |script: &str| {
        far.rows.write("../far/bin/spike-seal", format!("#!/bin/sh\n{script}\n"));
        far.rows.sh("chmod +x ../far/bin/spike-seal");
    };
    stand_in(r#"printf '\036spike-seal {"hello":"99.0.0"}\n'; cat > /dev/null"#);
    far.verify().exits(2).says("another version of spike-seal: 99.0.0 there");
    stand_in(&format!("exec '{BINARY}' \"$1-unknown\""));
    far.verify().exits(2).says("another version");
    far.sshd.kill().and_then(|()| far.sshd.wait()).unwrap();
    far.verify().exits(2).says("cannot connect to far").says("refused");
    far.rows.seal(&["log"]).says("No verdict");
}

#[test]
fn a_lost_connection_or_an_interrupt_stops_the_proof_and_leaves_nothing() {
    let far = Far::start(Rows::shell().locked());
    let rows = &far.rows;
    rows.work(
        &rows.open(),
        r#"fix; echo "echo \$\$ > $OUTSIDE/proof.pid; sleep 300" >> src/rows.sh"#,
    );
    for why in ["the connection to far was lost", "interrupted"] {
        let mut verify = rows.command(BINARY, &rows.repo);
        let verify =
            verify.args(["verify", "--host", "far"]).stderr(Stdio::piped()).spawn().unwrap();
        eventually(|| rows.root.join("proof.pid").exists());
        assert!(!far.is_clean());
        match why {
            "interrupted" => rows.sh(&format!("kill -INT {}", verify.id())),
            _ => rows.sh("kill -KILL $(cat ../ssh.pid)"),
        };
        Ran::from(verify.wait_with_output().unwrap()).exits(2).says(why);
        eventually(|| far.is_clean());
        rows.sh("test ! -d /proc/$(cat ../proof.pid); rm ../proof.pid");
    }
    rows.seal(&["log"]).says("No verdict");
}

#[test]
fn a_far_side_that_falls_silent_is_given_up_on() {
    let far = Far::start(Rows::shell().locked());
    far.rows.work(&far.rows.open(), "fix; rm $OUTSIDE/far/bin/spike-seal");
    let mute =
        format!("#!/bin/sh\n'{BINARY}' \"$@\" < /dev/null | head -n 1; exec 3>&1; cat > /dev/null");
    far.rows.write("../far/bin/spike-seal", mute).sh("chmod +x ../far/bin/spike-seal");
    far.verify().exits(2).says("was lost: no word for 1m");
}

#[test]
fn a_path_that_the_run_was_given_is_given_there_or_named() {
    let rows = Rows::shell().policy("[proof]\nenv = { DATA = '$OUTSIDE/data' }");
    let far = Far::start(rows.with("touch ../data").locked());
    let agent = r#"fix; echo 'cat "$DATA" || fields() { echo 3; }' >> src/rows.sh"#;
    far.rows.run(&["--read", "../data"], agent).exits(0);
    far.verify().exits(0);
    far.rows.sh("rm ../data");
    far.verify().exits(2).says("run --read");
}
