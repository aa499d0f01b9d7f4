use std::path::Path;

use super::args::Global;
use super::ui::{Exit, GOOD, Ui};
use crate::spike::init;
use crate::store::Project;
use crate::{Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// What will be true once the work is done
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    claim: Option<String>,
    /// The command that runs the tests [default: suggested for the project's language]
    #[arg(long, value_name = "COMMAND")]
    proof: Option<String>,
    /// A test file, folder or glob that may not change [default: the tests folder]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    freeze: Vec<String>,
    /// A file, folder or glob that the agent may change [default: the src folder]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    allow: Vec<String>,
    /// A further test that judges, and that the agent never sees
    #[arg(long, value_name = "PATH", num_args = 1..)]
    hold_out: Vec<String>,
    /// Start the next spike: replace the envelope, and keep its policy
    #[arg(long)]
    force: bool,
}

pub fn run(
    Args { claim, proof, freeze, allow, hold_out, force }: Args,
    global: &Global,
    ui: &Ui,
) -> Result<Exit> {
    let project = Project::checkout(Path::new("."))?;
    let full = init::write_envelope(
        &project,
        &global.envelope(&project)?,
        &init::InitOptions { claim, proof, freeze, allow, force },
        &hold_out,
        ui,
    )?;
    let written = &full.base;
    ui.result(Exit::Done, &full, |page| {
        let listed = |entries: &[String]| {
            if entries.is_empty() {
                format!("nothing yet; list them in {}", written.files[0])
            } else {
                text::some_of(entries, 8)
            }
        };
        page.put(GOOD, "WROTE").line(format_args!("  {}", text::some_of(&written.files, 4))).end();
        page.field("claim", &written.claim);
        match (&written.proof, written.suggested_for) {
            (Some(proof), Some(language)) => {
                page.lines_of("proof", &format!("{proof}  (suggested for {language})"))
            }
            (Some(proof), None) => page.lines_of("proof", proof),
            (None, _) => {
                page.field("proof", format_args!("none yet; write it in {}", written.files[1]))
            }
        };
        page.field("frozen", listed(&written.frozen)).field("allowed", listed(&written.allowed));
        if !full.held_out.is_empty() {
            page.field("held out", listed(&full.held_out));
        }
        if let Some(chosen) = &full.policy {
            let lists = [
                ("budget", text::count(chosen.max_lines, "line")),
                ("borrow", text::some_of(&chosen.borrow, 8)),
                ("setup", chosen.setup.clone().unwrap_or_default()),
                ("read", text::some_of(&chosen.read, 8)),
                ("guard", chosen.suggested_guards.join(", or else ")),
            ];
            for (name, value) in lists.iter().filter(|(_, value)| !value.is_empty()) {
                page.lines_of(name, value);
            }
        }
        page.end();
        page.line(format_args!(
            "Write the failing test, then seal it: spike-seal lock{}",
            global.envelope_flag()
        ));
    })
}
