//! One trial of a tree in a room: the setup, the proof, the guard, and what they wrote.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Origins, Room, ShellPlan, TreeShell};
use crate::envelope::{Exam, SealedTree};
use crate::error::Context;
use crate::format::Edition;
use crate::git::{Id, LARGE_BLOB};
use crate::process::{Ended, FolderWatch};
use crate::rules::{AdmittedCandidate, Change, RoomWrites};
use crate::runners::report::{Collector, CommandLog, CommandRun, Locator, Traces};
use crate::sandbox::Sandbox;
use crate::workspace::borrow::Lender;
use crate::workspace::{Difference, IgnoreRule, Snapshot, Unlisted};
use crate::{Error, Progress, RepoPath, Result, files};

/// All that stays the same between the trials of one exam.
#[derive(Clone, Copy)]
pub struct TrialContext<'a> {
    pub exam: &'a Exam,
    /// Says how the runners' reports are read.
    pub edition: Edition,
    pub sealed: SealedTree<'a>,
    /// A commit of the sealed tree, at which the room's history stops.
    pub commit: Id,
    /// The tag that it has there.
    pub tag: Option<&'a str>,
    pub ignore: &'a IgnoreRule<'a>,
    pub origins: Origins<'a>,
    pub sandbox: Option<&'a Sandbox>,
    /// Output is appended here.
    pub log: &'a Path,
    pub progress: &'a dyn Progress,
}

/// A tree that is in a room, and whose setup has run.
pub struct Trial<'a> {
    context: TrialContext<'a>,
    tree: Id,
    root: PathBuf,
    scratch: PathBuf,
    shell: TreeShell,
    /// The room before any command, and how it differs now.
    before: Snapshot,
    written: Difference,
    /// A candidate always has one.
    watch: Option<FolderWatch>,
    commands: usize,
    /// How the setup ended, if it failed. Nothing else should then be run.
    pub failed_setup: Option<Ended>,
}

impl<'a> TrialContext<'a> {
    /// Begins a trial of the sealed tree itself.
    pub fn begin_sealed(self, room: &mut Room<'_>) -> Result<Trial<'a>> {
        self.begin(room, self.sealed.id)
    }

    /// Begins a trial of a tree that the user's own checkout gave, while the exam is being sealed.
    pub fn begin_trusted(self, room: &mut Room<'_>, tree: Id) -> Result<Trial<'a>> {
        self.begin(room, tree)
    }

    /// Begins a trial of a candidate: its own tree, under the contract that admitted it.
    pub fn begin_candidate(
        self,
        room: &mut Room<'_>,
        candidate: &AdmittedCandidate<'a>,
    ) -> Result<Trial<'a>> {
        let contract = candidate.contract();
        Self { exam: contract, edition: contract.edition(), ..self }.begin(room, candidate.tree())
    }

    /// Begins a trial of a tree whose changed paths are all among `admitted`. The released API has
    /// no more than that to show.
    pub fn begin_listed(
        self,
        room: &mut Room<'_>,
        tree: Id,
        admitted: &[Change],
    ) -> Result<Trial<'a>> {
        let listed: BTreeSet<&RepoPath> = admitted.iter().map(|change| &change.path).collect();
        let deltas = self.sealed.objects.diff(self.sealed.id, tree)?;
        match deltas.iter().find(|delta| !listed.contains(&delta.path)) {
            Some(delta) => {
                Err(Error::new(format!("the change to {} was never admitted", delta.path)))
            }
            None => self.begin(room, tree),
        }
    }

