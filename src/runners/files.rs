//! What a path is to the test runners: their config, their caches, or their packages.

use super::{ALL, Ecosystem, known_to};
use crate::RepoPath;
use crate::format::Edition;

/// Whether this file decides which tests run, or how.
pub fn steers_a_runner(path: &RepoPath, edition: Edition) -> bool {
    let path = String::from_utf8_lossy(path.as_bytes()).to_lowercase();
    known_to(edition).any(|ecosystem| {
        ecosystem.config.iter().any(|pattern| ends_like(&path, pattern))
            || (ecosystem.steers)(&path, edition)
    })
}

/// The source file in whose place this one would be loaded.
pub fn shadowed_module(path: &RepoPath) -> Option<RepoPath> {
    ALL.iter().find_map(|ecosystem| (ecosystem.shadows)(path))
}

/// Whether this file runs before every test in its folder.
pub fn runs_before_folder(path: &RepoPath) -> bool {
    ALL.iter().any(|ecosystem| (ecosystem.runs_before_folder)(path))
}

/// Files that tools look for in every folder above the project.
pub fn inherited_config() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|ecosystem| ecosystem.inherited_config).copied().flatten().copied()
}

/// Whether running the tests, or opening a folder, leaves a file or folder of this name.
pub fn is_cache(name: &[u8]) -> bool {
    is_listed(name, |ecosystem| ecosystem.caches)
}

/// Whether a folder of this name could pass off one tree's results as another's.
pub fn is_stale_output(name: &[u8]) -> bool {
    is_listed(name, |ecosystem| ecosystem.stale_output)
}

/// The names of the folders that hold the compiled form of the sources beside them.
pub fn bytecode_folders() -> impl Iterator<Item = &'static str> {
    ALL.iter().filter_map(|ecosystem| ecosystem.bytecode)
}

/// The caches below a proof's own `home` and `tmp` that are kept warm.
pub fn warm_caches() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|ecosystem| ecosystem.warm).copied()
}

/// The usual command that builds this ignored path from the project's sources, if it is built.
pub fn builder_of(path: &RepoPath) -> Option<&'static str> {
    ALL.iter().find_map(|ecosystem| (ecosystem.builder)(path))
}

/// Whether a folder of this name holds installed packages.
pub fn is_package_folder(name: &[u8]) -> bool {
    is_listed(name, |ecosystem| ecosystem.package_folders)
}

/// What tools write directly inside a folder of packages.
pub fn package_caches() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|ecosystem| ecosystem.package_caches).copied()
}

pub fn is_package_cache(name: &[u8]) -> bool {
    is_listed(name, |ecosystem| ecosystem.package_caches)
}

fn is_listed(name: &[u8], list: fn(&Ecosystem) -> &[&str]) -> bool {
    ALL.iter().flat_map(|ecosystem| list(ecosystem)).any(|known| known.as_bytes() == name)
}

fn ends_like(path: &str, pattern: &str) -> bool {
    let mut names = path.rsplit('/');
    pattern.rsplit('/').all(|wanted| {
        names.next().is_some_and(|name| match wanted.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == wanted,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runner_files_steer_and_their_namesakes_do_not() {
        let steers = |path: &str| steers_a_runner(&RepoPath::new(path).unwrap(), Edition::CURRENT);
        for path in [
            "a/b/conftest.py",
            "Makefile",
            "x.pth",
            "a/.cargo/config.toml",
            "pytest.py",
            "src/pytest/__init__.py",
            "crates/a/build.rs",
        ] {
            assert!(steers(path), "{path}");
        }
        for path in [
            "config.toml",
            "src/build.rs",
            "src/app/setup.py",
            "src/app/pytest.py",
            "pytest_tools.py",
            "my_conftest.py",
        ] {
            assert!(!steers(path), "{path}");
        }
    }
}
