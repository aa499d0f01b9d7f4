//! What a JUnit case means, before an ecosystem corrects it for its own dialect.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use super::junit::TestCase;
use super::locate::Locator;
use super::results::Outcome;
use super::tally::Tally;
use crate::{RepoPath, Result};

/// One case of a report, with the id and the file that it will be recorded under.
#[derive(Debug, Clone)]
pub struct Entry {
    pub case: TestCase,
    /// The id is `scope::name`, or whichever of the two is not empty.
    pub scope: String,
    pub name: String,
    pub file: Option<RepoPath>,
    pub kind: Kind,
    /// Whether the case's class names a source file of the project.
    in_module: bool,
}

/// Which of [`Tally`]'s methods records an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Test(Outcome),
    WholeFile(Outcome),
    Unloaded,
    FailedHook,
    /// The runner was interrupted in it.
    Unfinished,
}

impl Entry {
    /// `base` is the folder that the runner took as its root.
    pub fn of(case: TestCase, base: &RepoPath, locator: &Locator<'_>) -> Result<Self> {
        let class = case.class.clone();
        let mut entry = Self::in_class(case, &class, base, locator)?;
        if entry.case.name.is_none() {
            entry.kind = Kind::Unfinished;
        } else if entry.name.is_empty() || entry.name == class {
            entry.stand_for_class();
        }
        Ok(entry)
    }

    /// Reads a case as a plain test of `class`, which is a dotted name or a path.
    pub fn in_class(
        case: TestCase,
        class: &str,
        base: &RepoPath,
        locator: &Locator<'_>,
    ) -> Result<Self> {
        let module = locator.module(base, &locator.without_root(class))?;
        let named = match &case.file {
            Some(file) => locator.file(base, &locator.without_root(file))?,
            None => None,
        };
        let mut entry = Self {
            scope: locator.without_root(&case.class),
            name: locator.without_root(case.name.as_deref().unwrap_or_default()),
            file: module.as_ref().and_then(|module| module.file.clone()).or(named),
            kind: Kind::Test(case.outcome),
            in_module: module.is_some(),
            case,
        };
        match module {
            Some(module) => entry.scope = module.id,
            None if entry.case.class.is_empty() => entry.scope = entry.suites(locator),
            None => {}
        }
        Ok(entry)
    }

    /// The names of the suites around the case, as a scope.
    pub fn suites(&self, locator: &Locator<'_>) -> String {
        let names: Vec<_> = self.case.suites.iter().map(|it| locator.without_root(it)).collect();
        names.join("::")
    }

    /// Makes this the result of its whole class or module, whose failure hid the tests in it.
    pub fn stand_for_class(&mut self) {
        if self.in_module || self.name.is_empty() { &mut self.name } else { &mut self.scope }
            .clear();
        if self.case.outcome == Outcome::Failed && (self.in_module || self.case.class.is_empty()) {
            self.kind = Kind::Unloaded;
        }
    }

    pub fn id(&self) -> String {
        let separator = if self.scope.is_empty() || self.name.is_empty() { "" } else { "::" };
        format!("{}{separator}{}", self.scope, self.name)
    }

    pub fn add_to(self, tally: &mut Tally) {
        let id = self.id();
        match self.kind {
            Kind::Test(outcome) => tally.test(id, self.file, outcome),
            Kind::WholeFile(outcome) => tally.whole_file(id, self.file, outcome),
            Kind::Unloaded => tally.unloaded(id, self.file),
            Kind::FailedHook => tally.failed_hook(id, self.file),
            Kind::Unfinished => tally.results.cut_short = true,
        }
    }
}

/// Keeps one entry for each id: the first that failed, or else the last.
pub fn keep_one_case_a_test(entries: &mut Vec<Entry>) {
    let mut places = HashMap::new();
    for entry in std::mem::take(entries) {
        match places.entry(entry.id()) {
            Vacant(place) => {
                place.insert(entries.len());
                entries.push(entry);
            }
            Occupied(place) if entries[*place.get()].case.outcome != Outcome::Failed => {
                entries[*place.get()] = entry;
            }
            Occupied(_) => {}
        }
    }
}
