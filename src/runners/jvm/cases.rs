//! The cases of a Surefire or Gradle report that are no test of their own: hooks, and earlier attempts.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{EXTENSIONS, Source};
use crate::runners::report::{Entry, Kind, Locator, Outcome};
use crate::runners::survey::has_extension;

/// What a case that is no test stands for.
#[derive(Clone, Copy, PartialEq)]
enum Hook {
    Before,
    After,
    /// Surefire, and Gradle with JUnit 4, name both alike.
    Either,
}

/// Whether a case is of a JVM class. One whose source is not found counts only after a JVM `build`.
pub fn is_of_a_class(entry: &Entry, build: bool) -> bool {
    let is_class_name = |name: &str| !name.is_empty() && !name.contains(['/', ' ', ':']);
    match &entry.file {
        Some(file) => has_extension(file, EXTENSIONS),
        None => build && entry.case.status.is_none() && is_class_name(&entry.case.class),
    }
}

/// Drops each failure that a later case of its name supersedes. Returns whether one was forgiven.
///
/// A test and its `@After` can each fail, and are written as two. Two tests may also share a display
/// name, so only a build that `retries` has a failure superseded by anything but a failure.
pub fn keep_last_attempts(entries: &mut Vec<Entry>, retries: bool) -> bool {
    let (mut next, mut forgiven) = (BTreeMap::new(), false);
    entries.reverse();
    entries.retain(|Entry { case, .. }| {
        let later = next.insert((case.class.clone(), case.name.clone()), case.outcome);
        match (case.outcome, later) {
            (Outcome::Failed, Some(Outcome::Failed)) => false,
            (Outcome::Failed, Some(Outcome::Passed)) if retries => {
                forgiven = true;
                false
            }
            _ => true,
        }
    });
    entries.reverse();
    forgiven
}

/// Tells hooks from tests, and skips that the test's own source asks for from those that it does not.
pub fn classify(entries: &mut Vec<Entry>, locator: &Locator<'_>) {
    let mut sources = BTreeMap::new();
    let mut hooks = Vec::new();
    for entry in entries.iter_mut() {
        let (class, name) = (&entry.case.class, entry.case.name.as_deref().unwrap_or_default());
        let source = entry.file.as_ref().filter(|_| entry.case.outcome != Outcome::Passed);
        let source = source
            .map(|file| &*sources.entry(file.clone()).or_insert_with(|| Source::of(file, locator)));
        hooks.push(hook_of(class, name, source));
        if entry.case.outcome == Outcome::Skipped
            && source.is_some_and(|it| it.disables(class, name))
        {
            entry.kind = Kind::Test(Outcome::Ignored);
        }
    }
    let classes = |wanted: fn(Option<Hook>, Outcome) -> bool| -> BTreeSet<String> {
        let chosen = entries.iter().zip(&hooks).filter(|it| wanted(*it.1, it.0.case.outcome));
        chosen.map(|(entry, _)| entry.case.class.clone()).collect()
    };
    let ran = classes(|hook, outcome| hook.is_none() && outcome != Outcome::Skipped);
    let blocked = classes(|hook, outcome| hook == Some(Hook::Before) && outcome == Outcome::Failed);
    let mut hooks = hooks.into_iter();
    entries.retain_mut(|entry| match (hooks.next().flatten(), entry.case.outcome) {
        (Some(hook), Outcome::Failed) => {
            let class = &entry.case.class;
            let is_its_own = |other: &String| {
                other
                    .strip_prefix(class)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('$'))
            };
            let is_after =
                hook == Hook::After || (hook == Hook::Either && ran.iter().any(is_its_own));
            entry.kind = if is_after { Kind::FailedHook } else { Kind::Unloaded };
            entry.name = if is_after { "teardown".to_owned() } else { String::new() };
            entry.scope.clone_from(class);
            true
        }
        // A hook is written as passed only once it has been tried again.
        (Some(_), Outcome::Passed) => false,
        // TestNG skips the tests that a failed setup hid, and they owe a pass all the same.
        (None, Outcome::Skipped) if entry.kind == Kind::Test(Outcome::Skipped) => {
            !blocked.contains(&entry.case.class) || ran.contains(&entry.case.class)
        }
        _ => true,
    });
}

fn hook_of(class: &str, name: &str, source: Option<&Source>) -> Option<Hook> {
    let is_marked = |start| source.is_some_and(|source| source.marks(name, start));
    match name {
        "initializationError" => Some(Hook::Before),
        "executionError" => Some(Hook::After),
        "" | "classMethod" => Some(Hook::Either),
        _ if name == class => Some(Hook::Either),
        _ if is_marked("Before") => Some(Hook::Before),
        _ => is_marked("After").then_some(Hook::After),
    }
}
