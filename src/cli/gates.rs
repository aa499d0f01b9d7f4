//! `gates`: checks the evidence for a model call, and the call's output.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::json;

use super::ui::{BAD, Exit, GOOD, Page, Ui};
use crate::gates::evidence::{self, Evidence, Spent};
use crate::{Error, Progress, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds the evidence
    #[arg(long, value_name = "DIR", default_value = "evidence", global = true)]
    dir: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a starting set of evidence, keeping the files that exist
    Init,
    /// Check the evidence and, if one is given, an output
    Check {
        /// A JSON file, or - for standard input
        output: Option<PathBuf>,
    },
    /// Check the evidence, make one call within its bounds, and check the output
    Run {
        /// The file that the command writes
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
}

const ALLOWED: &str = "model call is allowed";
const MATCHES: &str = "output matches evidence";

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let (evidence, outcome, spent);
    match &args.action {
        Action::Init => return init(&args, ui),
        Action::Check { output } => {
            evidence = Evidence::load(&args.dir);
            let check = |evidence: &Evidence| match output {
                Some(output) => evidence.check(output).map(|()| MATCHES),
                None => Ok(ALLOWED),
            };
            (outcome, spent) = (evidence.as_ref().map_err(Error::clone).and_then(check), None);
        }
        Action::Run { output, command } => {
            evidence = Evidence::load(&args.dir);
            let loaded = evidence.as_ref().map_err(Error::clone);
            (outcome, spent) = match loaded.and_then(|evidence| evidence.call(command, output, ui))
            {
                Ok(call) => (call.outcome.map(|()| MATCHES), Some(call.spent)),
                Err(refusal) => (Err(refusal), None),
            };
        }
    }
    // A failure is one line on stderr, which scripts rely on.
    if outcome.is_ok() {
        evidence.iter().flat_map(|evidence| &evidence.warnings).for_each(|what| ui.warn(what));
    }
    report(ui, outcome, spent.as_ref())
}

fn init(args: &Args, ui: &Ui) -> Result<Exit> {
    let written = evidence::init(&args.dir)?;
    let written: Vec<String> = written.iter().map(|path| path.display().to_string()).collect();
    ui.result(Exit::Done, &json!({"written": written}), |page| {
        written.iter().for_each(|path| _ = page.field("wrote", path));
        page.line(match written.is_empty() {
            true => "All five files exist already; nothing was written.",
            false => "Edit these to fit your call, then run `spike-seal gates check`.",
        });
    })
}

fn report(ui: &Ui, outcome: Result<&str>, spent: Option<&Spent>) -> Result<Exit> {
    match outcome {
        Ok(message) => {
            let value = json!({"verdict": "pass", "message": message, "call": spent});
            ui.result(Exit::Done, &value, |page| {
                cost(page, spent).put(GOOD, "GATES PASS: ").line(message);
            })
        }
        Err(error) => {
            let value = json!({
                "verdict": "fail", "message": error.message, "hint": error.hint, "call": spent,
                "findings": [{"code": "gate_failed", "message": error.message}],
            });
            let exit = ui.result(Exit::CannotJudge, &value, |page| _ = cost(page, spent));
            ui.aside(|page| _ = page.put(BAD, "GATE FAIL: ").line(&error.message));
            exit
        }
    }
}

fn cost<'a>(page: &'a mut Page, spent: Option<&Spent>) -> &'a mut Page {
    let Some(Spent { seconds, tokens, .. }) = spent else { return page };
    match tokens {
        Some(tokens) => page.line(format_args!("The call took {seconds:.1}s and {tokens} tokens.")),
        None => page.line(format_args!("The call took {seconds:.1}s; tokens were not measured.")),
    }
}
