//! The same small project in each language: `clamp` forgets its upper bound, so that one of its
//! two tests fails.

mod go;
pub mod maven;
mod node;
mod python;
mod rust;

pub use go::GO;
pub use maven::MAVEN;
pub use node::NODE;
pub use python::PYTHON;
pub use rust::RUST;

use crate::support::Scene;

pub struct Project {
    /// Manifests and ignore rules, as path and content.
    pub files: &'static [(&'static str, &'static str)],
    pub test_path: &'static str,
    pub test: &'static str,
    pub source_path: &'static str,
    pub buggy: &'static str,
    /// Has no `clamp` yet, so the test cannot be compiled or imported.
    pub unwritten: &'static str,
    pub fixed: &'static str,
    /// Keeps the failing test from running, and lets the runner finish.
    pub skips: &'static str,
    /// Ends the test process with exit code 0.
    pub exits_early: &'static str,
    /// How a developer would run the tests.
    pub command: &'static str,
    /// Fills the private home with what a user of this toolchain has there.
    pub furnish: fn(&mut Scene),
}

impl Project {
    /// A repository with this project committed, `source` as its code, and a private home.
    pub fn scene(&self, source: &str) -> Scene {
        let mut scene = Scene::new();
        move_home(&mut scene);
        (self.furnish)(&mut scene);
        for (path, content) in self.files {
            scene.write(path, content);
        }
        scene.write(self.test_path, self.test).write(self.source_path, source).commit_all();
        scene
    }

    /// A script that seals the test, with the proof that `init` suggests.
    pub fn lock(&self) -> String {
        format!(
            "spike-seal init --claim 'clamp has an upper bound' --freeze {} --allow {}\n\
             spike-seal lock",
            self.test_path, self.source_path
        )
    }
}

/// Points `HOME` at an empty folder, so that no test reads or fills the real one.
pub fn move_home(scene: &mut Scene) {
    let home = scene.root.join("home");
    std::fs::create_dir_all(&home).unwrap();
    scene.set("HOME", home);
}
