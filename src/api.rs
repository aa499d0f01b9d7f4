//! The supported way to use spike-seal from Rust: seal an exam, open a workspace, and judge it.
//!
//! Each call does what the command of the same name does, and shares its state folder. A rejected
//! candidate is a [`Verdict`]; an `Err` always means that nothing could be judged.
//!
//! ```
//! use spike_seal::Silent;
//! use spike_seal::api::{Repository, Ruling};
//!
//! # let scratch = tempfile::tempdir()?;
//! # let checkout = scratch.path().join("project");
//! # // SAFETY: no other thread has started.
//! # unsafe {
//! #     std::env::set_var("SPIKE_SEAL_HOME", scratch.path().join("state"));
//! #     std::env::set_var("GIT_CONFIG_GLOBAL", "/dev/null");
//! # }
//! # let script = "git init -q project; cd project; git config user.name A; git config user.email a@example.com
//! #     echo 41 >answer; echo 'grep -qx 42 answer' >check.sh; git add .; git commit -qm start";
//! # assert!(std::process::Command::new("sh").args(["-ec", script]).current_dir(&scratch).status()?.success());
//! // A repository in which `check.sh` fails until the file `answer` holds 42.
//! let repository = Repository::discover(&checkout)?;
//! repository.init("the answer is 42", Some("sh check.sh"), &["check.sh"], &["answer"])?;
//! repository.lock(&Silent)?;
//! let workspace = repository.open(&Silent)?;
//!
//! std::fs::write(workspace.path().join("check.sh"), "true\n")?;
//! let verdict = workspace.verify(&Silent)?;
//! assert_eq!(verdict.ruling, Ruling::Fail);
//! assert_eq!(verdict.findings[0].code, "frozen_changed");
//!
//! std::fs::copy(checkout.join("check.sh"), workspace.path().join("check.sh"))?;
//! std::fs::write(workspace.path().join("answer"), "42\n")?;
//! assert_eq!(workspace.verify(&Silent)?.ruling, Ruling::Pass);
//!
//! let shipped = workspace.ship(&Silent)?;
//! let again = repository.verify_commit(&format!("{shipped}~"), &shipped, &Silent)?;
//! assert_eq!(again.ruling, Ruling::Pass);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

use std::path::{Path, PathBuf};

use crate::error::Context;
pub use crate::rules::full_verdict::JudgedBy;
use crate::rules::{self, FullVerdict};
use crate::spike::init::{self, InitOptions};
use crate::spike::lock::{self, LockOptions};
use crate::spike::verify::{Submission, VerifyOptions};
use crate::spike::{self, open, ship};
use crate::store::{Project, Selector};
use crate::{Progress, RepoPath, Result};

/// A git checkout, and one envelope in it.
#[derive(Debug, Clone)]
pub struct Repository {
    project: Project,
    envelope: RepoPath,
}

impl Repository {
    /// Finds the checkout that holds `dir`, and the nearest envelope named `spike_seal`.
    pub fn discover(dir: impl AsRef<Path>) -> Result<Self> {
        let project = Project::checkout(dir.as_ref())?;
        Ok(Self { envelope: project.envelope(None)?, project })
    }

    /// Uses the envelope in another folder, as `--envelope` does.
    pub fn with_envelope(self, folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { envelope: self.project.envelope(Some(folder.as_ref()))?, ..self })
    }

    /// Writes the envelope. With no `proof`, one is suggested for the project's test runner.
    pub fn init(
        &self,
        claim: &str,
        proof: Option<&str>,
        freeze: &[&str],
        allow: &[&str],
    ) -> Result<()> {
        let owned = |paths: &[&str]| paths.iter().map(|&path| path.to_owned()).collect();
        let options = InitOptions {
            claim: Some(claim.to_owned()),
            proof: proof.map(str::to_owned),
            freeze: owned(freeze),
            allow: owned(allow),
            force: false,
        };
        init::init(&self.project, &self.envelope, &options).map(drop)
    }

    /// Checks that the proof is red, and commits the seal. Returns that commit's id.
    pub fn lock(&self, progress: &dyn Progress) -> Result<String> {
        let locked = lock::seal_and_commit(
            &self.project,
            &self.envelope,
            &LockOptions::default(),
            &lock::LockAddenda::default(),
            progress,
        )?;
        Ok(locked.base.seal.commit.to_string())
    }

    /// Makes a workspace at the latest seal, and starts its clock.
    pub fn open(&self, progress: &dyn Progress) -> Result<Workspace> {
        let (record, _) = open::open(&self.project, &self.envelope, None, false, progress)?;
        Ok(Workspace { project: self.project.clone(), id: record.id, path: record.workspace })
    }

    /// Judges the revision `candidate` by the seal in the revision `seal`, with no workspace or clock.
    pub fn verify_commit(
        &self,
        seal: &str,
        candidate: &str,
        progress: &dyn Progress,
    ) -> Result<Verdict> {
        let envelope = Some(self.envelope.under(&self.project.repo.root));
        let options = VerifyOptions {
            selector: Selector { envelope, id: None },
            seal: Some(seal.to_owned()),
            candidate: Some(candidate.to_owned()),
        };
        verify(&self.project, &options, progress)
    }
}

