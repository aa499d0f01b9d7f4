use serde_json::json;

use super::ui::{Exit, Ui};
use crate::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write them for
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut program: clap::Command, ui: &Ui) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "spike-seal", &mut script);
    let script = String::from_utf8_lossy(&script);
    ui.result(Exit::Done, &json!({"script": script}), |page| _ = page.block(&script))
}
