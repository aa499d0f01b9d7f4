//! JavaScript and TypeScript: Jest, Vitest, Mocha, node:test, tape and AVA.

mod build;
mod junit;
mod pnpm;
mod steps;
mod suggest;
mod syntax;

use std::path::Path;

use self::junit::EXTENSIONS;
use super::ecosystem::{Ecosystem, Launch, Material};
use super::survey::has_extension;
use crate::format::Edition;
use crate::process::prepend;
use crate::text::shell_word;
use crate::{RepoPath, Result, files};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &[
        "package.json",
        ".npmrc",
        ".yarnrc*",
        ".pnpmfile.cjs",
        ".nvmrc",
        "node.config.json",
        "jest.config.*",
        "jest.setup.*",
        "vitest.config.*",
        "vitest.workspace.*",
        "vitest.setup.*",
        "vite.config.*",
        ".mocharc*",
        "babel.config.*",
        ".babelrc*",
        "karma.conf.*",
        "playwright.config.*",
        "ava.config.*",
        "bunfig.toml",
        "deno.json*",
    ],
    steers,
    configurable: &["jest", "vitest", "mocha"],
    inherited_config: &[&["package.json"]],
    package_folders: &["node_modules"],
    package_caches: &[".cache", ".vite", ".vite-temp", ".vitest"],
    warm: &["tmp/jest", "tmp/node-compile-cache"],
    builder: |path| {
        let is_output =
            matches!(path.name(), b"dist" | b"lib" | b"build" | b"out" | b"esm" | b"cjs");
        (is_output || has_extension(path, &["node"])).then_some("npm run build")
    },
    material,
    // A title is any text, so only the file is known.
    function: |_| "",
    names_its_place: pnpm::names_its_place,
    adapt_to_home: pnpm::use_private_store,
    variables: &["NVM_DIR", "VOLTA_HOME"],
    commands: &[
        "jest",
        "vitest",
        "mocha",
        "ava",
        "tape",
        "--test",
        "npm test",
        "pnpm test",
        "yarn test",
    ],
    versions: &[("node", "--version"), ("npm", "--version")],
    is_test: |path| has_extension(path, EXTENSIONS),
    suggest: suggest::suggest,
    instrument,
    cannot_start: &[
        "npm error Missing script:",
        "npm ERR! Missing script:",
        "npm error npx canceled",
        "npm ERR! canceled",
        "npm error could not determine executable",
        "npm ERR! could not determine executable",
        "error Command \"",
        "Usage Error: Couldn't find a script",
        "CACError: ",
        "failed to load config from",
        "No tests found",
        "No test files found",
        "Could not find '",
        "node: bad option:",
    ],
    absences: &["Cannot find module", "Cannot find package", "ENOENT"],
    reader: |edition| Some(Box::new(junit::Reports::new(edition))),
    searched: EXTENSIONS,
    syntax: Some(&syntax::SYNTAX),
    ..Ecosystem::DEFAULT
};

/// Config files that the first edition did not know.
fn steers(path: &str, edition: Edition) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let starts = ["mocha.opts", "vitest.projects.", ".nycrc", "nyc.config."];
    edition >= Edition::SECOND && starts.iter().any(|start| name.starts_with(start))
}

fn material(path: &RepoPath) -> Option<Material> {
    let is_in =
        |folders: &[&str]| path.names().any(|it| folders.iter().any(|f| f.as_bytes() == it));
    let name = String::from_utf8_lossy(path.name());
    let is_named = [".test.", ".spec.", ".test-d."].iter().any(|mark| name.contains(mark));
    if is_in(&["__mocks__", "__snapshots__", "tap-snapshots"]) {
        Some(Material::Automatic)
    } else if has_extension(path, EXTENSIONS) && (is_named || is_in(&["__tests__"])) {
        Some(Material::Test)
    } else {
        is_in(&["__tests__", "__fixtures__"]).then_some(Material::Data)
    }
}

/// The hooks, by file name. `preload.cjs` loads the others.
const HOOKS: &[(&str, &str)] = &[
    ("preload.cjs", include_str!("node/preload.cjs")),
    ("report.cjs", include_str!("node/report.cjs")),
    ("source.cjs", include_str!("node/source.cjs")),
    ("script.cjs", include_str!("node/script.cjs")),
    ("canary.cjs", include_str!("node/canary.cjs")),
    ("libraries.cjs", include_str!("node/libraries.cjs")),
    ("ava.cjs", include_str!("node/ava.cjs")),
    ("jest.cjs", include_str!("node/jest.cjs")),
    ("jest-canary.cjs", include_str!("node/jest-canary.cjs")),
    ("jest-worker.cjs", include_str!("node/jest-worker.cjs")),
    ("mocha.cjs", include_str!("node/mocha.cjs")),
    ("mocha-canary.cjs", include_str!("node/mocha-canary.cjs")),
    ("node-test.cjs", include_str!("node/node-test.cjs")),
    ("node-test-canary.cjs", include_str!("node/node-test-canary.cjs")),
    ("tape.cjs", include_str!("node/tape.cjs")),
    ("vitest.cjs", include_str!("node/vitest.cjs")),
    ("vitest-setup.mjs", include_str!("node/vitest-setup.mjs")),
    ("yarn.cjs", include_str!("node/yarn.cjs")),
];

/// Has every Node process load our hooks.
fn instrument(launch: &mut Launch<'_>, _: &Path, edition: Edition) -> Result<()> {
    if edition == Edition::FIRST {
        return Ok(());
    }
    // Coverage tools and compilers leave alone what is in a `node_modules`.
    let folder = launch.helpers.join("node_modules/spike-seal");
    HOOKS.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text))?;
    let path =
        folder.join("preload.cjs").to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
    let option = format!("--require \"{path}\"");
    prepend(launch.env, "NODE_OPTIONS", &option, " ");
    launch.env.insert("SPIKE_SEAL_BIN".into(), launch.helpers.join("bin").into());
    launch.wrap(&["node"], &include_str!("node/node.sh").replace("@PRELOAD@", &shell_word(&option)))
}
