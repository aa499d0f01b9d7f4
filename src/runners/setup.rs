//! Preparing a tree and a command's environment, for every ecosystem in turn.

use std::path::{Path, PathBuf};

pub use super::ecosystem::{Launch, Quoting};
use super::{ALL, known_to};
use crate::Result;
use crate::format::Edition;
use crate::process::Env;

/// Whether an installed file may hold the path of its own folder or of the project.
pub fn names_its_place(file: &Path) -> Option<Quoting> {
    ALL.iter().find_map(|ecosystem| (ecosystem.names_its_place)(file))
}

/// Makes a borrowed path in a room load our hooks. Gives the paths that it wrote.
pub fn adapt_borrowed(lent: &Path) -> Result<Vec<PathBuf>> {
    let written = ALL.iter().map(|ecosystem| (ecosystem.adapt_borrowed)(lent));
    Ok(written.collect::<Result<Vec<_>>>()?.concat())
}

/// Makes a borrowed copy work for a confined command with this private home.
pub fn adapt_to_home(lent: &Path, home: &Path, env: &mut Env) -> Result<()> {
    ALL.iter().try_for_each(|ecosystem| (ecosystem.adapt_to_home)(lent, home, env))
}

/// Gives an unconfined proof the paths that a confined one has, so that one build serves both.
pub fn share_paths(shell_text: &str, home: &Path, env: &mut Env) -> Result<()> {
    ALL.iter().try_for_each(|ecosystem| (ecosystem.share_paths)(shell_text, home, env))
}

/// Makes a command load the project from its own tree, even where it is installed from another.
pub fn redirect(launch: &mut Launch<'_>) -> Result<()> {
    ALL.iter().try_for_each(|ecosystem| (ecosystem.redirect)(launch))
}

/// Makes the runners that this edition knows report each test, into `dir`.
pub fn instrument(launch: &mut Launch<'_>, dir: &Path, edition: Edition) -> Result<()> {
    known_to(edition).try_for_each(|ecosystem| (ecosystem.instrument)(launch, dir, edition))
}

/// The caller's variables that say where a toolchain is.
pub fn variables() -> impl Iterator<Item = &'static str> + Clone {
    ALL.iter().flat_map(|ecosystem| ecosystem.variables).copied()
}

/// Programs that are safe to ask for their version, and the argument that asks.
pub fn versions() -> impl Iterator<Item = (&'static str, &'static str)> {
    ALL.iter().flat_map(|ecosystem| ecosystem.versions).copied()
}

/// Whether these words of a command call a test runner.
pub fn runs_tests(words: &[&str]) -> bool {
    let has = |wanted: &str| words.iter().any(|word| word.rsplit('/').next() == Some(wanted));
    let mut calls = ALL.iter().flat_map(|ecosystem| ecosystem.commands);
    !has("install") && calls.any(|call| call.split(' ').all(has))
}

/// The variables that name a build cache which outlives a room.
pub fn shared_caches() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|ecosystem| ecosystem.shared_caches).copied()
}

/// Whether this program takes a config file after `-c`, `-f`, `--config` or `--config-file`.
pub fn is_configurable(program: &str) -> bool {
    ALL.iter().any(|ecosystem| ecosystem.configurable.contains(&program))
}

/// The way out, if a confined run's log shows that `config`, above the room, led a tool astray.
pub fn explain_denial(config: &Path, log: &str) -> Option<String> {
    ALL.iter().find_map(|ecosystem| (ecosystem.explain_denial)(config, log))
}
