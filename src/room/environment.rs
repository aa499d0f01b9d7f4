//! The short list of variables that reach a proof. The caller's exported flags do not.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::envelope::Proof;
use crate::process::Env;
use crate::sandbox::CERTIFICATES;
use crate::{RepoPath, files, runners, text};

/// Who the user is, their locale and their proxies.
const KEPT: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "LOCALE_ARCHIVE",
    "LOCPATH",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

/// Other copies of the project, from which no code under test may come.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origins<'a> {
    /// The original checkout. Its ignored folders, such as a virtual environment, are toolchain.
    pub checkout: Option<&'a Path>,
    /// The agent's workspace. Nothing in it is.
    pub workspace: Option<&'a Path>,
}

impl Origins<'_> {
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.workspace.into_iter().chain(self.checkout)
    }

    /// What stands for `path` in the tree at `root`: its twin there, if it lies in another copy.
    fn twin(&self, path: &Path, root: &Path) -> PathBuf {
        let inside = |origin: Option<&Path>| {
            origin.and_then(|origin| {
                RepoPath::below(origin, path)
                    .or_else(|| RepoPath::below(origin, &files::resolve(path)))
            })
        };
        let in_checkout =
            || inside(self.checkout).map(|inner| inner.under(root)).filter(|twin| twin.exists());
        inside(self.workspace)
            .map(|inner| inner.under(root))
            .or_else(in_checkout)
            .unwrap_or_else(|| path.to_owned())
    }

    /// Points those of the variables `names` that hold a path in another copy at its twin.
    pub(crate) fn relocate<'n>(
        &self,
        env: &mut Env,
        names: impl Iterator<Item = &'n str>,
        root: &Path,
    ) {
        for name in names {
            let value = env.get_mut(std::ffi::OsStr::new(name));
            if let Some(value) = value.filter(|value| Path::new(value).is_absolute()) {
                *value = self.twin(Path::new(value), root).into_os_string();
            }
        }
    }

    /// The caller's PATH for use in `root`. Relative entries go: they would find the candidate's files.
    pub fn path_for(&self, root: &Path) -> OsString {
        let path =
            std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let folders = std::env::split_paths(&path)
            .filter(|folder| folder.is_absolute())
            .map(|folder| self.twin(&folder, root));
        std::env::join_paths(folders).unwrap_or(path)
    }
}

/// The environment for a setup or a proof that runs in `root`.
pub fn proof_env(policy: &Proof, origins: Origins<'_>, root: &Path) -> Env {
    let inherited = |name: &str| Some((OsString::from(name), std::env::var_os(name)?));
    let kept = KEPT.iter().chain(CERTIFICATES).copied().chain(runners::setup::variables());
    let mut env: Env = kept.clone().filter_map(inherited).collect();
    origins.relocate(&mut env, kept.filter(|name| *name != "HOME"), root);
    // In a tree with no repository, git must not find the one that happens to lie around it.
    env.extend(root.parent().map(|above| ("GIT_CEILING_DIRECTORIES".into(), above.into())));
    env.insert("PATH".into(), origins.path_for(root));
    env.extend(submodules_in_place(root));
    env.extend(policy.pass_env.iter().filter_map(|name| inherited(name)));
    env.extend(policy.env.iter().map(|(name, value)| (name.into(), value.into())));
    env
}

/// Git settings under which `git submodule update` leaves alone the submodules that are already there.
fn submodules_in_place(root: &Path) -> Env {
    let declared =
        files::read(&root.join(".gitmodules"), text::MAX_TYPED_BYTES).unwrap_or_default();
    let declared = String::from_utf8_lossy(&declared);
    let names: Vec<&str> = declared
        .lines()
        .filter_map(|line| line.trim().strip_prefix("[submodule \"")?.strip_suffix("\"]"))
        .collect();
    let settings = names.iter().enumerate().flat_map(|(n, name)| {
        [
            (format!("GIT_CONFIG_KEY_{n}"), format!("submodule.{name}.update")),
            (format!("GIT_CONFIG_VALUE_{n}"), "none".to_owned()),
        ]
    });
    let count =
        (!names.is_empty()).then(|| ("GIT_CONFIG_COUNT".to_owned(), names.len().to_string()));
    settings.chain(count).map(|(name, value)| (name.into(), value.into())).collect()
}
