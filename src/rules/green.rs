//! Whether a proof is green, test by test, against its baseline.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, Code, Finding, ids, may_fail};
pub use crate::compat::green::*;
use crate::envelope::{Addenda, Observed};
use crate::format::Edition;
use crate::runners::material::is_inline_item;
use crate::runners::report::{Outcome, Results, Test, title};
use crate::{RepoPath, text};

/// What the comparison may forgive.
pub struct Allowances<'a> {
    /// Files that the agent was allowed to change, and did. Their tests may be renamed.
    edited: BTreeSet<&'a RepoPath>,
    /// Those of them whose inline tests may not be, each with the file that holds those now.
    pinned: Option<&'a BTreeMap<RepoPath, RepoPath>>,
    may_skip: &'a [String],
    addenda: Option<&'a Addenda>,
}

impl<'a> Allowances<'a> {
    pub(crate) fn of(
        changes: impl IntoIterator<Item = &'a Change>,
        may_skip: &'a [String],
        addenda: Option<&'a Addenda>,
    ) -> Self {
        let edited = changes.into_iter().map(|change| &change.path).collect();
        Self { edited, pinned: None, may_skip, addenda }
    }

    pub(super) fn pinning(self, pinned: &'a BTreeMap<RepoPath, RepoPath>) -> Self {
        Self { pinned: Some(pinned), ..self }
    }

    /// The file in which this test must pass, if it is an inline one that was left as sealed.
    fn pin(&self, id: &str, test: &Test) -> Option<&RepoPath> {
        self.pinned?.get(test.file.as_ref().filter(|file| is_inline_item(id, file))?)
    }

    /// The two runs as they are compared: with shifted ids matched, and without `may_fail`.
    ///
    /// `is_proof` is whether the red tests of `before` are targets.
    pub(super) fn comparable(
        &self,
        before: Option<&Observed>,
        mut now: Observed,
        is_proof: bool,
    ) -> (Option<Observed>, Observed) {
        let addenda = self.addenda.filter(|addenda| addenda.edition >= Edition::SECOND);
        let Some((addenda, then)) = addenda.zip(before) else { return (before.cloned(), now) };
        ids::align(then, &mut now, |id, test| match ids::outcome(test) {
            _ if self.is_edited(test) => None,
            Outcome::Failed if !is_proof => Some(Outcome::Failed),
            Outcome::Failed if !addenda.shifting.contains(id) => None,
            Outcome::Failed if !may_fail::covers(addenda, id) => Some(Outcome::Passed),
            as_it_was => Some(as_it_was),
        });
        (Some(may_fail::discount(addenda, then.clone())), may_fail::discount(addenda, now))
    }

    /// Whether this is a failure at lock that hid no test, and so is owed no new pass.
    fn is_hook(&self, name: &str) -> bool {
        self.addenda.is_some_and(|addenda| addenda.failed_hooks.contains(name))
    }

    fn is_edited(&self, test: &Test) -> bool {
        test.file.as_ref().is_some_and(|file| self.edited.contains(file))
    }

    fn may_skip(&self, id: &str) -> bool {
        self.may_skip.iter().any(|entry| ids::names(entry, id))
            || self.addenda.is_some_and(|addenda| addenda.known_skips.contains(id))
    }

    /// The tests that passed in `before` and do not now, less those renamed.
    pub(super) fn lost_passes(&self, before: &Observed, now: &Observed) -> Vec<String> {
        let nothing = Results::default();
        let [before, now] = [before, now].map(|run| run.results.as_ref().unwrap_or(&nothing));
        self.lost(before, now, |test| test.passed)
    }

    /// The tests of `before` that have fewer passes now than `owed` asks for, less those renamed.
    fn lost(&self, before: &Results, now: &Results, owed: impl Fn(&Test) -> u32) -> Vec<String> {
        let fresh = now
            .tests
            .iter()
            .filter(|(id, test)| !before.tests.contains_key(*id) && self.is_edited(test));
        let mut renamed: u32 = fresh.map(|(_, test)| test.passed).sum();
        let lost = before.tests.iter().filter(|(id, test)| match now.tests.get(*id) {
            // A namesake's pass must not cover for a skip, or stand in from the agent's own file.
            Some(found) => {
                let replaced = match self.pin(id, test) {
                    Some(file) => found.file.as_ref() != Some(file),
                    None => !self.is_edited(test) && test.file.is_some() && self.is_edited(found),
                };
                found.passed < owed(test)
                    || (owed(test) > 0 && (found.skipped > test.skipped || replaced))
            }
            // A test whose file was moved has another module in its id.
            None if self.pin(id, test).is_some() => {
                let file = self.pin(id, test).filter(|file| test.file.as_ref() != Some(file));
                owed(test) > 0 && !file.is_some_and(|file| has_pass(now, file, title(id)))
            }
            None if self.is_edited(test) && renamed >= owed(test) => {
                renamed -= owed(test);
                false
            }
            None => owed(test) > 0,
        });
        lost.map(|(id, _)| id.clone()).collect()
    }
}

