//! What the search for signs adds to a verdict, beside the same verdict with `signs = "off"`.
//!
//! The change adds 200 lines to four Python files of 1,000 lines, and the frozen test has 2,000. The
//! proof only looks for a name, so that the difference is not lost in its time.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 101;

fn run(top: &Path, dir: &Path, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(dir);
    shell.env("SEAL", env!("CARGO_BIN_EXE_spike-seal")).env("SPIKE_SEAL_HOME", top.join("home"));
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Writes the four files, each with this many functions of five lines.
fn write_source(root: &Path, functions: usize) {
    let function = |n| {
        format!(
            "def parse_{n}(row, limit={n}):\n    if row == 'case {n}' or len(row) > limit:\n        \
             return [part.strip() for part in row.split(',')]\n    return {{'size': len(row)}}\n\n"
        )
    };
    for file in 0..4 {
        let numbers: Range<usize> = file * 210..file * 210 + functions;
        let text: String = numbers.map(function).collect();
        fs::write(root.join(format!("src/part_{file}.py")), text).unwrap();
    }
}

/// A workspace with the change, under this policy.
fn workspace(top: &Path, signs: &str) -> PathBuf {
    let repo = top.join(signs);
    ["src", "tests"].iter().for_each(|it| fs::create_dir_all(repo.join(it)).unwrap());
    let test = |n| {
        format!("def test_{n}():\n    found = parse_{n}('case {n}')\n    assert found == [{n}]\n\n")
    };
    fs::write(repo.join("tests/test_a.py"), (500..1000).map(test).collect::<String>()).unwrap();
    write_source(&repo, 200);
    let script = format!(
        r#"git init -q; git config user.name Bench; git config user.email bench@localhost
        git add .; git commit -qm start; "$SEAL" init --proof 'grep -q parse_205 src/part_0.py' >&2
        echo 'review.signs = "{signs}"' > spike_seal/policy.toml; "$SEAL" lock >&2; "$SEAL" open"#
    );
    let workspace = PathBuf::from(run(top, &repo, &script).trim_end());
    write_source(&workspace, 210);
    workspace
}

fn main() {
    let top = tempfile::tempdir().unwrap();
    let workspaces = ["off", "warn"].map(|signs| workspace(top.path(), signs));
    let time = |dir: &PathBuf| {
        let began = Instant::now();
        let verdict = run(top.path(), dir, r#""$SEAL" verify"#);
        assert_eq!(verdict.contains("special_case"), *dir == workspaces[1]);
        began.elapsed().as_secs_f64() * 1e3
    };
    let rounds: Vec<[f64; 2]> = (0..ROUNDS).map(|_| workspaces.each_ref().map(time)).collect();
    let [off, on] = [0, 1].map(|side| {
        let mut all: Vec<f64> = rounds.iter().map(|round| round[side]).collect();
        all.sort_by(f64::total_cmp);
        all[ROUNDS / 2]
    });
    println!(
        "verify: {off:.1} ms with signs off, {on:.1} ms with them; they add {:.1} ms",
        on - off
    );
}
