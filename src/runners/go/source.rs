//! The tests that a Go file declares.

use std::collections::BTreeSet;
use std::path::Path;

use crate::runners::report::{Outcome, Results};
use crate::{RepoPath, Result, files};

/// Generated tables of cases can be far longer than any file that a person writes.
const LARGE_SOURCE: u64 = 64 << 20;

/// Whether Go could give a test or a subtest this name.
pub fn is_test_name(name: &str) -> bool {
    !name.contains(' ') && ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start))
}

/// Records as skipped each test that did not run though others of its file did. Code under test
/// can set a filter, and a baseline does not list the tests of a file that did not compile.
pub fn add_unrun(results: &mut Results, root: &Path) -> Result<()> {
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
        for name in declared(&read(&file.under(root))?) {
            let id = format!("{package}::{name}");
            if !results.tests.contains_key(&id) {
                results.record(id, Some(file.clone()), Outcome::Skipped);
            }
        }
    }
    Ok(())
}

/// Whether a file has tests, and not only helpers or benchmarks.
pub fn declares_tests(file: &Path) -> Result<bool> {
    Ok(!declared(&read(file)?).is_empty())
}

fn read(file: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&files::read(file, LARGE_SOURCE)?).into_owned())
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
