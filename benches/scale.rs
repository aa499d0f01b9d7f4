//! `status`, `verify` and `open` beside git, on trees of several sizes; then hashing and memory.
//!
//! `cargo bench --bench scale [-- PART…]`, where a part is a number of files, a folder of real
//! source, a `node_modules` or `.venv` to borrow, `hash`, `memory` or `growth`.
//! Peers run turn about with ours, and each figure is a median.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

const BINARY: &str = env!("CARGO_BIN_EXE_spike-seal");
const ROUNDS: usize = 5;
const GATE: [&[&str]; 3] = [
    &["diff", "--name-only", "HEAD"],
    &["ls-files", "--others", "--exclude-standard"],
    &["diff", "--numstat", "HEAD"],
];

struct Project {
    scratch: tempfile::TempDir,
    repo: PathBuf,
}

impl Project {
    /// A sealed repository around whatever `fill` writes. Its proof takes no time.
    fn new(fill: impl FnOnce(&Path)) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = Self { repo: scratch.path().join("repo"), scratch };
        fs::create_dir(&project.repo).unwrap();
        fill(&project.repo);
        fs::write(project.repo.join("fix.sh"), "false\n").unwrap();
        fs::write(
            project.scratch.path().join("gitconfig"),
            "[user]\nname = B\nemail = b@localhost\n[gc]\nauto = 0\n",
        )
        .unwrap();
        project
            .sh("git init -q && git add -Af && git commit -qm start && git repack -adq --window=0");
        project.time(
            &project.repo,
            BINARY,
            &["init", "--proof", ". ./fix.sh", "--allow", "fix.sh"],
        );
        project
    }

    fn command(&self, dir: &Path, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(dir).stderr(Stdio::null());
        command
            .env("SPIKE_SEAL_HOME", self.scratch.path().join("state"))
            .env("GIT_CONFIG_GLOBAL", self.scratch.path().join("gitconfig"));
        command
    }

    fn sh(&self, script: &str) {
        self.time(&self.repo, "sh", &["-ec", script]);
    }

    /// Milliseconds. The command must succeed.
    fn time(&self, dir: &Path, program: &str, args: &[&str]) -> f64 {
        let began = Instant::now();
        let status = self.command(dir, program, args).stdout(Stdio::null()).status().unwrap();
        assert!(status.success(), "{program} {args:?}: {status}");
        began.elapsed().as_secs_f64() * 1000.0
    }

    /// Peak memory in MiB of the command or any process under it, as GNU time reports it.
    fn memory(&self, dir: &Path, args: &[&str]) -> f64 {
        let report = self.scratch.path().join("memory");
        self.time(
            dir,
            "time",
            &[&["-f", "%M", "-o", report.to_str().unwrap(), BINARY, "-q"], args].concat(),
        );
        fs::read_to_string(report).unwrap().trim().parse::<f64>().unwrap() / 1024.0
    }
}

