//! `run`: open, prove the sandbox, run the agent on the clock, and verify whatever it left.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::open::NewWorkspace;
use super::verify::Submission;
use crate::agent::shared_memory::Shm;
use crate::agent::{Agent, RunOptions, card, preflight};
pub use crate::compat::run::*;
use crate::error::Context;
use crate::process::{Ended, Input};
use crate::rules::{AgentReport, FullVerdict};
use crate::store::{AGENT_LOG, Layout, Project, Sealed};
use crate::{Error, Progress, Result, files, format, judge, text};

/// Refuses a command that names no program, for a caller with much to do before the run.
pub fn locate_agent(command: &[OsString]) -> Result<PathBuf> {
    Agent::locate(command)
}

/// Runs an agent in a new workspace, and files the verdict on its work.
pub(crate) fn run_agent(
    project: &Project,
    sealed: &Sealed,
    options: &RunOptions,
    progress: &dyn Progress,
) -> Result<FullVerdict> {
    let contract = sealed.valid()?;
    let sentinels = preflight::sentinels(project, contract, options)?;
    preflight::warn_of_links(&sentinels, progress);
    let plan = |extra| project.sandbox(contract, extra, &project.repo.root);
    let sandbox = options.confinement.as_ref().map(plan).transpose()?;
    let (sandbox, program) = (sandbox.as_ref(), Agent::locate(&options.command)?);
    let blind = options.blind || contract.policy.blind.is_some();
    let layout = match (blind, sandbox) {
        (true, _) => Layout::Blind,
        (false, Some(_)) => Layout::Private,
        (false, None) => Layout::Worktree,
    };

    let setup_in = sandbox.filter(|_| options.confine_setup);
    let mut new = NewWorkspace::begin(project, sealed, layout, None, setup_in, progress)?;
    new.record.confinement = options.confinement.clone();
    let private = new.private_folder()?;
    let agent = Agent::prepare(project, sealed, &new.record, &private, &program, sandbox, options)?;
    if let Some((sandbox, rules)) = sandbox.zip(agent.confinement()) {
        preflight::probe(project, sealed, &new.record, sandbox, rules, &sentinels)?;
        judge::confirm_sandbox(project, sealed, &new.record.global_excludes, sandbox, progress)?;
    }

    let mut spike = new.start()?;
    let (id, limit) = (spike.record.id.clone(), card::agent_time(&contract.policy.clock));
    let how = if sandbox.is_some() { "confined" } else { "NOT confined" };
    let time = limit.map_or("with no time limit".to_owned(), |limit| {
        format!("for up to {}", text::duration(limit))
    });
    progress.step(&format!("running the agent, {how}, {time} (spike {id})"));
    let ended = supervise(&agent, options, limit, &project.store.spike_dir(&id), progress);
    // Its home may hold copies of credentials, and nothing there may outlast it.
    files::remove(&private)?;
    let ended = ended.map_err(|error: Error| {
        error.hint(format!("the workspace is kept: `spike-seal verify --id {id}` judges it, and `spike-seal kill --id {id}` removes it"))
    })?;
    spike.record.agent = Some(AgentReport {
        exit_code: ended.exit_code,
        stopped: ended.timed_out,
        confined: sandbox.is_some(),
        blind,
        seconds: format::seconds(ended.elapsed),
    });
    project.store.save(&spike.record)?;
    Submission::of_spike(project.clone(), spike, None)?.judge_here(progress)
}

/// Runs the agent to its end, and keeps its log and what it left in shared memory.
fn supervise(
    agent: &Agent,
    options: &RunOptions,
    limit: Option<std::time::Duration>,
    spike_dir: &Path,
    progress: &dyn Progress,
) -> Result<Ended> {
    let log_file = spike_dir.join(AGENT_LOG);
    let mut log = File::create(&log_file).cannot("write", &log_file)?;
    let input =
        if options.interactive { Input::Terminal } else { Input::Bytes(agent.task.clone()) };
    if options.interactive {
        writeln!(log, "(the agent had the terminal, so its output was not logged)")
            .cannot("write", &log_file)?;
    }
    let shared = agent.confinement().is_some_and(|rules| !rules.has_own_shm());
    let before = shared.then(Shm::look).transpose()?;
    let ended = agent.job().input(input).timeout(limit).run(&mut log, progress);
    before.map_or(Ok(()), |before| before.note_changes(spike_dir))?;
    ended
}
