//! `run`: what a confined agent can and cannot reach, and that it refuses when it cannot be sure.

use crate::support::{BINARY, Ran, Rows, seccomp};

/// The agent's own checks must have passed, and so must its fix.
#[track_caller]
pub fn succeeds(ran: Ran) -> serde_json::Value {
    let ran = ran.exits(0);
    assert_eq!(ran.json()["agent"]["exit_code"], 0, "{}", ran.stderr);
    ran.json()
}

/// Exit 2 before the agent starts, with nothing left behind.
#[track_caller]
pub fn refuses(rows: &Rows, flags: &[&str], cause: &str) {
    let ran = rows.run(flags, "echo the agent started").exits(2).says(cause);
    assert!(!ran.stderr.contains("the agent started") && ran.json()["hint"].is_string(), "{ran:?}");
    assert_eq!(
        rows.sh(
            "ls ../tmp; ls $SPIKE_SEAL_HOME/work 2>/dev/null || true; git worktree list | wc -l"
        ),
        "1"
    );
}

pub const DENIED: &str =
    r#"denied() { if "$@" 2>/dev/null; then echo "allowed: $*"; exit 9; fi; }"#;

#[test]
fn an_agent_has_its_task_its_key_git_and_little_else() {
    let mut rows = Rows::shell().locked().with("git switch -qc answer; fix; git commit -qam answer; git switch -q main; echo answer > ../key");
    rows.set("API_KEY", "k").set("GIT_AUTHOR_NAME", "Caller");
    let verdict = succeeds(rows.run(
        &[],
        &format!(
            r#"{DENIED}; cat > "$HOME/card"; grep -q 'sh spike_seal/prove.sh' ~/card; grep -q 'src/rows.sh' ~/card; cmp ~/card "$TASK_FILE"
            test "$API_KEY" = k; denied printenv GIT_AUTHOR_NAME SPIKE_SEAL_HOME
            denied cat "$OUTSIDE/key"; denied ls "$REPO"; denied ls "$OUTSIDE/state"; denied touch "$REPO/x"; denied touch /usr/x
            denied cat /proc/$PPID/environ; denied cat /etc/shadow; grep -q '^CapEff:.0*$' /proc/self/status
            test "$(git cat-file --batch-all-objects --batch-check | grep -c commit)" = 1
            fix; git commit -qam fix; echo hello from the agent"#
        ),
    ));
    assert_eq!(verdict["agent"]["confined"], true);
    assert!(
        rows.read(format!("{}/agent.log", verdict["evidence_dir"].as_str().unwrap()))
            .contains("hello from the agent")
    );
    rows.seal(&["ship"]).exits(0);
}

#[test]
fn an_inherited_descriptor_is_closed() {
    let rows = Rows::shell().locked().with("echo answer > ../key");
    let ran = rows.try_sh(&rows.repo, "spike-seal run -- bash -c 'cat <&7' 7< ../key").exits(3);
    assert!(
        ran.stderr.contains("Bad file descriptor") && !ran.stderr.contains("answer"),
        "{ran:?}"
    );
}

#[test]
fn a_task_file_replaces_the_card_and_an_agents_own_folder_is_readable() {
    let rows = Rows::shell().locked();
    rows.write("../task.md", "do it\r\n").write("../agent/lib/fix.sh", rows.script("fix"));
    rows.write(
        "../agent/bin/agent",
        "#!/bin/sh\nread task; test \"$task\" = 'do it' && sh \"${0%/bin/*}/lib/fix.sh\"\n",
    )
    .sh("chmod +x ../agent/bin/agent");
    succeeds(rows.seal(&["run", "--json", "--task", "../task.md", "--", "../agent/bin/agent"]));
    rows.seal(&["run", "--", "no-such-agent"]).exits(2).says("no-such-agent");
}

