//! Where a series starts: its commit, its branch, and the run that it resumes, if there is one.

use super::journal::{Header, Journal, RunsFolder};
use super::options::SeriesOptions;
use super::plan::Plan;
use super::turn::abandon;
use crate::format::{Moment, Version};
use crate::git::{Id, Repo};
use crate::process::confine;
use crate::spike;
use crate::store::Project;
use crate::{Error, Progress, RepoPath, Result, files, text};

/// Refuses what can be refused before anything is written, and gives the commit to start from.
pub fn check(project: &Project, options: &SeriesOptions) -> Result<Id> {
    let repo = &project.repo;
    let base = options.from.as_deref().map_or_else(|| repo.head(), |name| repo.commit(name))?;
    repo.require_ready_to_commit()?;
    confine::abi().map_err(|error| {
        error.hint("a series is always confined: run it on Linux 6.2 or later, with Landlock on")
    })?;
    spike::run::locate_agent(&options.command)?;
    if let Some(branch) = &options.branch
        && !repo.is_branch_name(branch)?
    {
        return Err(Error::new(format!("`{branch}` cannot be the name of a branch"))
            .hint("use letters, digits, `-` and `/`"));
    }
    // This makes the store's folder private before a journal is put in it.
    project.store.objects(base).map(|_| base)
}

/// Opens the journal of the latest run, or begins a new one.
pub fn journal(
    project: &Project,
    plan: &Plan,
    options: &SeriesOptions,
    runs: &RunsFolder,
    base: Id,
    progress: &dyn Progress,
) -> Result<Journal> {
    let repo = &project.repo;
    // A damaged journal is one of the reasons to restart.
    let latest =
        runs.latest().or_else(|error| if options.restart { Ok(None) } else { Err(error) })?;
    let mut unused_branch = None;
    if let Some(journal) = latest {
        let Header { branch, base: started, .. } = &journal.header;
        let is_empty = journal.rows.is_empty() && journal.pending.is_none();
        let untouched = repo.branch_tip(branch)?.filter(|tip| [*started, base].contains(tip));
        if is_empty && *started != base && untouched.is_some() {
            // Its first seal was refused, and the user has committed since, so start from there.
            repo.move_branch(branch, untouched, base)?;
            unused_branch = Some(branch.clone());
        } else if !options.restart {
            return resume(journal, options, base, progress);
        }
        journal.pending.iter().try_for_each(|turn| abandon(project, turn, progress))?;
    }
    if options.from.is_none() {
        warn_of_uncommitted(repo, plan, progress)?;
    }
    // Two series that begin at once must not choose the same name.
    let _changing = project.store.changing_checkout()?;
    let is_new = unused_branch.is_none();
    let branch = unused_branch.map_or_else(|| new_branch(repo, plan, options), Ok)?;
    let (file, started_at) = (plan.file.clone(), Moment::now());
    let journal = runs.begin(Header { schema: Version, file, branch, base, started_at })?;
    if is_new {
        repo.move_branch(&journal.header.branch, None, base)?;
    }
    Ok(journal)
}

/// Goes on with an earlier run, unless --from names another start.
fn resume(
    journal: Journal,
    options: &SeriesOptions,
    base: Id,
    progress: &dyn Progress,
) -> Result<Journal> {
    let started = journal.header.base;
    match (started == base, &options.from) {
        (true, _) => {}
        (false, None) => progress.warn(&format!(
            "this series started from {}, and HEAD has moved since; --restart begins again from HEAD",
            started.short()
        )),
        (false, Some(from)) => {
            return Err(Error::new(format!("this series started from {}, not {from}", started.short()))
                .hint("leave out --from, or begin again with --restart"));
        }
    }
    Ok(journal)
}

fn warn_of_uncommitted(repo: &Repo, plan: &Plan, progress: &dyn Progress) -> Result<()> {
    let secrets = plan.secrets();
    let own: Vec<RepoPath> = secrets
        .iter()
        .filter_map(|file| RepoPath::below(&repo.root, &files::resolve(file)))
        .collect();
    let mut dirty = repo.dirty_paths()?;
    dirty.retain(|path| !own.contains(path));
    if !dirty.is_empty() {
        let dirty = text::some_of(dirty, 5);
        progress.warn(&format!("the series starts from HEAD, without your changes to {dirty}"));
    }
    Ok(())
}

/// Names the branch that was asked for, or the first free one that is named after the file.
fn new_branch(repo: &Repo, plan: &Plan, options: &SeriesOptions) -> Result<String> {
    if let Some(branch) = &options.branch {
        return match repo.branch_tip(branch)? {
            None => Ok(branch.clone()),
            Some(_) => Err(Error::new(format!("the branch {branch} already exists"))
                .hint("a series makes its own branch: name a new one, or delete that one")),
        };
    }
    let stem = plan.file.file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let (mut name, mut number) = (format!("spike-series/{stem}"), 1);
    while repo.branch_tip(&name)?.is_some() {
        number += 1;
        name = format!("spike-series/{stem}-{number}");
    }
    Ok(name)
}
