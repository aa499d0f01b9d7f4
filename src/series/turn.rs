//! Runs one checkpoint, from its seal to its commit on the branch, and recovers one after a crash.

use std::fs::File;

use super::journal::{Row, Turn};
use super::metric::Metric;
use super::plan::Checkpoint;
use super::state::Series;
use crate::agent::RunOptions;
use crate::envelope::Expect;
use crate::error::Context;
use crate::format::{self, Moment};
use crate::git::Id;
use crate::process::interrupt;
use crate::rules::{Code, FullVerdict, Ruling, lock, series};
use crate::spike::verify::Submission;
use crate::spike::{self, run, ship};
use crate::store::{Ending, Project, Record, Sealed, Selector};
use crate::{Error, Progress, Result, files};

impl Series<'_> {
    /// Seals a checkpoint, runs the agent unless it is green already, and records the result.
    pub(super) fn take_turn(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let turn = self.seal(checkpoint, self.attempts_at(checkpoint.number)? + 1)?;
        let sealed = self.sealed(&turn)?;
        self.journal.set_pending(Some(turn.clone()))?;
        let baseline = sealed.valid()?.baseline();
        let verdict = if baseline.is_some_and(|baseline| baseline.expect == Expect::Green) {
            None
        } else {
            let options = RunOptions {
                command: self.options.command.clone(),
                blind: true,
                confinement: Some(self.options.given.clone()),
                sentinels: self.sentinels.clone(),
                brief: Some(checkpoint.task.clone()),
                withheld: self.withheld.clone(),
                confine_setup: true,
                ..Default::default()
            };
            let outcome = run::start(self.project, &sealed, &options, &self.for_run, self.progress);
            // The hint would be about a spike, and it is the series that must be taken up again.
            let resumable = |error: Error| match interrupt::requested() {
                true => error.hint("run the same command again to go on"),
                false => error,
            };
            Some(outcome.map_err(resumable)?.verdict)
        };
        let seconds = format::seconds(Moment::now().since(turn.started_at));
        self.finish(turn, &sealed, verdict, seconds)
    }

    /// Counts the agent's turns at a checkpoint. A run that died before the agent began is not one.
    fn attempts_at(&self, number: usize) -> Result<u32> {
        let Some(turn) = self.journal.pending.as_ref().filter(|turn| turn.number == number) else {
            return Ok(self.journal.rows.get(number - 1).map_or(0, |row| row.turn.attempts));
        };
        let store = &self.project.store;
        let is_its = |id: &String| store.record(id).is_ok_and(|record| record.seal == turn.seal);
        Ok(turn.attempts.saturating_sub(u32::from(!store.closed_ids()?.iter().any(is_its))))
    }

    fn sealed(&self, turn: &Turn) -> Result<Sealed> {
        Sealed::import(&self.project.store, &self.project.repo, turn.seal, &turn.envelope)
    }

    /// Measures a checkpoint, writes it down, and only then closes its spike and moves the branch.
    fn finish(
        &mut self,
        turn: Turn,
        sealed: &Sealed,
        verdict: Option<FullVerdict>,
        seconds: f64,
    ) -> Result<()> {
        let tree = verdict.as_ref().map_or(sealed.tree, |verdict| verdict.candidate.tree);
        let diff = self.journal.file(turn.number, "diff");
        sealed.objects.write_patch(
            sealed.tree,
            tree,
            File::create(&diff).cannot("write", &diff)?,
        )?;
        // Borrowed paths are put into the metric's copy unconfined, so no link there may escape.
        let mut findings = verdict.iter().flat_map(|verdict| &verdict.findings);
        let leads_out = findings.any(|finding| finding.code == Code::UnsafeLink);
        let metric = if leads_out { None } else { self.measure(&turn, sealed, tree)? };
        let baseline = sealed.valid()?.baseline().and_then(|known| known.proof.results.as_ref());
        let (given, addenda) = verdict.clone().map(|full| (full.base, full.addenda)).unzip();
        let (earlier, before) = (self.earlier_tests(), self.passing());
        let regressions = series::regressions(given.as_ref(), baseline, &earlier, before);
        let (tip, passing) = match &verdict {
            None => (turn.seal, baseline.map(|results| results.counts().passed)),
            Some(verdict) if verdict.verdict == Ruling::Pass => {
                (self.commit(sealed, verdict)?, verdict.proof.as_ref().and_then(|it| it.passed))
            }
            Some(_) => (self.journal.tip(), before),
        };
        let row = Row { turn, verdict: given, tip, seconds, passing, regressions, metric };
        self.journal.record(row, addenda)?;
        self.close_checkpoint()
    }

    /// Makes the commit that `ship` would make, so that `replay` can judge it again.
    fn commit(&self, sealed: &Sealed, verdict: &FullVerdict) -> Result<Id> {
        let (repo, tree) = (&self.project.repo, verdict.candidate.tree);
        ship::export(sealed, repo, tree, true)?;
        let message =
            ship::commit_message(verdict)? + &ship::excludes_trailer(&repo.global_excludes()?);
        repo.commit_tree(tree, &[sealed.info.commit], &message)
    }

    /// Runs the metric. It judges nothing, so a failure is only a gap and a warning.
    fn measure(&self, turn: &Turn, sealed: &Sealed, tree: Id) -> Result<Option<f64>> {
        let log = &self.journal.file(turn.number, "metric.log");
        let Some(command) = &self.plan.metric else { return files::remove(log).map(|()| None) };
        let (sandbox, scratch) =
            (&self.sandbox(sealed.valid()?)?, &self.journal.dir.join("scratch"));
        let measured =
            Metric { command, project: self.project, sealed, sandbox, scratch, log }.of(tree);
        interrupt::check()?;
        let warn = |error: &Error| {
            let number = turn.number;
            self.progress.warn(&format!(
                "no metric for checkpoint {number}: {error}; see {}",
                log.display()
            ));
        };
        Ok(measured.inspect_err(warn).ok())
    }

    /// Closes the last checkpoint's spike, and moves the branch. Safe to repeat.
    fn close_checkpoint(&mut self) -> Result<()> {
        if let Some(row) = self.journal.rows.last() {
            let ending = if row.outcome().is_carried() { Ending::Shipped } else { Ending::Killed };
            for record in open_spikes(self.project, row.turn.seal)? {
                spike::retire(self.project, &record.id, ending)?;
            }
        }
        self.place_branch()?;
        self.journal.set_pending(None)
    }

    /// Moves the branch to where the journal says, unless someone else has moved it.
    pub(super) fn place_branch(&self) -> Result<()> {
        let (repo, header, tip) = (&self.project.repo, &self.journal.header, self.journal.tip());
        let branch = &header.branch;
        let is_ours = |id| id == header.base || self.journal.rows.iter().any(|row| row.tip == id);
        match repo.branch_tip(branch)? {
            Some(found) if found == tip => Ok(()),
            Some(found) if !is_ours(found) => Err(Error::new(format!(
                "the branch {branch} has commits that the series did not make"
            ))
            .hint("rename it with `git branch -m`, and the series will make its own again")),
            None if repo.find_commit(&tip.to_string())?.is_none() => Err(Error::new(format!(
                "the branch {branch} is gone, and so is its commit {}",
                tip.short()
            ))
            .hint("fetch it back, or begin again with --restart")),
            found => repo.move_branch(branch, found, tip),
        }
    }

    /// Finishes or abandons the checkpoint that a killed run was in. Work that the agent had finished is kept.
    pub(super) fn recover(&mut self) -> Result<()> {
        let Some(turn) = self.journal.pending.clone() else { return Ok(()) };
        if self.journal.rows.last().is_some_and(|row| row.turn.seal == turn.seal) {
            return self.close_checkpoint();
        }
        let planned = self.plan.checkpoints.get(turn.number - 1).map(|now| self.inputs(now));
        let unedited = planned.is_some_and(|now| {
            (now.checkpoint, now.terms) == (turn.inputs.checkpoint, turn.inputs.terms)
        });
        let can_recover = unedited && self.binds_earlier_tests(&turn)?;
        match if can_recover { self.recover_verdict(&turn)? } else { None } {
            Some(verdict) => {
                // The wall clock would also count the time that the series was down.
                let agent = verdict.agent.iter().map(|agent| agent.seconds);
                let seconds = agent.chain(verdict.proof.iter().map(|proof| proof.seconds)).sum();
                let sealed = self.sealed(&turn)?;
                self.finish(turn, &sealed, Some(verdict), seconds)
            }
            None => abandon(self.project, &turn, self.progress),
        }
    }

    /// Whether a turn's seal requires every earlier test to pass. One of the first release may not.
    fn binds_earlier_tests(&self, turn: &Turn) -> Result<bool> {
        let sealed = self.sealed(turn)?;
        let contract = sealed.valid()?;
        let owed = contract.baseline().and_then(|it| lock::min_passed(&it.proof, self.passing()));
        Ok(owed <= contract.addenda().and_then(|addenda| addenda.min_passed))
    }

    /// Finds or gives the verdict on a turn whose agent ran to its end, if that can be done fairly.
    fn recover_verdict(&self, turn: &Turn) -> Result<Option<FullVerdict>> {
        let mut given = self.project.store.full_verdicts("")?.into_iter();
        if let Some(verdict) =
            given.find(|verdict| verdict.seal.commit == turn.seal && verdict.agent.is_some())
        {
            return Ok(Some(verdict));
        }
        let ended = |record: &Record| record.agent.is_some() && record.workspace.is_dir();
        let Some(record) = open_spikes(self.project, turn.seal)?.into_iter().find(ended) else {
            return Ok(None);
        };
        self.progress
            .step(&format!("judging what the agent had left for checkpoint {}", turn.number));
        let spike = self.project.hold(&record.id, false)?;
        let submission = Submission::of_spike(self.project.clone(), spike, None)?;
        // The clock ran while the series was down, and the agent must not fail for that.
        if submission.clock.is_some_and(|clock| clock.finding().is_some()) {
            return Ok(None);
        }
        submission.judge_here(self.progress).map(Some)
    }
}

fn open_spikes(project: &Project, seal: Id) -> Result<Vec<Record>> {
    let mut records = project.spikes(&Selector::default())?.0;
    records.retain(|record| record.seal == seal);
    Ok(records)
}

/// Closes the spike of a turn that will not be judged, keeping its edits as a patch.
pub fn abandon(project: &Project, turn: &Turn, progress: &dyn Progress) -> Result<()> {
    for Record { id, .. } in open_spikes(project, turn.seal)? {
        let selector = Selector { envelope: None, id: Some(id.clone()) };
        // What the agent made unreadable cannot be saved, and must not block the series.
        spike::kill(project, &selector, false).or_else(|error| {
            interrupt::check()?;
            progress.warn(&format!("the unfinished work of spike {id} is dropped: {error}"));
            spike::retire(project, &id, Ending::Killed)
        })?;
    }
    Ok(())
}