/// 4 KB of text a file, 50 files a folder, two folders deep.
fn synthetic(root: &Path, files: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..500).map(|_| (0..7).map(|_| random.lowercase()).collect()).collect();
    for number in 0..files {
        let folder = root.join(format!("p{}/m{}", number / 1000, number / 50));
        fs::create_dir_all(&folder).unwrap();
        let text: String = (1..=512)
            .map(|at| words[random.usize(..500)].clone() + if at % 8 == 0 { "\n" } else { " " })
            .collect();
        fs::write(folder.join(format!("f{number}.txt")), text).unwrap();
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn compare(label: &str, project: &Project) {
    let repo = &project.repo;
    project.time(repo, BINARY, &["lock"]);
    let mut samples: [Vec<f64>; 6] = Default::default();
    for round in 0..ROUNDS {
        // Nothing is deleted until the end: a file system is slow to reuse what was just freed.
        let [ours, theirs] =
            ["ours", "theirs"].map(|name| project.scratch.path().join(format!("{name}{round}")));
        project.sh("sync");
        let add = project.time(
            repo,
            "git",
            &["worktree", "add", "-q", "--detach", theirs.to_str().unwrap()],
        );
        project.sh("sync");
        let open = project.time(repo, BINARY, &["open", ours.to_str().unwrap()]);
        // Git at its best: with an index that is newer than every file, so that it hashes none.
        project.sh("sync; sleep 1.1");
        project.time(&theirs, "git", &["status", "--porcelain"]);
        [&ours, &theirs]
            .iter()
            .for_each(|dir| fs::write(dir.join("fix.sh"), format!("true {round}\n")).unwrap());
        let gate = GATE.iter().map(|args| project.time(&theirs, "git", args)).sum();
        let status = project.time(&ours, BINARY, &["status"]);
        let git_status = project.time(&theirs, "git", &["status", "--porcelain"]);
        let verify = project.time(&ours, BINARY, &["verify"]);
        samples
            .iter_mut()
            .zip([status, verify, open, gate, git_status, add])
            .for_each(|(all, one)| all.push(one));
    }
    let [status, verify, open, gate, git_status, add] = samples.map(median);
    let cell = |ours: f64, peer: f64| format!("{ours:.0} ({:.2}×)", ours / peer);
    println!(
        "| {label} | {gate:.0} | {git_status:.0} | {} | {} | {add:.0} | {} |",
        cell(status, gate),
        cell(verify, gate),
        cell(open, add)
    );
}

fn noise(file: &Path, mebibytes: usize) {
    let (mut file, mut random, mut chunk) =
        (fs::File::create(file).unwrap(), fastrand::Rng::with_seed(2), vec![0; 1 << 20]);
    for _ in 0..mebibytes {
        random.fill(&mut chunk);
        file.write_all(&chunk).unwrap();
    }
}

fn hash() {
    let project = Project::new(|_| {});
    let file = project.scratch.path().join("large");
    noise(&file, 512);
    project.sh("sync");
    let round = |_| {
        let peer =
            project.time(&project.repo, "openssl", &["dgst", "-sha256", file.to_str().unwrap()]);
        let began = Instant::now();
        std::hint::black_box(spike_seal::Digest::of_file(&file).unwrap());
        (began.elapsed().as_secs_f64() * 1000.0, peer)
    };
    let (ours, peer) = (0..ROUNDS).map(round).unzip();
    let (ours, peer) = (median(ours), median(peer));
    println!("\nSHA-256 of 512 MiB: {ours:.0} ms; openssl dgst {peer:.0} ms ({:.2}×)", ours / peer);
}

fn memory() {
    let project = Project::new(|root| synthetic(root, 50_000));
    noise(&project.repo.join("large"), 1024);
    project.sh("git -c core.compression=0 add large; git commit -qm large; sed -i 's/^Frozen.*/&\\n- large/' spike_seal/HYPOTHESIS.md");
    let workspace = project.scratch.path().join("workspace");
    let mut peaks = vec![
        ("lock", project.memory(&project.repo, &["lock"])),
        ("open", project.memory(&project.repo, &["open", workspace.to_str().unwrap()])),
    ];
    fs::write(
        workspace.join("fix.sh"),
        "yes a line of output from the proof | head -c 1G || true\n",
    )
    .unwrap();
    project.time(&workspace, "touch", &["large"]);
    peaks.extend(
        ["status", "verify", "ship"]
            .map(|command| (command, project.memory(&project.repo, &[command]))),
    );
    let peaks: Vec<String> =
        peaks.iter().map(|(command, peak)| format!("{command} {peak:.0}")).collect();
    println!(
        "\nPeak MiB with 50,000 files, a frozen 1 GiB file and 1 GiB of output: {}",
        peaks.join(", ")
    );
}

/// `open` and `verify` with a real folder of packages borrowed, beside the same without it, and `cp -a`.
fn borrow(packages: &Path) {
    let name = packages.file_name().unwrap().to_str().unwrap();
    let [bare, lending] = [false, true].map(|lends| {
        let project = Project::new(|root| fs::write(root.join(".gitignore"), name).unwrap());
        if lends {
            project.time(&project.repo, "cp", &["-a", packages.to_str().unwrap(), name]);
            project.sh(&format!("echo \"setup.borrow = ['{name}']\" > spike_seal/policy.toml"));
        }
        project.sh(&format!("{BINARY} lock"));
        project
    });
    let mut samples: [Vec<f64>; 3] = Default::default();
    for round in 0..ROUNDS {
        let [without, with] = [&bare, &lending].map(|project| {
            let workspace = project.scratch.path().join(format!("ours{round}"));
            project.sh("sync");
            let open = project.time(&project.repo, BINARY, &["open", workspace.to_str().unwrap()]);
            fs::write(workspace.join("fix.sh"), "true\n").unwrap();
            project.sh("sync");
            (open, project.time(&workspace, BINARY, &["verify"]))
        });
        let copy = lending.time(&lending.repo, "cp", &["-a", name, &format!("../theirs{round}")]);
        let found = [with.0 - without.0, with.1 - without.1, copy];
        samples.iter_mut().zip(found).for_each(|(all, one)| all.push(one));
    }
    let [open, verify, copy] = samples.map(median);
    let listed =
        lending.command(&lending.repo, "find", &[name, "!", "-type", "d"]).output().unwrap();
    let files = listed.stdout.split(|&byte| byte == b'\n').count() - 1;
    println!(
        "\nBorrowing {files} files adds {open:.0} ms to open ({:.2}× cp -a, {copy:.0} ms), and {verify:.0} ms to verify",
        open / copy
    );
}

/// `status` on many changed files of one folder, and `lock` on many tests whose report names no file.
fn growth() {
    let status = |files: usize| {
        let fill = |root: &Path, text| {
            (0..files).for_each(|at| fs::write(root.join(format!("f{at}")), text).unwrap())
        };
        let project = Project::new(|root| fill(root, "before"));
        project.sh(&format!("{BINARY} lock; {BINARY} open ../ours"));
        let workspace = project.scratch.path().join("ours");
        fill(&workspace, "after");
        project.sh("git worktree add -q ../theirs");
        let theirs = project.scratch.path().join("theirs");
        fill(&theirs, "after");
        let round = |_| {
            (
                project.time(&workspace, BINARY, &["status"]),
                project.time(&theirs, "git", &["status", "--porcelain"]),
            )
        };
        let (ours, peer) = (0..ROUNDS).map(round).unzip();
        println!(
            "status, {files} changed files: {:.0} ms; git status {:.0} ms",
            median(ours),
            median(peer)
        );
    };
    let lock = |tests: usize| {
        let project = Project::new(|root| {
            let cases =
                (0..tests).map(|at| format!("<testcase classname='c{}' name='t{at}'/>", at / 10));
            let failed = "<testcase name='red'><failure/></testcase>";
            let report = format!("<testsuite>{}{failed}</testsuite>", cases.collect::<String>());
            fs::write(root.join("report"), report).unwrap();
            let declared = (0..tests).map(|at| format!("it('t{at}')\n")).collect::<Vec<_>>();
            for (at, part) in declared.chunks(100).enumerate() {
                fs::write(root.join(format!("a{at}.test.js")), part.concat()).unwrap();
            }
        });
        project.sh("echo 'cp report $SPIKE_SEAL_JUNIT; false' > spike_seal/prove.sh");
        let times = (0..ROUNDS).map(|_| project.time(&project.repo, BINARY, &["lock"]));
        println!("lock, {tests} tests with no file: {:.0} ms", median(times.collect()));
    };
    println!();
    [5_000, 50_000].into_iter().for_each(status);
    [8_000, 80_000].into_iter().for_each(lock);
}

fn main() {
    let mut parts: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if parts.is_empty() {
        let cargo_home = std::env::var_os("CARGO_HOME")
            .map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), PathBuf::from);
        parts = [
            "1000",
            "10000",
            "50000",
            cargo_home.join("registry/src").to_str().unwrap(),
            "hash",
            "memory",
            "growth",
        ]
        .map(String::from)
        .to_vec();
    }
    println!(
        "| Files | Shell gate | `git status` | `status` | `verify` | `git worktree add` | `open` |\n|---|---|---|---|---|---|---|"
    );
    for part in parts {
        match (part.as_str(), part.parse()) {
            ("hash", _) => hash(),
            ("memory", _) => memory(),
            ("growth", _) => growth(),
            (folder, _) if folder.ends_with("node_modules") || folder.ends_with(".venv") => {
                borrow(&fs::canonicalize(folder).unwrap())
            }
            (_, Ok(files)) => compare(&part, &Project::new(|root| synthetic(root, files))),
            (source, _) => {
                let project = Project::new(|root| {
                    assert!(
                        Command::new("cp")
                            .args(["-R", source])
                            .arg(root.join("source"))
                            .status()
                            .unwrap()
                            .success()
                    )
                });
                let listed =
                    project.command(&project.repo, "git", &["ls-files"]).output().unwrap().stdout;
                compare(
                    &format!("{} (real)", listed.split(|&byte| byte == b'\n').count() - 1),
                    &project,
                );
            }
        }
    }
}
