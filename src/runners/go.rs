//! Go: `go test`, and the tools that wrap it.

mod output;
mod source;
mod syntax;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::ecosystem::{Ecosystem, Launch, Material};
use super::survey::Suggestion;
use crate::format::Edition;
use crate::{Result, files};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &["go.mod", "go.work"],
    inherited_config: &[&["go.work"]],
    variables: &["GOROOT", "GOPATH", "GOMODCACHE", "GOCACHE"],
    commands: &["go test", "gotestsum"],
    shared_caches: &["GOCACHE"],
    versions: &[("go", "version")],
    is_test: |path| path.name().ends_with(b"_test.go"),
    // It is compiled into its package, where an `init` or a `TestMain` applies to every test.
    material: |path| path.name().ends_with(b"_test.go").then_some(Material::Automatic),
    function: |id| {
        let start = id.find("::").unwrap_or(0);
        id[start..].find('/').map_or(id, |at| &id[..start + at])
    },
    warm: &["home/.cache/go-build"],
    suggest: |survey| {
        let module = survey.nearest(&["go.mod"]);
        Ok(module.map(|at| Suggestion::new("Go", at, "go test -v -count=1 ./...")))
    },
    instrument,
    rewritten_reports: &[GOTESTSUM_REPORT],
    cannot_start: &["go: cannot find main module", "go: go.mod file not found", "usage: go test"],
    reader: |edition| Some(Box::new(output::Go::new(edition))),
    searched: &["go"],
    declaration,
    syntax: Some(&syntax::SYNTAX),
    ..Ecosystem::DEFAULT
};

/// gotestsum keeps the output of `go test` to itself, and so is asked for a report.
const GOTESTSUM_REPORT: &str = "gotestsum.xml";

fn instrument(launch: &mut Launch<'_>, dir: &Path, edition: Edition) -> Result<()> {
    launch.env.insert("SPIKE_SEAL_GO".into(), dir.join("go").into());
    if edition < Edition::SECOND {
        return launch.wrap(&["go"], include_str!("go/first-edition.sh"));
    }
    let report = dir.join(GOTESTSUM_REPORT);
    launch.env.entry("GOTESTSUM_JUNITFILE".into()).or_insert(report.into());
    let resume = launch.helpers.join("go-resume");
    files::write(&resume, include_str!("go/resume.sh"))?;
    files::set_mode(&resume, 0o755)?;
    launch.wrap(&["go"], include_str!("go/wrapper.sh"))
}

/// A Go test is a function, and its subtests follow a slash.
fn declaration(id: &str) -> Option<String> {
    let (_, name) = id.rsplit_once("::")?;
    source::is_test_name(name).then(|| format!("func {}(", name.split('/').next().unwrap_or(name)))
}
