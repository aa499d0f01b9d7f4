//! The user's tool settings: those that hold credentials, and those that later verdicts rely on.

use std::path::{Path, PathBuf};

use crate::files;

/// Variables that move a tool's settings or cache.
const MOVED_BY: &[&str] = &[
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "SCCACHE_DIR",
    "CCACHE_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "GRADLE_USER_HOME",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "npm_config_cache",
    "NPM_CONFIG_CACHE",
    "YARN_CACHE_FOLDER",
];
const IN_HOME: &[&str] =
    &[".gitconfig", ".cargo", ".m2", ".gradle", ".npm", ".npmrc", ".yarn", ".ccache", "go/pkg"];
const IN_CONFIG: &[&str] = &["git", "go", "pip", "uv"];
const IN_CACHE: &[&str] =
    &["go-build", "pip", "uv", "pypoetry", "yarn", "pnpm", "node", "ccache", "sccache", "bazel"];

/// The path in a variable, if it is absolute.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Programs, settings and build caches that an unconfined `lock` or `verify` would use.
pub fn relied_on(home: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = MOVED_BY.iter().filter_map(|name| variable(name)).collect();
    paths.extend(IN_HOME.iter().map(|inner| home.join(inner)));
    for (name, usual, tools) in
        [("XDG_CONFIG_HOME", ".config", IN_CONFIG), ("XDG_CACHE_HOME", ".cache", IN_CACHE)]
    {
        // A proof is not given the variable, so the usual place counts either way.
        for folder in variable(name).into_iter().chain([home.join(usual)]) {
            paths.extend(tools.iter().map(|tool| folder.join(tool)));
        }
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    paths.extend(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
    paths
        .iter()
        .map(|path| files::resolve(path))
        .filter(|path| path != Path::new("/dev/null"))
        .collect()
}

/// The credential files that exist. They stay unreadable inside any install folder.
pub fn credentials(home: &Path) -> Vec<PathBuf> {
    let mut paths =
        [".m2/settings.xml", ".m2/settings-security.xml"].map(|inner| home.join(inner)).to_vec();
    for cargo in variable("CARGO_HOME").into_iter().chain([home.join(".cargo")]) {
        paths.extend(["credentials", "credentials.toml"].map(|name| cargo.join(name)));
        paths.extend(CargoConfig::of(&cargo).filter(|it| it.has_tokens).map(|it| it.file));
    }
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}

/// The user's cargo config, which a confined command gets without its tokens.
pub struct CargoConfig {
    pub file: PathBuf,
    pub has_tokens: bool,
    /// Its text, less the tokens.
    pub public: String,
}

impl CargoConfig {
    pub fn of(cargo_home: &Path) -> Option<Self> {
        let names = ["config.toml", "config"].map(|name| cargo_home.join(name));
        let file = names.into_iter().find(|file| file.exists())?;
        // Nothing can be said of a file that does not parse, so none of it is given.
        let read = files::read_typed(&file).ok();
        let Some((mut table, text)) = read.and_then(|text| Some((text.parse().ok()?, text))) else {
            return Some(Self { file, has_tokens: true, public: String::new() });
        };
        let has_tokens = remove_tokens(&mut table);
        Some(Self { file, has_tokens, public: if has_tokens { table.to_string() } else { text } })
    }
}

fn remove_tokens(table: &mut toml::Table) -> bool {
    let before = table.len();
    table.retain(|key, value| !(value.is_str() && ["token", "secret-key"].contains(&key)));
    let mut removed = table.len() < before;
    for inner in table.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
        removed |= remove_tokens(inner);
    }
    removed
}
