//! `open`: a fresh workspace at the sealed commit, its record, and the start of the clock.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::Context;
use crate::files::{self, Lock};
use crate::format::{Moment, Version};
use crate::git::{Repo, Standalone};
use crate::room::{Origins, ShellPlan, TreeShell};
use crate::sandbox::Sandbox;
use crate::store::{Layout, Project, Record, Sealed, Spike, State, Store, mark_git_folder};
use crate::workspace::Snapshot;
use crate::workspace::blind::{self, Disguise};
use crate::workspace::borrow::{self, Lender};
use crate::{Error, Progress, RepoPath, Result, agent, judge, text};

/// Opens a workspace to work in by hand, or with an agent that is not confined.
pub fn open(
    project: &Project,
    folder: &RepoPath,
    dir: Option<&Path>,
    blind: bool,
    progress: &dyn Progress,
) -> Result<(Record, Sealed)> {
    let sealed = Sealed::latest(project, folder, progress)?;
    let contract = sealed.valid()?;
    if !contract.held_out.is_empty() {
        return Err(Error::new(
            "this exam has held-out tests, which an unconfined agent could read",
        )
        .hint("use `spike-seal run -- AGENT`"));
    }
    let layout =
        if blind || contract.policy.blind.is_some() { Layout::Blind } else { Layout::Worktree };
    let record =
        NewWorkspace::begin(project, &sealed, layout, dir, None, progress)?.start()?.record;
    warn_of_active_environment(&record, progress);
    Ok((record, sealed))
}

/// An environment that is active in the user's shell stays so after `cd`, and is the checkout's own.
fn warn_of_active_environment(record: &Record, progress: &dyn Progress) {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let inside =
        std::env::split_paths(&folders).filter_map(|it| RepoPath::below(&record.repo.root, &it));
    let mut lent =
        inside.filter(|folder| record.borrowed.keys().any(|path| folder.is_within(path)));
    if let Some(folder) =
        lent.find(|folder| folder.join("activate").under(&record.workspace).exists())
    {
        progress.warn(&format!(
            "your shell still uses the checkout's {}, and would install into it; in the workspace, switch to its copy: . {}",
            folder.parent(),
            text::shell_word(&format!("{folder}/activate"))
        ));
    }
}

/// A workspace that has not been handed over yet. Dropping it removes it.
pub(super) struct NewWorkspace<'a> {
    project: &'a Project,
    pub record: Record,
    /// For a folder that the user named, and so may already be working in: where to say what was saved.
    named: Option<&'a dyn Progress>,
    /// Gone once the spike has started.
    lock: Option<Lock>,
}

impl<'a> NewWorkspace<'a> {
    pub fn begin(
        project: &'a Project,
        sealed: &Sealed,
        layout: Layout,
        dir: Option<&Path>,
        setup_in: Option<&Sandbox>,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let Project { repo, store, .. } = project;
        project.recover_aloud(progress)?;
        judge::confirm_red_before_work(project, sealed, setup_in, progress)?;
        let id = store.unused_id();
        let place = place(project, &id, layout, dir)?;
        let record = new_record(project, sealed, id, layout, place)?;
        let lock = Some(Lock::exclusive(&store.spike_dir(&record.id).join("lock"))?);
        let mut new = Self { project, record, named: dir.map(|_| progress), lock };
        store.save(&new.record)?;
        new.record.scratch.iter().try_for_each(|dir| make_private(dir))?;
        files::make_dir(&new.record.workspace)?;
        store.tag(repo);
        store.note_place(&new.record)?;
        progress.step(&format!("checking out the seal {}", sealed.info.commit.short()));
        new.fill(sealed, setup_in, progress)?;
        Ok(new)
    }

