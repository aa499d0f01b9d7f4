//! A series that is being run.

use std::ffi::OsString;
use std::path::PathBuf;

use super::draft;
use super::journal::{Inputs, Journal};
use super::options::SeriesOptions;
use super::plan::{Checkpoint, Plan};
use crate::agent::RunOptionsAddenda;
use crate::envelope::PolicyAddenda;
use crate::store::Project;
use crate::{Digest, Progress};

/// All that the steps of one run share.
pub(super) struct Series<'a> {
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub addenda: PolicyAddenda,
    pub options: &'a SeriesOptions,
    pub for_run: RunOptionsAddenda,
    pub progress: &'a dyn Progress,
    pub journal: Journal,
    /// The series' own files, which the agent must not be able to read.
    pub sentinels: Vec<PathBuf>,
    /// The variables that are kept from the agent.
    pub withheld: Vec<OsString>,
}

impl Series<'_> {
    /// Takes digests of what a checkpoint would be run with now.
    pub fn inputs(&self, checkpoint: &Checkpoint) -> Inputs {
        let mut words: Vec<&[u8]> =
            self.options.command.iter().map(|word| word.as_encoded_bytes()).collect();
        words.extend(self.for_run.network.map(|mode| mode.typed().as_bytes()));
        let metric = self.plan.metric.as_deref().unwrap_or_default();
        let policy = draft::policy_text(&self.plan.policy, &self.addenda);
        Inputs {
            checkpoint: checkpoint.fingerprint(),
            terms: self.plan.fingerprint(),
            policy: Digest::of(format!("{policy}\0{metric}")),
            agent: Digest::of(words.join(&0)),
        }
    }
}
