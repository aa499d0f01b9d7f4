//! `hook --install`: puts our hooks in an agent's settings for one checkout.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::agent::hook_settings::{self, Hooks};
use crate::agent::preset::Preset;
use crate::error::Context;
use crate::git::Repo;
use crate::store::Project;
use crate::{Error, RepoPath, Result, files};

/// What an install did.
#[derive(Serialize)]
pub(crate) struct Installed {
    pub file: PathBuf,
    /// False if the file had both hooks already.
    pub written: bool,
    /// Git's list of local ignores, if the file had to be added to it.
    pub excluded_in: Option<PathBuf>,
}

/// Adds both hooks to the agent's settings in `repo`, and has git ignore that file.
pub(crate) fn install(repo: &Repo, preset: &Preset) -> Result<Installed> {
    let format = preset.hook_format()?;
    let by_hand = format!("`spike-seal hook --settings {}` prints the hooks", preset.name);
    let file = files::resolve(&repo.root.join(&format.project_file));
    let in_repo = RepoPath::below(&repo.root, &file);
    if let Some(path) = &in_repo
        && repo.is_tracked(path)?
    {
        return Err(Error::new(format!(
            "{path} is tracked by git, and the hooks name a program on this machine"
        ))
        .hint(format!("{by_hand}; add them to ~/{}", format.home_file.display())));
    }
    let ours = format.settings(Hooks::Both(&preset.name))?;
    let after = hook_settings::merge(&file, &ours).map_err(|error| {
        error.hint(format!("it is left as it is; correct it, or edit it yourself: {by_hand}"))
    })?;
    let excluded_in = in_repo.map_or(Ok(None), |path| leave_out(repo, &path))?;
    if let Some(text) = &after {
        replace_keeping_mode(&file, text)?;
    }
    Ok(Installed { file, written: after.is_some(), excluded_in })
}

/// Has git, and a spike that is open in this checkout, ignore `path`. Returns the file in which git
/// was told, unless it ignored the path already.
fn leave_out(repo: &Repo, path: &RepoPath) -> Result<Option<PathBuf>> {
    let pattern = format!("/{path}");
    let project = Project::find(&repo.root)?;
    if let Some(record) = &project.here
        && !record.global_excludes.lines().any(|line| line == pattern)
    {
        let mut spike = project.hold(&record.id, true)?;
        spike.record.global_excludes += &format!("\n{pattern}\n");
        project.store.save(&spike.record)?;
    }
    (!repo.is_ignored(path.as_path())?).then(|| repo.exclude(&pattern)).transpose()
}

/// Replaces a file in one step. It may hold keys, so it is never more readable than it was.
fn replace_keeping_mode(file: &Path, text: &str) -> Result<()> {
    let (Ok(old), Some(folder)) = (file.metadata(), file.parent()) else {
        return files::replace(file, text);
    };
    let replace = || -> std::io::Result<()> {
        let mut new = tempfile::NamedTempFile::with_prefix_in(files::PARTIAL, folder)?;
        new.write_all(text.as_bytes())?;
        new.as_file().set_permissions(old.permissions())?;
        new.as_file().sync_all()?;
        Ok(new.persist(file).map(drop)?)
    };
    replace().cannot("write", file)
}