    fn fill(
        &mut self,
        sealed: &Sealed,
        setup_in: Option<&Sandbox>,
        progress: &dyn Progress,
    ) -> Result<()> {
        let (Project { repo, store, .. }, contract) = (self.project, sealed.valid()?);
        let (root, spike_dir) = (self.record.workspace.clone(), store.spike_dir(&self.record.id));
        let (commit, borrowed) = (sealed.info.commit, &contract.policy.setup.borrow);
        let (layout, git_dir) = (self.record.layout, root.join(".git"));
        let mut registration = None;
        if layout == Layout::Worktree {
            let _changing = store.changing_checkout()?;
            let added = registration.insert(repo.add_worktree(&root, commit)?);
            mark_git_folder(added, &self.record.id)?;
        }
        let index = registration.as_ref().unwrap_or(&spike_dir).join("index");
        sealed.objects.check_out(sealed.tree, &root, &index, &sealed.filters)?;
        // A worktree shares the repository's hooks and config, so its setup gets a stand-in, as in a room.
        let stand_in_for = registration.filter(|_| contract.policy.setup.run.is_some());
        if layout == Layout::Blind {
            self.record.disguise = Disguise::apply(contract, sealed.tree(), &root)?;
        } else if layout == Layout::Private || stand_in_for.is_some() {
            files::remove(&git_dir)?;
            mark_git_folder(&git_dir, &self.record.id)?;
            let shared = stand_in_for.as_ref().map(|_| sealed.objects.dir().join("objects"));
            let plan = Standalone {
                work_tree: &root,
                first: commit,
                head: commit,
                index: &index,
                shared_objects: shared.as_deref(),
                excluded: borrowed,
            };
            sealed.objects.write_standalone(&plan, &[])?;
            contract.tag().map_or(Ok(()), |name| plan.tag_first(name))?;
        }
        files::remove(&spike_dir.join("index"))?;
        let mut snapshot = Snapshot::take(&root)?.without(&[RepoPath::root().join(".git")]);
        let lender = Lender::new(Some(&repo.root), borrowed)?;
        lender.warn_of_links(progress);
        lender.lend_all(&root)?;
        lender.warn_of_shared(progress);
        self.set_up(sealed, setup_in, progress)?;
        if let Some(registration) = stand_in_for {
            files::remove(&git_dir)?;
            Repo::relink_worktree(&root, &registration)?;
        }
        // The setup may be a script in the envelope, so a blind workspace keeps that until it has run.
        if layout == Layout::Blind {
            let envelopes = blind::envelopes(contract, sealed.tree())?;
            envelopes.iter().try_for_each(|folder| blind::take_out(&root, folder))?;
            let copies: Vec<PathBuf> = borrowed.iter().map(|path| path.under(&root)).collect();
            blind::level_times_except(&root, SystemTime::now(), &copies)?;
            let made = snapshot.compare(&root)?.new;
            snapshot = Snapshot::take(&root)?.without(&made);
        }
        snapshot.save(&spike_dir.join("snapshot"))
    }

    fn set_up(
        &mut self,
        sealed: &Sealed,
        sandbox: Option<&Sandbox>,
        progress: &dyn Progress,
    ) -> Result<()> {
        let (policy, root) = (&sealed.valid()?.policy, &self.record.workspace.clone());
        if policy.setup.run.is_none() {
            return Ok(());
        }
        let private = &private_folder(self.project, &mut self.record)?;
        let origins = Origins { checkout: Some(&self.record.repo.root), workspace: None };
        let plan = ShellPlan { root, private, tmp: None, readable: &[], origins, sandbox };
        let failed = TreeShell::for_exam(policy, plan)?.set_up(&mut std::io::sink(), progress)?;
        let Some(ended) = failed else { return Ok(()) };
        let (exit_code, elapsed) = (ended.exit_code, text::duration(ended.elapsed));
        Err(Error::new(format!("the setup exited {exit_code} after {elapsed}"))
            .hint("it worked at lock; see its output for what this host now lacks"))
    }

    /// Starts the clock.
    pub fn start(mut self) -> Result<Spike> {
        let record = Record { state: State::Open, opened_at: Moment::now(), ..self.record.clone() };
        self.project.store.save(&record)?;
        let lock = self.lock.take().ok_or_else(|| Error::new("the spike has already started"))?;
        lock.share().map(|()| Spike { record, lock })
    }
}

