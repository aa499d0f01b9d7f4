//! The JUnit reports of JavaScript runners, which hold cases that exist only while the code is broken.

use std::collections::{BTreeMap, BTreeSet};

use crate::format::Edition;
use crate::runners::ecosystem::{Finished, Reader};
use crate::runners::report::{Entry, Kind, Locator, Outcome, Tally};
use crate::runners::survey::has_extension;
use crate::{RepoPath, Result, files, text};

/// Of the files that tests are written in.
pub const EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "ts", "mts", "cts", "jsx", "tsx"];

/// The heading that Jest gives an error outside a file's tests, and jest-junit a file that did not load.
const JEST_UNLOADED: &str = "Test suite failed to run";
const JEST_HOOK: &str = "Test execution failure: could be caused by test hooks";

pub struct Reports {
    edition: Edition,
    /// The runners that our hooks followed. Their reports have nothing to add.
    hooked: BTreeSet<String>,
    /// The file that Jest last printed as failed, and those of them that it could not run.
    jest_failed: Option<String>,
    jest_broken: BTreeSet<String>,
    jest_hook_failed: bool,
}

impl Reports {
    pub fn new(edition: Edition) -> Self {
        let (hooked, jest_failed, jest_broken) = Default::default();
        Self { edition, hooked, jest_failed, jest_broken, jest_hook_failed: false }
    }
}

impl Reader for Reports {
    fn line(&mut self, line: &str, _: &Locator<'_>, _: &mut Tally) -> Result<()> {
        let line = line.trim_start();
        if let Some(failed) = line.strip_prefix("FAIL ") {
            self.jest_failed = failed.split(" (").next().map(|file| file.trim().to_owned());
        } else if line.strip_prefix("● ") == Some(JEST_UNLOADED) {
            self.jest_broken.extend(self.jest_failed.take());
        }
        Ok(())
    }

    fn reported_by_events(&mut self, runners: &BTreeSet<String>) {
        self.hooked.clone_from(runners);
    }

