use std::path::PathBuf;

use super::args::{Global, WhichVerdict};
use super::ui::{Exit, GOOD, STRONG, Ui};
use crate::{Result, audit, text};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: WhichVerdict,
    /// The file to write, a gzipped tar
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let selector = global.selector(args.which.id());
    let project = global.project()?;
    let bundled = project.mending(ui, || audit::bundle(&project, &selector, &args.output, ui))?;
    let verdict = bundled.verdict.map(|_| project.store.find_verdict(&bundled.id)).transpose()?;
    ui.result(Exit::Done, &bundled, |page| {
        page.put(GOOD, "BUNDLED").put(STRONG, format_args!("  {}", bundled.claim)).end().end();
        let signed = if bundled.signed { "signed" } else { "not signed" };
        match verdict.as_ref().map(|verdict| verdict.headline()) {
            Some(ruling) => {
                page.field("verdict", format_args!("{}: {ruling}, {signed}", bundled.id))
            }
            None => {
                page.field("verdict", format_args!("none: {} was killed without one", bundled.id))
            }
        };
        let file = text::shell_word(&args.output.to_string_lossy());
        page.field("file", format_args!("{file} ({} KiB)", bundled.bytes.div_ceil(1024)));
        page.field("sha256", bundled.sha256);
        page.end().field("replay it", format_args!("spike-seal replay {file}"));
    })
}
