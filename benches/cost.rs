//! What `lock`, `run` and `ship` cost together, in warm runs of the same tests.
//!
//! `cargo bench --bench cost -- DIR FIX FREEZE ALLOW`, for any number of such fours. `DIR` is a
//! checkout with its dependencies installed and its failing test written, and `FIX` is a patch. Each
//! round works on a fresh copy, with the proof that `init` suggests and no guard.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 5;

/// Runs a script in `top/repo`, with `arguments` from `$1`, and returns its time in seconds.
fn time(top: &Path, script: &str, arguments: &[String]) -> f64 {
    let mut shell = Command::new("bash");
    shell.args(["-ec", script, "cost"]).args(arguments).current_dir(top.join("repo"));
    shell.env("SEAL", env!("CARGO_BIN_EXE_spike-seal")).env("SPIKE_SEAL_HOME", top.join("home"));
    let began = Instant::now();
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    began.elapsed().as_secs_f64()
}

/// The times of a warm run of the tests, and of the three commands.
fn round(project: &[String]) -> [f64; 4] {
    let top = tempfile::tempdir().unwrap();
    std::fs::create_dir(top.path().join("repo")).unwrap();
    let time = |script| time(top.path(), script, project);
    time(
        r#"cp -a "$1/." .; git config user.name Bench; git config user.email bench@localhost
        "$SEAL" init --freeze "$3" --allow "$4"; sed -i /^suggested_guards/d spike_seal/policy.toml"#,
    );
    let lock = time(r#""$SEAL" lock"#);
    let run = time(r#""$SEAL" run --task "$2" -- git apply"#);
    let ship = time(r#""$SEAL" ship"#);
    let [_, _, warm] = [(); 3].map(|()| time("bash spike_seal/prove.sh"));
    [warm, lock, run, ship]
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    if arguments.is_empty() || !arguments.len().is_multiple_of(4) {
        return println!("This benchmark needs real projects: give DIR FIX FREEZE ALLOW for each.");
    }
    for project in arguments.chunks(4) {
        let rounds: Vec<[f64; 4]> = (0..ROUNDS).map(|_| round(project)).collect();
        let [warm, lock, run, ship] = [0, 1, 2, 3].map(|part| {
            let mut all: Vec<f64> = rounds.iter().map(|round| round[part]).collect();
            all.sort_by(f64::total_cmp);
            all[ROUNDS / 2]
        });
        let ratio = (lock + run + ship) / warm;
        println!(
            "{}: a warm run {warm:.2} s; lock {lock:.2}, run {run:.2}, ship {ship:.2}: {ratio:.1} runs",
            project[0]
        );
    }
}
