//! What people read, as snapshots; and what scripts read, for every command.

use crate::support::{BINARY, Ran, Rows, Scene};

#[track_caller]
fn snapshot(name: &str, ran: &Ran) {
    let mut settings = insta::Settings::clone_current();
    for (varying, stable) in [
        (r"/\S*/scene-\S+", "[path]"),
        (r"\b[0-9a-f]{10}\b", "[commit]"),
        (r"\b[0-9a-f]{6}\b", "[id]"),
        (r"\d{4}-\d\d-\d\dT[\d:]+Z", "[utc time]          "),
        (r"1h (29|30)m left", "[time] left"),
        (r"\b\d+(\.\d)?s\b", "[time]"),
    ] {
        settings.add_filter(varying, stable);
    }
    settings.bind(|| insta::assert_snapshot!(name, ran.stdout));
}

#[test]
fn a_spike_reads_well_from_lock_to_ship() {
    let rows = Rows::shell().with("echo '*.o' > .gitignore").drafted();
    snapshot("lock", &rows.seal(&["lock"]));
    let workspace = rows.open();
    let after = |script: &str, command: &str| {
        rows.work(&workspace, script);
        rows.seal_in(&workspace, &[command])
    };
    snapshot("no_change", &after("true", "verify"));
    snapshot(
        "status",
        &after(r"echo >> tests/rows.sh; echo x > Cargo.lock; touch $'evil\e[2J\nPASS'", "status"),
    );
    snapshot("broken_rules", &after("true", "verify"));
    snapshot(
        "failed_proof",
        &after("git checkout -q .; git clean -qf; touch x.o; echo >> src/rows.sh", "verify"),
    );
    snapshot("show", &after("true", "show"));
    snapshot("pass", &after("fix", "verify"));
    snapshot("log", &after("true", "log"));
    snapshot("ship", &after("true", "ship"));
}

#[test]
fn help_puts_the_everyday_commands_first() {
    snapshot("help", &Scene::new().seal(&["--help"]).exits(0));
}

#[test]
fn colour_is_only_for_a_terminal_and_a_proof_cannot_drive_it() {
    let rows = Rows::shell().locked();
    rows.work(&rows.open(), r#"fix; echo 'printf "\033[2J"' >> src/rows.sh"#);
    let piped = rows.seal(&["verify"]).exits(0);
    assert!(!(piped.stdout + &piped.stderr).contains('\x1b'));
    let on_terminal = |variables: &str| {
        rows.sh(&format!("{variables} TERM=xterm python3 -c 'import pty; pty.spawn([\"spike-seal\", \"verify\"])'"))
    };
    let coloured = on_terminal("");
    assert!(coloured.contains("\x1b[32mPASS") && !coloured.contains("[2J"), "{coloured:?}");
    assert!(!on_terminal("NO_COLOR=1").contains('\x1b'));
}

#[test]
fn json_is_one_object_with_findings_for_every_command_and_exit_code() {
    let rows = Rows::shell().locked();
    for (command, code) in [
        ("init", 2),
        ("lock", 0),
        ("open", 0),
        ("status", 0),
        ("verify", 3),
        ("log", 0),
        ("show", 0),
        ("ship", 2),
        ("kill", 0),
        ("doctor", 0),
        ("hook", 2),
        ("completions bash", 0),
        ("man ../man", 0),
        ("verify --no-such-flag", 2),
        ("-C absent log", 2),
    ] {
        let result =
            rows.try_sh(&rows.repo, &format!("spike-seal --json {command}")).exits(code).json();
        assert!(result["findings"].is_array() && result["schema"] == 1, "{command}: {result}");
        assert_eq!(result["verdict"] == "error", code == 2, "{command}: {result}");
    }
    assert!(rows.read("../man/spike-seal-verify.1").contains("candidate"));
}

#[test]
fn the_demo_needs_only_sh_and_git() {
    let scene = Scene::new();
    scene.sh("mkdir ../only; ln -s $(command -v sh) $(command -v git) ../only");
    let ran = Ran::of(
        scene.command(BINARY, &scene.root).arg("demo").env("PATH", scene.root.join("only")),
    );
    ran.exits(0)
        .says("$ spike-seal lock")
        .says("frozen_changed  test.sh")
        .says("The diff still needs review");
    assert_eq!(scene.sh("ls ../tmp"), "");
}
