//! Evidence: one folder for each verdict, which appears whole or not at all.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Store, fresh_id};
use crate::error::Context;
use crate::rules::note::note_of;
use crate::rules::{FullVerdict, Verdict};
use crate::{Error, Result, files, text};

pub const PROOF_LOG: &str = "proof.log";
pub const AGENT_LOG: &str = "agent.log";
pub const VERDICT: &str = "verdict.json";
pub const ATTESTATION: &str = "attestation.json";

/// The lock in a draft that must not outlast its command.
const HELD: &str = "held.lock";

/// An evidence folder that is still being written. Dropping it removes it.
pub struct Draft {
    folder: tempfile::TempDir,
    /// What else must be on disk before the verdict counts as kept.
    pub(crate) relies_on: Vec<PathBuf>,
}

/// An evidence folder whose verdict cannot be read.
pub(crate) struct Unreadable {
    pub id: String,
    pub error: Error,
}

impl Unreadable {
    /// Whether it was given on the same spike as `verdict`, and later.
    pub fn is_after(&self, verdict: &Verdict) -> bool {
        let [ours, theirs] = [&self.id, &verdict.id].map(|id| {
            id.split_once('-')
                .and_then(|(spike, number)| Some((spike, number.parse::<u64>().ok()?)))
        });
        ours.zip(theirs).is_some_and(|(ours, theirs)| ours.0 == theirs.0 && ours.1 > theirs.1)
    }
}

impl Draft {
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn proof_log(&self) -> PathBuf {
        self.dir().join(PROOF_LOG)
    }
}

impl Store {
    fn evidence(&self) -> PathBuf {
        self.dir.join("evidence")
    }

    /// A new evidence folder, with an empty `proof.log`.
    pub fn draft(&self) -> Result<Draft> {
        let drafts = self.dir.join("drafts");
        files::make_dir(&drafts)?;
        let folder = tempfile::Builder::new().prefix("").tempdir_in(&drafts);
        let draft = Draft { folder: folder.cannot("write to", &drafts)?, relies_on: Vec::new() };
        files::write(&draft.proof_log(), "").map(|()| draft)
    }

    /// A folder for what must not outlast the command. The lock tells a sweep that it is in use.
    pub(crate) fn passing_draft(&self) -> Result<(Draft, files::Lock)> {
        let draft = self.draft()?;
        let lock = files::Lock::exclusive(&draft.dir().join("new.lock"))?;
        let held = draft.dir().join(HELD);
        std::fs::rename(draft.dir().join("new.lock"), &held).cannot("write", &held)?;
        Ok((draft, lock))
    }

    /// Removes the drafts of commands that were killed: passing ones at once, and others after a week.
    pub fn sweep_drafts(&self) -> Result<()> {
        self.stale_drafts()?.iter().try_for_each(|draft| files::remove(draft))
    }

    pub(super) fn stale_drafts(&self) -> Result<Vec<PathBuf>> {
        let stale = |draft: &PathBuf| {
            let held = std::fs::File::open(draft.join(HELD));
            held.is_ok_and(|file| file.try_lock().is_ok())
                || files::age(&draft.join(PROOF_LOG))
                    .is_some_and(|age| age > Duration::from_secs(7 * 24 * 3600))
        };
        Ok(files::list(&self.dir.join("drafts"))?.into_iter().filter(stale).collect())
    }

    /// Numbers the verdict, and files it with the logs in `draft`.
    pub(crate) fn file_verdict(&self, draft: Draft, mut full: FullVerdict) -> Result<FullVerdict> {
        let verdict = &mut full.base;
        let tally = self.seal_dir(verdict.seal.commit).join("verdicts");
        files::make_dir(&tally)?;
        let prefix = verdict.spike.clone().unwrap_or_else(fresh_id);
        verdict.earlier_verdicts = files::list(&tally)?.len();
        for number in 1.. {
            verdict.id = format!("{prefix}-{number}");
            match File::create_new(tally.join(&verdict.id)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                claimed => _ = claimed.cannot("write to", &tally)?,
            }
            break;
        }
        verdict.evidence_dir = self.evidence().join(&verdict.id);
        let exit = verdict.proof.as_ref().map_or(verdict.exit_code.into(), |proof| proof.exit_code);
        files::write(&draft.dir().join("exit"), format!("{exit}\n"))?;
        files::write(&draft.dir().join("note.txt"), note_of(&full))?;
        files::write_json(&draft.dir().join(VERDICT), &full)?;
        files::make_dir(&self.evidence())?;
        let folders = vec![draft.dir().to_owned(), tally];
        files::sync(&[files::list(draft.dir())?, folders, draft.relies_on.clone()].concat())?;
        fs::rename(draft.dir(), &full.evidence_dir).cannot("write", &full.evidence_dir)?;
        files::sync(&[self.evidence(), self.dir.clone()]).map(|()| full)
    }

    /// The readable verdicts whose id starts with `prefix`, oldest first.
    pub fn verdicts(&self, prefix: &str) -> Result<Vec<Verdict>> {
        Ok(self.full_verdicts(prefix)?.into_iter().map(|full| full.base).collect())
    }

    /// The same, with the fields that later releases added.
    pub(crate) fn full_verdicts(&self, prefix: &str) -> Result<Vec<FullVerdict>> {
        Ok(self.read_verdicts(prefix)?.0)
    }

    /// The same, and those that cannot be read.
    pub(crate) fn read_verdicts(
        &self,
        prefix: &str,
    ) -> Result<(Vec<FullVerdict>, Vec<Unreadable>)> {
        let (mut verdicts, mut unreadable) = (Vec::new(), Vec::new());
        for dir in files::list(&self.evidence())? {
            let id = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
            match id
                .starts_with(prefix)
                .then(|| files::read_json::<FullVerdict>(&dir.join(VERDICT)))
            {
                Some(Ok(mut full)) => {
                    full.base.evidence_dir = dir;
                    verdicts.push(full);
                }
                Some(Err(error)) => {
                    let hint = "`spike-seal verify` gives an open spike a new verdict, and `spike-seal log` lists the others";
                    let error = error.during(format_args!("the verdict {id} is lost")).hint(hint);
                    unreadable.push(Unreadable { id, error });
                }
                None => {}
            }
        }
        verdicts.sort_by_key(|verdict| verdict.judged_at);
        Ok((verdicts, unreadable))
    }

    /// The verdict with this id, or the latest of the one spike whose id starts so.
    pub(crate) fn find_verdict(&self, id: &str) -> Result<FullVerdict> {
        let (mut found, unreadable) = self.read_verdicts(id)?;
        if let Some(exact) = found.iter().position(|verdict| verdict.id == id) {
            return Ok(found.swap_remove(exact));
        }
        let is_meant = |lost: &Unreadable| {
            lost.id == id || found.last().is_none_or(|last| lost.is_after(last))
        };
        if let Some(lost) = unreadable.into_iter().find(is_meant) {
            return Err(lost.error);
        }
        let spikes: std::collections::BTreeSet<&str> =
            found.iter().filter_map(|verdict| verdict.id.split('-').next()).collect();
        if spikes.len() > 1 {
            return Err(Error::new(format!("`{id}` could be any of {}", text::some_of(spikes, 8)))
                .hint("give more of the id"));
        }
        found.pop().ok_or_else(|| {
            Error::new(format!("no verdict has the id `{id}`")).hint("`spike-seal log` lists them")
        })
    }
}
