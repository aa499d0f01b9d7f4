use super::args::Global;
use super::kill::{WithRemains, closing_notes};
use super::render;
use super::ui::{CAUTION, Exit, GOOD, STRONG, Ui};
use crate::Result;
use crate::rules::signs;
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
    let full = project.mending(ui, || ship::ship_in_full(&project, &selector, ui))?;
    let shipped = &full.base;
    let remains = &Remains::of(&project.store, &shipped.closed)?;
    ui.result(Exit::Done, &WithRemains { base: &full, remains }, |page| {
        let style = if full.signs.is_empty() { GOOD } else { CAUTION };
        page.put(style, format_args!("SHIPPED{}", signs::caveat(&full.signs)))
            .put(STRONG, format_args!("  {}", shipped.closed.claim))
            .end()
            .end();
        render::signs(page, &full.signs);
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
