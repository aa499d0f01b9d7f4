use std::path::Path;

use serde_json::{Value, json};

use super::ui::{Exit, GOOD, Ui};
use crate::agent::hook::{self, Refusal};
use crate::agent::hook_settings::Hooks;
use crate::agent::preset::Preset;
use crate::agent::turn_end::TurnEnd;
use crate::error::Context;
use crate::process::interrupt;
use crate::rules::{Code, FullVerdict};
use crate::spike::end_of_turn::{self, Next, TurnOutcome};
use crate::spike::install_hooks;
use crate::store::Project;
use crate::{Result, Silent, files, text};

/// The largest tool call. It carries the whole text that is to be written.
const MAX_CALL_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
#[group(id = "hook", multiple = false)]
pub struct Args {
    /// Put both hooks in this checkout's settings for claude, codex or gemini
    #[arg(long, value_name = "AGENT")]
    install: Option<String>,
    /// Print what --install adds; with no AGENT, Claude Code's hook before a write
    #[arg(long, visible_alias = "print-settings", value_name = "AGENT")]
    settings: Option<Option<String>>,
    /// Be the hook at the end of this agent's turn: verify, and tell it why it failed
    #[arg(long, value_name = "AGENT")]
    end_of_turn: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    if let Some(agent) = &args.install {
        return install(Preset::named(agent)?, ui);
    }
    if let Some(agent) = &args.settings {
        let format = Preset::named(agent.as_deref().unwrap_or("claude"))?.hook_format()?;
        let settings = format.settings(agent.as_deref().map_or(Hooks::BeforeWrite, Hooks::Both))?;
        return ui.result(Exit::Done, &settings, |page| _ = page.block(&format!("{settings:#}")));
    }
    let call =
        files::read_up_to(std::io::stdin(), MAX_CALL_BYTES).context("cannot read the hook's input");
    match args.end_of_turn {
        Some(agent) => end_turn(call, &agent, ui),
        None if call.as_deref().is_ok_and(TurnEnd::is_event) => end_turn(call, "agent", ui),
        None => check_write(&call?, ui),
    }
}

fn install(preset: &Preset, ui: &Ui) -> Result<Exit> {
    let format = preset.hook_format()?;
    let installed = install_hooks::install(&Project::checkout(Path::new("."))?.repo, preset)?;
    ui.result(Exit::Done, &installed, |page| {
        let state = if installed.written { "INSTALLED" } else { "ALREADY INSTALLED" };
        page.put(GOOD, state).line(format_args!("  {}", installed.file.display())).end();
        page.field("write", "one to a frozen or unlisted path is refused");
        page.field("turn", "its end gets a verdict, and the agent is told why it failed");
        if let Some(list) = &installed.excluded_in {
            page.field("ignored", format_args!("by a new line in {}", list.display()));
        }
        page.field("next", &format.to_activate).end();
        page.line("The hooks act while a spike is open here: `spike-seal open --here`. The agent is not confined.");
    })
}

fn check_write(call: &[u8], ui: &Ui) -> Result<Exit> {
    let Some(Refusal { finding, allowed }) = hook::check(call)? else {
        return ui.result(Exit::Done, &json!({"allowed": true}), |_| {});
    };
    let why = match finding.code {
        Code::FrozenChanged => "is frozen",
        Code::SteersProof => "steers the test runner, and is not allowed by name",
        _ => "is not on the allowlist",
    };
    let path = finding.path.as_ref().map(ToString::to_string).unwrap_or_default();
    ui.aside(|page| {
        _ = page.line(format_args!(
            "{path} {why}; writing it would fail the task. You may change: {}",
            text::some_of(&allowed, 20)
        ))
    });
    // Agents take exit 2, and no other, to mean "blocked".
    ui.result(Exit::CannotJudge, &json!({"allowed": false, "findings": [finding]}), |_| {})
}

/// Answers in the agents' own JSON. An error exits 0 too, since 2 would send the agent back for ever.
fn end_turn(call: Result<Vec<u8>>, agent: &str, ui: &Ui) -> Result<Exit> {
    let judge = || {
        let end = TurnEnd::parse(&call?)?;
        interrupt::install()?;
        end_of_turn::judge_turn(&end, agent, &Silent)
    };
    let answer = match judge() {
        Ok(TurnOutcome::NothingToJudge) => return Ok(Exit::Done),
        Ok(TurnOutcome::Unchanged(verdict)) => to_person(&format!(
            "the agent changed nothing more, so it is still {}",
            summary(&verdict)
        )),
        Ok(TurnOutcome::Judged { verdict, attempts, next }) => judged(&verdict, attempts, next),
        Err(error) => {
            let hint = error.hint.as_deref().unwrap_or("`spike-seal verify` shows more");
            to_person(&format!("cannot judge: {error}; {hint}"))
        }
    };
    ui.raw(format!("{answer}\n").as_bytes()).map(|()| Exit::Done)
}

fn judged(verdict: &FullVerdict, attempts: u32, next: Next) -> Value {
    let (id, reason) = (&verdict.id, verdict.gave_up().unwrap_or_default());
    let attempt = verdict.addenda.agent.as_ref().map_or(attempts, |agent| agent.attempt);
    let of = if attempt <= attempts { format!(" of {attempts}") } else { String::new() };
    let look = format!("Read it with `spike-seal show {id}`");
    let then = match &next {
        Next::Retry(_) => "The agent is told why, and goes on.".to_owned(),
        Next::Passed => format!("Read `spike-seal show {id} --diff`, then `spike-seal ship`."),
        Next::GaveUp => format!("The agent gave up: {}", text::shorten(reason, 500)),
        Next::NoAttemptsLeft => format!("No attempts are left. {look}."),
        Next::NoTimeLeft => format!("No time is left. {look}, then `spike-seal kill`."),
    };
    let mut answer = to_person(&format!("attempt {attempt}{of}: {}. {then}", summary(verdict)));
    if let Next::Retry(feedback) = next {
        (answer["decision"], answer["reason"]) = (json!("block"), json!(feedback));
    }
    answer
}

/// The ruling, the codes of its findings, and its id.
fn summary(verdict: &FullVerdict) -> String {
    let mut codes: Vec<String> =
        verdict.findings.iter().map(|it| format!(", {}", it.code)).collect();
    codes.dedup();
    format!("{}{} (verdict {})", verdict.headline(), codes.concat(), verdict.id)
}

fn to_person(message: &str) -> Value {
    json!({"systemMessage": text::escape(&format!("spike-seal: {message}"))})
}
