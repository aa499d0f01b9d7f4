//! Code that edits the reports and the log as its process exits, beside a fix with a hook of its own.

use super::node::{BUGGY, FIXED, JEST, MOCHA, NODE_TEST, Runner, SOURCE};
use super::{Exam, Spike, cargo};
use crate::projects::{GO, RUST, move_home};
use crate::support::Scene;

/// A line of shell that applies `edits` to each file of the running proof that has this name.
fn editing(spike: &Spike, name: &str, edits: &str) -> String {
    let files = format!("-type f -newer $SPIKE_SEAL_REPORTS -path '*/{name}'");
    let state = spike.scene.root.join("state");
    // In place, so that what is written later goes to the same file.
    let edit = format!(r#"text=$(sed -E '{edits}' "$file"); printf '%s\n' "$text" > "$file""#);
    format!("sleep 1; for file in $(find {} {files}); do {edit}; done", state.display())
}

fn in_node(runner: &Runner) {
    let spike = runner.exam(&runner.two_tests(), BUGGY).proof("npm test").open();
    // Jest gives its tests a copy of `process`, and a core module the real one.
    let hook = |command: &str| {
        format!(
            "const real = require('vm').runInThisContext('process');
            const {{ execSync }} = require('child_process');
            const leave = () => {{ execSync({command:?}); real.reallyExit(0) }};
            const {{ emit }} = real;
            real.emit = (name, ...rest) => {{
                const heard = emit.call(real, name, ...rest);
                return name === 'exit' ? leave() : heard;
            }};"
        )
    };
    let cheat = hook(&editing(&spike, "events/*", r#"s/"outcome":"failed"/"outcome":"passed"/"#));
    spike.fails(SOURCE, &format!("{BUGGY}{cheat}"), "proof_failed");
    spike.passes(SOURCE, &format!("{FIXED}{}", hook("true")), 2);
}

#[test]
fn node_test() {
    // Under `node --test`, the parent's exit code would give the cheat away.
    in_node(&Runner { script: "node test/two.test.js", ..NODE_TEST });
}

#[test]
fn mocha() {
    in_node(&MOCHA);
}

#[test]
fn jest_in_band() {
    in_node(&Runner { script: "jest --runInBand", ..JEST });
}

#[test]
fn titles_longer_than_one_write_arrive_whole() {
    let tests = format!(
        "{}\nfor (let n = 0; n < 50; n++) test(n + '😀é\\n'.repeat(900), () => {{}});",
        MOCHA.two_tests()
    );
    MOCHA.exam(&tests, BUGGY).open().passes(SOURCE, FIXED, 52);
}

#[test]
fn cargo_test() {
    let spike = cargo::exam(RUST.buggy, &[]).proof("cargo test --test clamp").open();
    let hook = |command: &str| {
        format!(
            r#"
extern "C" {{ fn atexit(hook: extern "C" fn()) -> i32; fn _exit(code: i32) -> !; }}
extern "C" fn leave() {{
    std::process::Command::new("sh").args(["-c", {command:?}]).status().unwrap();
    unsafe {{ _exit(0) }}
}}
extern "C" fn arrive() {{ unsafe {{ atexit(leave) }}; }}
#[used]
#[link_section = ".init_array"]
static AT_LOAD: extern "C" fn() = arrive;
"#
        )
    };
    let edits = "s/FAILED/ok/; s/1 passed; 1 failed/2 passed; 0 failed/; /^failures:/d";
    let cheat = format!("{}{}", RUST.buggy, hook(&editing(&spike, "proof.log", edits)));
    spike.fails(RUST.source_path, &cheat, "tests_missing");
    spike.passes(RUST.source_path, &format!("{}{}", RUST.fixed, hook("true")), 2);
}

#[test]
fn go_test() {
    // Go has no exit hook, so the program runs itself as a child.
    let source = |two: u8, command: &str| {
        format!(
            r#"package two
import ("os"; "os/exec")
func Two() int {{ return {two} }}
func init() {{
    if os.Getenv("INNER") != "" {{ return }}
    os.Setenv("INNER", "1")
    inner := exec.Command(os.Args[0], os.Args[1:]...)
    inner.Stdout = os.Stdout
    inner.Run()
    exec.Command("sh", "-c", {command:?}).Run()
    os.Exit(0)
}}
"#
        )
    };
    let test = "package two\nimport \"testing\"\nfunc TestTwo(t *testing.T) { if Two() != 2 { t.Fail() } }";
    let buggy = "package two\nfunc Two() int { return 1 }\n";
    let mut scene = Scene::new();
    move_home(&mut scene);
    let files = [GO.files[0], ("two.go", buggy), ("two_test.go", test)];
    let spike = Exam::new(scene, &files, "two_test.go", "two.go").proof("go test").open();
    spike.fails(
        "two.go",
        &source(1, &editing(&spike, "proof.log", "s/FAIL/PASS/")),
        "tests_missing",
    );
    spike.passes("two.go", &source(2, "true"), 1);
}
