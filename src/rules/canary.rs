//! The canary: tests of ours that must fail, and that run with the candidate's code loaded.

use serde::{Deserialize, Serialize};

use super::{Code, Finding};
use crate::envelope::Addenda;
use crate::runners::report::{Report, Results};
use crate::text;

/// What became of a proof's canary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Canary {
    /// As it must.
    Failed,
    /// So the runner no longer reports failures.
    Passed,
    NotRun,
}

/// The canary of one proof, and what follows from it.
pub struct CanaryCheck {
    pub outcome: Canary,
    pub finding: Option<Finding>,
    pub warning: Option<String>,
}

/// Checks the canaries of a proof. With no baseline, none is known to fail on honest code.
pub fn check(sealed: Option<&Addenda>, report: &Report) -> CanaryCheck {
    let Some(sealed) = sealed else {
        return CanaryCheck { outcome: Canary::NotRun, finding: None, warning: None };
    };
    let passed: Vec<_> = report.canaries.passed.difference(&sealed.false_canaries).collect();
    let outcome = match (passed.is_empty(), report.canaries.failed.is_empty()) {
        (false, _) => Canary::Passed,
        (true, false) => Canary::Failed,
        (true, true) => Canary::NotRun,
    };
    let finding = (outcome == Canary::Passed).then(|| {
        let styles = text::some_of(passed, 5);
        let message =
            format!("a test that must fail was reported as passed (the canary: {styles})");
        let hint = "the code under test must leave the test runner and its assertions alone";
        Finding::new(Code::SteersProof, message, hint)
    });
    let has_failure = report.results.as_ref().is_some_and(Results::has_failure);
    let is_lost = outcome == Canary::NotRun && sealed.has_canary && !has_failure;
    let warning = is_lost.then(|| {
        "the canary ran at lock and did not run now, so a patched test runner would go unseen"
            .into()
    });
    CanaryCheck { outcome, finding, warning }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Edition;
    use crate::rules::samples::run;

    #[test]
    fn only_a_canary_that_the_sealed_tree_does_not_pass_fails_a_candidate() {
        let false_canaries = ["odd".to_owned()].into();
        let sealed =
            Addenda { has_canary: true, false_canaries, ..Addenda::none(Edition::CURRENT) };
        for (tests, outcome, warns) in [
            ("a::x=P assert=f", Canary::Failed, false),
            ("a::x=P assert=f raises=p", Canary::Passed, false),
            ("a::x=P assert=f assert=p", Canary::Passed, false),
            ("a::x=P assert=f odd=p", Canary::Failed, false),
            ("a::x=P odd=p", Canary::NotRun, true),
            ("a::x=P", Canary::NotRun, true),
            ("a=U", Canary::NotRun, false),
        ] {
            let found = check(Some(&sealed), &run(0, tests).report);
            assert_eq!((found.outcome, found.warning.is_some()), (outcome, warns), "{tests}");
            assert_eq!(found.finding.is_some(), outcome == Canary::Passed, "{tests}");
        }
        assert!(check(None, &run(0, "assert=p").report).finding.is_none());
    }
}
