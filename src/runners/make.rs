//! C projects that are built with Meson, or with a Makefile of their own.

use super::cmake;
use super::ecosystem::{Ecosystem, Reader};
use super::report::{Entry, Kind, Locator};
use super::survey::{Suggestion, Survey, argument};
use crate::format::Edition;
use crate::{RepoPath, Result, process};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    since: Edition::SECOND,
    config: &["meson.build", "meson.options", "meson_options.txt"],
    commands: &["meson test", "make test", "make check"],
    versions: &[("meson", "--version")],
    is_test: cmake::ECOSYSTEM.is_test,
    suggest,
    reader: |_| Some(Box::<Meson>::default()),
    ..Ecosystem::DEFAULT
};

/// Builds apart from the user's own build, and hands in Meson's report even if a test failed.
const MESON: &str = r#"build=$(mktemp -d)
trap 'cp "$build"/meson-logs/*.junit.xml "${SPIKE_SEAL_REPORTS:-$build}" || true; rm -rf "$build"' EXIT
meson setup "$build"
meson test -C "$build" --print-errorlogs"#;

/// Manifests of projects in which C is only a part.
const OTHERS: &[&str] = &["pyproject.toml", "setup.py", "Cargo.toml", "package.json", "go.mod"];

fn suggest(survey: &Survey<'_>) -> Result<Option<Suggestion>> {
    let is_only_c = !survey.tests.is_empty() || survey.nearest(OTHERS).is_none();
    if !is_only_c || (cmake::ECOSYSTEM.suggest)(survey)?.is_some() {
        return Ok(None);
    }
    let text = |folder: &RepoPath, name: &str| survey.read(&folder.join(name)).unwrap_or_default();
    let is_top = |folder: &RepoPath| text(folder, "meson.build").contains("project(");
    let has_tests = survey.upwards().any(|folder| text(&folder, "meson.build").contains("test("));
    let meson =
        survey.upwards().find(is_top).filter(|_| has_tests && process::on_path("meson").is_some());
    if let Some(top) = meson {
        return Ok(Some(Suggestion::new("Meson", top, MESON)));
    }
    let test_target = |folder: RepoPath| {
        let makefile = text(&folder, "GNUmakefile") + &text(&folder, "Makefile");
        let is_target = |name: &&str| {
            let mut rules = makefile.lines().filter_map(|line| line.split_once(':'));
            rules.any(|(targets, rest)| targets.trim_end() == *name && !rest.starts_with('='))
        };
        Some((folder, ["check", "test", "tests"].into_iter().find(is_target)?))
    };
    let found = survey.upwards().filter(|_| !survey.tests.is_empty()).filter_map(test_target);
    let found: Vec<_> = found.collect();
    // Everything is built anew, since few Makefiles say which headers a program needs.
    let (top, proof) = match &found[..] {
        [] => return Ok(None),
        [(top, target)] => (top, format!("make -B {target}")),
        // Other folders' tests may need tools that are not here, and make stops before it says so.
        [(nearest, target), .., (top, _)] => {
            (top, format!("make -B\nmake -B -C {} {target}", argument(nearest, top)))
        }
    };
    Ok(Some(Suggestion::new("make", top.clone(), proof)))
}

/// Meson knows only how each program ended, so its results are by file.
#[derive(Default)]
struct Meson {
    is_called: bool,
}

impl Reader for Meson {
    fn command_words(&mut self, words: &[&str]) {
        self.is_called = words.windows(2).any(|pair| pair == ["meson", "test"]);
    }

    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        _: &Locator<'_>,
    ) -> Result<()> {
        for entry in entries.iter_mut().filter(|_| self.is_called) {
            if let Kind::Test(outcome) = entry.kind {
                entry.kind = Kind::WholeFile(outcome);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::runners::suggest::for_project;

    #[test]
    fn a_makefile_is_suggested_only_with_a_target_for_its_tests() {
        for (makefile, expected) in [
            ("all: a\ntest: a\n\t./a", Some("make -B test")),
            (".PHONY: check\ncheck : test\ntest:", Some("make -B check")),
            ("test := 1\nall: test", None),
        ] {
            let found = for_project(&[("Makefile", makefile), ("t/a.c", "")], &["t/a.c"]);
            assert_eq!(found.and_then(|found| found.proof).as_deref(), expected);
        }
    }

    #[test]
    fn the_top_makefile_builds_and_the_nearest_tests() {
        let files = [("Makefile", "test:"), ("t/Makefile", "test:"), ("t/a/Makefile", "check:")];
        let found = for_project(&files, &["t/a/a.c"]).and_then(|found| found.proof);
        assert_eq!(found.as_deref(), Some("make -B\nmake -B -C t/a check"));
    }
}
