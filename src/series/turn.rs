//! One checkpoint, from its seal to its place on the branch, and the way back from a crash in it.

use std::fs::File;

use super::journal::{Row, Turn};
use super::metric::Metric;
use super::plan::Checkpoint;
use super::{Series, tally};
use crate::agent::RunOptions;
use crate::envelope::Expect;
use crate::error::Context;
use crate::format::Moment;
use crate::git::Id;
use crate::process::interrupt;
use crate::rules::{Code, Ruling, Verdict};
use crate::spike::verify::Submission;
use crate::spike::{self, run, ship};
use crate::store::{Ending, Project, Record, Sealed, Selector};
use crate::{Error, Progress, Result, files};

impl Series<'_> {
    pub(super) fn take_turn(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let turn = self.seal(checkpoint, self.attempts_at(checkpoint.number)? + 1)?;
        let sealed = self.sealed(&turn)?;
        self.journal.set_pending(Some(turn.clone()))?;
        let baseline = sealed.valid()?.baseline();
        let verdict = if baseline.is_some_and(|baseline| baseline.expect == Expect::Green) {
            None
        } else {
            let request = RunOptions {
                command: self.request.command.clone(),
                blind: true,
                confinement: Some(self.request.given.clone()),
                sentinels: self.sentinels.clone(),
                brief: Some(checkpoint.task.clone()),
                withheld: self.withheld.clone(),
                confine_setup: true,
                ..Default::default()
            };
            let verdict = run::run_agent(self.project, &sealed, &request, self.progress);
            // The hint would be about a spike, and it is the series that must be taken up again.
            let resumable = |error: Error| match interrupt::requested() {
                true => error.hint("run the same command again to go on"),
                false => error,
            };
            Some(verdict.map_err(resumable)?.base)
        };
        let seconds = Moment::now().since(turn.started_at).as_millis() as f64 / 1000.0;
        self.finish(turn, &sealed, verdict, seconds)
    }

    /// How many turns the agent has had at a checkpoint. One that never reached it does not count.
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
        verdict: Option<Verdict>,
        seconds: f64,
    ) -> Result<()> {
        let tree = verdict.as_ref().map_or(sealed.tree, |verdict| verdict.candidate.tree);
        let diff = self.journal.file(turn.number, "diff");
        sealed.objects.write_patch(
            sealed.tree,
            tree,
            File::create(&diff).cannot("write", &diff)?,
        )?;
        // Borrowed paths are linked into the metric's copy from outside the sandbox.
        let mut findings = verdict.iter().flat_map(|verdict| &verdict.findings);
        let leads_out = findings.any(|finding| finding.code == Code::UnsafeLink);
        let metric = if leads_out { None } else { self.measure(&turn, sealed, tree)? };
        let baseline = sealed.valid()?.baseline().and_then(|known| known.proof.results.as_ref());
        let (tip, passing, regressions) = match &verdict {
            None => {
                (turn.seal, baseline.map(|results| results.counts().passed), baseline.map(|_| 0))
            }
            Some(verdict) if verdict.verdict == Ruling::Pass => {
                let passing = verdict.proof.as_ref().and_then(|proof| proof.passed);
                (self.commit(sealed, verdict)?, passing, baseline.map(|_| 0))
            }
            Some(verdict) => {
                let (earlier, passing) = (self.earlier_tests(), self.passing());
                (
                    self.journal.tip(),
                    passing,
                    tally::regressions(verdict, baseline, &earlier, passing),
                )
            }
        };
        self.journal.finish(Row { turn, verdict, tip, seconds, passing, regressions, metric })?;
        self.settle()
    }

    /// The commit that `ship` would make, so that `replay` can judge it again.
    fn commit(&self, sealed: &Sealed, verdict: &Verdict) -> Result<Id> {
        let (repo, tree) = (&self.project.repo, verdict.candidate.tree);
        ship::export(sealed, repo, tree, true)?;
        let message = ship::message(verdict)? + &ship::excludes_trailer(&repo.global_excludes()?);
        repo.commit_tree(tree, &[sealed.info.commit], &message)
    }

    /// A metric judges nothing, so one that fails leaves a gap and a warning.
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

    /// Brings the spike and the branch into line with the last row. Safe to repeat.
    fn settle(&mut self) -> Result<()> {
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

    /// Takes up the checkpoint that a killed run was in. Work that the agent had finished is kept.
    pub(super) fn recover(&mut self) -> Result<()> {
        let Some(turn) = self.journal.pending.clone() else { return Ok(()) };
        if self.journal.rows.last().is_some_and(|row| row.turn.seal == turn.seal) {
            return self.settle();
        }
        let planned = self.plan.checkpoints.get(turn.number - 1).map(|now| self.inputs(now));
        let unedited = planned.is_some_and(|now| {
            (now.checkpoint, now.terms) == (turn.inputs.checkpoint, turn.inputs.terms)
        });
        match if unedited { self.salvage(&turn)? } else { None } {
            Some(verdict) => {
                // Not from the wall clock, which ran on while nothing else did.
                let agent = verdict.agent.iter().map(|agent| agent.seconds);
                let seconds = agent.chain(verdict.proof.iter().map(|proof| proof.seconds)).sum();
                let sealed = self.sealed(&turn)?;
                self.finish(turn, &sealed, Some(verdict), seconds)
            }
            None => abandon(self.project, &turn, self.progress),
        }
    }

    /// The verdict on a turn whose agent ran to its end, if it can still be given fairly.
    fn salvage(&self, turn: &Turn) -> Result<Option<Verdict>> {
        let mut given = self.project.store.verdicts("")?.into_iter();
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
        // The time that the series was down is not the agent's to answer for.
        if submission.clock.is_some_and(|clock| clock.finding().is_some()) {
            return Ok(None);
        }
        Ok(Some(submission.judge_here(self.progress)?.base))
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
