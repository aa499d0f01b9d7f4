//! A closed network: every way out is shut, for the agent and for the proof.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::json;

use crate::namespace::{WITHOUT_NAMESPACES, with_private_network};
use crate::server::Server;
use crate::support::{Ran, Rows, seccomp};
use crate::user::User;

const ALL_WAYS: &str = "tcp ipv6 mptcp fastopen udp lookup file abstract datagram";
const TRY: &str = "/usr/bin/python3 $OUTSIDE/given/ways_out.py";

/// Our end of each way out.
struct Listeners(Vec<OwnedFd>);

impl Listeners {
    fn start(rows: &Rows) -> Self {
        let tcp = ["127.0.0.1:0", "[::1]:0", "127.0.0.1:0", "127.0.0.1:0"]
            .map(|at| TcpListener::bind(at).unwrap());
        let udp = ["127.0.0.1:0", "127.0.0.1:53"].map(|at| UdpSocket::bind(at).unwrap());
        let [file, datagram] = ["file", "datagram"].map(|name| rows.root.join(name));
        let [plain, ipv6, mptcp, fastopen] =
            tcp.each_ref().map(|it| it.local_addr().unwrap().port());
        let places = json!({
            "tcp": plain, "ipv6": ipv6, "mptcp": mptcp, "fastopen": fastopen, "file": file,
            "udp": udp[0].local_addr().unwrap().port(), "datagram": datagram, "pid": std::process::id(),
        });
        rows.write("../given/listeners.json", places.to_string());
        rows.write("../given/ways_out.py", include_str!("ways_out.py"));
        rows.write("../resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n");
        let unnamed = SocketAddr::from_abstract_name("outside").unwrap();
        let unix = [
            UnixListener::bind(file).unwrap().into(),
            UnixListener::bind_addr(&unnamed).unwrap().into(),
            UnixDatagram::bind(datagram).unwrap().into(),
        ];
        Self(tcp.map(OwnedFd::from).into_iter().chain(udp.map(OwnedFd::from)).chain(unix).collect())
    }

