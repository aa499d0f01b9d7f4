//! What a preset puts in a confined agent's home. The proof's home gets none of it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::table::Preset;
use crate::agent::hook_settings::{self, HookFormat, Hooks};
use crate::agent::redact::names_this_tool;
use crate::{Progress, Result, files, sandbox, text};

/// Copies those of `wanted` that the user has, unless `--home` has already given them.
pub(super) fn copy_from_user<'a>(
    preset: &Preset,
    wanted: impl Iterator<Item = &'a PathBuf>,
    home: &Path,
    blind: bool,
    sentinels: &[PathBuf],
    progress: &dyn Progress,
) -> Result<()> {
    let mut copied = Vec::new();
    for inner in wanted {
        let (from, to) = (files::resolve(&users_own(preset, inner)), home.join(inner));
        if !from.is_file() || files::exists(&to) {
            continue;
        }
        let leave_out =
            |why| progress.warn(&format!("the agent does not get {}, {why}", from.display()));
        if sentinels.contains(&from) {
            leave_out("which is a sentinel");
        } else if blind && mentions_this_tool(&from)? {
            leave_out("which names this tool; `--home` gives it even to a blind agent");
        } else {
            files::copy(&from, &to)?;
            copied.push(inner.display());
        }
    }
    if !copied.is_empty() {
        progress.step(&format!("copied into the agent's home: {}", text::some_of(copied, 8)));
    }
    Ok(())
}

/// Where the user keeps the file that is at `inner` in a home folder by default.
fn users_own(preset: &Preset, inner: &Path) -> PathBuf {
    let moved = preset.home_variable.as_ref().and_then(|variable| {
        let folder = sandbox::settings::variable(&variable.name)?;
        Some(folder.join(inner.strip_prefix(&variable.replaces).ok()?))
    });
    moved.unwrap_or_else(|| sandbox::expand("~", None).join(inner))
}

fn mentions_this_tool(file: &Path) -> Result<bool> {
    files::read(file, files::MAX_RECORD_BYTES).map(|it| names_this_tool(OsStr::from_bytes(&it)))
}

/// Adds the hook before a write to the settings in `home`. The agent can work without it.
pub(super) fn add_hook(format: &HookFormat, home: &Path, progress: &dyn Progress) -> Result<()> {
    let file = home.join(&format.home_file);
    match hook_settings::merge(&file, &format.settings(Hooks::BeforeWrite)?) {
        Ok(merged) => merged.map_or(Ok(()), |text| files::replace(&file, text)),
        Err(error) => {
            progress.warn(&format!("the agent runs without the hook: {error}"));
            Ok(())
        }
    }
}
