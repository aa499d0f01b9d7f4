//! Tests that were red before the new test was written, and so may have nothing to do with the fix.

use std::collections::BTreeSet;

use super::{lock, may_fail};
use crate::envelope::{Addenda, Exam, PolicyAddenda};
use crate::runners::report::Results;
use crate::{Error, RepoPath, Result, text};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct AlreadyRed {
    /// Those that will count for nothing.
    pub left_out: Vec<String>,
    /// Those that stay targets, and are pointed out.
    pub kept: Vec<String>,
}

impl AlreadyRed {
    /// `before` is the run without the uncommitted tests, if there are any.
    pub fn sort(
        exam: &Exam,
        addenda: &Addenda,
        now: &Results,
        before: Option<&Results>,
        policy: &PolicyAddenda,
    ) -> Result<Self> {
        let counts = |(id, _): &(&String, Option<&RepoPath>)| !may_fail::covers(addenda, id);
        let red_now: BTreeSet<&String> = now.failures().map(|failure| failure.0).collect();
        // A file that does not load, or a runner that stops, hides tests that will be red again.
        let hides_tests = now.cut_short || !now.unloaded.is_empty();
        let is_hidden = |id: &String| hides_tests && !now.tests.contains_key(id);
        let red = before.unwrap_or(now).failures().filter(counts);
        let red = red.filter(|(id, _)| red_now.contains(id) || is_hidden(id));
        let (outside, inside): (Vec<_>, Vec<_>) = red.partition(|(_, file)| {
            policy.frozen_targets_only && lock::is_outside_frozen(exam, *file)
        });
        let ids = |list: Vec<(&String, _)>| list.into_iter().map(|it| it.0.clone()).collect();
        let (left_out, kept): (Vec<String>, Vec<String>) = (ids(outside), ids(inside));
        let has_target = now.failures().filter(counts).any(|(id, _)| !left_out.contains(id));
        match (has_target || left_out.is_empty(), before) {
            (true, Some(_)) => Ok(Self { left_out, kept }),
            (true, None) => Ok(Self { left_out, kept: Vec::new() }),
            // The frozen files may be the data of those tests.
            (false, None) => Ok(Self::default()),
            (false, Some(_)) => Err(Error::new(format!(
                "no frozen test fails, and {} failed before your change to the tests too",
                text::some_of(left_out, 3)
            ))
            .hint("add a test that shows the bug, or freeze the file of the one that does, and see that the proof runs it")),
        }
    }
}

/// Refuses a proof in which no test loads, and none did `before` the new test either.
pub fn check_loading(now: &Results, before: &Results) -> Result<()> {
    let is_alike = !now.unloaded.is_empty() && now.unloaded == before.unloaded;
    if !is_alike || !now.tests.is_empty() || !before.tests.is_empty() {
        return Ok(());
    }
    let files = text::some_of(now.unloaded.iter().map(|it| &it.name), 3);
    Err(Error::new(format!("no test loads, even without your change to the tests: {files}")).hint(
        "give the proof what its output asks for, in its command or under [setup]; if this is the bug itself, commit the tests first or give --solution",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::Contract;
    use crate::format::Edition;
    use crate::rules::samples::observed;

    #[test]
    fn tests_that_never_loaded_are_no_exam() {
        for (now, before, is_fine) in [
            ("a=U b=U", "a=U b=U", false),
            ("a=U", "a::x=P", true),
            ("a=U b=U", "b=U", true),
            ("a=U b::x=P", "a=U b::x=P", true),
        ] {
            let [now, before] = [now, before].map(|tests| observed(1, tests).results.unwrap());
            assert_eq!(check_loading(&now, &before).is_ok(), is_fine, "{now:?}");
        }
    }

    #[test]
    fn only_an_unfrozen_test_that_was_red_is_left_out() {
        let (exam, addenda) = (Contract::sample("", None), Addenda::none(Edition::CURRENT));
        let results = |tests| observed(1, tests).results.unwrap();
        for (now, before, frozen_targets_only, expected) in [
            ("tests/a::x=F b::y=F", Some("b::y=F"), true, Some("b::y|")),
            ("tests/a::x=F b::y=F", Some("b::y=F"), false, Some("|b::y")),
            ("tests/a::x=F b::y=F", Some("b::y=P"), true, Some("|")),
            ("tests/a::x=F tests/a::y=F", Some("tests/a::y=F"), true, Some("|tests/a::y")),
            ("tests/a=U", Some("b::y=F"), true, Some("b::y|")),
            ("tests/a::x=F b::y=P", Some("b::y=F"), true, Some("|")),
            ("tests/a::x=F b::y=F", None, true, Some("b::y|")),
            ("tests/a::x=P b::y=F", None, true, Some("|")),
            ("tests/a::x=P b::y=F", Some("b::y=F"), true, None),
        ] {
            let policy = PolicyAddenda { frozen_targets_only, ..PolicyAddenda::default() };
            let before = before.map(results);
            let red = AlreadyRed::sort(&exam, &addenda, &results(now), before.as_ref(), &policy);
            let found = red.ok().map(|it| format!("{}|{}", it.left_out.concat(), it.kept.concat()));
            assert_eq!(found.as_deref(), expected, "{now} after {before:?}");
        }
    }
}
