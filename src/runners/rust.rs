//! Rust: `cargo test` and nextest, which are read from their output.

mod cargo;
mod inline;
mod items;
mod libtest;
mod manifest;
mod nextest;
mod suggest;
mod suite;
mod syntax;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::ecosystem::{Ecosystem, Launch};
use super::survey::has_extension;
use crate::format::Edition;
use crate::process::Env;
use crate::{Result, files};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &[
        "cargo.toml",
        ".cargo/config",
        ".cargo/config.toml",
        "rust-toolchain",
        "rust-toolchain.toml",
        "nextest.toml",
    ],
    // Below a `src` folder, `build.rs` is an ordinary module.
    steers: |path, _| {
        path.rsplit('/').next() == Some("build.rs") && !path.split('/').any(|name| name == "src")
    },
    configurable: &["nextest"],
    inherited_config: &[&["Cargo.toml", "rust-toolchain.toml"]],
    variables: &["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"],
    commands: &["cargo test", "cargo nextest"],
    versions: &[("cargo", "--version"), ("rustc", "--version")],
    is_test: |path| has_extension(path, &["rs"]),
    inline_tests: Some(inline::TESTS),
    failing_exits: &[100, 101],
    suggest: suggest::suggest,
    share_paths,
    instrument,
    cannot_start: &[
        "error: no test target",
        "error: could not find `Cargo.toml`",
        "error: failed to parse manifest",
        "error: failed to load manifest",
        "error: failed to get `",
        "error: failed to download",
        "error: failed to select a version",
        "error: no matching package",
        "error: no such command",
        "error: package ID specification",
        "error: rustup could not",
        "Usage: cargo ",
    ],
    reader: |edition| Some(Box::new(cargo::Cargo::new(edition))),
    syntax: Some(&syntax::SYNTAX),
    ..Ecosystem::DEFAULT
};

/// Cargo builds every dependency again when the path of its home changes.
fn share_paths(shell_text: &str, home: &Path, env: &mut Env) -> Result<()> {
    let variable = |name: &str| env.get(OsStr::new(name)).map(PathBuf::from);
    let real = variable("CARGO_HOME").or_else(|| Some(variable("HOME")?.join(".cargo")));
    if let Some(real) = real.filter(|real| shell_text.contains("cargo") && real.is_dir()) {
        files::link(&real, &home.join(".cargo"))?;
        env.insert("CARGO_HOME".into(), home.join(".cargo").into());
    }
    Ok(())
}

fn instrument(launch: &mut Launch<'_>, dir: &Path, edition: Edition) -> Result<()> {
    if edition < Edition::SECOND {
        return launch.wrap(&["cargo"], include_str!("rust/first-edition.sh"));
    }
    // These also reach a nextest that is called past the wrapper: by its path, or by an alias.
    launch.env.insert("NEXTEST_STATUS_LEVEL".into(), "pass".into());
    launch.env.insert("NEXTEST_SUCCESS_OUTPUT".into(), "immediate".into());
    launch.env.insert("SPIKE_SEAL_NEXTEST".into(), dir.join(nextest::WRAPPED).into());
    launch.wrap(&["cargo", "cargo-nextest"], include_str!("rust/wrapper.sh"))
}
