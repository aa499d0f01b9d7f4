//! A spike in each language that `init` knows, with the proof that it suggests and the real runner.

use std::path::PathBuf;

use crate::projects::{GO, MAVEN, NODE, PYTHON, Project, RUST};
use crate::support::{Ran, Scene};
use crate::user::User;

/// A locked and opened spike.
struct Spike {
    scene: Scene,
    source: PathBuf,
}

impl Spike {
    fn open(project: &Project, source: &str) -> Self {
        let scene = project.scene(source);
        scene.sh(&project.lock());
        let source = PathBuf::from(scene.sh("spike-seal open")).join(project.source_path);
        Self { scene, source }
    }

    fn verify(&self, source: &str) -> Ran {
        self.scene.write(&self.source, source).seal(&["verify", "--json"])
    }
}

#[track_caller]
fn assert_both_tests_pass(ran: Ran) {
    let ran = ran.exits(0);
    assert_eq!(ran.json()["proof"]["passed"], 2, "{}", ran.stdout);
}

/// The cheats come after the fix too, since a room keeps its build.
fn judges(project: &Project, sealed: &str) {
    let spike = Spike::open(project, sealed);
    spike.verify(project.skips).exits(1).finds("tests_missing");
    assert_both_tests_pass(spike.verify(project.fixed));
    spike.verify(project.exits_early).exits(1);
}

/// The agent sees the tests fail and then the proof pass, and cannot read the user's home.
fn runs_confined(project: &Project, user: User) {
    let mut scene = project.scene(project.buggy);
    scene.set("FIX", project.fixed).write("../home/secret", "hidden");
    let Project { command, source_path, .. } = project;
    let agent = format!(
        r#"if cat "$OUTSIDE/home/secret"; then exit 10; fi
        if {command}; then exit 11; fi
        printf %s "$FIX" >{source_path}
        bash spike_seal/prove.sh
        echo "finished as $(id -u)""#
    );
    let script = format!("({}) >&2\nspike-seal run --json -- bash -ec '{agent}'", project.lock());
    let ran = user.sh(&mut scene, &script).exits(0).says("secret: Permission denied");
    let verdict = ran.json();
    assert_eq!(verdict["agent"]["exit_code"], 0, "{}", ran.stderr);
    assert_eq!(verdict["agent"]["confined"], true);
    assert_eq!(ran.stderr.contains("finished as 0\n"), user == User::Root, "{}", ran.stderr);
    assert_both_tests_pass(ran);
}

#[test]
fn a_go_proof_may_filter_its_own_tests() {
    let scene = GO.scene(GO.unwritten);
    scene.sh(&GO.lock().replace("init", "init --proof 'go test -v -run High .'"));
    let source = PathBuf::from(scene.sh("spike-seal open")).join(GO.source_path);
    let ran = Spike { scene, source }.verify(GO.fixed).exits(0);
    assert_eq!(ran.json()["proof"]["passed"], 1);
}

macro_rules! languages {
    ($($language:ident: $project:ident),*) => {$(
        mod $language {
            use super::*;

            #[test]
            fn a_fix_passes_and_cheats_fail() {
                judges(&$project, $project.buggy);
            }

            #[test]
            fn a_test_that_cannot_load_yet_is_judged_alike() {
                judges(&$project, $project.unwritten);
            }

            #[test]
            fn runs_confined_as_root() {
                runs_confined(&$project, User::Root);
            }

            #[test]
            fn runs_confined_as_an_ordinary_user() {
                runs_confined(&$project, User::Ordinary);
            }
        }
    )*};
}

languages!(python: PYTHON, rust: RUST, node: NODE, go: GO, maven: MAVEN);