    fn reached(&self) -> String {
        let is_ready =
            |it| poll(&mut [PollFd::new(it, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
        let ways = ALL_WAYS.split(' ').zip(&self.0);
        ways.filter(|way| is_ready(way.1)).map(|way| way.0).collect::<Vec<_>>().join(" ")
    }
}

/// Has `agent` run by `launch`, with a name server of ours. Returns the ways that led out.
fn ways_out(network: &str, launch: &str, agent: &str) -> (String, Ran) {
    let rows = Rows::shell().policy(&format!("sandbox.network = {network}")).locked();
    let listeners = Listeners::start(&rows);
    rows.write("../given/agent.sh", rows.script(agent));
    let run = format!(
        "unshare --mount sh -ec 'mount --bind ../resolv.conf /etc/resolv.conf; exec \"$@\"' - \
        {launch} spike-seal run --json --read ../given -- bash ../given/agent.sh"
    );
    let ran = rows.try_sh(&rows.repo, &run).exits(0);
    (listeners.reached(), ran)
}

#[test]
fn every_way_out_is_open_with_the_network_and_shut_without() {
    with_private_network(|| {
        let (as_agent, as_proof) =
            (format!("fix; {TRY}"), format!("fix; echo {TRY} >> src/rows.sh"));
        for work in [&as_agent, &as_proof] {
            let (reached, ran) = ways_out("true", "", work);
            // From ABI 6, Landlock itself shuts an abstract socket; from 9, a socket file.
            let shut = match ran.json()["sandbox"]["landlock_abi"].as_u64().unwrap() {
                ..6 => "",
                6..9 => "abstract",
                _ => "file abstract datagram",
            };
            let open: Vec<_> = ALL_WAYS.split(' ').filter(|way| !shut.contains(way)).collect();
            assert_eq!((reached, &ran.json()["network"]["mode"]), (open.join(" "), &json!("open")));
            for network in ["'model'", "false"] {
                for (launch, how, works) in [
                    ("", "namespace", "loopback file pair"),
                    ("unshare --map-user 1000 --map-group 1000", "namespace", "loopback file pair"),
                    (WITHOUT_NAMESPACES, "landlock_seccomp", "pair"),
                ] {
                    let (reached, ran) = ways_out(network, launch, work);
                    assert_eq!(reached, "", "{network} {launch}");
                    let report = &ran.says(&format!("works inside: {works} and")).json()["network"];
                    assert_eq!(report["enforced_by"], how);
                    let has_gap = (network, how) == ("'model'", "landlock_seccomp");
                    assert_eq!(report["still_open"] != json!([]), has_gap);
                }
            }
        }
    });
}

#[test]
fn doctor_says_what_stays_open_without_namespaces() {
    with_private_network(|| {
        let rows = Rows::shell();
        let said = rows.sh("spike-seal doctor");
        assert!(said.contains("in a namespace") && !said.contains("not shut"), "{said}");
        let said = rows.sh(&format!("{WITHOUT_NAMESPACES} spike-seal doctor"));
        assert!(said.contains("no namespace") && said.contains("relay's port number"), "{said}");
    });
}

#[test]
fn no_agent_starts_where_the_network_cannot_be_shut() {
    with_private_network(|| {
        let rows = Rows::shell().policy("sandbox.network = false").locked();
        let run = ["run", "--", "echo", "started"];
        let refused = |command: &mut _, cause| {
            assert!(!Ran::of(command).exits(2).says(cause).stderr.contains("started"));
        };
        let only = Some((0, libc::PR_SET_SECCOMP as u32));
        let command = || rows.command(crate::support::BINARY, &rows.repo);
        refused(seccomp::refuse(command().args(run), libc::SYS_prctl, only), "the kernel refused");
        // A host that says that it has made a namespace, and has not.
        let only = Some((0, libc::CLONE_NEWNET as u32));
        refused(seccomp::feign(command().args(run), libc::SYS_unshare, only), "was reached by");
    });
}

#[test]
fn a_proof_may_serve_itself_and_is_told_why_it_cannot_download() {
    with_private_network(|| {
        let serve = "/usr/bin/python3 -c 'import socket as s; a = s.create_server((\"127.0.0.1\", 0)); s.create_connection(a.getsockname())'";
        let mut rows = Rows::shell()
            .proof(&format!("{serve}; sh tests/rows.sh"))
            .policy("sandbox.network = false")
            .locked();
        let run = format!("spike-seal run -- bash {}/agent.sh", rows.root.display());
        rows.write("../agent.sh", rows.script("fix"));
        let forget = "rm -f $SPIKE_SEAL_HOME/repos/*/seals/*/confined-*";
        rows.try_sh(&rows.repo, &format!("{forget}; {WITHOUT_NAMESPACES} {run}"))
            .exits(2)
            .says("allows no namespace");
        User::Ordinary.sh(&mut rows, &run).exits(0);

        let registry = Server::saying(None, "a package");
        let setup = format!("setup.run = 'curl -sS --noproxy 127.0.0.1 {}'", registry.url);
        let rows = Rows::shell().policy(&setup).locked();
        rows.run(&[], "fix").exits(0);
        rows.run(&["--network", "model"], "fix").exits(2).says("the network setting gives");
    });
}

#[test]
fn the_flag_only_tightens_and_binds_all_that_follows() {
    with_private_network(|| {
        let closed = Rows::shell().policy("sandbox.network = false").locked();
        closed.run(&["--network", "model"], "fix").exits(2).says("wider");
        let rows = Rows::shell().locked();
        rows.run(&["--network", "modle"], "fix").exits(2).says("model, true or false");
        rows.run(&["--network", "model", "--no-confine"], "fix")
            .exits(2)
            .says("leave out --no-confine");
        assert_eq!(rows.seal(&["status", "--json"]).json()["spikes"], json!([]));

        let upstream =
            Server::saying(None, "fields() { case $1 in x*) echo 3 ;; *) echo 2 ;; esac; }");
        let fetch = format!(
            "echo 'eval \"$(curl -s --noproxy 127.0.0.1 {})\"' >> src/rows.sh",
            upstream.url
        );
        let verdict = rows.run(&["--network", "model"], &fetch).exits(1).json();
        let id = verdict["spike"].as_str().unwrap();
        rows.seal(&["verify"]).exits(1).says("the model only");
        rows.run(&["--id", id, "--network", "true"], ":").exits(2).says("keeps it");
        rows.run(&["--id", id], &format!("curl -s --noproxy 127.0.0.1 {}", upstream.url)).exits(1);
        rows.sh("spike-seal bundle -o ../bundle; spike-seal replay ../bundle");
        assert_eq!(upstream.requests().len(), 0);
        rows.run(&[], &fetch).exits(0);
    });
}

#[test]
fn links_still_lead_to_what_is_granted_and_no_socket_in_dev_is_seen() {
    with_private_network(|| {
        let rows = Rows::shell().with(
            "cd ..; mkdir -p real/bin data far/a far/b programs; echo given > data/file
            ln -s ../../real far/a/current; ln -s ../../data far/b/link; ln -s ../far/a/current/bin/agent programs",
        );
        let agent = "cat $OUTSIDE/far/b/link/file; python3 -c 'import os; os.openpty()'; fix
            if test -S /dev/log || test -S /dev/service/socket; then echo seen; else echo hidden; fi";
        rows.write("../real/bin/agent", format!("#!/bin/bash\n{}", rows.script(agent)));
        rows.write(
            "../with-dev.sh",
            "mkdir ../dev; mount -t tmpfs tmpfs ../dev; cd ../dev; mkdir pts shm service
            for it in null zero urandom; do touch $it; mount --bind /dev/$it $it; done
            mount -t devpts -o ptmxmode=666 devpts pts; ln -s pts/ptmx ptmx
            for it in log service/socket; do python3 -c \"import socket; socket.socket(1).bind('$it')\"; done
            mount --rbind . /dev; cd $REPO; PATH=$OUTSIDE/programs:$PATH
            for it in true model; do spike-seal run --network $it --read ../far/b/link -- agent; done",
        );
        let rows = rows.with("chmod +x ../real/bin/agent").locked();
        let ran = rows.try_sh(&rows.repo, "unshare --mount bash -e ../with-dev.sh").exits(0);
        let said = ran.stderr.lines().filter(|line| ["given", "seen", "hidden"].contains(line));
        assert_eq!(said.collect::<Vec<_>>(), ["given", "seen", "given", "hidden"]);
    });
}
