//! Whether some Python environment imports the project from the original checkout.

use std::path::{Path, PathBuf};

use crate::process::Env;
use crate::sandbox::settings::variable;
use crate::sandbox::toolchains::{existing, name_starts};
use crate::{RepoPath, files, text};

/// Whether Python, started with `env`, could import the project from `checkout`.
pub fn imports_from(checkout: &Path, borrowed: &[RepoPath], env: &Env) -> bool {
    let mut listed =
        env.get(std::ffi::OsStr::new("PYTHONPATH")).into_iter().flat_map(std::env::split_paths);
    listed.any(|path| path.is_absolute() && files::resolve(&path).starts_with(checkout))
        || installed_from(checkout, borrowed)
}

/// Whether the project is installed from `checkout` in the active, a borrowed or the user's
/// environment, or in one on `PATH`.
pub fn installed_from(checkout: &Path, borrowed: &[RepoPath]) -> bool {
    let inside = |folder: PathBuf| files::list(&folder).unwrap_or_default();
    let mut roots: Vec<PathBuf> = borrowed.iter().map(|path| path.under(checkout)).collect();
    roots
        .extend(["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"].into_iter().filter_map(variable));
    roots.extend(std::env::home_dir().map(|home| home.join(".local")));
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        let Some(prefix) = folder.parent() else { continue };
        match folder.ends_with("shims") {
            true => roots.extend(
                ["versions", "installs/python"].iter().flat_map(|part| inside(prefix.join(part))),
            ),
            false => roots.push(prefix.to_owned()),
        }
    }
    let sites = roots
        .into_iter()
        .flat_map(|root| inside(root.join("lib")))
        .filter(|lib| name_starts(lib, "py"))
        .flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")]);
    // An install is a `.pth` file, or a module that one imports, whose name starts with `_`.
    let may_redirect = |file: &PathBuf| {
        file.extension().is_some_and(|end| end == "pth" || end == "py" && name_starts(file, "_"))
    };
    let place = checkout.as_os_str().as_encoded_bytes();
    existing(sites).into_iter().flat_map(inside).filter(may_redirect).any(|file| {
        files::read(&file, text::MAX_TYPED_BYTES)
            .is_ok_and(|content| memchr::memmem::find(&content, place).is_some())
    })
}
