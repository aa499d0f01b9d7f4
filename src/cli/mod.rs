//! The command line: one file a command, and the only code that prints.

mod args;
mod bundle;
mod clean_room;
mod compare;
mod completions;
mod demo;
mod doctor;
mod gates;
mod gc;
mod help;
mod hook;
mod init;
mod kill;
mod lock;
mod log;
mod man;
mod markdown;
mod open;
mod packs;
mod paths;
mod render;
mod replay;
mod replay_many;
mod run;
mod series;
mod ship;
mod show;
mod spinner;
mod status;
mod ui;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::Context;
use crate::process::interrupt;
use crate::{Error, Result};
use ui::{Exit, Ui};

/// Seal the exam first, let an agent work, and judge the result by that exam alone
#[derive(Parser)]
#[command(name = "spike-seal", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: args::Global,
}

#[derive(Subcommand)]
enum Command {
    /// Write the envelope: the claim, the proof, and the frozen and allowed paths
    Init(init::Args),
    /// Check that the proof is red, and commit the seal
    Lock(lock::Args),
    /// Run an agent in a fresh workspace, confined and on the clock, and judge its work
    Run(run::Args),
    /// Judge a workspace or a commit by the sealed exam
    Verify(verify::Args),
    /// Merge the candidate that passed, and remove its workspace
    Ship(ship::Args),
    /// Make a workspace, start the clock, and print its path
    Open(open::Args),
    /// Remove a workspace, and keep its evidence
    Kill(kill::Args),
    /// List the open spikes, with their time left and paths off the list
    Status(args::Which),
    /// List past verdicts
    Log(log::Args),
    /// Show one verdict with its log, or its diff
    Show(show::Args),
    /// Free the disk that caches take, and the stores of repositories that are gone
    Gc(gc::Args),
    /// Write one file with all that another machine needs to judge a spike again
    Bundle(bundle::Args),
    /// Judge bundles or shipped commits again, and compare with what was recorded
    Replay(replay::Args),
    /// What each task of `replay --slurm` runs
    #[command(name = crate::audit::slurm::TASK_COMMAND, hide = true)]
    ReplayTask(replay_many::TaskArgs),
    /// Fail a change to any path that is not on an allowlist
    Paths(paths::Args),
    /// Run a sequence of blind checkpoints, each starting where the last one passed
    Series(series::Args),
    /// Run the packs of tests that own the changed paths, and fail on a path that has none
    Packs(packs::Args),
    /// Allow a model call only with evidence, and hold its output to that evidence
    Gates(gates::Args),
    /// Catch a cheat and pass a fix, in a temporary folder
    Demo,
    /// Say what this host can enforce, and what a run would be given
    Doctor(args::Grants),
    /// Install or be an agent's hooks: refuse a bad write, and judge each turn
    Hook(hook::Args),
    /// Print shell completions
    Completions(completions::Args),
    /// Write the man pages into a folder
    Man(man::Args),
    /// Judge what `verify --host` sends on standard input
    #[command(hide = true)]
    CleanRoom,
}

fn dispatch(Cli { command, global }: Cli, ui: &Ui) -> Result<Exit> {
    if let Some(dir) = &global.directory {
        std::env::set_current_dir(dir).cannot("change to", dir)?;
    }
    // The hook first reads its input, and Ctrl-C must be able to end that.
    if !matches!(command, Command::Hook(_)) {
        interrupt::install()?;
    }
    match command {
        Command::Init(args) => init::run(args, &global, ui),
        Command::Lock(args) => lock::run(args, &global, ui),
        Command::Run(args) => run::run(args, &global, ui),
        Command::Verify(args) => verify::run(args, &global, ui),
        Command::Ship(args) => ship::run(args, &global, ui),
        Command::Open(args) => open::run(args, &global, ui),
        Command::Kill(args) => kill::run(args, &global, ui),
        Command::Status(args) => status::run(args, &global, ui),
        Command::Log(args) => log::run(args, &global, ui),
        Command::Show(args) => show::run(args, &global, ui),
        Command::Gc(args) => gc::run(args, ui),
        Command::Paths(args) => paths::run(args, ui),
        Command::Bundle(args) => bundle::run(args, &global, ui),
        Command::Replay(args) => replay::run(args, ui),
        Command::ReplayTask(args) => replay_many::run_task(args, ui),
        Command::Series(args) => series::run(args, &global, ui),
        Command::Packs(args) => packs::run(args, ui),
        Command::Gates(args) => gates::run(args, ui),
        Command::Demo => demo::run(ui),
        Command::Doctor(args) => doctor::run(args, &global, ui),
        Command::Hook(args) => hook::run(args, ui),
        Command::Completions(args) => completions::run(args, Cli::command(), ui),
        Command::CleanRoom => clean_room::run(),
        Command::Man(args) => man::run(args, Cli::command(), ui),
    }
}

/// Runs the program with this process's arguments.
pub fn main() -> ExitCode {
    let parsed = help::with_groups(Cli::command())
        .try_get_matches()
        .and_then(|found| Cli::from_arg_matches(&found));
    let exit = match parsed {
        Ok(cli) => {
            let ui = Ui::new(cli.global.json, cli.global.quiet);
            dispatch(cli, &ui).unwrap_or_else(|error| ui.error(&error))
        }
        Err(usage) => explain(&usage),
    };
    ExitCode::from(exit as u8)
}

/// Prints help, or a usage error. A caller that asked for JSON gets its object even then.
fn explain(usage: &clap::Error) -> Exit {
    _ = usage.print();
    if !usage.use_stderr() {
        return Exit::Done;
    }
    let json = std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
    let rendered = usage.to_string();
    let words: Vec<&str> =
        rendered.split("\n\n").next().unwrap_or_default().split_whitespace().collect();
    let error =
        Error::new(words.join(" ").trim_start_matches("error: ")).hint("see `spike-seal --help`");
    Ui::new(json, false).error_as_json(&error, &serde_json::json!({}))
}
