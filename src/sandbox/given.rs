//! The paths that the user gives a sandbox, by the policy or on the command line.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, RepoPath, Result};

/// Paths that belong to this machine, beyond those that the policy gives.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExtraPaths {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub home: Vec<PathBuf>,
}

/// Returns where a borrowed path really is. A host that lacks it cannot judge.
pub fn borrowed_source(checkout: Option<&Path>, path: &RepoPath) -> Result<PathBuf> {
    const INSTEAD: &str = "have `run` under [setup] make it instead of borrowing it";
    let Some(root) = checkout else {
        return Err(Error::new(format!(
            "the borrowed path {path} has no checkout here to lend it"
        ))
        .hint(format!("replay from inside a checkout that has it; for --host, {INSTEAD}")));
    };
    path.under(root).canonicalize().map_err(|_| {
        Error::new(format!("the borrowed path {path} does not exist in {}", root.display()))
            .hint(format!("create it there, or {INSTEAD}"))
    })
}

pub(super) fn user_home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/nonexistent".into())
}

/// A path from the policy: absolute, under `~`, or relative to the checkout.
pub fn expand(typed: &str, checkout: Option<&Path>) -> PathBuf {
    match Path::new(typed).strip_prefix("~") {
        Ok(inner) => user_home().join(inner),
        Err(_) => checkout.unwrap_or(Path::new(".")).join(typed),
    }
}

/// A path below the user's home, relative to it.
pub(super) fn in_home(path: &Path) -> Result<PathBuf> {
    let home = user_home();
    let inner = RepoPath::below(&home, &home.join(path.strip_prefix("~").unwrap_or(path)))
        .filter(|inner| !inner.is_root());
    let inner = inner.ok_or_else(|| {
        Error::new(format!("{} is not inside the home folder", path.display()))
            .hint("give it with `read` instead")
    })?;
    if inner.under(&home).exists() {
        Ok(inner.as_path().to_owned())
    } else {
        Err(absent(&inner.under(&home), "home"))
    }
}

pub(super) fn absent(path: &Path, key: &str) -> Error {
    Error::new(format!("the sandbox path {} does not exist", path.display()))
        .hint(format!("create it, or take it out of `{key}`"))
}

/// The paths by which a child may know a granted one: our arguments, our variables, and the
/// programs on `PATH` that are links. A system's own links stay inside it.
pub(super) fn named_here() -> Vec<PathBuf> {
    let arguments = std::env::args_os().filter_map(|word| std::path::absolute(word).ok());
    let values =
        std::env::vars_os().flat_map(|it| std::env::split_paths(&it.1).collect::<Vec<_>>());
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_system = |it: &PathBuf| {
        ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|own| it == Path::new(own))
    };
    let folders = std::env::split_paths(&path).filter(|folder| !is_system(folder));
    let programs = folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let links = programs.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    arguments.chain(values).chain(links.map(|entry| entry.path())).collect()
}
