//! What a series has done so far. Each file appears whole, and a checkpoint's file finishes it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::files::{self, Lock};
use crate::format::{Moment, Version};
use crate::git::Id;
use crate::process::interrupt;
use crate::rules::{Ruling, Verdict};
use crate::store::Store;
use crate::{Digest, Error, RepoPath, Result};

/// The children of a killed run hold its lock for a moment longer.
const LOCK_WAIT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub schema: Version<1>,
    pub file: PathBuf,
    pub branch: String,
    /// The commit that the series started from.
    pub base: Id,
    pub started_at: Moment,
}

/// A checkpoint that has been sealed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub schema: Version<1>,
    pub number: usize,
    pub task: String,
    /// Where its test was sealed.
    pub test: RepoPath,
    pub seal: Id,
    pub envelope: RepoPath,
    /// How many turns the agent has had: more than one after a crash or a retry.
    pub attempts: u32,
    pub started_at: Moment,
    pub inputs: Inputs,
}

/// Digests of what a checkpoint was run with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// Its task and test.
    pub checkpoint: Digest,
    /// The proof and the lists of paths.
    pub terms: Digest,
    /// The policy and the metric.
    pub policy: Digest,
    /// The command, which may hold a secret and so is not kept itself.
    pub agent: Digest,
}

/// A finished checkpoint.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub turn: Turn,
    /// `None` if it was green from the start.
    pub verdict: Option<Verdict>,
    /// Where the branch is after it.
    pub tip: Id,
    pub seconds: f64,
    /// How many tests pass at `tip`, if the proof reports them.
    pub passing: Option<u64>,
    /// `None` where no test report could tell.
    pub regressions: Option<u64>,
    pub metric: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    AlreadyPassing,
    Fail,
    NoChange,
}

impl Outcome {
    /// Whether the source and the test go on to the next checkpoint.
    pub fn is_carried(self) -> bool {
        matches!(self, Self::Pass | Self::AlreadyPassing)
    }
}

/// As in JSON.
impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Row {
    pub fn outcome(&self) -> Outcome {
        match self.verdict.as_ref().map(|verdict| verdict.verdict) {
            None => Outcome::AlreadyPassing,
            Some(Ruling::Pass) => Outcome::Pass,
            Some(Ruling::Fail) => Outcome::Fail,
            Some(Ruling::NoChange) => Outcome::NoChange,
        }
    }

    /// Lines added and deleted.
    pub fn lines(&self) -> (u64, u64) {
        let changes = self.verdict.iter().flat_map(|verdict| &verdict.changes);
        changes.fold((0, 0), |sum, change| (sum.0 + change.added, sum.1 + change.deleted))
    }

    /// A verdict of no change has no finding to explain it, and here it is a failure.
    pub fn why_no_change(&self) -> Option<String> {
        let verdict = self.verdict.as_ref().filter(|given| given.verdict == Ruling::NoChange)?;
        Some(match verdict.agent.as_ref()? {
            agent if agent.stopped => "the agent was stopped, and had changed nothing".to_owned(),
            agent => format!("the agent exited {}, and changed nothing", agent.exit_code),
        })
    }

    pub fn agent_seconds(&self) -> Option<f64> {
        Some(self.verdict.as_ref()?.agent.as_ref()?.seconds)
    }
}

/// The runs of one series file, for the holder alone.
pub struct Shelf {
    dir: PathBuf,
    _lock: Lock,
}

