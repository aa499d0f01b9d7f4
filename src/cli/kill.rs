use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::args::{Global, Which};
use super::ui::{CAUTION, Exit, Page, STRONG, Ui};
use crate::spike::{self, Closed, KilledAll, Remains};
use crate::store::Project;
use crate::{Error, Progress, Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// Every open spike of the repository, or of the envelope that --envelope names
    #[arg(long, conflicts_with = "id")]
    all: bool,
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
    if args.all {
        let done = spike::kill_all(&project, &selector, args.purge, ui)?;
        return report_all(&project, &done, args.purge, ui);
    }
    let closed = project.mending(ui, || spike::kill(&project, &selector, args.purge))?;
    let remains = &Remains::of(&project.store, &closed)?;
    ui.result(Exit::Done, &WithRemains { base: &closed, remains }, |page| {
        draw(page, &project, &closed, remains, args.purge);
    })
}

/// Prints each spike that was killed. Any that is left makes the command an error.
fn report_all(project: &Project, done: &KilledAll, purge: bool, ui: &Ui) -> Result<Exit> {
    let killed: Vec<_> =
        done.killed.iter().map(|(base, remains)| WithRemains { base, remains }).collect();
    let why = |(id, error): &(String, Error)| json!({"id": id, "message": error.message, "hint": error.hint});
    let result = json!({"killed": killed, "left": done.left.iter().map(why).collect::<Vec<_>>()});
    let draw_all = |page: &mut Page| {
        for (at, (closed, remains)) in done.killed.iter().enumerate() {
            draw(if at > 0 { page.end() } else { page }, project, closed, remains, purge);
        }
    };
    if done.left.is_empty() {
        return ui.result(Exit::Done, &result, |page| match killed.is_empty() {
            true => _ = page.line("No spike is open."),
            false => draw_all(page),
        });
    }
    if !ui.json {
        ui.print(draw_all)?;
    }
    for (id, error) in &done.left {
        let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
        ui.warn(&format!("{id} is not killed: {error}{hint}"));
    }
    let (left, all) = (done.left.len(), text::count(done.left.len() + killed.len(), "spike"));
    let error = Error::new(format!("{left} of {all} could not be killed"))
        .hint("see to what is said of each, and run this again");
    Ok(ui.error_with(&error, &result))
}

fn draw(page: &mut Page, project: &Project, closed: &Closed, remains: &Remains, purge: bool) {
    let kept = match purge {
        true => "its verdicts and logs, and no candidate",
        false => "its verdicts, logs and candidates",
    };
    page.put(CAUTION, "KILLED").put(STRONG, format_args!("  {}", closed.claim)).end().end();
    page.field("spike", &closed.id).field("kept", kept);
    closing_notes(page, project, closed, remains);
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
    } else if !project.dir.exists() {
        page.end().line(format_args!(
            "This folder is gone: cd {}",
            text::shell_word(&closed.checkout.to_string_lossy())
        ));
    }
}
