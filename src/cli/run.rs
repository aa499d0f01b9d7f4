use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::args::{Confine, Global};
use super::render;
use super::ui::{Exit, Ui};
use crate::agent::RunOptions;
use crate::error::Context;
use crate::spike::run;
use crate::store::Sealed;
use crate::{Result, files, text};

#[derive(clap::Args)]
pub struct Args {
    /// No repository, envelope or telling names in the workspace
    #[arg(long)]
    blind: bool,
    /// Give the agent this file's text in place of the task card; `-` is standard input
    #[arg(long, value_name = "FILE")]
    task: Option<PathBuf>,
    /// Give the agent the terminal; the card's path is in TASK_FILE
    #[arg(long)]
    interactive: bool,
    #[command(flatten)]
    confine: Confine,
    /// The agent's command
    #[arg(last = true, required = true, value_name = "AGENT")]
    command: Vec<OsString>,
}

/// Reads the `--task` file, which may be a pipe or `-`.
fn read_task(file: &Path) -> Result<Vec<u8>> {
    let read = match file == Path::new("-") {
        true => files::read_up_to(std::io::stdin(), text::MAX_TYPED_BYTES),
        false => std::fs::File::open(file)
            .and_then(|file| files::read_up_to(file, text::MAX_TYPED_BYTES)),
    };
    text::decode(file.display(), &read.cannot("read", file)?).map(String::into_bytes)
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project()?;
    let task = args.task.as_deref().map(read_task).transpose()?;
    // Now, since a run cannot be repeated if it meets damage half way.
    project.mend(ui)?;
    let sealed = Sealed::latest(&project, &global.envelope(&project)?, ui)?;
    let Args { command, blind, interactive, .. } = args;
    let options = RunOptions {
        command,
        task,
        blind,
        interactive,
        confinement: args.confine.wanted(),
        ..Default::default()
    };
    render::announce(ui, &run::run_agent(&project, &sealed, &options, ui)?)
}
