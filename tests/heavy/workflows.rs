//! The GitHub Actions workflows in the docs, as actionlint sees them.

use std::path::Path;

use crate::support::{Ran, Scene};

/// Each fenced YAML block that has jobs, with the name of its page.
fn workflows() -> Vec<(String, String)> {
    let mut found = Vec::new();
    for page in
        spike_seal::files::list(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap()
    {
        if page.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let (name, text) =
            (page.file_name().unwrap().display(), std::fs::read_to_string(&page).unwrap());
        let blocks =
            text.split("```yaml\n").skip(1).map(|rest| rest.split("\n```").next().unwrap());
        let with_jobs = blocks.filter(|block| block.lines().any(|line| line == "jobs:"));
        found.extend(with_jobs.map(|block| (name.to_string(), format!("{block}\n"))));
    }
    found
}

fn lint(workflow: &str) -> Ran {
    let scene = Scene::new();
    scene.write(".github/workflows/example.yml", workflow).try_sh(&scene.repo, "actionlint")
}

#[test]
fn every_documented_workflow_passes_actionlint() {
    let workflows = workflows();
    assert!(workflows.iter().any(|(page, _)| page == "packs.md"));
    for (page, workflow) in workflows {
        let ran = lint(&workflow);
        assert_eq!(ran.code, Some(0), "docs/{page}:\n{}{}", ran.stdout, ran.stderr);
        lint(&workflow.replace("runs-on:", "runs-in:")).exits(1).says("runs-in");
    }
}
