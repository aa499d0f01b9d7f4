//! Test ids: how a policy spells them, and how one that has shifted is found again.

use std::collections::{BTreeMap, BTreeSet};

use crate::envelope::Observed;
use crate::runners::outcomes::function_of;
use crate::runners::report::{Outcome, Results, Test};

/// Whether an entry of `may_skip` or `may_fail` names this test: by its whole id, its end, or either
/// with JUnit's dots. An entry covers every parameter.
pub fn names(entry: &str, id: &str) -> bool {
    let dotted =
        |id: &str| format!(".{}", id.replace(".py::", ".").replace("::", ".").replace('/', "."));
    let entry = dotted(entry);
    [id, id.split('[').next().unwrap_or(id)].iter().any(|id| dotted(id).ends_with(&entry))
}

/// A test's worst outcome.
pub fn outcome(test: &Test) -> Outcome {
    match (test.failed, test.passed) {
        (1.., _) => Outcome::Failed,
        (0, 1..) => Outcome::Passed,
        (0, 0) => Outcome::Skipped,
    }
}

/// Gives the ids of `before` back to the tests of `now` whose ids have shifted, and returns them.
///
/// A test that is gone is matched with a new one from the same file and function, if that has the
/// outcome that `wanted` gives for it. Each new test is matched once.
pub fn align(
    before: &Observed,
    now: &mut Observed,
    wanted: impl Fn(&str, &Test) -> Option<Outcome>,
) -> BTreeSet<String> {
    let mut shifted = BTreeSet::new();
    let Some((before, now)) = before.results.as_ref().zip(now.results.as_mut()) else {
        return shifted;
    };
    let group = |id: &str, test: &Test, outcome: Outcome| {
        let file = test.file.clone()?;
        Some((function_of(id, &file).to_owned(), file, outcome as u8))
    };
    let only_in = |one: &Results, other: &Results| -> Vec<(String, Test)> {
        let lone = one.tests.iter().filter(|(id, _)| !other.tests.contains_key(*id));
        lone.map(|(id, test)| (id.clone(), test.clone())).collect()
    };
    let mut new: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (id, test) in only_in(now, before).into_iter().rev() {
        new.entry(group(&id, &test, outcome(&test))).or_default().push(id);
    }
    for (id, test) in only_in(before, now) {
        let Some(group) = wanted(&id, &test).and_then(|it| group(&id, &test, it)) else { continue };
        let found = new.get_mut(&Some(group)).and_then(Vec::pop);
        if let Some(test) = found.and_then(|found| now.tests.remove(&found)) {
            now.tests.insert(id.clone(), test);
            shifted.insert(id);
        }
    }
    shifted
}

/// Aligns two runs of one tree, in which each test should give the same outcome.
pub fn align_repeat(first: &Observed, again: &mut Observed) -> BTreeSet<String> {
    align(first, again, |_, test| Some(outcome(test)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::samples::observed;

    #[test]
    fn an_entry_names_a_test_by_its_end() {
        for (entry, expected) in [
            ("t/a.py::A::slow[1]", true),
            ("slow", true),
            ("t.a.A.slow", true),
            ("low", false),
            ("slow[2]", false),
        ] {
            assert_eq!(names(entry, "t/a.py::A::slow[1]"), expected, "{entry}");
        }
    }

    #[test]
    fn a_shifted_id_is_found_only_in_its_own_function() {
        for (first, again, agree) in [
            ("a.py::t[1]=P a.py::u=F", "a.py::t[2]=P a.py::u=F", true),
            ("a.py::t[1]=F a.py::t[2]=S", "a.py::t[3]=S a.py::t[4]=F", true),
            ("a.py::t[1]=P", "a.py::t[2]=F", false),
            ("a.py::t[1]=P", "a.py::u[1]=P", false),
            ("a.py::t[1]=P", "b.py::t[1]=P", false),
            ("a.py::t[1]=P a.py::t[2]=P", "a.py::t[3]=P", false),
            ("a_test.go::TestA/1=P", "a_test.go::TestA/2=P", true),
            ("a_test.go::TestA/1=P", "a_test.go::TestB/1=P", false),
            ("a.js::at_noon=P", "a.js::at_one=P", true),
            ("a.rs::one=P", "a.rs::two=P", false),
        ] {
            let (first, mut again) = (observed(1, first), observed(1, again));
            align_repeat(&first, &mut again);
            assert_eq!(first.disagreement(&again).is_none(), agree, "{first:?}");
        }
    }
}