    fn read_junit(
        &mut self,
        entries: &mut Vec<Entry>,
        _: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<()> {
        name_node_cases(entries, locator)?;
        if self.edition == Edition::FIRST {
            return Ok(());
        }
        match self.hooked.contains("node:test") {
            true => entries.retain(|entry| !is_from_node(entry)),
            false => correct_node(entries),
        }
        match self.hooked.contains("Vitest") {
            true => entries.retain(|entry| !is_from_vitest(entry)),
            false => correct_vitest(entries),
        }
        self.jest_hook_failed |= entries.iter().any(|entry| entry.name.contains(JEST_HOOK));
        entries.retain_mut(|entry| !(correct_mocha(entry) && self.hooked.contains("Mocha")));
        let mut kept = Vec::new();
        for mut entry in entries.drain(..) {
            if !(correct_jest(&mut entry, locator)? && self.hooked.contains("Jest")) {
                kept.push(entry);
            }
        }
        *entries = kept;
        Ok(())
    }

    /// jest-junit leaves out a file that did not load, so only Jest's output tells of it.
    fn finish(&mut self, command: &Finished<'_>, tally: &mut Tally) -> Result<()> {
        if self.edition == Edition::FIRST || self.hooked.contains("Jest") || !tally.has_report() {
            return Ok(());
        }
        for name in std::mem::take(&mut self.jest_broken) {
            let file = command.locator.file(&RepoPath::root(), &name)?;
            match self.jest_hook_failed {
                true => tally.failed_hook(name, file),
                false => tally.unloaded(name, file),
            }
        }
        Ok(())
    }
}

/// Node gives every test the class "test", so only its suites tell tests apart.
fn name_node_cases(entries: &mut [Entry], locator: &Locator<'_>) -> Result<()> {
    for entry in entries.iter_mut().filter(|entry| entry.case.class == "test") {
        if entry.name != "test" {
            entry.scope = entry.suites(locator);
        }
        // Node reports a file as a test of its own only when the file reported no tests.
        let Some(script) = script_named(entry, locator)? else { continue };
        entry.kind = match entry.case.outcome {
            Outcome::Failed if uses_node_test(locator, &script) => Kind::Unloaded,
            Outcome::Passed if uses_node_test(locator, &script) => Kind::Test(Outcome::Skipped),
            outcome => Kind::WholeFile(outcome),
        };
        (entry.name, entry.file) = (script.to_string(), Some(script));
    }
    Ok(())
}

/// The script that a case outside any suite is named after, if it is.
fn script_named(entry: &Entry, locator: &Locator<'_>) -> Result<Option<RepoPath>> {
    let extension = entry.name.rsplit_once('.').map(|(_, extension)| extension);
    let runnable = extension.is_some_and(|it| EXTENSIONS.contains(&it) && !it.ends_with('x'));
    match runnable && entry.case.suites.is_empty() {
        true => locator.file(&RepoPath::root(), &entry.name),
        false => Ok(None),
    }
}

fn uses_node_test(locator: &Locator<'_>, file: &RepoPath) -> bool {
    let content = files::read(&file.under(locator.root()), text::MAX_TYPED_BYTES);
    content.is_ok_and(|content| memchr::memmem::find(&content, b"node:test").is_some())
}

/// pytest gives the same class to the tests of a module named `test`, but puts them in a suite.
fn is_from_node(entry: &Entry) -> bool {
    entry.case.class == "test" && entry.case.suites.first().is_none_or(|suite| suite != "pytest")
}

fn correct_node(entries: &mut Vec<Entry>) {
    let mut parents: BTreeMap<String, Entry> = BTreeMap::new();
    for entry in entries.iter_mut().filter(|entry| is_from_node(entry)) {
        if entry.case.todo {
            entry.kind = Kind::Test(Outcome::Ignored);
        } else if entry.kind == Kind::Unloaded && entry.case.message != "test failed" {
            // The file's own `after` hook is named after the file too, and gives its own message.
            entry.kind = Kind::FailedHook;
        }
        // A test that fails before its subtests is a case, and once it reaches them only a suite.
        let mut scope = &*entry.scope;
        while entry.kind == Kind::Test(Outcome::Passed) && !scope.is_empty() {
            let parent = parents.entry(scope.to_owned()).or_insert_with(|| entry.clone());
            (parent.scope, parent.name) = (String::new(), scope.to_owned());
            scope = scope.rsplit_once("::").map_or("", |(outer, _)| outer);
        }
    }
    entries.extend(parents.into_values());
}

fn is_from_vitest(entry: &Entry) -> bool {
    let is_script = RepoPath::new(&entry.case.class).is_ok_and(|it| has_extension(&it, EXTENSIONS));
    is_script && entry.case.suites == [&*entry.case.class]
}

/// Vitest writes a case for a suite or file whose hook failed, and skips the tests that it blocked.
fn correct_vitest(entries: &mut Vec<Entry>) {
    let is_within = |inner: &Entry, (class, name): &(String, Option<String>)| {
        let rest =
            inner.case.name.as_deref().zip(name.as_deref()).and_then(|(a, b)| a.strip_prefix(b));
        inner.case.class == *class
            && inner.case.name != *name
            && (name.as_ref() == Some(class) || rest.is_some_and(|rest| rest.starts_with(" > ")))
    };
    let failed =
        entries.iter().filter(|it| is_from_vitest(it) && it.case.outcome == Outcome::Failed);
    let failed: Vec<_> = failed.map(|it| (it.case.class.clone(), it.case.name.clone())).collect();
    for case in failed {
        let inside = || entries.iter().filter(|entry| is_within(entry, &case));
        let kind = match inside().any(|entry| entry.case.outcome != Outcome::Skipped) {
            true => Kind::FailedHook,
            false if inside().next().is_some() || case.1.as_ref() == Some(&case.0) => {
                Kind::Unloaded
            }
            false => continue,
        };
        entries.retain(|entry| kind != Kind::Unloaded || !is_within(entry, &case));
        let own = entries.iter_mut().filter(|it| it.case.class == case.0 && it.case.name == case.1);
        own.for_each(|entry| entry.kind = kind);
    }
}

/// Corrects a case that stands for a hook of Mocha's, and returns whether it is one.
fn correct_mocha(entry: &mut Entry) -> bool {
    let is_hook = |when: &str| {
        ["all", "each"].iter().any(|of| entry.name.contains(&format!("\"{when} {of}\" hook")))
    };
    entry.kind = match entry.case.outcome {
        Outcome::Failed if is_hook("before") => Kind::Unloaded,
        Outcome::Failed if is_hook("after") => Kind::FailedHook,
        _ => return false,
    };
    // A hook outside every suite may be in a file that has no tests.
    entry.file = entry.file.take().filter(|_| !entry.case.class.is_empty());
    true
}

/// Corrects a case that jest-junit wrote for an error outside any test, and returns whether it is one.
fn correct_jest(entry: &mut Entry, locator: &Locator<'_>) -> Result<bool> {
    if entry.case.class == JEST_UNLOADED {
        entry.file = locator.file(&RepoPath::root(), &entry.name)?;
        (entry.scope, entry.kind) = (String::new(), Kind::Unloaded);
    } else if entry.name.contains(JEST_HOOK) {
        entry.kind = Kind::FailedHook;
    } else {
        return Ok(false);
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::report::read_sample;

    /// Each id with a letter: P passed, F failed, S skipped, U unloaded, H a failed hook.
    fn read(edition: Edition, suite: &str, cases: &[(&str, &str, &str)]) -> Vec<String> {
        let case = |(class, name, body): &(&str, &str, &str)| {
            format!("<testcase classname='{class}' name='{name}'>{body}</testcase>")
        };
        let cases: String = cases.iter().map(case).collect();
        let report = read_sample(
            edition,
            &["a.js"],
            &format!("<testsuite name='{suite}'>{cases}</testsuite>"),
        );
        let results = report.results.unwrap();
        let tests = results.tests.iter().map(|(id, test)| match (test.passed, test.failed) {
            (_, 1..) => format!("{id}=F"),
            (1.., _) => format!("{id}=P"),
            _ => format!("{id}=S"),
        });
        let others = results.unloaded.iter().map(|it| {
            format!(
                "{}={}",
                it.name,
                if report.failed_hooks.contains(&it.name) { "H" } else { "U" }
            )
        });
        tests.chain(others).collect()
    }

    #[test]
    fn a_case_that_exists_only_while_the_code_is_broken_is_no_test() {
        let (fails, skips) = ("<failure/>", "<skipped/>");
        let jest_hook = format!(" {JEST_HOOK}");
        for (suite, cases, expected) in [
            (
                "Mocha",
                &[("s", r#""before all" hook"#, fails)][..],
                &[r#"s::"before all" hook=U"#][..],
            ),
            ("Mocha", &[("s", r#""after each" hook"#, fails)], &[r#"s::"after each" hook=H"#]),
            ("a.js", &[("a.js", "s > x", skips), ("a.js", "s", fails)], &["a.js::s=U"]),
            (
                "a.js",
                &[("a.js", "s > x", ""), ("a.js", "s", fails)],
                &["a.js::s > x=P", "a.js::s=H"],
            ),
            ("a.js", &[("a.js", "s x", ""), ("a.js", "s", fails)], &["a.js::s=F", "a.js::s x=P"]),
            ("a.js", &[("a.js", "a.js", fails)], &["a.js=U"]),
            ("jest", &[(JEST_UNLOADED, "a.js", fails)], &["a.js=U"]),
            ("jest", &[(&*jest_hook, &*jest_hook, fails)], &[&*format!("{jest_hook}=H")]),
            ("s", &[("test", "x", "<skipped type='todo'/><failure/>")], &["s::x=S"]),
            ("s", &[("test", "x", "")], &["s=P", "s::x=P"]),
        ] {
            assert_eq!(read(Edition::SECOND, suite, cases), expected);
        }
    }

    #[test]
    fn the_first_edition_takes_each_case_as_a_test() {
        let cases = [("s", r#""before all" hook"#, "<failure/>"), ("test", "x", "")];
        assert_eq!(read(Edition::FIRST, "m", &cases), ["m::x=P", r#"s::"before all" hook=F"#]);
    }
}
