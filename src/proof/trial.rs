//! One trial of a tree in a room: the setup, the proof, the guard, and what they wrote.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::Room;
use super::environment::{self, Origins};
use super::report::{Collector, Locator, Report, Traces};
use super::sandbox::Sandbox;
use super::tripwire::Tripwire;
use crate::envelope::{Exam, Observed, SealedTree};
use crate::error::Context;
use crate::git::Id;
use crate::process::confine::Confinement;
use crate::process::{Ended, Env, Job};
use crate::rules::Admitted;
use crate::workspace::{Difference, IgnoreRule, Snapshot, Unlisted, borrow};
use crate::{Progress, RepoPath, Result, files};

/// All that stays the same between the trials of one exam.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub exam: &'a Exam,
    pub sealed: SealedTree<'a>,
    /// A commit of the sealed tree, at which the room's history stops.
    pub commit: Id,
    pub ignore: &'a IgnoreRule<'a>,
    pub origins: Origins<'a>,
    pub sandbox: Option<&'a Sandbox>,
    /// Output is appended here.
    pub log: &'a Path,
    pub progress: &'a dyn Progress,
}

/// A command that has run.
#[derive(Debug)]
pub struct Ran {
    pub ended: Ended,
    pub report: Report,
}

impl Ran {
    pub fn observed(&self) -> Observed {
        Observed { exit_code: self.ended.exit_code, results: self.report.results.clone() }
    }
}

/// What commands did to the room, ignored files aside.
#[derive(Debug, Default)]
pub struct Aftermath {
    /// Files that were written to or removed, even if they were put back.
    pub touched: BTreeSet<RepoPath>,
    pub created: BTreeSet<RepoPath>,
    /// Folders above frozen files that were moved, even if they were moved back.
    pub moved_folders: Vec<RepoPath>,
}

impl Aftermath {
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.touched.union(&self.created)
    }
}

/// A setup that has run, and whose trial may go on.
pub struct Trial<'a> {
    bench: Bench<'a>,
    tree: Id,
    root: std::path::PathBuf,
    annex: std::path::PathBuf,
    env: Env,
    confinement: Option<Confinement>,
    /// The room before any command, and how it differs now.
    before: Snapshot,
    written: Difference,
    tripwire: Tripwire,
    commands: usize,
    /// How the setup ended, if it failed. Nothing else should then be run.
    pub failed_setup: Option<Ended>,
}

impl<'a> Bench<'a> {
    /// Begins a trial of the sealed tree itself.
    pub fn baseline(self, room: &mut Room<'_>) -> Result<Trial<'a>> {
        self.begin(room, self.sealed.id)
    }

    /// Begins a trial of a candidate. `tree` must be the one whose changes were admitted.
    pub fn candidate(
        self,
        room: &mut Room<'_>,
        tree: Id,
        _admitted: &Admitted<'_>,
    ) -> Result<Trial<'a>> {
        self.begin(room, tree)
    }

