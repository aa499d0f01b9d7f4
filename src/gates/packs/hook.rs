//! Installs the pre-push hook without moving, editing or silencing any hook of the user's.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Project;
use crate::error::Context;
use crate::git::Repo;
use crate::{Error, Progress, RepoPath, Result, files, text};

const HOOK: &str = ".githooks/pre-push";
const RELAY_FOLDER: &str = "spike-seal-hooks";
const SIGNATURE: &str = "# Written by `spike-seal packs install-hook`";

/// Relayed even if the user has none yet. Rarer hooks are relayed where they exist, since for
/// some, such as `push-to-checkout`, merely existing changes what git does.
const USUAL_HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push \
    post-rewrite pre-auto-gc sendemail-validate";

#[derive(Serialize)]
pub struct Installed {
    pub hook: &'static str,
    /// The file that git itself starts.
    pub started_by: String,
    /// The folder of the user's own hooks, if they are now reached through a relay.
    pub relays_to: Option<String>,
}

/// Who wrote a hook file.
#[derive(PartialEq)]
enum Owner {
    Nobody,
    Us,
    /// The user's, and it calls the gate itself.
    Shared,
    User,
}

/// Reads a hook to search it. A script may be in any encoding, and what we look for is ASCII.
fn read_script(file: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&files::read(file, text::MAX_TYPED_BYTES)?).into_owned())
}

fn owner(file: &Path) -> Owner {
    match read_script(file) {
        _ if !files::exists(file) => Owner::Nobody,
        Ok(script) if script.contains(SIGNATURE) => Owner::Us,
        Ok(script) if script.lines().any(calls_gate) => Owner::Shared,
        _ => Owner::User,
    }
}

fn calls_gate(line: &str) -> bool {
    !line.trim_start().starts_with('#') && line.contains("packs pre-push")
}

pub fn install_hook(project: &Project, progress: &dyn Progress) -> Result<Installed> {
    let (repo, matrix) = (project.repo()?, project.matrix()?);
    let option = project
        .chosen_matrix
        .as_ref()
        .map(|path| format!(" --matrix {}", text::shell_word(&path.to_string_lossy())));
    let call = format!("packs pre-push{} --", option.as_deref().unwrap_or(""));
    let script = include_str!("hooks/pre-push.sh").replace("packs pre-push --", &call);
    let hook = repo.root.join(HOOK);
    match owner(&hook) {
        Owner::Nobody => write_script(&hook, &script)?,
        // It is a file of the project now, so people may have added to it.
        Owner::Us | Owner::Shared if read_script(&hook)?.contains(call.trim_end_matches(" --")) => {
            files::set_mode(&hook, 0o755)?;
        }
        _ => {
            return Err(Error::new(format!("{HOOK} exists, and was left alone")).hint(format!(
                "add `spike-seal {call} \"$@\" || exit` at its top, and run this again"
            )));
        }
    }
    // Editors and desktop git clients start hooks with a PATH of their own.
    repo.set_config(
        "spike-seal.program",
        std::env::current_exe().context("cannot find this program")?,
    )?;
    if matrix.owner(&RepoPath::new(HOOK)?).is_none() {
        progress.warn(&format!("no pack owns {HOOK}; add it to a glob before you commit it"));
    }
    let body = script.splitn(3, '\n').last().unwrap_or(&script);
    activate(repo, &hook, &format!("{}{body}", include_str!("hooks/launcher.sh")))
}

/// Makes git start the hook. Pointing `core.hooksPath` at `.githooks` would switch off the user's
/// hooks, so this adds a launcher or a relay.
fn activate(repo: &Repo, hook: &Path, launcher: &str) -> Result<Installed> {
    let configured = repo.config_path("core.hooksPath")?;
    let active = files::resolve(&repo.git_path("hooks")?).join("pre-push");
    let installed = |by: &Path, relays_to| Installed {
        hook: HOOK,
        started_by: by.display().to_string(),
        relays_to,
    };
    let is_relayed = configured.as_ref().is_some_and(|folder| folder.ends_with(RELAY_FOLDER));
    if files::resolve(&active) == files::resolve(hook) {
        return Ok(installed(&active, None));
    }
    // A folder elsewhere may serve other repositories too, so nothing is put there.
    let is_private = active.starts_with(&repo.common_dir);
    if !is_relayed && is_private && matches!(owner(&active), Owner::Nobody | Owner::Us) {
        write_script(&active, launcher)?;
        return Ok(installed(&active, None));
    }
    let earlier =
        if is_relayed { repo.config_path("spike-seal.earlierHooks")? } else { configured };
    let earlier = earlier.filter(|folder| !folder.as_os_str().is_empty());
    let folder =
        earlier.as_ref().map_or(repo.common_dir.join("hooks"), |folder| repo.root.join(folder));
    let relay = write_relay(repo, &folder, launcher)?;
    repo.set_config("spike-seal.earlierHooks", earlier.as_deref().unwrap_or(Path::new("")))?;
    repo.set_config("core.hooksPath", &relay)?;
    if files::resolve(&repo.git_path("hooks")?) != relay {
        return Err(Error::new("core.hooksPath is overridden, so git would not start the hook")
            .hint("see `git config --show-origin core.hooksPath`, and unset it there"));
    }
    Ok(installed(&relay.join("pre-push"), Some(folder.display().to_string())))
}

fn write_relay(repo: &Repo, earlier: &Path, launcher: &str) -> Result<PathBuf> {
    let relay = repo.common_dir.join(RELAY_FOLDER);
    let existing = files::list(earlier)?;
    let existing = existing
        .iter()
        .filter(|file| crate::process::is_executable(file) && file.extension().is_none());
    let existing = existing.filter_map(|file| file.file_name()?.to_str());
    for name in USUAL_HOOKS.split(' ').chain(existing) {
        let file = relay.join(name);
        // Another tool may have installed its own here since.
        match owner(&file) {
            Owner::Nobody | Owner::Us => write_script(&file, include_str!("hooks/relay.sh"))?,
            Owner::User if name == "pre-push" => {
                return Err(Error::new(format!("{} exists, and was left alone", file.display()))
                    .hint(format!("move it to {}, and run this again", earlier.display())));
            }
            Owner::User | Owner::Shared => {}
        }
    }
    write_script(&relay.join("packs-pre-push"), launcher).map(|()| relay)
}

fn write_script(file: &Path, script: &str) -> Result<()> {
    files::replace(file, script)?;
    files::set_mode(file, 0o755)
}