/// Whether a test of this name passed in this file.
fn has_pass(results: &Results, file: &RepoPath, name: &str) -> bool {
    let is_it =
        |(id, test): (&String, &Test)| test.file.as_ref() == Some(file) && title(id) == name;
    results.tests.iter().filter(|(_, test)| test.passed > 0).any(is_it)
}

/// Findings for the proof. `before` is `None` for a seal that has no baseline.
pub fn judge_proof(
    before: Option<&Observed>,
    now: &Observed,
    allowances: &Allowances<'_>,
) -> Vec<Finding> {
    if !now.is_green() {
        let failed: Vec<String> = now
            .results
            .iter()
            .flat_map(Results::failures)
            .map(|failure| failure.0.clone())
            .collect();
        let message = match failed.len() {
            0 => format!("the proof exited {}", now.exit_code),
            n => format!("{} failed", text::count(n, "test")),
        };
        return vec![
            Finding::new(
                Code::ProofFailed,
                message,
                "read the log, mend the change and verify again",
            )
            .about(failed),
        ];
    }
    let missing = |message: &str, hint: &str| Finding::new(Code::TestsMissing, message, hint);
    let must_run = "the change must let every sealed test run to its end";
    let nothing = Results::default();
    let before = match before.map(|before| &before.results) {
        Some(Some(results)) => results,
        // An earlier step stopped the proof at lock, so its runner reports for the first time.
        Some(None) if now.results.is_some() => &nothing,
        _ => return Vec::new(),
    };
    let Some(now) = &now.results else {
        return vec![missing(
            "the proof exited 0 with no test report, and at lock it wrote one",
            must_run,
        )];
    };
    let mut findings = Vec::new();
    let lost = allowances.lost(before, now, |test| test.passed.saturating_add(test.failed));
    if !lost.is_empty() {
        findings.push(
            missing(
                &format!("{} that ran at lock did not run now", text::count(lost.len(), "test")),
                must_run,
            )
            .about(lost),
        );
    }
    let fresh = || now.tests.iter().filter(|(id, _)| !before.tests.contains_key(*id));
    let is_hook = |name: &str| allowances.is_hook(name);
    for unloaded in before.unloaded.iter().filter(|unloaded| !is_hook(&unloaded.name)) {
        let from_it = |test: &Test| match (&unloaded.file, &test.file) {
            (Some(wanted), Some(file)) => wanted == file,
            _ => !allowances.is_edited(test) || unloaded.file.is_none(),
        };
        if !fresh().any(|(_, test)| test.passed > 0 && from_it(test)) {
            let finding = missing(
                &format!("{} could not be loaded at lock, and now reports no pass", unloaded.name),
                must_run,
            );
            findings.push(Finding { path: unloaded.file.clone(), ..finding });
        }
    }
    for (file, names) in allowances.addenda.iter().flat_map(|addenda| &addenda.unbuilt) {
        let absent: Vec<String> =
            names.iter().filter(|it| !has_pass(now, file, it)).cloned().collect();
        if !absent.is_empty() {
            let message = "a new inline test that did not compile at lock has not passed";
            findings.push(missing(message, must_run).at(file).about(absent));
        }
    }
    // The baseline never saw these tests, so it cannot vouch for their being skipped.
    let was_unloaded = |test: &Test| {
        before.unloaded.iter().any(|unloaded| {
            unloaded.file.is_some() && unloaded.file == test.file && !is_hook(&unloaded.name)
        })
    };
    let unvouched = |id: &str, test: &Test| {
        !allowances.may_skip(id)
            && (was_unloaded(test) || !(test.ignored || allowances.is_edited(test)))
    };
    let skipped: Vec<String> = fresh()
        .filter(|(id, test)| test.skipped > 0 && unvouched(id, test))
        .map(|(id, _)| id.clone())
        .collect();
    if !skipped.is_empty() {
        let message =
            format!("skipped {} that could not run at lock", text::count(skipped.len(), "test"));
        findings.push(
            missing(
                &message,
                "if the skip is right, list it in `may_skip` under [proof] and lock again",
            )
            .about(skipped),
        );
    }
    if findings.is_empty() && (now.cut_short || now.counts().passed == 0) {
        findings.push(missing("the proof exited 0 before its tests had finished", must_run));
    }
    findings
}

