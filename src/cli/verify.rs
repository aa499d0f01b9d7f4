use std::path::Path;

use super::args::{Global, Which};
use super::render;
use super::ui::{Exit, Ui};
use crate::Result;
use crate::spike::verify;

#[derive(clap::Args)]
pub struct Args {
    /// The sealed commit, where no open spike records one
    #[arg(long, value_name = "REV")]
    seal: Option<String>,
    /// Judge this commit instead of the files on disk
    #[arg(long, value_name = "REV")]
    candidate: Option<String>,
    #[command(flatten)]
    which: Which,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let request = verify::Request {
        selector: global.selector(args.which.id),
        seal: args.seal,
        candidate: args.candidate,
    };
    render::announce(ui, &verify::verify(Path::new("."), &request, ui)?)
}
