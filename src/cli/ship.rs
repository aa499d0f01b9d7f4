use super::args::Global;
use super::kill::{WithRemains, closing_notes};
use super::ui::{Exit, GOOD, STRONG, Ui};
use crate::Result;
use crate::spike::{Remains, ship};

#[derive(clap::Args)]
pub struct Args {
    /// The spike, where several are open, or one of its verdicts
    #[arg(long, value_name = "ID")]
    id: Option<String>,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project()?;
    let selector = global.selector(args.id);
    let shipped = project.mending(ui, || ship::ship(&project, &selector, ui))?;
    let remains = &Remains::of(&project.store, &shipped.closed)?;
    ui.result(Exit::Done, &WithRemains { base: &shipped, remains }, |page| {
        page.put(GOOD, "SHIPPED")
            .put(STRONG, format_args!("  {}", shipped.closed.claim))
            .end()
            .end();
        page.field(
            "commit",
            format_args!(
                "{} on {}",
                shipped.commit.short(),
                shipped.branch.as_deref().unwrap_or("a detached HEAD")
            ),
        );
        page.field(
            "tree",
            if shipped.exact {
                "exactly the one that was proved"
            } else {
                "a merge, and not what was proved"
            },
        );
        page.field("verdict", &shipped.verdict_id);
        closing_notes(page, &project, &shipped.closed, remains);
    })
}
