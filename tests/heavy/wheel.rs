//! The wheel installs and runs where there is no Rust.

use std::path::Path;
use std::process::Command;

use crate::support::{BINARY, Ran, Scene};

/// Builds the wheel into the scene's folder, from what cargo has built for this suite.
fn build_wheel(scene: &Scene) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/wheel");
    let mut build = Command::new(script);
    build.args(["--profile", "dev", "--features", "heavy", "--out"]).arg(&scene.root);
    // The binary that the other tests are running must stay where it is.
    build.env("CARGO_BUILD_BUILD_DIR", Path::new(BINARY).ancestors().nth(2).unwrap());
    build.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("wheel"));
    Ran::of(&mut build).exits(0);
}

#[test]
fn pipx_and_uvx_run_the_demo_from_the_wheel() {
    let mut scene = Scene::new();
    build_wheel(&scene);
    scene.sh("mkdir ../path; cd ../path
        ln -s $HEAVY_TOOLS/pipx/bin/pipx $HEAVY_TOOLS/python-managers/bin/uvx $(command -v git) .
        ln -s $(find /usr/bin/ -mindepth 1 -maxdepth 1 ! -name git ! -name pipx ! -name 'uv*' ! -name 'rust*' ! -name 'cargo*') .");
    let root = scene.root.clone();
    for name in ["PATH", "PIPX_HOME", "PIPX_BIN_DIR", "PIPX_MAN_DIR", "UV_CACHE_DIR", "UV_TOOL_DIR"]
    {
        scene.set(name, root.join(name.to_lowercase()));
    }
    assert_eq!(scene.sh("command -v cargo rustc spike-seal || true"), "");
    for script in [
        "uvx --from ./spike_seal-*.whl spike-seal demo",
        "pipx install ./spike_seal-*.whl; $PIPX_BIN_DIR/spike-seal demo",
    ] {
        scene.try_sh(&root, script).exits(0).says("frozen_changed").says("PASS");
    }
    let needed =
        scene.sh(r"objdump -T $PIPX_BIN_DIR/spike-seal | grep -o 'GLIBC_2\.[0-9]*' | sort -V");
    let minor = needed.rsplit('.').next().unwrap();
    let name = scene.sh("echo ../*.whl");
    assert!(name.contains(&format!("-py3-none-manylinux_2_{minor}_")), "{name} needs 2.{minor}");
}
