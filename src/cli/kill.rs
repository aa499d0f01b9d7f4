use std::path::Path;

use serde::Serialize;

use super::args::{Global, Which};
use super::ui::{CAUTION, Exit, Page, STRONG, Ui};
use crate::spike::{self, Closed, Remains};
use crate::store::Project;
use crate::{Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// Save nothing, and drop the stored candidates too
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    which: Which,
}

/// What `kill --json` and `ship --json` print.
#[derive(Serialize)]
pub struct WithRemains<'a, T> {
    #[serde(flatten)]
    pub base: &'a T,
    #[serde(flatten)]
    pub remains: &'a Remains,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let mut selector = global.selector(args.which.id);
    let project = match args.purge {
        true => spike::project_to_purge(Path::new("."), &mut selector)?,
        false => global.project()?,
    };
    let closed = project.mending(ui, || spike::kill(&project, &selector, args.purge))?;
    let remains = &Remains::of(&project.store, &closed)?;
    ui.result(Exit::Done, &WithRemains { base: &closed, remains }, |page| {
        page.put(CAUTION, "KILLED").put(STRONG, format_args!("  {}", closed.claim)).end().end();
        page.field("spike", &closed.id).field(
            "kept",
            if args.purge {
                "its verdicts and logs, and no candidate"
            } else {
                "its verdicts, logs and candidates"
            },
        );
        closing_notes(page, &project, &closed, remains);
    })
}

/// Says what became of a closed workspace, for both `ship` and `kill`.
pub fn closing_notes(page: &mut Page, project: &Project, closed: &Closed, remains: &Remains) {
    if let Some(patch) = &closed.unverified {
        page.end().line("The workspace had edits that were never verified. They are saved as a patch against the seal:");
        page.line(format_args!("  {}", patch.display()));
    }
    if let Some(folder) = remains.saved.first().and_then(|first| first.parent()) {
        page.end().line(
            "It had commits, stashes or staged changes that are nowhere else. They are saved in:",
        );
        page.line(format_args!("  {}", folder.display()));
    }
    if remains.hooks_changed {
        page.end().line("The repository's hooks or core.hooksPath changed while this worktree shared them. If that was not you, check them.");
    }
    if remains.left_in_place {
        page.end().line("This is not known to be the spike's workspace, so it is left as it is:");
        page.line(format_args!("  {}", closed.workspace.display()));
    } else if closed.workspace.is_absolute() && project.dir.starts_with(&closed.workspace) {
        page.end().line(format_args!(
            "This folder is gone: cd {}",
            text::shell_word(&closed.checkout.to_string_lossy())
        ));
    }
}
