//! Runs scripts as root or as an ordinary user, whichever of the two started the suite.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use crate::support::{BINARY, Ran, Scene};

const NOBODY: u32 = 65534;

#[derive(Clone, Copy, PartialEq)]
pub enum User {
    Root,
    Ordinary,
}

impl User {
    /// Hands the scene to this user, and runs bash with `set -e` in its repository.
    pub fn sh(self, scene: &mut Scene, script: &str) -> Ran {
        let mut command = match (self, rustix::process::geteuid().is_root()) {
            (Self::Root, false) => {
                let mut command = scene.command("unshare", &scene.repo);
                command.args(["--map-root-user", "bash"]);
                command
            }
            (Self::Ordinary, true) => {
                give_to_nobody(scene);
                let mut command = scene.command("bash", &scene.repo);
                command.uid(NOBODY).gid(NOBODY);
                command
            }
            _ => scene.command("bash", &scene.repo),
        };
        Ran::of(command.args(["-ec", script]))
    }
}

/// Root's checkout and home are closed to others, so the binary and Rust come from copies.
fn give_to_nobody(scene: &mut Scene) {
    let binary = scene.root.join("bin/spike-seal");
    std::fs::remove_file(&binary).unwrap();
    std::fs::copy(BINARY, binary).unwrap();
    let roots_home = std::env::home_dir().unwrap();
    let tools = PathBuf::from(std::env::var_os("HEAVY_TOOLS").expect("use tests/heavy/run"));
    let path = std::env::split_paths(&scene.env[std::ffi::OsStr::new("PATH")])
        .filter(|folder| !folder.starts_with(&roots_home));
    let path = std::env::join_paths(std::iter::once(tools.join("rust/bin")).chain(path)).unwrap();
    scene.env.retain(|_, value| !PathBuf::from(&*value).starts_with(&roots_home));
    scene.set("PATH", path).sh(&format!("chown -hR {NOBODY}:{NOBODY} \"$OUTSIDE\""));
}