#[test]
fn an_interactive_agent_has_the_terminal() {
    let rows = Rows::shell().locked();
    rows.write(
        "../bin/agent",
        format!(
            "#!/bin/bash\n{}",
            rows.script(
                r#"test -t 0 -a -t 1; grep -q Task "$TASK_FILE"; read word; test $word = go; fix"#
            )
        ),
    );
    let output = rows.sh(r#"chmod +x ../bin/agent; echo go | python3 -c 'import pty; pty.spawn("spike-seal run --interactive -- agent".split())'"#);
    assert!(output.contains("PASS"), "{output}");
}

#[test]
fn a_crashed_or_stopped_agent_is_judged_all_the_same() {
    let rows = Rows::shell().policy("clock.agent = '2s'").locked();
    assert_eq!(
        rows.run(&[], "echo x >> README.md; exit 7").exits(1).finds("extra_path").json()["agent"]["exit_code"],
        7
    );
    assert_eq!(
        rows.run(&[], "fix; trap '' TERM; sleep 300").exits(0).json()["agent"]["stopped"],
        true
    );
}

#[test]
fn the_proof_is_confined_too_even_when_verified_later() {
    let rows = Rows::shell().locked().with("fix; mv src/rows.sh ../answer; git checkout -q src");
    let agent = r#"echo ". $OUTSIDE/answer" > src/rows.sh"#;
    rows.run(&[], agent).exits(1).finds("proof_failed");
    rows.seal(&["verify"]).exits(1);
    assert_eq!(rows.run(&["--no-confine"], agent).exits(0).json()["agent"]["confined"], false);
    let given = rows.run(&["--read", "../answer"], agent).exits(0).json();
    assert_eq!(given["sandbox"]["read"][0], rows.root.join("answer").to_str().unwrap());
}

#[test]
fn nothing_that_the_agent_writes_is_trusted_by_the_proof() {
    let rows = Rows::shell()
        .with("echo deps > .gitignore; mkdir deps ../shared; echo ok > deps/x")
        .policy("setup.borrow = ['deps']")
        .locked();
    for place in ["$OUTSIDE/shared", "$HOME", "$TMPDIR"] {
        let ran = rows.run(
            &["--write", "../shared"],
            &format!(r#"fix; mv src/rows.sh {place}; echo ". {place}/rows.sh" > src/rows.sh"#),
        );
        assert_eq!(ran.exits(1).finds("proof_failed").json()["agent"]["exit_code"], 0);
    }
    succeeds(rows.run(
        &[],
        &format!("{DENIED}; cat deps/x; touch deps/y; denied touch $REPO/deps/y; denied cp README.md $REPO/deps/x; fix"),
    ));
    for trusted in ["deps", "../bin", "/usr/local", ".", "../state"] {
        rows.run(&["--write", trusted], "fix").exits(2).says("cannot be writable");
    }
}

#[test]
fn home_files_are_copies() {
    let mut rows = Rows::shell().with(
        "mkdir -p ../home/.agent; echo token > ../home/.agent/auth; echo x > ../home/private",
    );
    let home = rows.root.join("home");
    rows.set("HOME", &home);
    let rows = rows.locked();
    succeeds(rows.run(
        &["--home", ".agent"],
        "grep -q token ~/.agent/auth; echo changed > ~/.agent/auth; test ! -e ~/private; fix",
    ));
    assert_eq!(rows.sh("cat ~/.agent/auth; grep -rl token ../tmp ../state || true"), "token");
}

#[test]
fn a_sandbox_that_proves_nothing_is_refused() {
    let sealed = |policy: &str| {
        Rows::shell()
            .with("mkdir -p ../keys/deep; echo answer > ../keys/deep/key")
            .policy(policy)
            .locked()
    };
    let rows = sealed("sandbox.sentinels = ['$OUTSIDE/keys']");
    refuses(&rows, &["--read", "../keys/deep"], "is readable from inside the sandbox");
    refuses(&rows, &["--no-confine"], "leave out --no-confine");
    succeeds(rows.run(&[], "fix"));
    refuses(&sealed("sandbox.sentinels = ['$OUTSIDE/kyes']"), &[], "proves nothing");
    refuses(&sealed("sandbox.sentinels = ['README.md']"), &[], "the agent would get a copy");
    let rows = sealed("");
    refuses(&rows, &["--read", "."], "the original checkout");
    refuses(&rows, &["--read", ".git/objects"], "is readable");
    refuses(&rows, &["--read", "../state"], "the records");
    refuses(&rows, &["--read", "../absent"], "does not exist");
}

#[test]
fn a_baseline_that_changes_inside_is_refused() {
    let rows = Rows::shell()
        .with("echo x > ../data")
        .proof("cat \"$DATA\"; sh tests/rows.sh")
        .policy("proof.env.DATA = '$OUTSIDE/data'")
        .locked();
    refuses(&rows, &[], "baseline has changed inside the sandbox");
    succeeds(rows.run(&["--read", "../data"], "fix"));
}

#[test]
fn the_network_can_be_blocked() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect =
        format!("fix; exec 3<> /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
    let open = Rows::shell().policy("sandbox.hosts = ['registry.example']").locked();
    succeeds(open.run(&[], &connect).says("`hosts` limits nothing"));
    Rows::shell()
        .policy("sandbox.network = false")
        .locked()
        .run(&[], &format!("if ({connect}); then touch reached; fi"))
        .exits(0)
        .says("with no network");
}

#[test]
fn a_kernel_without_landlock_is_refused() {
    let rows = Rows::shell().locked();
    let without = |call: libc::c_long, args: &[&str]| {
        Ran::of(seccomp::refuse(rows.command(BINARY, &rows.repo).args(args), call, None))
    };
    for call in [libc::SYS_landlock_create_ruleset, libc::SYS_landlock_restrict_self] {
        let ran = without(call, &["run", "--", "echo", "started"])
            .exits(2)
            .says("cannot confine")
            .says("--no-confine");
        assert!(!ran.stderr.contains("started"));
        assert_eq!(without(call, &["doctor", "--json"]).exits(0).json()["can_confine"], false);
    }
    without(
        libc::SYS_landlock_create_ruleset,
        &["run", "--no-confine", "--", "bash", "-c", &rows.script("fix")],
    )
    .exits(0)
    .says("NOT confined");
    assert_eq!(rows.seal(&["doctor", "--json"]).exits(0).json()["can_confine"], true);
}