    fn begin(self, room: &mut Room<'_>, tree: Id) -> Result<Trial<'a>> {
        let trial = self.enter(room, tree, false)?.set_up(room)?;
        // A setup need not be able to run twice, so give it a room without its earlier output.
        if trial.failed_setup.is_some_and(|ended| !ended.timed_out) && room.has_kept_output() {
            return self.enter(room, tree, true)?.set_up(room);
        }
        Ok(trial)
    }

    /// Puts `tree` in the room and starts to watch it. With `cold`, no kept build output stays.
    fn enter(self, room: &mut Room<'_>, tree: Id, cold: bool) -> Result<Trial<'a>> {
        let changed = self.fill(room, tree, cold)?;
        let (root, scratch) = (room.root(), room.scratch());
        let tmp = room.prepare_scratch()?;
        files::make_dir(&scratch.join("helpers"))?;
        let plan = ShellPlan {
            root: &root,
            private: &scratch.join("own"),
            tmp: Some(&tmp),
            readable: &[&scratch.join("helpers"), &room.own_objects()],
            origins: self.origins,
            sandbox: self.sandbox,
        };
        let mut shell = TreeShell::for_exam(&self.exam.policy, plan)?;
        shell.share_paths(&self.exam.shell_text, plan.private)?;
        Ok(Trial {
            context: self,
            tree,
            shell,
            before: room.snapshot_with(&changed)?,
            written: Difference::default(),
            watch: self.watch(&root, tree)?,
            root,
            scratch,
            commands: 0,
            failed_setup: None,
        })
    }

    /// Resets the room and writes `tree` into it. Returns every path that this changed.
    fn fill(self, room: &mut Room<'_>, tree: Id, cold: bool) -> Result<Vec<RepoPath>> {
        let (objects, borrowed) = (self.sealed.objects, &self.exam.policy.setup.borrow);
        room.reset()?;
        let lender = Lender::new(self.origins.checkout, borrowed)?;
        room.borrow_from(&lender)?;
        lender.warn_of_shared(self.progress);
        let deltas = objects.diff(self.sealed.id, tree)?;
        // Most build tools never notice that a source is gone, and would go on using its output.
        let mut changed = if cold || deltas.iter().any(|delta| delta.new.is_none()) {
            room.drop_kept(!cold)?
        } else {
            Vec::new()
        };
        changed.extend(room.drop_bytecode(&deltas)?);
        room.write(tree, &deltas)?;
        let head = if deltas.is_empty() {
            self.commit
        } else {
            objects.candidate_commit(tree, Some(self.commit))?
        };
        room.add_git(self.commit, head, &deltas, self.sandbox.is_some(), borrowed, self.tag)?;
        changed.extend(
            deltas.into_iter().map(|delta| delta.path).chain([RepoPath::root().join(".git")]),
        );
        Ok(changed)
    }

    /// Watches the folders of the frozen files. The sealed tree is trusted, and can run without.
    fn watch(self, root: &Path, tree: Id) -> Result<Option<FolderWatch>> {
        let frozen = self.exam.frozen_files(SealedTree { id: tree, ..self.sealed })?;
        let folders: BTreeSet<RepoPath> = frozen.iter().flat_map(RepoPath::ancestors).collect();
        match FolderWatch::start(root, folders) {
            Err(error) if tree == self.sealed.id => {
                self.progress
                    .warn(&format!("{error}; no candidate can be judged here until it can"));
                Ok(None)
            }
            started => started.map(Some),
        }
    }
}

impl Trial<'_> {
    fn set_up(mut self, room: &Room<'_>) -> Result<Self> {
        if self.context.exam.policy.setup.run.is_some() {
            self.failed_setup =
                self.shell.set_up(&mut self.open_log("setup")?, self.context.progress)?;
            self.written = self.outside_loans(room.since(&self.before)?);
        }
        Ok(self)
    }

    /// A command may do as it likes with its copies of the borrowed paths.
    fn outside_loans(&self, mut found: Difference) -> Difference {
        for paths in [&mut found.moved, &mut found.gone, &mut found.new, &mut found.unreadable] {
            paths.retain(|path| !self.context.ignore.is_borrowed(path));
        }
        found
    }

    /// Opens the log for one command. It gets a heading if the exam has several.
    fn open_log(&self, what: &str) -> Result<File> {
        let TrialContext { log, exam, .. } = self.context;
        let mut file = File::options().append(true).create(true).open(log).cannot("write", log)?;
        if exam.policy.setup.run.is_some() || exam.policy.proof.guard.is_some() {
            writeln!(file, "--- {what} ---").cannot("write", log)?;
        }
        Ok(file)
    }

    /// Gives each further command no longer than `limit`.
    pub(crate) fn limit_time(&mut self, limit: Duration) {
        self.shell.limit_time(limit);
    }

    /// Runs the proof or the guard, and gathers its reports.
    pub(crate) fn run_tests(
        &mut self,
        room: &Room<'_>,
        what: &str,
        command: &str,
    ) -> Result<CommandRun> {
        let TrialContext { log, sealed, edition, progress, .. } = self.context;
        self.commands += 1;
        let [reports, helpers] = ["own", "helpers"]
            .map(|folder| self.scratch.join(folder).join(self.commands.to_string()));
        // An earlier command could have put something here.
        files::remove(&reports)?;
        let (env, collector) =
            self.shell.redirected(&helpers, |launch| Collector::new(&reports, launch, edition))?;
        let collector = collector.running(&self.context.exam.shell_text);
        let mut output = CommandLog::new(self.open_log(what)?).cannot("read", log)?;
        progress.step(&format!("{what}: {}", command.strip_prefix("set -e\n").unwrap_or(command)));
        let job = self.shell.command(command).env(env);
        let ended = collector.watching(|| job.run(&mut output, progress))?;
        // A candidate can remove the very folder that it runs in. Then every file counts as touched.
        self.written = self.outside_loans(room.since(&self.before).unwrap_or_else(|_| {
            Difference { unreadable: vec![RepoPath::root()], ..Difference::default() }
        }));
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
            log_offset: output.offset,
            exit_code: ended.exit_code,
            locator: &Locator::new(&self.root, &list),
            written: &written,
        };
        let mut report = collector.finish(&traces)?;
        if edition >= Edition::SECOND && !output.is_intact(log)? {
            report.malformed = Some(format!("the log was edited while the {what} ran"));
        }
        Ok(CommandRun { ended, report })
    }

    /// What the commands so far have done to the room.
    pub fn written(&self) -> Result<RoomWrites> {
        let (objects, found) = (self.context.sealed.objects, &self.written);
        let mut writes = RoomWrites::default();
        for path in found.moved.iter().chain(&found.gone).chain(&found.unreadable) {
            writes.touched.extend(objects.files(self.tree, path)?.into_iter().map(|file| file.0));
        }
        let new = Unlisted::find(&self.root, &found.new, self.context.ignore)?;
        writes
            .created
            .extend(new.files.into_iter().chain(new.oddities.into_iter().map(|odd| odd.path)));
        Ok(writes)
    }

    /// The same, less the files that were only written again as they were, as `npm install` does
    /// with its lockfile.
    pub(crate) fn altered(&self) -> Result<RoomWrites> {
        let (objects, mut writes) = (self.context.sealed.objects, self.written()?);
        writes.touched.retain(|path| {
            let content = files::read(&path.under(&self.root), LARGE_BLOB);
            let now = content.and_then(|content| objects.hash_blob(&content)).ok();
            now.is_none() || now != objects.entry(self.tree, path).ok().flatten().map(|it| it.id)
        });
        Ok(writes)
    }

    /// Ends the trial, and returns all that it did to the room.
    pub fn finish(self) -> Result<RoomWrites> {
        let written = self.written()?;
        let moved_folders = self.watch.map_or(Ok(Vec::new()), FolderWatch::moved)?;
        Ok(RoomWrites { moved_folders, ..written })
    }
}
