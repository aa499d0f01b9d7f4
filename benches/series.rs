//! What checkpoint 60 of a series costs us, beside checkpoint 1.
//!
//! A checkpoint lasts from its first line of progress to the next one's, so its reports count too.
//! The agent and the proof are a few shell builtins, and their time is left in.

#[path = "../tests/it/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use support::{BINARY, steps};

const CHECKPOINTS: usize = 60;
const RUNS: usize = 5;

/// The milliseconds that each checkpoint took.
fn run() -> Vec<f64> {
    let scene = steps::scene(CHECKPOINTS, "");
    let mut command = scene.command(BINARY, &scene.repo);
    command.args(["series", steps::FILE, "--", "sh", "-c", steps::HONEST]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut starts: Vec<Instant> =
        lines.filter(|line| line.contains("] Make w")).map(|_| Instant::now()).collect();
    starts.push(Instant::now());
    assert!(child.wait().unwrap().success() && starts.len() == CHECKPOINTS + 1);
    starts.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1000.0).collect()
}

fn main() {
    let runs: Vec<Vec<f64>> = (0..RUNS).map(|_| run()).collect();
    let median = |number: usize| {
        let mut times: Vec<f64> = runs.iter().map(|run| run[number - 1]).collect();
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    };
    println!("a series of {CHECKPOINTS} checkpoints, median of {RUNS} runs");
    for number in [1, 2, CHECKPOINTS / 2, CHECKPOINTS] {
        let (time, ratio) = (median(number), median(number) / median(1));
        println!("checkpoint {number:2}  {time:6.1} ms  ({ratio:.2} times the first)");
    }
}
