//! What confinement adds to the start of a process, beside bubblewrap given the same paths.
//!
//! Ours is timed whole: finding the toolchains, building the rules and entering them.

use std::path::Path;
use std::time::Instant;

use spike_seal::Silent;
use spike_seal::process::Job;
use spike_seal::proof::sandbox::{Sandbox, Site};

const ROUNDS: usize = 201;

fn plan() -> Sandbox {
    Sandbox::plan(
        None,
        &Default::default(),
        Site { checkout: None, protected: Vec::new(), after_agent: true },
    )
    .unwrap()
}

fn time(start: impl FnOnce() -> spike_seal::Result<spike_seal::process::Ended>) -> f64 {
    let began = Instant::now();
    assert!(start().unwrap().succeeded());
    began.elapsed().as_secs_f64() * 1000.0
}

fn main() {
    let workspace = tempfile::tempdir().unwrap();
    let (dir, sandbox) = (workspace.path(), plan());
    let readable =
        sandbox.toolchains.iter().flat_map(|toolchain| &toolchain.paths).map(|path| path.as_path());
    let system = ["/usr", "/etc", "/bin", "/lib", "/lib64"]
        .map(Path::new)
        .into_iter()
        .filter(|path| path.exists());
    let mut bwrap: Vec<&Path> =
        ["bwrap", "--dev", "/dev", "--proc", "/proc", "--bind"].map(Path::new).to_vec();
    bwrap.extend(
        [dir, dir]
            .into_iter()
            .chain(system.chain(readable).flat_map(|path| [Path::new("--ro-bind"), path, path])),
    );
    bwrap.push(Path::new("/bin/true"));
    let run = |job: Job<'_>| job.run(&mut std::io::sink(), &Silent);
    let mut samples: [Vec<f64>; 3] = Default::default();
    for _ in 0..ROUNDS {
        samples[0].push(time(|| run(Job::new(["/bin/true"], dir))));
        samples[1].push(time(|| {
            run(Job::new(["/bin/true"], dir).confined(Some(&plan().for_proof(&[dir], &[])?)))
        }));
        samples[2].push(time(|| run(Job::new(&bwrap, dir))));
    }
    let [bare, ours, peer] = samples.map(|mut all| {
        all.sort_by(f64::total_cmp);
        all[ROUNDS / 2]
    });
    println!(
        "A bare start takes {bare:.1} ms. Confinement adds {:.1} ms; bubblewrap adds {:.1} ms.",
        ours - bare,
        peer - bare
    );
}
