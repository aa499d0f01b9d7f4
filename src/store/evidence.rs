//! Evidence: one folder for each verdict, which appears whole or not at all.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Store, fresh_id};
use crate::error::Context;
use crate::rules::note::Note;
use crate::rules::{FullVerdict, Verdict};
use crate::{Error, Result, files, text};

pub const PROOF_LOG: &str = "proof.log";
pub const AGENT_LOG: &str = "agent.log";
pub const VERDICT: &str = "verdict.json";
pub const ATTESTATION: &str = "attestation.json";

/// An evidence folder that is still being written. Dropping it removes it.
pub struct Draft(tempfile::TempDir);

impl Draft {
    pub fn dir(&self) -> &Path {
        self.0.path()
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
        let draft = Draft(
            tempfile::Builder::new().prefix("").tempdir_in(&drafts).cannot("write to", &drafts)?,
        );
        files::write(&draft.proof_log(), "").map(|()| draft)
    }

    /// Removes the drafts of commands that were killed more than a week ago.
    pub fn sweep_drafts(&self) -> Result<()> {
        let stale = |draft: &PathBuf| {
            files::age(&draft.join(PROOF_LOG))
                .is_some_and(|age| age > Duration::from_secs(7 * 24 * 3600))
        };
        files::list(&self.dir.join("drafts"))?
            .into_iter()
            .filter(stale)
            .try_for_each(|draft| files::remove(&draft))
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
        files::write(&draft.dir().join("note.txt"), Note::of(verdict).to_string())?;
        files::write_json(&draft.dir().join(VERDICT), &full)?;
        files::make_dir(&self.evidence())?;
        fs::rename(draft.dir(), &full.evidence_dir).cannot("write", &full.evidence_dir)?;
        Ok(full)
    }

    /// The verdicts whose id starts with `prefix`, oldest first.
    pub fn verdicts(&self, prefix: &str) -> Result<Vec<Verdict>> {
        Ok(self.full_verdicts(prefix)?.into_iter().map(|full| full.base).collect())
    }

    /// The same, with the fields that later releases added.
    pub(crate) fn full_verdicts(&self, prefix: &str) -> Result<Vec<FullVerdict>> {
        let wanted = |dir: &PathBuf| {
            dir.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        let read = |dir: PathBuf| {
            let damaged =
                |error: Error| error.hint("restore that evidence folder, or move it away");
            let mut full: FullVerdict = files::read_json(&dir.join(VERDICT)).map_err(damaged)?;
            full.base.evidence_dir = dir;
            Ok(full)
        };
        let mut verdicts: Vec<FullVerdict> = files::list(&self.evidence())?
            .into_iter()
            .filter(wanted)
            .map(read)
            .collect::<Result<_>>()?;
        verdicts.sort_by_key(|verdict| verdict.judged_at);
        Ok(verdicts)
    }

    /// The verdict with this id, or the latest of the one spike whose id starts so.
    pub(crate) fn find_verdict(&self, id: &str) -> Result<FullVerdict> {
        let mut found = self.full_verdicts(id)?;
        if let Some(exact) = found.iter().position(|verdict| verdict.id == id) {
            return Ok(found.swap_remove(exact));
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
