//! A spike in each language that `init` knows, with the real test runner.

use crate::projects::{GO, MAVEN, NODE, PYTHON, Project, RUST};

/// The projects are what they claim to be, before any seal is involved.
fn runner_alone(project: &Project) {
    let scene = project.scene(project.buggy);
    let Project { buggy, unwritten, fixed, skips, .. } = *project;
    for (source, passes) in [(buggy, false), (unwritten, false), (fixed, true), (skips, true)] {
        let ran = scene.write(project.source_path, source).try_sh(&scene.repo, project.command);
        assert_eq!(ran.code == Some(0), passes, "{source}\n{}\n{}", ran.stdout, ran.stderr);
    }
}

macro_rules! languages {
    ($($language:ident: $project:ident),*) => {$(
        mod $language {
            #[test]
            fn the_runner_alone_is_fooled_by_a_skip() {
                super::runner_alone(&super::$project);
            }
        }
    )*};
}

languages!(python: PYTHON, rust: RUST, node: NODE, go: GO, maven: MAVEN);
