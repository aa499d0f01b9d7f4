//! What a series has done so far. Each file is written atomically, and a checkpoint has finished
//! once its file exists.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::error::Context;
use crate::files::{self, Lock};
use crate::format::{self, Moment, Version};
use crate::git::Id;
use crate::process::interrupt;
use crate::rules::series::{CheckpointOutcome, NoChangeFinding};
use crate::rules::{Verdict, VerdictAddenda};
use crate::store::Store;
use crate::{Digest, Error, RepoPath, Result};

/// How long to wait for the lock, which the children of a killed run hold for a moment longer.
const LOCK_WAIT: Duration = Duration::from_secs(3);

/// Where and when a run began.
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

/// The newer fields of a [`Row`]'s verdict, in the shape of a checkpoint's file.
#[derive(Default, Serialize, Deserialize)]
struct RowAddenda {
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<VerdictAddenda>,
}

impl Row {
    pub fn outcome(&self) -> CheckpointOutcome {
        CheckpointOutcome::of(self.verdict.as_ref().map(|verdict| verdict.verdict))
    }

    /// Counts the lines added and deleted.
    pub fn lines(&self) -> (u64, u64) {
        let changes = self.verdict.iter().flat_map(|verdict| &verdict.changes);
        changes.fold((0, 0), |sum, change| (sum.0 + change.added, sum.1 + change.deleted))
    }

    /// Says how the agent ended, if it changed nothing.
    pub fn why_no_change(&self) -> Option<String> {
        NoChangeFinding::of(self.verdict.as_ref()?).map(|finding| finding.message)
    }

    pub fn agent_seconds(&self) -> Option<f64> {
        Some(self.verdict.as_ref()?.agent.as_ref()?.seconds)
    }
}

/// The folder with every run of one series file, locked against other runs.
pub struct RunsFolder {
    dir: PathBuf,
    _lock: Lock,
}

impl RunsFolder {
    /// Locks the folder. Each named branch has its own, so that several agents can run side by side.
    pub fn lock(store: &Store, plan: &Plan, branch: Option<&str>) -> Result<Self> {
        let key = [plan.file.as_os_str().as_encoded_bytes(), branch.unwrap_or("").as_bytes()];
        let dir = store.dir().join("series").join(Digest::of(key.join(&0)).short());
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            if let Some(lock) = Lock::if_free(&dir.join("lock"))? {
                return Ok(Self { dir, _lock: lock });
            }
            if Instant::now() > deadline {
                return Err(Error::new(format!("{} is already being run", plan.name))
                    .hint("wait for that run, or give this one a --branch of its own"));
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn run_dir(&self, number: usize) -> PathBuf {
        self.dir.join(number.to_string())
    }

    fn runs(&self) -> Result<usize> {
        count_numbered(|number| self.run_dir(number).join(HEADER))
    }

    /// Opens the journal of the latest run, if there has been one.
    pub fn latest(&self) -> Result<Option<Journal>> {
        let runs = self.runs()?;
        (runs > 0).then(|| Journal::open(&self.run_dir(runs))).transpose()
    }

    /// Begins a run beside the earlier ones, which are kept.
    pub fn begin(&self, header: Header) -> Result<Journal> {
        let dir = self.run_dir(self.runs()? + 1);
        files::remove(&dir)?;
        files::keep_json(&dir.join(HEADER), &header)?;
        Ok(Journal { dir, header, rows: Vec::new(), pending: None })
    }
}

const HEADER: &str = "series.json";
const PENDING: &str = "pending.json";

fn exists(file: &Path) -> Result<bool> {
    file.try_exists().cannot("read", file)
}

/// Counts the files that are numbered from 1 with no gap.
fn count_numbered(file: impl Fn(usize) -> PathBuf) -> Result<usize> {
    let mut count = 0;
    while exists(&file(count + 1))? {
        count += 1;
    }
    Ok(count)
}

/// One run of a series, as its folder records it.
pub struct Journal {
    pub dir: PathBuf,
    pub header: Header,
    pub rows: Vec<Row>,
    /// The checkpoint whose spike may still be open.
    pub pending: Option<Turn>,
}

impl Journal {
    /// Reads the journal in `dir`.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::read(dir).map_err(|error| error.hint("restore it, or begin again with --restart"))
    }

    fn read(dir: &Path) -> Result<Self> {
        let misnumbered = |file: &Path, turn: &Turn| {
            Error::new(format!("{} cannot be about checkpoint {}", file.display(), turn.number))
        };
        let header = files::read_json(&dir.join(HEADER))?;
        let mut journal = Self { dir: dir.to_owned(), header, rows: Vec::new(), pending: None };
        for number in 1..=count_numbered(|number| journal.file(number, "json"))? {
            let file = journal.file(number, "json");
            match files::read_json::<Row>(&file)? {
                row if row.turn.number == number => journal.rows.push(row),
                row => return Err(misnumbered(&file, &row.turn)),
            }
        }
        let (file, finished) = (dir.join(PENDING), journal.rows.len());
        if exists(&file)? {
            // It is the next checkpoint, or the last one again.
            match files::read_json::<Turn>(&file)? {
                turn if (finished.max(1)..=finished + 1).contains(&turn.number) => {
                    journal.pending = Some(turn);
                }
                turn => return Err(misnumbered(&file, &turn)),
            }
        }
        Ok(journal)
    }

    /// Reads the newer fields of a row's verdict, which only its file holds.
    pub(super) fn addenda(&self, row: &Row) -> Result<VerdictAddenda> {
        let file = self.file(row.turn.number, "json");
        let added = if exists(&file)? { files::read_json(&file)? } else { RowAddenda::default() };
        Ok(added.verdict.unwrap_or_default())
    }

    /// Names one of a checkpoint's files, by its extension.
    pub fn file(&self, number: usize, kind: &str) -> PathBuf {
        self.dir.join("checkpoints").join(format!("{number:04}.{kind}"))
    }

    /// The rows whose source and tests went forward.
    pub fn carried(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.iter().filter(|row| row.outcome().is_carried())
    }

    /// Gives the commit that the branch should be at.
    pub fn tip(&self) -> Id {
        self.rows.last().map_or(self.header.base, |row| row.tip)
    }

    pub fn set_pending(&mut self, turn: Option<Turn>) -> Result<()> {
        let file = self.dir.join(PENDING);
        turn.as_ref().map_or_else(|| files::remove(&file), |turn| files::keep_json(&file, turn))?;
        self.pending = turn;
        Ok(())
    }

    /// Records the next checkpoint as finished, or replaces the last with its retry.
    pub(crate) fn record(&mut self, row: Row, addenda: Option<VerdictAddenda>) -> Result<()> {
        let file = self.file(row.turn.number, "json");
        let json = format::merged(&row, &RowAddenda { verdict: addenda }).cannot("write", &file)?;
        files::keep_json(&file, &json)?;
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
