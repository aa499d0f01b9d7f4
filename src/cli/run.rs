use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::args::{Confine, Global, WhichAgent};
use super::render;
use super::ui::{Exit, Page, Ui};
use crate::agent::RunOptions;
use crate::agent::preset::Preset;
use crate::error::Context;
use crate::rules::Ruling;
use crate::spike::run::{self, RunOutcome};
use crate::store::Sealed;
use crate::{Result, files, text};

#[derive(clap::Args)]
pub struct Args {
    /// Give one more turn in this spike's workspace, on its clock
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: Option<String>,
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
    #[command(flatten)]
    agent: WhichAgent,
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
    let (addenda, command) = args.agent.resolved()?;
    let project = global.project()?;
    let task = args.task.as_deref().map(read_task).transpose()?;
    // Now, since a run cannot be repeated if it meets damage half way.
    project.mend(ui)?;
    let Args { id, blind, interactive, .. } = args;
    let options = RunOptions {
        command,
        task,
        blind,
        interactive,
        confinement: args.confine.wanted(),
        ..Default::default()
    };
    let outcome = if id.is_some() {
        run::another_turn(&project, &global.selector(id), &options, &addenda, ui)?
    } else {
        let sealed = Sealed::latest(&project, &global.envelope(&project)?, ui)?;
        run::start(&project, &sealed, &options, &addenda, ui)?
    };
    ui.result(outcome.verdict.verdict.into(), &outcome.verdict, |page| {
        render::verdict(page, &outcome.verdict);
        render::closing(page, &outcome.verdict);
        next_steps(page, &outcome, &options, addenda.preset);
    })
}

/// Says what can be done with a spike that did not pass.
fn next_steps(
    page: &mut Page,
    outcome: &RunOutcome,
    options: &RunOptions,
    preset: Option<&Preset>,
) {
    let verdict = &outcome.verdict;
    let Some(id) = verdict.spike.as_ref().filter(|_| verdict.verdict != Ruling::Pass) else {
        return;
    };
    page.end();
    if outcome.has_time {
        let flags = [
            (options.confinement.is_none(), " --no-confine"),
            (options.interactive, " --interactive"),
        ];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let agent = typed(preset, &options.command);
        page.field("go on", format_args!("spike-seal run --id {id}{flags} {agent}"));
    }
    page.field("end it", format_args!("spike-seal kill --id {id}"));
}

/// The agent as it would be typed, with a stand-in for long words. A long argument may be a key.
fn typed(preset: Option<&Preset>, command: &[OsString]) -> String {
    let words: Vec<_> =
        command.iter().map(|word| text::shell_word(&word.to_string_lossy())).collect();
    let line = words.join(" ");
    let is_long = line.len() > 80 || words.iter().skip(1).any(|word| word.len() > 30);
    let is_shown = !is_long && !line.contains(text::is_unsafe);
    match (preset.map(|preset| &preset.name), &words[..]) {
        (None, _) if is_shown => format!("-- {line}"),
        (None, _) => "-- AGENT".to_owned(),
        (Some(name), [_]) => format!("--agent {name}"),
        (Some(name), [_, own @ ..]) if is_shown => format!("--agent {name} -- {}", own.join(" ")),
        (Some(name), _) => format!("--agent {name} -- ARGS"),
    }
}
