//! Go: `go test`, and the tools that wrap it.

use std::collections::BTreeSet;
use std::path::Path;

use super::ecosystem::{Ecosystem, Finished, Reader};
use super::report::{Locator, Outcome, Results, Tally, Unloaded};
use super::survey::Suggestion;
use crate::error::Context;
use crate::{RepoPath, Result, files, text};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    config: &["go.mod", "go.work"],
    inherited_config: &[&["go.work"]],
    variables: &["GOROOT", "GOPATH", "GOMODCACHE", "GOCACHE"],
    versions: &[("go", "version")],
    is_test: |path| path.name().ends_with(b"_test.go"),
    suggest: |survey| {
        let module = survey.nearest(&["go.mod"]);
        Ok(module.map(|at| Suggestion::new("Go", at, "go test -v -count=1 ./...")))
    },
    instrument: |launch, dir, _| {
        launch.env.insert("SPIKE_SEAL_GO".into(), dir.join("go").into());
        launch.wrap(&["go"], include_str!("go/wrapper.sh"))
    },
    cannot_start: &["go: cannot find main module", "go: go.mod file not found", "usage: go test"],
    reader: |_| Some(Box::<Go>::default()),
    searched: &["go"],
    declaration,
    ..Ecosystem::DEFAULT
};

/// A Go test is a function, and its subtests follow a slash.
fn declaration(id: &str) -> Option<String> {
    let (_, name) = id.rsplit_once("::")?;
    let is_go = !name.contains(' ')
        && ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start));
    is_go.then(|| format!("func {}(", name.split('/').next().unwrap_or(name)))
}

/// Reads the output of `go test -v`. A package's tests count once its closing line is printed.
#[derive(Default)]
struct Go {
    seen: bool,
    /// Without `-v` only failures are named, which is no list of tests.
    verbose: bool,
    ended: Vec<(String, Outcome)>,
    begun: usize,
    /// Test files that the compiler complained of.
    broken: Vec<RepoPath>,
}

