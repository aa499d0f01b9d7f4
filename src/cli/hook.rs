use serde_json::json;

use super::ui::{Exit, Ui};
use crate::agent::hook::{self, Refusal};
use crate::error::Context;
use crate::rules::Code;
use crate::{Result, files, text};

/// The largest tool call. It carries the whole text that is to be written.
const MAX_CALL_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Print the settings that install this hook in Claude Code
    #[arg(long, visible_alias = "print-settings")]
    settings: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    if args.settings {
        let program = std::env::current_exe().context("cannot find this program")?;
        let command = format!("{} hook", text::shell_word(&program.to_string_lossy()));
        let hook = json!({"matcher": "Write|Edit|MultiEdit|NotebookEdit", "hooks": [{"type": "command", "command": command}]});
        let settings = json!({"hooks": {"PreToolUse": [hook]}});
        return ui.result(Exit::Done, &settings, |page| _ = page.block(&format!("{settings:#}")));
    }
    let call =
        files::read_up_to(std::io::stdin(), MAX_CALL_BYTES).context("cannot read the tool call")?;
    let Some(Refusal { finding, allowed }) = hook::check(&call)? else {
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
