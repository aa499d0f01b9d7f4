//! Tests that count for nothing, and the exit codes that they explain.

use super::ids;
use crate::envelope::{Addenda, Observed};
use crate::runners::outcomes::is_failing_exit;

/// Whether a test, or a file that did not load, counts for nothing.
pub fn covers(addenda: &Addenda, id: &str) -> bool {
    addenda.left_out.contains(id) || addenda.may_fail.iter().any(|entry| ids::names(entry, id))
}

/// The run without those tests. Its exit code becomes 0 if their failures alone explain it.
pub fn discount(addenda: &Addenda, mut run: Observed) -> Observed {
    let Some(results) = &mut run.results else { return run };
    let failed = results.counts().failed;
    results.tests.retain(|id, _| !covers(addenda, id));
    results.unloaded.retain(|unloaded| !covers(addenda, &unloaded.name));
    let only_those_failed = failed > 0 && !results.has_failure() && !results.cut_short;
    if only_those_failed && is_failing_exit(run.exit_code, failed) {
        run.exit_code = 0;
    }
    run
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
            (1, "", false),
        ] {
            let run = discount(&addenda, observed(exit_code, tests));
            assert_eq!(run.is_green(), is_green, "{exit_code} {tests}");
        }
    }
}