impl Shelf {
    /// Each named branch has a shelf of its own, so that several agents can run side by side.
    pub fn take(store: &Store, plan: &Plan, branch: Option<&str>) -> Result<Self> {
        let key = [plan.file.as_os_str().as_encoded_bytes(), branch.unwrap_or("").as_bytes()];
        let dir = store.dir().join("series").join(Digest::of(key.join(&0)).short());
        let give_up = Instant::now() + LOCK_WAIT;
        loop {
            if let Some(lock) = Lock::if_free(&dir.join("lock"))? {
                return Ok(Self { dir, _lock: lock });
            }
            if Instant::now() > give_up {
                return Err(Error::new(format!("{} is already being run", plan.name))
                    .hint("wait for that run, or give this one a --branch of its own"));
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        (1..).map(|number: u64| self.dir.join(number.to_string()))
    }

    pub fn latest(&self) -> Result<Option<Journal>> {
        let begun = self.folders().take_while(|dir| dir.join(HEADER).exists());
        begun.last().map(|dir| Journal::open(&dir)).transpose()
    }

    /// Begins a run beside the earlier ones, which are kept.
    pub fn begin(&self, header: Header) -> Result<Journal> {
        let dir = self.folders().find(|dir| !dir.join(HEADER).exists()).unwrap_or_default();
        files::remove(&dir)?;
        files::write_json(&dir.join(HEADER), &header)?;
        Ok(Journal { dir, header, rows: Vec::new(), pending: None })
    }
}

const HEADER: &str = "series.json";
const PENDING: &str = "pending.json";

pub struct Journal {
    pub dir: PathBuf,
    pub header: Header,
    pub rows: Vec<Row>,
    /// The checkpoint whose spike may still be open.
    pub pending: Option<Turn>,
}

impl Journal {
    pub fn open(dir: &Path) -> Result<Self> {
        let damaged = |error: Error| error.hint("restore it, or begin again with --restart");
        let pending = Some(dir.join(PENDING)).filter(|file| file.exists());
        let mut journal = Self {
            dir: dir.to_owned(),
            header: files::read_json(&dir.join(HEADER)).map_err(damaged)?,
            rows: Vec::new(),
            pending: pending.map(|file| files::read_json(&file)).transpose().map_err(damaged)?,
        };
        let files =
            (1..).map(|number| journal.file(number, "json")).take_while(|file| file.exists());
        journal.rows =
            files.map(|file| files::read_json(&file).map_err(damaged)).collect::<Result<_>>()?;
        Ok(journal)
    }

    /// One of a checkpoint's files, by its extension.
    pub fn file(&self, number: usize, kind: &str) -> PathBuf {
        self.dir.join("checkpoints").join(format!("{number:04}.{kind}"))
    }

    /// The rows whose source and tests went forward.
    pub fn carried(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.iter().filter(|row| row.outcome().is_carried())
    }

    /// Where the branch belongs.
    pub fn tip(&self) -> Id {
        self.rows.last().map_or(self.header.base, |row| row.tip)
    }

    pub fn set_pending(&mut self, turn: Option<Turn>) -> Result<()> {
        let file = self.dir.join(PENDING);
        turn.as_ref()
            .map_or_else(|| files::remove(&file), |turn| files::write_json(&file, turn))?;
        self.pending = turn;
        Ok(())
    }

    /// Finishes the next checkpoint, or replaces the last with its retry.
    pub fn finish(&mut self, row: Row) -> Result<()> {
        files::write_json(&self.file(row.turn.number, "json"), &row)?;
        self.rows.truncate(row.turn.number - 1);
        self.rows.push(row);
        Ok(())
    }

    /// Refuses a plan that no longer says what the first `kept` checkpoints were judged by.
    pub fn require_same(&self, plan: &Plan, kept: usize) -> Result<()> {
        for row @ Row { turn, .. } in &self.rows[..kept] {
            let finished = format!("checkpoint {} has finished", turn.number);
            let error = match plan.checkpoints.get(turn.number - 1) {
                None => Error::new(format!("{}: {finished}, and is no longer listed", plan.name)),
                Some(now) if now.fingerprint() != turn.inputs.checkpoint => Error::at(
                    &plan.name,
                    now.line,
                    format!("{finished}, and its task or test has changed"),
                ),
                Some(_) if plan.fingerprint() != turn.inputs.terms => Error::new(format!(
                    "{}: {finished}, and the proof or a path at the top has changed",
                    plan.name
                )),
                Some(_) => continue,
            };
            let can_retry = turn.number == self.rows.len() && !row.outcome().is_carried();
            let or = if can_retry { ", or run it as it now is with --retry" } else { "" };
            return Err(error.hint(format!("undo that edit, or begin again with --restart{or}")));
        }
        Ok(())
    }
}
