//! `run`: open, prove the sandbox, run the agent on the clock, and verify whatever it left.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;

use super::agent::Agent;
use super::open::Opening;
use super::verify::Submission;
use super::{Project, Sealed, card, leftovers, preflight};
use crate::error::Context;
use crate::process::Input;
use crate::proof::sandbox::{Sandbox, Site};
use crate::rules::{AgentReport, Verdict};
use crate::store::{AGENT_LOG, Confinement, Layout};
use crate::{Error, Progress, Result, text};

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub command: Vec<OsString>,
    /// The task, in place of the card.
    pub task: Option<Vec<u8>>,
    pub blind: bool,
    /// `None` to run without confinement.
    pub confinement: Option<Confinement>,
    /// Sentinels beyond those of the policy.
    pub sentinels: Vec<std::path::PathBuf>,
    /// Give the agent the terminal.
    pub interactive: bool,
    /// What the card asks for in place of the claim, which is only one line.
    pub brief: Option<String>,
    /// Variables of the caller's that the agent must not have.
    pub withheld: Vec<OsString>,
    /// The sealed tree holds an agent's unreviewed work, so the workspace's setup is confined too.
    pub confine_setup: bool,
}

/// Refuses a command that names no program, for a caller with much to do before `run`.
pub fn locate_agent(command: &[OsString]) -> Result<std::path::PathBuf> {
    Agent::locate(command)
}

pub fn run(
    project: &Project,
    sealed: &Sealed,
    request: &Request,
    progress: &dyn Progress,
) -> Result<Verdict> {
    let contract = sealed.valid()?;
    let sentinels = preflight::sentinels(project, contract, request)?;
    preflight::warn_of_links(&sentinels, progress);
    let plan = |extra| {
        Sandbox::plan(
            Some(contract),
            extra,
            Site {
                checkout: Some(&project.repo.root),
                protected: project.protected()?,
                after_agent: true,
            },
        )
    };
    let sandbox = request.confinement.as_ref().map(plan).transpose()?;
    let program = Agent::locate(&request.command)?;
    let blind = request.blind || contract.policy.blind.is_some();
    let layout = if blind {
        Layout::Blind
    } else if sandbox.is_some() {
        Layout::Private
    } else {
        Layout::Worktree
    };

    let setup_in = sandbox.as_ref().filter(|_| request.confine_setup);
    let mut opening = Opening::begin(project, sealed, layout, None, setup_in, progress)?;
    opening.record.confinement = request.confinement.clone();
    let private = opening.private_folder()?;
    let agent = Agent::prepare(
        project,
        sealed,
        &opening.record,
        &private,
        &program,
        sandbox.as_ref(),
        request,
    )?;
    if let Some((sandbox, rules)) = sandbox.as_ref().zip(agent.confinement.as_ref()) {
        preflight::probe(project, sealed, &opening.record, sandbox, rules, &sentinels)?;
        preflight::confirm_baseline(project, sealed, &opening.record, sandbox, progress)?;
    }

    let mut spike = opening.start()?;
    let (id, limit) = (spike.record.id.clone(), card::agent_time(&contract.policy.clock));
    let how = if sandbox.is_some() { "confined" } else { "NOT confined" };
    progress.step(&format!(
        "running the agent, {how}, {} (spike {id})",
        limit.map_or("with no time limit".to_owned(), |limit| format!(
            "for up to {}",
            text::duration(limit)
        ))
    ));
    let log_file = project.store.spike_dir(&id).join(AGENT_LOG);
    let mut log = File::create(&log_file).cannot("write", &log_file)?;
    let input =
        if request.interactive { Input::Terminal } else { Input::Bytes(agent.task.clone()) };
    if request.interactive {
        writeln!(log, "(the agent had the terminal, so its output was not logged)")
            .cannot("write", &log_file)?;
    }
    let shared = agent.confinement.as_ref().is_some_and(|rules| !rules.has_own_shm());
    let before = shared.then(leftovers::Shm::look).transpose()?;
    let ended =
        agent.job(&spike.record.workspace).input(input).timeout(limit).run(&mut log, progress);
    // Its home may hold copies of credentials, and nothing there may outlast it.
    crate::files::remove(&private)?;
    before.map_or(Ok(()), |before| before.note_changes(&project.store.spike_dir(&id)))?;
    let kept = |error: Error| {
        error.hint(format!("the workspace is kept: `spike-seal verify --id {id}` judges it, and `spike-seal kill --id {id}` removes it"))
    };
    let ended = ended.map_err(kept)?;
    let seconds = ended.elapsed.as_millis() as f64 / 1000.0;
    spike.record.agent = Some(AgentReport {
        exit_code: ended.exit_code,
        stopped: ended.timed_out,
        confined: sandbox.is_some(),
        blind,
        seconds,
    });
    project.store.save(&spike.record)?;
    Submission::of_spike(project.clone(), spike, None)?.verify(progress)
}
