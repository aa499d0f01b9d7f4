//! What a `node_modules` that pnpm made needs in order to work from another tree.

use std::path::Path;

use crate::process::Env;
use crate::runners::ecosystem::Quoting;
use crate::{Result, files};

/// It is YAML or, from later versions of pnpm, JSON.
const STATE: &str = ".modules.yaml";

/// pnpm writes scripts in place of links, and keeps the paths of a workspace's projects.
pub fn names_its_place(file: &Path) -> Option<Quoting> {
    let name = file.file_name()?.to_str()?;
    let is_script = file.parent()?.ends_with("node_modules/.bin");
    let is_state = name.starts_with(".pnpm-workspace-state") || name == STATE;
    is_script.then_some(Quoting::Shell).or(is_state.then_some(Quoting::Backslash))
}

/// pnpm refuses packages that came from another store than its own, and a confined one cannot
/// write to the user's. So it gets a store in `home`, and the copy is said to be from there.
pub fn use_private_store(lent: &Path, home: &Path, env: &mut Env) -> Result<()> {
    let (file, store) = (lent.join(STATE), home.join(".pnpm-store"));
    // An earlier turn of the agent may have left a link, to have its target copied in.
    if lent.is_symlink() || file.is_symlink() || !file.is_file() {
        return Ok(());
    }
    let state = files::read(&file, files::MAX_RECORD_BYTES)?;
    let moved = |line: &str| {
        let (key, value) = line.split_once(':')?;
        let version = value.trim_end_matches([',', '"', '\'', '\n']).rsplit('/').next()?;
        let comma = if value.trim_end().ends_with(',') { "," } else { "" };
        let path = serde_json::Value::from(store.join(version).to_string_lossy());
        (key.trim().trim_matches('"') == "storeDir").then(|| format!("{key}: {path}{comma}\n"))
    };
    let state = String::from_utf8_lossy(&state);
    let lines = state.split_inclusive('\n').map(|line| moved(line).unwrap_or(line.to_owned()));
    files::replace(&file, lines.collect::<String>())?;
    for name in ["npm_config_store_dir", "pnpm_config_store_dir"] {
        env.insert(name.into(), store.clone().into());
    }
    Ok(())
}
