use std::path::PathBuf;

use serde_json::json;

use super::args::Global;
use super::render;
use super::ui::{Exit, Ui};
use crate::spike::{open, open_here};
use crate::{Progress, Result};

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder outside the repository [default: in the state folder]
    dir: Option<PathBuf>,
    /// No repository, envelope or telling names in the workspace
    #[arg(long)]
    blind: bool,
    /// Work in this checkout itself; only what changes from now on is judged
    #[arg(long, conflicts_with_all = ["dir", "blind"])]
    here: bool,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project()?;
    let (folder, dir) = (global.envelope(&project)?, args.dir.as_deref());
    let (record, sealed) = project.mending(ui, || match args.here {
        true => open_here(&project, &folder, ui),
        false => open::open(&project, &folder, dir, args.blind, ui),
    })?;
    let total = sealed.valid()?.policy.clock.total.map(|total| total.as_secs_f64());
    ui.step(&format!(
        "the spike {} is open, with {}; judge it with `spike-seal verify`",
        record.id,
        render::time_left(total)
    ));
    if !ui.json {
        // As it is, since `cd "$(spike-seal open)"` must work whatever the path holds.
        return ui
            .raw(&[record.workspace.as_os_str().as_encoded_bytes(), b"\n"].concat())
            .map(|()| Exit::Done);
    }
    let value = json!({"id": record.id, "workspace": record.workspace, "seal": sealed.info, "opened_at": record.opened_at, "seconds_left": total});
    ui.result(Exit::Done, &value, |_| {})
}
