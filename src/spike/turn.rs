//! One turn of an agent in a workspace: set up, prove the sandbox, run on the clock, and record.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::open::private_folder;
use crate::agent::preset::Preset;
use crate::agent::shared_memory::Shm;
use crate::agent::{Agent, Launch, RunOptions, RunOptionsAddenda, card, network, preflight, turns};
use crate::envelope::{NetworkMode, NetworkPolicy};
use crate::error::Context;
use crate::process::{Ended, Input, interrupt};
use crate::rules::{AgentReport, NetworkReport, Verdict};
use crate::sandbox::{Relay, Sandbox};
use crate::store::{AGENT_LOG, Layout, Project, Record, Sealed};
use crate::{Error, Progress, Result, Silent, files, format, judge};

/// All that the turns of one run share.
pub(super) struct Runner<'a> {
    project: &'a Project,
    sealed: &'a Sealed,
    options: &'a RunOptions,
    progress: &'a dyn Progress,
    preset: Option<&'a Preset>,
    name: String,
    program: PathBuf,
    sandbox: Option<Sandbox>,
    network: NetworkPolicy,
    sentinels: Vec<PathBuf>,
}

/// A turn that is ready to start.
pub(super) struct Turn {
    agent: Agent,
    relay: Option<Relay>,
    private: PrivateFolder,
}

/// The agent's home may hold copies of credentials, so it goes however the turn ends.
struct PrivateFolder(PathBuf);

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        // The record names it, so if this fails, closing the spike tries again.
        _ = files::remove(&self.0);
    }
}

impl<'a> Runner<'a> {
    /// Finds the agent's program and plans its sandbox. It changes nothing.
    pub fn new(
        project: &'a Project,
        sealed: &'a Sealed,
        options: &'a RunOptions,
        addenda: &RunOptionsAddenda,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let contract = sealed.valid()?;
        let sentinels = preflight::sentinels(project, contract, options)?;
        preflight::warn_of_links(&sentinels, progress);
        let network =
            network::terms(contract.network(), addenda.network, options.confinement.is_some())?;
        if network.mode == NetworkMode::Open && !network.hosts.is_empty() {
            progress.warn("`hosts` limits nothing while the network is open; add --network model");
        }
        let plan = |extra| project.sandbox(contract, extra, &project.repo.root);
        // The host is tried once, and that takes milliseconds.
        let (sandbox, _) = side_by_side(
            || options.confinement.as_ref().map(plan).transpose(),
            || (network.mode != NetworkMode::Open).then(network::enforcement).transpose(),
        )?;
        let sandbox = sandbox.map(|sandbox| sandbox.narrowed(network.mode));
        let program = Agent::locate(&options.command)?;
        let own_name = || program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let preset = addenda.preset;
        let name = preset.map_or_else(own_name, |preset| preset.name.clone());
        Ok(Self {
            project,
            sealed,
            options,
            progress,
            preset,
            name,
            program,
            sandbox,
            network,
            sentinels,
        })
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.sandbox.as_ref()
    }

    /// Sets up a turn that follows the verdict `last`, and proves its sandbox.
    pub fn prepare(&self, record: &mut Record, last: Option<&Verdict>) -> Result<Turn> {
        let Self { project, sealed, options, progress, .. } = *self;
        let (private, sandbox) = (PrivateFolder(private_folder(project, record)?), self.sandbox());
        let (program, preset, sentinels) = (&self.program, self.preset, &self.sentinels);
        let is_relayed = self.network.mode == NetworkMode::Model;
        let warned = if last.is_some() { &Silent } else { progress };
        let relay = is_relayed.then(|| Relay::new(&self.network, warned)).transpose()?;
        let launch = Launch {
            private: &private.0,
            program,
            sandbox,
            options,
            preset,
            relay: relay.as_ref(),
            sentinels,
            last,
        };
        let agent = Agent::prepare(project, sealed, record, launch, progress)?;
        if let Some((sandbox, rules)) = sandbox.zip(agent.confinement()) {
            // Each waits on the kernel for milliseconds.
            side_by_side(
                || preflight::probe(project, sealed, record, sandbox, rules, sentinels),
                || preflight::probe_network(project, record, sandbox, rules),
            )?;
            relay.iter().try_for_each(|it| preflight::refuse_keys(it, &private.0.join("home")))?;
            judge::confirm_sandbox(project, sealed, &record.global_excludes, sandbox, progress)?;
        }
        Ok(Turn { agent, relay, private })
    }

