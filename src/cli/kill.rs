use super::args::{Global, Which};
use super::ui::{CAUTION, Exit, Page, STRONG, Ui};
use crate::spike::{self, Closed};
use crate::store::Project;
use crate::{Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// Drop the stored candidates too
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    which: Which,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project()?;
    let closed = spike::kill(&project, &global.selector(args.which.id), args.purge)?;
    ui.result(Exit::Done, &closed, |page| {
        page.put(CAUTION, "KILLED").put(STRONG, format_args!("  {}", closed.claim)).end().end();
        page.field("spike", &closed.id).field(
            "kept",
            if args.purge {
                "its verdicts and logs, and no candidate"
            } else {
                "its verdicts, logs and candidates"
            },
        );
        closing_notes(page, &project, &closed);
    })
}

/// Says what became of a closed workspace, for both `ship` and `kill`.
pub fn closing_notes(page: &mut Page, project: &Project, closed: &Closed) {
    if let Some(patch) = &closed.unverified {
        page.end().line("The workspace had edits that were never verified. They are saved as a patch against the seal:");
        page.line(format_args!("  {}", patch.display()));
    }
    if project.dir.starts_with(&closed.workspace) {
        page.end().line(format_args!(
            "This folder is gone: cd {}",
            text::shell_word(&closed.checkout.to_string_lossy())
        ));
    }
}
