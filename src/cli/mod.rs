//! The command line: one file a command, and the only code that prints.

mod gates;
mod packs;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Context;
use crate::process::interrupt;
use crate::{Error, Result};
use ui::{Exit, Ui};

/// Seal the exam first, let an agent work, and judge the result by that exam alone
#[derive(Parser)]
#[command(name = "spike-seal", version)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
struct Global {
    /// Work as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    /// The envelope's folder [default: spike_seal]
    #[arg(long, value_name = "DIR", global = true)]
    envelope: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// Leave out progress and children's output
    #[arg(short, long, global = true)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the packs of tests that own the changed paths, and fail on a path that has none
    Packs(packs::Args),
    /// Allow a model call only with evidence, and hold its output to that evidence
    Gates(gates::Args),
}

fn dispatch(cli: Cli, ui: &Ui) -> Result<Exit> {
    if let Some(dir) = &cli.global.directory {
        std::env::set_current_dir(dir).cannot("change to", dir)?;
    }
    interrupt::install()?;
    match cli.command {
        Command::Packs(args) => packs::run(args, ui),
        Command::Gates(args) => gates::run(args, ui),
    }
}

/// Runs the program with this process's arguments.
pub fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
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
    Ui::new(json, false).error_as_json(&error)
}