    fn begin(self, room: &mut Room<'_>, tree: Id) -> Result<Trial<'a>> {
        let trial = self.stage(room, tree, false)?.set_up(room)?;
        // A setup need not be able to run twice, so give it a room without its earlier output.
        if trial.failed_setup.is_some_and(|ended| !ended.timed_out) && room.has_kept_output() {
            return self.stage(room, tree, true)?.set_up(room);
        }
        Ok(trial)
    }

    fn stage(self, room: &mut Room<'_>, tree: Id, cold: bool) -> Result<Trial<'a>> {
        let (objects, root, annex) = (self.sealed.objects, room.root(), room.annex());
        let borrowed = &self.exam.policy.setup.borrow;
        room.reset()?;
        let deltas = objects.diff(self.sealed.id, tree)?;
        // Most build tools never notice that a source is gone, and would go on using its output.
        let mut changed = if cold || deltas.iter().any(|delta| delta.new.is_none()) {
            room.drop_kept(!cold)?
        } else {
            Vec::new()
        };
        borrow::link_all(self.origins.checkout, borrowed, &root)?;
        borrowed
            .iter()
            .try_for_each(|path| super::shims::wrap_virtual_environment(&path.under(&root)))?;
        room.write(tree, &deltas)?;
        let head = if deltas.is_empty() {
            self.commit
        } else {
            objects.candidate_commit(tree, Some(self.commit))?
        };
        room.add_git(self.commit, head, &deltas, self.sandbox.is_some(), borrowed)?;
        changed.extend(
            deltas
                .into_iter()
                .map(|delta| delta.path)
                .chain(borrowed.iter().cloned())
                .chain([RepoPath::root().join(".git")]),
        );

        files::remove(&annex)?;
        let (tmp, shared) = (annex.join("own/tmp"), annex.join("helpers"));
        files::make_dir(&tmp)?;
        files::make_dir(&shared)?;
        let mut env = environment::for_proof(&self.exam.policy.proof, self.origins, &root);
        env.entry("TMPDIR".into()).or_insert(tmp.clone().into());
        let confine = |sandbox: &Sandbox| {
            sandbox.furnish(&annex.join("own/home"), &tmp, &mut env)?;
            sandbox.for_proof(&[&root, &annex.join("own")], &[&shared, &room.own_objects()])
        };
        let confinement = self.sandbox.map(confine).transpose()?;
        let frozen = self.exam.frozen_files(self.sealed)?;
        let folders: BTreeSet<RepoPath> = frozen.iter().flat_map(RepoPath::ancestors).collect();
        Ok(Trial {
            bench: self,
            tree,
            env,
            confinement,
            before: room.snapshot_with(&changed)?,
            written: Difference::default(),
            tripwire: Tripwire::set(&root, folders),
            root,
            annex,
            commands: 0,
            failed_setup: None,
        })
    }
}

impl Trial<'_> {
    fn set_up(mut self, room: &Room<'_>) -> Result<Self> {
        if let Some(setup) = &self.bench.exam.policy.setup.run {
            let ended = self.execute("setup", setup, self.env.clone())?;
            self.failed_setup = (!ended.succeeded()).then_some(ended);
            self.written = room.since(&self.before)?;
        }
        Ok(self)
    }

    fn execute(&self, what: &str, command: &str, mut env: Env) -> Result<Ended> {
        let Bench { log, progress, exam, .. } = self.bench;
        let mut file = File::options().append(true).create(true).open(log).cannot("write", log)?;
        if exam.policy.setup.run.is_some() || exam.policy.proof.guard.is_some() {
            writeln!(file, "--- {what} ---").cannot("write", log)?;
        }
        progress.step(&format!("{what}: {}", command.strip_prefix("set -e\n").unwrap_or(command)));
        env.insert("PWD".into(), self.root.clone().into());
        Job::shell(command, &self.root)
            .env(env)
            .timeout(exam.policy.clock.proof)
            .confined(self.confinement.as_ref())
            .run(&mut file, progress)
    }

    /// Runs the proof or the guard, and gathers its reports.
    pub fn run(&mut self, room: &Room<'_>, what: &str, command: &str) -> Result<Ran> {
        let Bench { log, sealed, origins, .. } = self.bench;
        self.commands += 1;
        let (reports, helpers) = (
            self.annex.join(format!("own/{}", self.commands)),
            self.annex.join(format!("helpers/{}", self.commands)),
        );
        // An earlier command could have put something here.
        files::remove(&reports)?;
        let mut env = self.env.clone();
        let collector = Collector::new(&reports, &helpers, origins, &self.root, &mut env)?;
        let log_offset =
            files::if_present(log.metadata()).cannot("read", log)?.map_or(0, |about| about.len());
        let ended = collector.watching(|| self.execute(what, command, env))?;
        // A candidate can remove the very folder that it runs in.
        self.written = room.since(&self.before).unwrap_or_else(|_| Difference {
            unreadable: vec![RepoPath::root()],
            ..Difference::default()
        });
        let list = || {
            Ok(sealed
                .objects
                .files(self.tree, &RepoPath::root())?
                .into_iter()
                .map(|file| file.0)
                .collect())
        };
        let written: Vec<RepoPath> =
            self.written.moved.iter().chain(&self.written.new).cloned().collect();
        let traces = Traces {
            log,
            log_offset,
            exit_code: ended.exit_code,
            locator: &Locator::new(&self.root, &list),
            written: &written,
        };
        Ok(Ran { ended, report: collector.finish(&traces)? })
    }

    /// What the commands so far have done to the room.
    pub fn written(&self) -> Result<Aftermath> {
        let (objects, found) = (self.bench.sealed.objects, &self.written);
        let mut aftermath = Aftermath::default();
        for path in found.moved.iter().chain(&found.gone).chain(&found.unreadable) {
            aftermath
                .touched
                .extend(objects.files(self.tree, path)?.into_iter().map(|file| file.0));
        }
        let new = Unlisted::find(&self.root, &found.new, self.bench.ignore)?;
        aftermath
            .created
            .extend(new.files.into_iter().chain(new.oddities.into_iter().map(|odd| odd.path)));
        Ok(aftermath)
    }

    pub fn finish(self) -> Result<Aftermath> {
        let written = self.written()?;
        Ok(Aftermath { moved_folders: self.tripwire.tripped(), ..written })
    }
}