    /// Counts the turn, runs the agent to its end, and records how that went.
    pub fn take(&self, turn: Turn, record: &mut Record) -> Result<()> {
        let (store, clock) = (&self.project.store, &self.sealed.valid()?.policy.clock);
        interrupt::check()?;
        let used = turns::time_used(record);
        let limit = turns::agent_time(clock).map(|all| all.saturating_sub(used));
        let (id, terms) = (record.id.clone(), &self.network);
        // Each waits for the disk.
        let (attempt, report) = side_by_side(
            || turns::begin(store, record, &self.name),
            || network::begin_turn(store, &id, terms),
        )?;
        self.announce(&id, attempt, limit)?;
        let run = || self.supervise(&turn.agent, limit, &store.spike_dir(&id));
        let ended = match turn.relay.as_ref().zip(report) {
            Some((relay, report)) => self.with_relay(&id, relay, report, run)?,
            None => run()?,
        };
        let gave_up = turns::read_reason(&turn.agent.give_up_file).unwrap_or_else(|error| {
            self.progress.warn(&format!("{error}; the agent is not taken to have given up"));
            None
        });
        files::remove(&turn.private.0)?;
        let report = AgentReport {
            exit_code: ended.exit_code,
            stopped: ended.timed_out,
            confined: self.sandbox.is_some(),
            blind: record.layout == Layout::Blind,
            seconds: format::seconds(ended.elapsed),
        };
        turns::end(store, record, report, gave_up)
    }

    /// Calls `run` while the relay serves, and keeps what went through it.
    fn with_relay(
        &self,
        id: &str,
        relay: &Relay,
        mut report: NetworkReport,
        run: impl FnOnce() -> Result<Ended>,
    ) -> Result<Ended> {
        let before = report.traffic.clone();
        let ended = relay.serve_during(&mut report.traffic, run);
        if report.traffic != before {
            network::save(&self.project.store, id, &report)?;
        }
        ended
    }

    fn announce(&self, id: &str, attempt: u32, limit: Option<Duration>) -> Result<()> {
        let how = match (&self.sandbox, self.network.mode) {
            (None, _) => "NOT confined",
            (_, NetworkMode::Open) => "confined",
            (_, NetworkMode::Model) => "confined, with only its model on the network",
            (_, NetworkMode::Closed) => "confined, with no network",
        };
        let time = limit.map_or("with no time limit".to_owned(), |limit| {
            format!("for up to {}", card::time_left(limit))
        });
        let which = match (attempt, self.sealed.valid()?.attempts()) {
            (1, 1) => String::new(),
            (attempt, all) if attempt <= all => format!(", attempt {attempt} of {all}"),
            (attempt, _) => format!(", attempt {attempt}"),
        };
        self.progress.step(&format!("running the agent, {how}, {time} (spike {id}{which})"));
        Ok(())
    }

    /// Runs the agent to its end, and keeps its log and what it left in shared memory.
    fn supervise(&self, agent: &Agent, limit: Option<Duration>, spike_dir: &Path) -> Result<Ended> {
        let (log_file, interactive) = (spike_dir.join(AGENT_LOG), self.options.interactive);
        // The last turn's log is a hard link into its evidence, and must not be written through.
        files::remove(&log_file)?;
        let mut log = File::create(&log_file).cannot("write", &log_file)?;
        let input = if interactive { Input::Terminal } else { Input::Bytes(agent.task.clone()) };
        if interactive {
            writeln!(log, "(the agent had the terminal, so its output was not logged)")
                .cannot("write", &log_file)?;
        }
        let shared = agent.confinement().is_some_and(|rules| !rules.has_own_shm());
        let before = shared.then(Shm::look).transpose()?;
        let ended = agent.job().input(input).timeout(limit).run(&mut log, self.progress);
        before.map_or(Ok(()), |before| before.note_changes(spike_dir))?;
        ended
    }
}

/// Runs `here` on this thread while `beside` runs on another. If both fail, the error is the first's.
fn side_by_side<A, B: Send>(
    here: impl FnOnce() -> Result<A>,
    beside: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let beside = scope.spawn(beside);
        let (here, beside) = (here(), beside.join());
        Ok((here?, beside.map_err(|_| Error::new("cannot set up the agent's network"))??))
    })
}
