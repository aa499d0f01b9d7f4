//! `replay --jobs 2` beside `--jobs 1`, on 100 different bundles whose proof is a short shell script.

#[path = "../tests/it/support/mod.rs"]
mod support;

use std::time::Instant;

use support::Rows;

const BUNDLES: usize = 100;
const RUNS: usize = 3;

fn main() {
    let rows = Rows::shell().locked();
    let names: Vec<String> = (0..BUNDLES).map(|number| format!("{number}.tar.gz")).collect();
    let workspace = rows.open();
    for name in &names {
        rows.work(&workspace, &format!("fix; echo '# {name}' >>src/rows.sh"));
        rows.verify(&workspace).exits(0);
        std::fs::rename(rows.bundled(), rows.root.join(name)).unwrap();
    }
    let targets: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for (jobs, times) in ["1", "2"].into_iter().zip(&mut times) {
            let start = Instant::now();
            let ran = rows.replay_all(&targets, &["--expect", "pass", "--jobs", jobs]);
            times.push(start.elapsed().as_secs_f64());
            assert_eq!(ran.exits(0).json()["counts"]["accepted"], BUNDLES);
        }
    }
    let [one, two] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    });
    println!("{BUNDLES} bundles, median of {RUNS} alternating runs");
    println!("--jobs 1  {one:6.2} s");
    println!("--jobs 2  {two:6.2} s  ({:.2} times as fast)", one / two);
}