impl Reader for Go {
    fn line(&mut self, line: &str, locator: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        if line.starts_with("=== RUN   ") {
            self.verbose = true;
            self.begun += 1;
        } else if let Some((verdict, rest)) =
            line.split_once("--- ").and_then(|(_, rest)| rest.split_once(": "))
        {
            let outcome =
                [("PASS", Outcome::Passed), ("FAIL", Outcome::Failed), ("SKIP", Outcome::Skipped)]
                    .into_iter()
                    .find(|known| known.0 == verdict);
            self.ended.extend(
                outcome
                    .zip(rest.rsplit_once(" ("))
                    .map(|((_, outcome), (name, _))| (name.to_owned(), outcome)),
            );
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            self.conclude(rest, line.starts_with("FAIL"), tally);
        } else if let Some((stem, _)) =
            line.split_once("_test.go:").filter(|(stem, _)| !stem.contains([' ', '\t']))
        {
            self.broken.extend(
                locator
                    .file(&RepoPath::root(), &format!("{stem}_test.go"))?
                    .filter(|file| !self.broken.contains(file)),
            );
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.ended.len()
    }

    fn end_of_output(&mut self, _: &Locator<'_>, tally: &mut Tally) -> Result<()> {
        tally.results.cut_short |= self.seen && self.begun > 0;
        Ok(())
    }

    fn finish(&mut self, command: &Finished<'_>, tally: &mut Tally) -> Result<()> {
        let asked = |which: &str| {
            let note = command.dir.join(which);
            note.try_exists().cannot("read", &note)
        };
        if asked("go.all")? && !asked("go.some")? {
            add_unrun(&mut tally.results, command.locator.root())?;
        }
        Ok(())
    }
}

impl Go {
    fn conclude(&mut self, rest: &str, failed: bool, tally: &mut Tally) {
        let results = &mut tally.results;
        let package = rest.split([' ', '\t']).next().unwrap_or(rest);
        let (ended, begun) = (std::mem::take(&mut self.ended), std::mem::take(&mut self.begun));
        if rest.ends_with("[build failed]") || rest.ends_with("[setup failed]") {
            let files = self
                .broken
                .drain(..)
                .map(|file| Unloaded { name: file.to_string(), file: Some(file) })
                .collect::<Vec<_>>();
            let whole = files
                .is_empty()
                .then(|| Unloaded { name: format!("the package {package}"), file: None });
            results.unloaded.extend(files.into_iter().chain(whole));
            results.cut_short = true;
        } else if self.verbose {
            self.seen = true;
            // A panic ends the package, and the tests after it never begin.
            results.cut_short |= begun > ended.len();
            if failed && ended.iter().all(|test| test.1 != Outcome::Failed) {
                results.unloaded.insert(Unloaded {
                    name: format!("the package {package}, which crashed"),
                    file: None,
                });
            }
            ended.into_iter().for_each(|(name, outcome)| {
                results.record(format!("{package}::{name}"), None, outcome)
            });
            tally.runner_reported();
        }
    }
}

/// Records as skipped each test that did not run though others of its file did. Code under test
/// can set a filter, and a baseline does not list the tests of a file that did not compile.
fn add_unrun(results: &mut Results, root: &Path) -> Result<()> {
    let package = |id: &str| id.split("::").next().unwrap_or(id).to_owned();
    // A failure may be a panic, after which no test runs.
    let failed: BTreeSet<String> = results.failures().map(|(id, _)| package(id)).collect();
    let ran: BTreeSet<(String, RepoPath)> = results
        .tests
        .iter()
        .filter_map(|(id, test)| Some((package(id), test.file.clone()?)))
        .filter(|(package, file)| file.name().ends_with(b"_test.go") && !failed.contains(package))
        .collect();
    for (package, file) in ran {
        let path = file.under(root);
        let source = files::read(&path, text::MAX_TYPED_BYTES).cannot("read", &path)?;
        for name in declared(&String::from_utf8_lossy(&source)) {
            let id = format!("{package}::{name}");
            if !results.tests.contains_key(&id) {
                results.record(id, Some(file.clone()), Outcome::Skipped);
            }
        }
    }
    Ok(())
}

/// The test functions of a Go file, less those in comments and raw strings.
fn declared(source: &str) -> Vec<&str> {
    let (mut names, mut rest) = (Vec::new(), source);
    while let Some(first) = rest.chars().next() {
        if let Some((name, after)) = rest.strip_prefix("\nfunc ").and_then(|it| it.split_once('('))
        {
            let named =
                name.strip_prefix("Test").is_some_and(|it| !it.starts_with(char::is_lowercase));
            let takes_t = after.split(')').next().is_some_and(|it| it.ends_with("*testing.T"));
            names.extend((named && takes_t).then_some(name));
        }
        let past = |skip: usize, end: &str| rest[skip..].split_once(end).map_or("", |it| it.1);
        rest = match first {
            '/' if rest.starts_with("//") => rest.trim_start_matches(|next| next != '\n'),
            '/' if rest.starts_with("/*") => past(2, "*/"),
            '`' => past(1, "`"),
            '"' | '\'' => past_quote(&rest[1..], first),
            _ => &rest[first.len_utf8()..],
        };
    }
    names
}

fn past_quote(text: &str, quote: char) -> &str {
    let mut chars = text.chars();
    while let Some(next) = chars.next().filter(|&next| next != quote) {
        if next == '\\' {
            chars.next();
        }
    }
    chars.as_str()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_real_test_functions_are_declared() {
        let source = r#"package p // it's `odd
func TestA(t *testing.T) { _ = "\"/*" + string('`') }
/*
func TestCommented(t *testing.T) {}
*/
var sample = `
func TestQuoted(t *testing.T) {}`
func TestMain(m *testing.M) {}
func Testify(t *testing.T) {}
func (s *Suite) TestMethod(t *testing.T) {}
func Test_é(t *testing.T) {}"#;
        assert_eq!(super::declared(source), ["TestA", "Test_é"]);
    }
}