impl Drop for NewWorkspace<'_> {
    fn drop(&mut self) {
        if self.lock.is_some() {
            // If this fails too, the next command finds the record and tries again.
            let (store, record) = (&self.project.store, self.record.clone());
            _ = match self.named {
                Some(progress) => store.wind_up(record, progress),
                None => {
                    store.belongings(&record).and_then(|ours| store.finish_closing(record, &ours))
                }
            };
        }
    }
}

/// The record of a spike that is being opened, with its workspace and temporary folders at `place`.
pub(super) fn new_record(
    project: &Project,
    sealed: &Sealed,
    id: String,
    layout: Layout,
    (workspace, scratch): (PathBuf, Vec<PathBuf>),
) -> Result<Record> {
    let (repo, contract) = (&project.repo, sealed.valid()?);
    Ok(Record {
        schema: Version,
        state: State::Opening,
        repo: repo.clone(),
        envelope: sealed.folder.clone(),
        seal: sealed.info.commit,
        claim: contract.hypothesis.claim.clone(),
        workspace,
        layout,
        scratch,
        opened_at: Moment::now(),
        global_excludes: repo.global_excludes()?,
        autocrlf: repo.converts_line_ends()?,
        borrowed: borrow::fingerprints(&repo.root, &contract.policy.setup.borrow)?,
        disguise: Disguise::default(),
        confinement: None,
        agent: None,
        shipped_as: None,
        unverified: None,
        id,
    })
}

/// Where the workspace goes, and the temporary folder around it, if it has one.
fn place(
    project: &Project,
    id: &str,
    layout: Layout,
    dir: Option<&Path>,
) -> Result<(PathBuf, Vec<PathBuf>)> {
    let Some(dir) = dir else {
        if layout == Layout::Blind {
            let around = unused_temporary(project);
            return Ok((around.join("sandbox"), vec![around]));
        }
        let name = project.repo.root.file_name().unwrap_or_default().to_string_lossy();
        return Ok((project.store.home().join("work").join(format!("{name}-{id}")), Vec::new()));
    };
    let dir = files::resolve(dir);
    let refuse = |problem: &str, hint: &str| {
        Err(Error::new(format!("{} {problem}", dir.display())).hint(hint))
    };
    if dir.starts_with(&project.repo.root) || dir.starts_with(&project.repo.common_dir) {
        return refuse(
            "is inside the repository",
            "name a folder outside it, or work in the checkout with --here",
        );
    }
    if files::exists(&dir) && (!dir.is_dir() || !files::list(&dir)?.is_empty()) {
        return refuse("already exists, and is not an empty folder", "name a new folder, or none");
    }
    let workspace = if layout == Layout::Blind && !dir.ends_with("sandbox") {
        dir.join("sandbox")
    } else {
        dir.clone()
    };
    match Store::around(&workspace) {
        Ok(Some((_, other))) => refuse(
            &format!("belongs to the spike {}", other.id),
            "kill that spike first, or name another folder",
        ),
        _ => Ok((workspace, Vec::new())),
    }
}

/// Makes a temporary folder whose name reveals nothing. It is removed with the spike.
pub(super) fn private_folder(project: &Project, record: &mut Record) -> Result<PathBuf> {
    let folder = unused_temporary(project);
    record.scratch.push(folder.clone());
    project.store.save(record)?;
    make_private(&folder).map(|()| folder)
}

fn unused_temporary(project: &Project) -> PathBuf {
    let temporary = files::resolve(&std::env::temp_dir());
    let revealing = temporary.starts_with(&project.repo.root)
        || temporary.starts_with(project.store.home())
        || agent::names_this_tool(temporary.as_os_str());
    let name: String = std::iter::repeat_with(fastrand::alphanumeric).take(12).collect();
    if revealing || !temporary.is_dir() { files::resolve(Path::new("/tmp")) } else { temporary }
        .join(format!("tmp{name}"))
}

fn make_private(dir: &Path) -> Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700)
        .create(dir)
        .cannot("create", dir)
}
