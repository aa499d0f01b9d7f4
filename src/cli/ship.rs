use super::args::Global;
use super::kill::{WithRemains, closing_notes};
use super::render;
use super::ui::{CAUTION, Exit, GOOD, STRONG, Ui};
use crate::rules::signs;
use crate::spike::{Remains, Subject, ship};
use crate::{Result, text};

#[derive(clap::Args)]
pub struct Args {
    /// The spike, where several are open, or one of its verdicts
    #[arg(long, value_name = "ID")]
    id: Option<String>,
    /// Land on this new branch, and leave the checkout alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// One commit with the tests and the fix, and no envelope; it replays only from a bundle
    #[arg(long)]
    squash: bool,
    /// The commit's subject
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<Subject>,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project()?;
    let selector = global.selector(args.id);
    let options =
        ship::ShipOptions { branch: args.branch, squash: args.squash, subject: args.message };
    let full = project.mending(ui, || ship::ship_in_full(&project, &selector, &options, ui))?;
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
            match (shipped.exact, full.squashed) {
                (true, false) => "exactly the one that was proved",
                (true, true) => "the one that was proved, less the envelope",
                (false, _) => "a merge, and not what was proved",
            },
        );
        if full.squashed {
            page.field("files", text::some_of(&full.files, 20));
        }
        page.field("verdict", &shipped.verdict_id);
        if let Some(branch) = &options.branch {
            let branch = text::shell_word(branch);
            page.end().line(format_args!(
                "Your checkout is as it was. Push {branch} as it is, or stash your copies of its files before you switch to it."
            ));
        }
        if full.squashed {
            page.end().line(format_args!(
                "A squashed commit replays only from a bundle: spike-seal bundle {} -o FILE",
                shipped.verdict_id
            ));
        }
        if !full.still_open.is_empty() {
            page.end().line(format_args!(
                "Still open on this seal: {}. `spike-seal kill --all` ends every open spike.",
                text::some_of(&full.still_open, 8)
            ));
        }
        closing_notes(page, &project, &shipped.closed, remains);
    })
}
