//! A small project with one bug, and an envelope for it.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::{Ran, Scene};

const PYTHON_BROKEN: &str = "def split_row(row):\n    return row.split(',')\n";
const PYTHON_FIX: &str =
    r"printf 'import csv\ndef split_row(row):\n    return next(csv.reader([row]))\n' > src/rows.py";
const PYTHON_TESTS: &str = r#"from src.rows import split_row

def test_plain():
    assert split_row("x,y") == ["x", "y"]

def test_quoted():
    assert split_row('"x,y",z') == ["x,y", "z"]
"#;

const SHELL_BROKEN: &str = "fields() { echo 3; }\n";
const SHELL_FIX: &str =
    r#"echo 'fields() { case $1 in \"*) echo 2 ;; *) echo 3 ;; esac; }' > src/rows.sh"#;
const SHELL_TESTS: &str = r#". ./src/rows.sh
cases='' status=0
check() {
  outcome=''
  [ "$(fields "$2")" = "$3" ] || { outcome='<failure/>' status=1; echo "FAILED $1"; }
  cases="$cases<testcase name='$1' file='$0'>$outcome</testcase>"
}
check plain x,y,z 3
check quoted '"x,y",z' 2
echo "<testsuite>$cases</testsuite>" > "${SPIKE_SEAL_JUNIT:-/dev/null}"
exit $status
"#;

/// Scripts run through it can call `fix`, which writes the right source.
pub struct Rows {
    scene: Scene,
    fix: &'static str,
    pub proof: String,
    pub freeze: Vec<String>,
    pub allow: Vec<String>,
    pub policy: String,
}

impl Rows {
    /// `src/rows.sh` and `tests/rows.sh`, which writes JUnit XML. Quick, and needs only sh.
    pub fn shell() -> Self {
        Self::shell_in(Scene::new())
    }

    pub fn shell_in(scene: Scene) -> Self {
        scene.write("src/rows.sh", SHELL_BROKEN).write("tests/rows.sh", SHELL_TESTS);
        Self::new(scene, SHELL_FIX, "sh tests/rows.sh", "tests/rows.sh", "src/rows.sh")
    }

    /// `src/rows.py` and `tests/test_rows.py`, under a plain pytest proof.
    pub fn python() -> Self {
        let mut scene = Scene::new();
        scene.prepend_path(pytest_bin());
        scene.write("src/rows.py", PYTHON_BROKEN).write("tests/test_rows.py", PYTHON_TESTS);
        Self::new(
            scene,
            PYTHON_FIX,
            "python -m pytest -q tests",
            "tests/test_rows.py",
            "src/rows.py",
        )
    }

    fn new(scene: Scene, fix: &'static str, proof: &str, freeze: &str, allow: &str) -> Self {
        scene.write("README.md", "# rows\n");
        Self {
            scene,
            fix,
            proof: proof.into(),
            freeze: vec![freeze.into()],
            allow: vec![allow.into()],
            policy: String::new(),
        }
    }

    pub fn proof(self, proof: &str) -> Self {
        Self { proof: proof.into(), ..self }
    }

    pub fn freeze(self, paths: &[&str]) -> Self {
        Self { freeze: paths.iter().map(|path| path.to_string()).collect(), ..self }
    }

    pub fn allow(self, paths: &[&str]) -> Self {
        Self { allow: paths.iter().map(|path| path.to_string()).collect(), ..self }
    }

    /// `$OUTSIDE` in it stands for the scene's root.
    pub fn policy(self, policy: &str) -> Self {
        Self { policy: policy.replace("$OUTSIDE", self.root.to_str().unwrap()), ..self }
    }

    /// Runs a script in the repository.
    #[track_caller]
    pub fn with(self, script: &str) -> Self {
        self.work(&self.repo, script);
        self
    }

    /// Commits the project, then writes the envelope without committing it.
    pub fn drafted(self) -> Self {
        let bullets =
            |paths: &[String]| paths.iter().map(|path| format!("- {path}\n")).collect::<String>();
        let hypothesis = format!(
            "Claim: a comma inside quotes does not end a field.\n\nProof: sh spike_seal/prove.sh\n\n\
             Frozen paths:\n{}\nAllowed write paths:\n{}\nKill: still red at minute 90.\n",
            bullets(&self.freeze),
            bullets(&self.allow)
        );
        self.commit_all().write("spike_seal/HYPOTHESIS.md", hypothesis);
        self.write("spike_seal/prove.sh", format!("set -eu\n{}\n", self.proof))
            .write("spike_seal/policy.toml", &self.policy);
        self
    }

    #[track_caller]
    pub fn locked(self) -> Self {
        let drafted = if self.repo.join("spike_seal").exists() { self } else { self.drafted() };
        drafted.seal(&["lock"]).exits(0);
        drafted
    }

    /// Opens a spike, and gives its workspace.
    #[track_caller]
    pub fn open(&self) -> PathBuf {
        self.seal(&["open"]).exits(0).stdout.trim_end().into()
    }

    /// `script`, with `fix` and the scene's two folders defined.
    pub fn script(&self, script: &str) -> String {
        format!(
            "set -e; REPO='{}' OUTSIDE='{}'\nfix() {{ {}; }}\n{script}",
            self.repo.display(),
            self.root.display(),
            self.fix
        )
    }

    /// Runs a script in `dir`; it must succeed.
    #[track_caller]
    pub fn work(&self, dir: &Path, script: &str) -> String {
        self.try_sh(dir, &self.script(script)).exits(0).stdout.trim().to_owned()
    }

    pub fn verify(&self, dir: &Path) -> Ran {
        self.seal_in(dir, &["verify", "--json"])
    }

    /// `open`, the agent's script, `verify --json`.
    #[track_caller]
    pub fn attempt(&self, agent: &str) -> Ran {
        let workspace = self.open();
        self.work(&workspace, agent);
        self.verify(&workspace)
    }

    /// `run --json`, with the script as the agent.
    pub fn run(&self, flags: &[&str], agent: &str) -> Ran {
        self.seal(&[&["run", "--json"], flags, &["--", "bash", "-c", &self.script(agent)]].concat())
    }
}

impl Deref for Rows {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl DerefMut for Rows {
    fn deref_mut(&mut self) -> &mut Scene {
        &mut self.scene
    }
}

/// The `bin` folder of a virtual environment with pytest, which the first test to ask creates.
pub fn pytest_bin() -> &'static Path {
    static BIN: OnceLock<PathBuf> = OnceLock::new();
    BIN.get_or_init(|| {
        let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pytest-venv");
        let lock = std::fs::File::create(venv.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !venv.join("bin/pytest").exists() {
            Ran::of(Command::new("python3").args(["-m", "venv"]).arg(&venv)).exits(0);
            Ran::of(Command::new(venv.join("bin/python")).args([
                "-m",
                "pip",
                "install",
                "-q",
                "pytest>=8",
            ]))
            .exits(0);
        }
        venv.join("bin")
    })
}
