use std::path::PathBuf;

use serde_json::json;

use super::ui::{Exit, Ui};
use crate::error::Context;
use crate::{Result, files};

#[derive(clap::Args)]
pub struct Args {
    /// For example ~/.local/share/man/man1
    dir: PathBuf,
}

pub fn run(Args { dir }: Args, program: clap::Command, ui: &Ui) -> Result<Exit> {
    files::make_dir(&dir)?;
    clap_mangen::generate_to(program, &dir).cannot("write to", &dir)?;
    ui.result(Exit::Done, &json!({"dir": dir}), |page| {
        page.line(format_args!(
            "Wrote the pages. Read the first: man -l {}",
            dir.join("spike-seal.1").display()
        ));
    })
}
