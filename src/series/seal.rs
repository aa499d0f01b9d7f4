//! Sealing one checkpoint on top of the series' branch, with no checkout involved.

use std::sync::Mutex;
use std::time::Duration;

use super::draft;
use super::journal::Turn;
use super::plan::Checkpoint;
use super::state::Series;
use crate::envelope::{Exam, SealedTree};
use crate::format::{Moment, Version};
use crate::git::{Filters, Id};
use crate::judge::{self, SealOptions, SealedDraft};
use crate::rules::series::ran_new_test;
use crate::sandbox::Sandbox;
use crate::store::fresh_id;
use crate::{Error, Progress, RepoPath, Result, files, text};

/// How much of the output of a checkpoint's first runs is kept.
const KEPT_OUTPUT: usize = 64 << 10;

impl Series<'_> {
    /// Plans the sandbox for the agent's code in a seal's proof or the metric.
    pub(super) fn sandbox(&self, exam: &Exam) -> Result<Sandbox> {
        let sandbox = self.project.sandbox(exam, &self.options.given, &self.project.repo.root)?;
        Ok(sandbox.narrowed(self.for_run.network.unwrap_or_default()))
    }

    /// Lists the tests of the checkpoints that were carried forward.
    pub(super) fn earlier_tests(&self) -> Vec<RepoPath> {
        self.journal.carried().map(|row| row.turn.test.clone()).collect()
    }

    /// How many tests pass on the branch, if that is known.
    pub(super) fn passing(&self) -> Option<u64> {
        self.journal.carried().next_back()?.passing
    }

    /// Commits the seal. The branch does not move until the checkpoint has passed.
    pub(super) fn seal(&self, checkpoint: &Checkpoint, attempts: u32) -> Result<Turn> {
        let (repo, store, plan) = (&self.project.repo, &self.project.store, self.plan);
        let (tip, folder, started_at) = (self.journal.tip(), &self.options.envelope, Moment::now());
        let objects = store.objects(tip)?;
        if objects.is_fragmented()? {
            store.compact(&objects)?;
        }
        let _writing = store.writing_objects()?;
        objects.import(repo, tip)?;
        let whole = SealedTree { objects: &objects, id: objects.tree_of(tip)? };
        let earlier = self.earlier_tests();
        let source = draft::without_secrets(
            plan,
            &self.sentinels,
            whole,
            &earlier,
            &repo.root,
            self.progress,
        )?;
        let source = SealedTree { objects: &objects, id: source };
        let draft = draft::draft((plan, &self.addenda), checkpoint, source, &earlier, folder)?;
        let sealed =
            self.seal_draft(SealedTree { objects: &objects, id: draft.tree }, tip, checkpoint)?;
        let results = sealed.baseline.base.proof.results.as_ref();
        if results.is_some_and(|results| !ran_new_test(results, &draft.test, self.passing())) {
            let problem = format!("the proof ran no test of {}", draft.test);
            return Err(Error::at(&plan.name, checkpoint.line, problem).hint(
                "have the proof run that whole folder, and name the test as its runner expects",
            ));
        }
        let new = objects.objects_of(sealed.tree, Some(whole.id))?;
        objects.export(&new, &repo.common_dir.join("objects"))?;
        // The last line makes this seal, and so its verdict, differ from that of any other attempt.
        let message = format!(
            "seal: {}\n\nSpike-Checkpoint: {} {}\n",
            text::escape(&checkpoint.title()),
            checkpoint.number,
            fresh_id()
        );
        Ok(Turn {
            schema: Version,
            number: checkpoint.number,
            task: checkpoint.title(),
            test: draft.test,
            seal: repo.commit_tree(sealed.tree, &[tip], &message)?,
            envelope: folder.clone(),
            attempts,
            started_at,
            inputs: self.inputs(checkpoint),
        })
    }

    /// Seals the tree as red, or as green if it is.
    fn seal_draft(
        &self,
        tree: SealedTree<'_>,
        head: Id,
        checkpoint: &Checkpoint,
    ) -> Result<SealedDraft> {
        let exam = Exam::read(tree, &self.options.envelope)?;
        let filters = &Filters::capture(&self.project.repo, tree.objects, tree.id)?;
        let sandbox = self.sandbox(&exam)?;
        let buffer = BufferedOutput { output: Mutex::default(), progress: self.progress };
        let (sandbox, passed_before) = (Some(&sandbox), self.passing());
        let options =
            SealOptions { head, expect: None, filters, sandbox, passed_before, solution: None };
        let sealed = judge::seal_tree(self.project, tree, &exam, options, &buffer);
        let log = self.journal.file(checkpoint.number, "seal.log");
        files::write(&log, buffer.output.into_inner().unwrap_or_default())?;
        sealed.inspect_err(|_| self.progress.output(&files::tail(&log, 4000).unwrap_or_default()))
    }
}

/// Buffers the output of the sealed tree's runs, which matters only if sealing is refused.
struct BufferedOutput<'a> {
    output: Mutex<Vec<u8>>,
    progress: &'a dyn Progress,
}

impl Progress for BufferedOutput<'_> {
    fn warn(&self, what: &str) {
        self.progress.warn(what);
    }

    fn step(&self, what: &str) {
        self.output(format!("--- {what} ---\n").as_bytes());
    }

    fn output(&self, bytes: &[u8]) {
        if let Ok(mut output) = self.output.lock() {
            output.extend_from_slice(bytes);
            let excess = output.len().saturating_sub(KEPT_OUTPUT);
            output.drain(..excess);
        }
    }

    fn running(&self, elapsed: Duration, left: Option<Duration>) {
        self.progress.running(elapsed, left);
    }

    fn ended(&self) {
        self.progress.ended();
    }
}
