//! Signals at any moment, many spikes at once, and input past the limits.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::{BINARY, Ran, Rows};

fn start(rows: &Rows, args: &[&str]) -> Child {
    rows.command(BINARY, &rows.repo)
        .args(args)
        .process_group(0)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn signal(child: &Child, signal: i32) {
    // This fails if the child has already exited, as some tests mean it to.
    _ = kill_process_group(Pid::from_child(child), Signal::from_named_raw(signal).unwrap());
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < give_up, "never came true: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether a process is running whose command line holds `mark`.
fn alive(mark: &str) -> bool {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.into_iter().any(|line| line == format!("sleep\0{mark}\0").as_bytes())
}

/// SIGKILLs `command` at seeded moments across its run, on a fresh project each time.
fn kill_at_many_moments(command: &str, prepare: fn() -> Rows, check: fn(&Rows)) {
    let rows = prepare();
    let began = Instant::now();
    rows.seal(&[command]);
    let (length, mut random) = (began.elapsed(), fastrand::Rng::with_seed(6));
    for step in 0..20 {
        let rows = prepare();
        let mut child = start(&rows, &[command]);
        std::thread::sleep(length.mul_f64((f64::from(step) + random.f64()) / 19.0));
        signal(&child, libc::SIGKILL);
        child.wait().unwrap();
        check(&rows);
        rows.sh("git fsck --no-dangling; test -z \"$(find .git -name '*.lock')\"");
    }
}

fn attempted(script: &'static str) -> Rows {
    let rows = Rows::shell().locked();
    rows.work(&rows.open(), script);
    rows
}

#[test]
fn lock_can_be_killed_at_any_moment() {
    kill_at_many_moments(
        "lock",
        || Rows::shell().drafted().with("echo '# unsaved' >> tests/rows.sh"),
        |rows| {
            rows.seal(&["lock"]).exits(0);
            assert_eq!(rows.sh("git status --porcelain; git show HEAD:tests/rows.sh | tail -1; ls -A spike_seal | wc -l"), "# unsaved\n5");
            rows.attempt("fix").exits(0);
        },
    );
}

#[test]
fn open_can_be_killed_at_any_moment() {
    kill_at_many_moments(
        "open",
        || Rows::shell().locked(),
        |rows| {
            rows.attempt("fix").exits(0);
            eventually("only whole spikes are left", || {
                let spikes = rows.seal(&["status", "--json"]).exits(0).json()["spikes"]
                    .as_array()
                    .unwrap()
                    .clone();
                assert!(spikes.iter().all(|spike| spike["problem"].is_null()));
                rows.sh("ls $SPIKE_SEAL_HOME/work | wc -l; ls .git/worktrees | wc -l")
                    == format!("{0}\n{0}", spikes.len())
            });
        },
    );
}

#[test]
fn verify_can_be_killed_at_any_moment() {
    kill_at_many_moments(
        "verify",
        || attempted("echo 'echo poison > README.md' >> src/rows.sh"),
        |rows| {
            assert!(
                rows.seal(&["log", "--json"]).exits(0).json()["verdicts"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|verdict| verdict["verdict"] == "fail")
            );
            rows.seal(&["ship"]).exits(2);
            rows.seal(&["verify"]).exits(1);
            rows.attempt("fix; echo 'grep -q rows README.md || exit 1' >> src/rows.sh").exits(0);
        },
    );
}

#[test]
fn ship_can_be_killed_at_any_moment() {
    kill_at_many_moments(
        "ship",
        || attempted("fix; spike-seal verify; echo afterthought > notes"),
        |rows| {
            let again = rows.seal(&["ship"]);
            assert!(
                again.code == Some(0) || again.stderr.contains("no spike is open"),
                "{again:?}"
            );
            assert_eq!(rows.sh("sh tests/rows.sh; git status --porcelain; git rev-list --count HEAD; git worktree list | wc -l"), "3\n1");
            rows.sh("grep -q afterthought $SPIKE_SEAL_HOME/repos/*/closed/*/unverified.patch; spike-seal show");
        },
    );
}

#[test]
fn kill_can_be_killed_at_any_moment() {
    kill_at_many_moments(
        "kill",
        || attempted("echo unsaved > notes"),
        |rows| {
            let again = rows.seal(&["kill"]);
            assert!(
                again.code == Some(0) || again.stderr.contains("no spike is open"),
                "{again:?}"
            );
            assert_eq!(rows.sh("grep -c unsaved $SPIKE_SEAL_HOME/repos/*/closed/*/unverified.patch; ls $SPIKE_SEAL_HOME/work; git worktree list | wc -l"), "1\n1");
        },
    );
}

#[test]
fn no_process_outlives_a_run_however_it_ends() {
    let rows = Rows::shell().locked();
    for (number, ending) in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL].into_iter().enumerate() {
        let mark = format!("30{number}.{}", std::process::id());
        let child = start(
            &rows,
            &[
                "run",
                "--json",
                "--",
                "bash",
                "-c",
                &format!("(setsid sleep {mark} &); trap '' TERM INT; sleep 300"),
            ],
        );
        eventually("the agent has started", || alive(&mark));
        signal(&child, ending);
        let ran = Ran::from(child.wait_with_output().unwrap());
        if ending != libc::SIGKILL {
            assert!(!alive(&mark));
            assert_eq!(ran.exits(2).says("the workspace is kept").json()["message"], "interrupted");
        }
        eventually("the agent's child is gone", || !alive(&mark));
    }
    let mark = format!("309.{}", std::process::id());
    rows.run(
        &[],
        &format!("fix; (setsid sleep {mark} &); echo '(setsid sleep {mark} &)' >> src/rows.sh"),
    )
    .exits(0);
    assert!(!alive(&mark));
}

#[test]
fn sixteen_spikes_at_once_each_get_their_own_verdict() {
    let rows = Rows::shell().proof("sleep 0.3; sh tests/rows.sh").locked();
    let agents =
        [("fix", 0), ("echo '# no' >> src/rows.sh", 1), ("echo >> tests/rows.sh", 1), ("true", 3)];
    std::thread::scope(|scope| {
        for (number, (agent, code)) in agents.iter().cycle().take(16).enumerate() {
            let rows = &rows;
            scope.spawn(move || {
                if number < 8 { rows.attempt(agent) } else { rows.run(&[], agent) }.exits(*code)
            });
        }
    });
    assert_eq!(rows.seal(&["log", "--json"]).json()["verdicts"].as_array().unwrap().len(), 16);
    let rooms: usize = rows.sh("ls -d $SPIKE_SEAL_HOME/repos/*/rooms/*/ | wc -l").parse().unwrap();
    assert!(rooms <= 3, "{rooms} rooms were kept");
}

#[test]
fn a_very_deep_tree_is_a_finding_and_can_be_removed() {
    let rows = Rows::shell().allow(&["src"]).locked();
    let dig = r#"python3 -c 'import os; [(os.mkdir("d"), os.chdir("d")) for _ in range(5000)]; open("x", "w")'"#;
    rows.attempt(&format!("fix; cd src; {dig}")).exits(1).says("nested past the limit");
    rows.seal(&["kill"]).exits(0);
    rows.attempt(&format!("fix; cat >> src/rows.sh <<'E'\n{dig}\nE")).exits(0);
    rows.attempt("fix").exits(0);
}

#[test]
fn a_pipe_in_place_of_a_file_or_a_report_never_hangs() {
    let rows = Rows::shell().locked();
    rows.attempt("rm src/rows.sh; mkfifo src/rows.sh").exits(1).says("a pipe");
    rows.attempt("echo 'mkfifo $SPIKE_SEAL_JUNIT $SPIKE_SEAL_REPORTS/a.xml; exit 0' > src/rows.sh")
        .exits(1)
        .finds("tests_missing");
}

#[test]
fn input_past_the_limits_is_refused() {
    let rows = Rows::shell().drafted();
    for (policy, cause) in [
        ("#".repeat(2 << 20), "larger than the limit"),
        (format!("a = {}", "[".repeat(100_000)), "policy.toml:1"),
    ] {
        rows.write("spike_seal/policy.toml", policy).seal(&["lock"]).exits(2).says(cause);
    }
}

#[test]
fn a_large_file_and_a_flood_of_output_are_streamed() {
    let rows = Rows::shell()
        .with("head -c 20M /dev/urandom > tests/big; cp tests/big src/big")
        .freeze(&["tests"])
        .allow(&["src"])
        .locked();
    rows.attempt("fix; printf x 1<> tests/big").exits(1).finds("frozen_changed");
    let workspace = rows.open();
    rows.work(&workspace, "fix; touch tests/big; echo x >> src/big; echo 'head -c 3M /dev/zero; test $(wc -c < src/big) = 20971522 || exit 1' >> src/rows.sh");
    let verdict = rows.seal_in(&workspace, &["verify", "--json", "-q"]).exits(0).json();
    assert_eq!(verdict["changes"][0]["binary"], true);
    assert_eq!(
        rows.sh(&format!("wc -c < {}/proof.log", verdict["evidence_dir"])),
        (3 << 20).to_string()
    );
}
