//! `packs resolve` on 10,000 paths and 200 packs, beside a plain Python loop over `fnmatch`.
//!
//! Ours is the whole command, from start to written record. Python's is its loop alone, which
//! stops at the first pack from the end that matches.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

const PATHS: usize = 10_000;
const PACKS: usize = 200;
const RUNS: usize = 7;

const PEER: &str = r#"
import json, time
from fnmatch import fnmatch
packs = json.load(open("matrix.yml"))["packs"][::-1]
paths = open("changed").read().splitlines()
def owner(path):
    for pack in packs:
        for glob in pack["glob"]:
            if fnmatch(path, glob):
                return pack["id"]
start = time.perf_counter()
owners = {path: found for path in paths if (found := owner(path))}
print(json.dumps({"seconds": time.perf_counter() - start, "owners": owners}))
"#;

/// Globs that share a long prefix, start with a star, and hold a set. One path in six has no owner.
fn prepare(dir: &Path) {
    let pack = |n| {
        let globs = [
            format!("services/s{n}/**"),
            format!("*/test_s{n}_*.py"),
            format!("schema/[0-9]*_s{n}.sql"),
        ];
        json!({"id": format!("s{n}"), "glob": globs, "command": "true"})
    };
    let matrix =
        json!({"version": 1, "unmapped": "warn", "packs": (0..PACKS).map(pack).collect::<Value>()});
    let mut rng = fastrand::Rng::with_seed(1);
    let path = |file| match (rng.usize(..6), rng.usize(..PACKS)) {
        (0, n) => format!("tests/unit/test_s{n}_case{file}.py\n"),
        (1, n) => format!("schema/{file:05}_s{n}.sql\n"),
        (2, n) => format!("tools/t{n}/script{file}.py\n"),
        (_, n) => format!("services/s{n}/src/handlers/file{file}.py\n"),
    };
    std::fs::write(dir.join("matrix.yml"), format!("{matrix:#}")).unwrap();
    std::fs::write(dir.join("changed"), (0..PATHS).map(path).collect::<String>()).unwrap();
}

/// The seconds that a command took, and the JSON that it printed.
fn run(dir: &Path, program: &str, args: &[&str]) -> (f64, Value) {
    let start = Instant::now();
    let done =
        Command::new(program).args(args).current_dir(dir).stdin(Stdio::null()).output().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    (seconds, serde_json::from_slice(&done.stdout).unwrap())
}

fn main() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    prepare(dir);
    let resolve =
        ["packs", "resolve", "--matrix", "matrix.yml", "--changed", "changed", "--out", "record"];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let (seconds, record) = run(dir, env!("CARGO_BIN_EXE_spike-seal"), &resolve);
        let (_, peer) = run(dir, "python3", &["-c", PEER]);
        assert!(record["owners"] == peer["owners"], "the two disagree about an owner");
        times[0].push(seconds);
        times[1].push(peer["seconds"].as_f64().unwrap());
    }
    let [ours, python] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[RUNS / 2] * 1000.0
    });
    println!("{PATHS} paths, {PACKS} packs of 3 globs, median of {RUNS} alternating runs");
    println!("spike-seal packs resolve  {ours:7.1} ms");
    println!("Python fnmatch loop       {python:7.1} ms  ({:.1} times as long)", python / ours);
}