/// Findings for the guard: whatever passed at lock must still pass.
pub fn judge_guard(
    before: Option<&Observed>,
    now: &Observed,
    allowances: &Allowances<'_>,
) -> Vec<Finding> {
    let regression = |message: String| {
        Finding::new(
            Code::Regression,
            message,
            "mend the change so that the wider suite passes as it did at lock",
        )
    };
    let (nothing, known) = (Results::default(), before.and_then(|before| before.results.as_ref()));
    let results = now.results.as_ref().unwrap_or(&nothing);
    let lost = before.map(|before| allowances.lost_passes(before, now)).unwrap_or_default();
    if !lost.is_empty() {
        return vec![
            regression(format!(
                "{} of the guard passed at lock, and not now",
                text::count(lost.len(), "test")
            ))
            .about(lost),
        ];
    }
    // Where the baseline has no full list of tests, the exit code is all that speaks for the rest.
    let must_be_green = known.is_none_or(|known| {
        // A failure that the baseline does not explain is in a step that was not reached at lock.
        let was_red = |(id, file): (&String, Option<&RepoPath>)| {
            known.tests.contains_key(id)
                || file.is_some_and(|file| allowances.edited.contains(file))
                || known.unloaded.iter().any(|unloaded| {
                    unloaded.name == *id || (file.is_some() && unloaded.file.as_ref() == file)
                })
        };
        let explained =
            results.has_failure() == known.has_failure() && results.failures().all(was_red);
        known.cut_short || before.is_some_and(Observed::is_green) || !explained
    });
    if must_be_green && !now.is_green() {
        let failed = results.failures().map(|failure| failure.0.clone()).collect();
        return vec![regression(format!("the guard gave {now}")).about(failed)];
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::samples::{changes, observed as run};

    type Judge = fn(Option<&Observed>, &Observed, &Allowances<'_>) -> Vec<Finding>;

    fn first_code(judge: Judge, before: &Observed, now: &Observed) -> Option<Code> {
        let (own, may_skip) = (changes("own.py"), ["slow".to_owned()]);
        judge(Some(before), now, &Allowances::of(&own, &may_skip, None))
            .first()
            .map(|finding| finding.code)
    }

    #[test]
    fn green_needs_every_test_that_ran() {
        let (missing, failed) = (Some(Code::TestsMissing), Some(Code::ProofFailed));
        for (before, now, expected) in [
            ("a::x=F a::y=S", "a::x=P a::y=S", None),
            ("a::x=F", "a::x=F", failed),
            ("a::x=F a::y=P", "a::x=P", missing),
            ("a::x=F a::x=P", "a::x=P", missing),
            ("a::x=F a::y=P", "a::x=S a::y=P", missing),
            ("a::x=F own.py::old=P", "a::x=P own.py::new=P", None),
            ("a::x=F own.py::old=P", "a::x=P", missing),
            ("a::x=F", "own.py::x=P", missing),
            ("a=U", "a::x=P a::slow[1]=S", None),
            ("a=U", "a::x=P a::y=S", missing),
            ("a=U", "a::x=P a::y=I", missing),
            ("a=U", "a::x=P b::y=I", None),
            ("a=U b::x=P", "b::x=P own.py::x=P", missing),
            ("a::x=F", "a::x=P b::later=S", missing),
        ] {
            assert_eq!(
                first_code(judge_proof, &run(1, before), &run(0, now)),
                expected,
                "{before} -> {now}"
            );
        }
    }

    #[test]
    fn the_guard_holds_only_what_passed() {
        let before = run(1, "a::x=P a::old=F");
        assert_eq!(first_code(judge_guard, &before, &run(1, "a::x=P a::old=F")), None);
        assert_eq!(
            first_code(judge_guard, &before, &run(0, "a::x=S a::old=P")),
            Some(Code::Regression)
        );
        for unreached in ["a::x=P a::old=P", "a::x=P a::old=P b::later=F"] {
            assert_eq!(
                first_code(judge_guard, &before, &run(1, unreached)),
                Some(Code::Regression)
            );
        }
        let mut cut = before.clone();
        cut.results.as_mut().unwrap().cut_short = true;
        assert_eq!(first_code(judge_guard, &cut, &before), Some(Code::Regression));
    }
}
