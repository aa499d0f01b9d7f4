//! Tests that count for nothing, and the exit codes that they explain.

use super::ids;
use crate::envelope::{Addenda, Observed};
use crate::runners::outcomes::{function_of, is_failing_exit};
use crate::runners::report::Results;

/// Whether a test, or a file that did not load, counts for nothing.
pub fn covers(addenda: &Addenda, id: &str) -> bool {
    addenda.left_out.contains(id) || addenda.may_fail.iter().any(|entry| ids::names(entry, id))
}

/// The run without those tests. Its exit code becomes 0 if their failures alone explain it.
pub fn discount(addenda: &Addenda, mut run: Observed) -> Observed {
    let Some(results) = &mut run.results else { return run };
    let failed = results.counts().failed;
    forgive_parents(addenda, results);
    results.tests.retain(|id, _| !covers(addenda, id));
    results.unloaded.retain(|unloaded| !covers(addenda, &unloaded.name));
    let only_those_failed = failed > 0 && !results.has_failure() && !results.cut_short;
    if only_those_failed && is_failing_exit(run.exit_code, failed) {
        run.exit_code = 0;
    }
    run
}

/// Counts as passed a test whose failed subtests may all fail, since it fails with them.
fn forgive_parents(addenda: &Addenda, results: &mut Results) {
    let red = results.tests.iter().filter(|(_, test)| test.failed > 0);
    let (mut forgiven, mut others): (Vec<String>, Vec<String>) =
        red.map(|(id, _)| id.clone()).partition(|id| covers(addenda, id));
    // Only a subtest shares its function with its parent, and a title may hold any slash.
    let is_below = |results: &Results, id: &String, parent: &str| {
        let file = results.tests.get(id).and_then(|test| test.file.as_ref());
        let function = file.map_or("", |file| function_of(id, file));
        let is_longer = id.strip_prefix(parent).is_some_and(|rest| rest.starts_with('/'));
        is_longer && !function.is_empty() && parent.starts_with(function)
    };
    let mut counted = Vec::new();
    // A subtest sorts after its parent, and so is settled before it.
    while let Some(id) = others.pop().filter(|_| !forgiven.is_empty()) {
        let any_below = |ids: &[String]| ids.iter().any(|it| is_below(results, it, &id));
        if any_below(&forgiven) && !any_below(&counted) {
            results
                .tests
                .entry(id.clone())
                .and_modify(|it| (it.passed, it.failed) = (it.failed, 0));
            forgiven.push(id);
        } else {
            counted.push(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Edition;
    use crate::rules::samples::observed;

    #[test]
    fn an_exit_is_forgiven_only_where_those_tests_explain_it() {
        let (may_fail, left_out) = (vec!["old".to_owned()], ["b".to_owned()].into());
        let addenda = Addenda { may_fail, left_out, ..Addenda::none(Edition::CURRENT) };
        for (exit_code, tests, is_green) in [
            (1, "a::x=P a::old=F", true),
            (101, "a::x=P a::old[1]=F b=U", true),
            (3, "a::x=P a::old[1]=F a::old[2]=F a::old[3]=F", true),
            (3, "a::x=P a::old=F", false),
            (139, "a::x=P a::old=F", false),
            (1, "a::x=P a::old=P", false),
            (1, "a::x=F a::old=F", false),
            (1, "a::x=P a::b=F", false),
            (1, "a::x=P a::old=F a=C", false),
            (1, "a::x=P a_test.go::T=F a_test.go::T/in=F a_test.go::T/in/old=F", true),
            (1, "a::x=P a.js::T=F a.js::T/old=F", false),
            (1, "a::x=P a_test.go::T=F a_test.go::T/new=F a_test.go::T/old=F", false),
            (1, "", false),
        ] {
            let run = discount(&addenda, observed(exit_code, tests));
            assert_eq!(run.is_green(), is_green, "{exit_code} {tests}");
        }
    }
}