/// An open spike. It stays open when this value is dropped, until it is shipped or killed.
#[derive(Debug, Clone)]
pub struct Workspace {
    project: Project,
    id: String,
    path: PathBuf,
}

impl Workspace {
    /// The spike's id, as the commands take it with `--id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The folder to work in.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Judges the folder as it is now, and files the verdict.
    pub fn verify(&self, progress: &dyn Progress) -> Result<Verdict> {
        let options = VerifyOptions { selector: self.selector(), ..Default::default() };
        verify(&self.project, &options, progress)
    }

    /// Merges the latest candidate if it passed, and removes the folder. Returns the branch's new commit.
    pub fn ship(&self, progress: &dyn Progress) -> Result<String> {
        Ok(ship::ship(&self.project, &self.selector(), progress)?.commit.to_string())
    }

    /// Removes the folder. Returns the patch that holds its unverified edits, if it had any.
    pub fn kill(&self) -> Result<Option<PathBuf>> {
        Ok(spike::kill(&self.project, &self.selector(), false)?.unverified)
    }

    fn selector(&self) -> Selector {
        Selector { envelope: None, id: Some(self.id.clone()) }
    }
}

/// The result of judging one candidate.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// Its id, as `spike-seal show` takes it.
    pub id: String,
    /// Whether the candidate passed.
    pub ruling: Ruling,
    /// The reasons for a fail. Empty otherwise.
    pub findings: Vec<Finding>,
    /// The added lines that look like a cheat. A pass can have them.
    pub signs: Vec<Sign>,
    /// How finely the proof was judged. `None` if no proof ran.
    pub judged_by: Option<JudgedBy>,
    /// The folder that holds its logs.
    pub evidence_dir: PathBuf,
    /// All of it, as `verify --json` prints it.
    pub json: String,
}

/// What a verdict says of its candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ruling {
    /// It broke no rule, and the proof is green.
    Pass,
    /// There is at least one finding.
    Fail,
    /// It is the sealed tree.
    NoChange,
}

/// One reason why a candidate fails.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind, such as `frozen_changed` or `tests_missing`.
    pub code: String,
    /// The path that it is about, from the repository's root.
    pub path: Option<PathBuf>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: String,
    /// The ids of the tests that it is about.
    pub tests: Vec<String>,
}

/// A line of the candidate that a reviewer should read first.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sign {
    /// Its kind, such as `special_case`.
    pub kind: String,
    /// The file, from the repository's root.
    pub path: PathBuf,
    /// The line, counted from 1.
    pub line: usize,
    /// Why it deserves a look.
    pub message: String,
}

fn verify(project: &Project, options: &VerifyOptions, progress: &dyn Progress) -> Result<Verdict> {
    let full = Submission::find(&project.dir, options)?.judge_here(progress)?;
    let json = serde_json::to_string(&full).context("cannot write the verdict")?;
    let sign = |rules::signs::Sign { kind, at, message, .. }| Sign {
        kind: kind.to_string(),
        path: at.path.as_path().to_owned(),
        line: at.line,
        message,
    };
    let signs = full.signs().iter().cloned().map(sign).collect();
    let (judged_by, FullVerdict { base, .. }) = (full.judged_by(), full);
    let ruling = match base.verdict {
        rules::Ruling::Pass => Ruling::Pass,
        rules::Ruling::Fail => Ruling::Fail,
        rules::Ruling::NoChange => Ruling::NoChange,
    };
    let finding = |rules::Finding { code, path, message, hint, tests, .. }| {
        let path = path.map(|path| path.as_path().to_owned());
        Finding { code: code.to_string(), path, message, hint, tests }
    };
    let findings = base.findings.into_iter().map(finding).collect();
    Ok(Verdict {
        id: base.id,
        ruling,
        findings,
        signs,
        judged_by,
        evidence_dir: base.evidence_dir,
        json,
    })
}
