//! `paths`: the allowlist gate, and its wrapper form.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use super::render;
use super::ui::{BAD, CAUTION, Exit, GOOD, Page, Ui};
use crate::envelope::Changes;
use crate::gates::paths::{Gate, Judgement, remove_old_note};
use crate::rules::{Code, Ruling, lines_changed};
use crate::{Error, Result, text};

const DEFAULT_BUDGET: u64 = 200;

#[derive(clap::Args)]
pub struct Args {
    /// The files, folders and globs that may change, one a line
    allowlist: PathBuf,
    /// The revision to compare with, or a file that holds one
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    base: Option<String>,
    /// The most lines added plus deleted, or "off" [default: $MAX_LINES, or 200]
    #[arg(long, value_name = "N")]
    max_lines: Option<String>,
    /// Fail unless every entry has changed [or: REQUIRE_ALL=1]
    #[arg(long)]
    require_all: bool,
    /// Let binary files change under a line budget
    #[arg(long)]
    allow_binary: bool,
    /// Write the four-line note to FILE
    #[arg(long, value_name = "FILE")]
    note: Option<PathBuf>,
    /// The note's first line
    #[arg(long, value_name = "TEXT", default_value = "the change stays within the allowlist")]
    claim: String,
    /// Run this in a clean tree first, and compare with HEAD as it was then
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    match judge(args, ui) {
        Ok(judgement) => {
            ui.result(judgement.verdict.into(), &judgement, |page| draw(page, &judgement))
        }
        Err(error) => {
            let exit = ui.error(&error);
            if !ui.json {
                ui.print(|page| _ = page.put(BAD, "SPIKE FAIL: ").line("could not judge"))?;
            }
            Ok(exit)
        }
    }
}

fn judge(args: Args, ui: &Ui) -> Result<Judgement> {
    // First, since a bad limit must not leave an old note in place either.
    args.note.as_deref().map(remove_old_note).transpose()?;
    let limits = Changes {
        max_lines: budget(args.max_lines)?,
        require_all: args.require_all || require_all()?,
        allow_binary: args.allow_binary,
    };
    let gate = Gate { allowlist: args.allowlist, limits, note: args.note, claim: args.claim };
    let on_terminal = !ui.json && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    match args.base {
        Some(base) => gate.check(&base),
        None => gate.wrap(&args.command, on_terminal, ui),
    }
}

/// Reads a variable. One that is empty counts as unset, as with `${NAME:-}` in a script.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}

fn budget(flag: Option<String>) -> Result<Option<u64>> {
    let source = if flag.is_some() { "--max-lines" } else { "MAX_LINES" };
    match flag.or_else(|| variable("MAX_LINES")).as_deref() {
        None => Ok(Some(DEFAULT_BUDGET)),
        Some("off") => Ok(None),
        Some(given) => given.parse().map(Some).map_err(|_| {
            Error::new(format!("{source} is `{given}`")).hint("give a whole number, or `off`")
        }),
    }
}

fn require_all() -> Result<bool> {
    match variable("REQUIRE_ALL").as_deref() {
        None | Some("0" | "false" | "no" | "off") => Ok(false),
        Some("1" | "true" | "yes" | "on") => Ok(true),
        Some(given) => {
            Err(Error::new(format!("REQUIRE_ALL is `{given}`")).hint("set it to 1 or 0"))
        }
    }
}

fn draw(page: &mut Page, judgement: &Judgement) {
    let Judgement { changes, findings, ignored, .. } = judgement;
    render::findings(page, findings);
    render::diffstat(page, changes);
    if let Some(code) = judgement.command_exit_code.filter(|code| *code != 0) {
        page.put(CAUTION, "warning: ").line(format_args!("the command exited {code}"));
    }
    match judgement.verdict {
        Ruling::Pass => {
            let (files, lines) =
                (text::count(changes.len(), "file"), text::count(lines_changed(changes), "line"));
            page.put(GOOD, "SPIKE PASS: ")
                .line(format_args!("{files} and {lines} changed, all on the allowlist"))
        }
        Ruling::NoChange => {
            if !ignored.is_empty() {
                page.field("ignored", text::some_of(ignored, 8));
            }
            page.put(CAUTION, "SPIKE FAIL: ")
                .line(format_args!("no change since {}", judgement.base.short()))
        }
        Ruling::Fail => {
            let reasons = findings.iter().map(|finding| match &finding.path {
                Some(path) if finding.code != Code::FrozenChanged => {
                    format!("{} {path}", finding.code)
                }
                _ => finding.message.clone(),
            });
            page.put(BAD, "SPIKE FAIL: ").line(text::some_of(reasons, 5))
        }
    };
}
