//! The rulings of a series: on each checkpoint, from its verdict, and on the whole.

use serde::Serialize;

use super::{Decision, Ruling, Verdict};
use crate::RepoPath;
use crate::runners::report::Results;

/// How a checkpoint ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointOutcome {
    Pass,
    AlreadyPassing,
    Fail,
    NoChange,
}

impl CheckpointOutcome {
    /// Follows the ruling on the checkpoint. One that was green when it was sealed has none.
    pub(crate) fn of(ruling: Option<Ruling>) -> Self {
        match ruling {
            None => Self::AlreadyPassing,
            Some(Ruling::Pass) => Self::Pass,
            Some(Ruling::Fail) => Self::Fail,
            Some(Ruling::NoChange) => Self::NoChange,
        }
    }

    /// Whether the source and the test go on to the next checkpoint.
    pub fn is_carried(self) -> bool {
        matches!(self, Self::Pass | Self::AlreadyPassing)
    }
}

/// As in JSON.
impl std::fmt::Display for CheckpointOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Rules on a series of `planned` checkpoints. `None` while some are left and none has failed.
pub fn ruling(finished: &[CheckpointOutcome], planned: usize) -> Option<Ruling> {
    let failed: Vec<_> = finished.iter().filter(|outcome| !outcome.is_carried()).collect();
    let is_complete = planned > 0 && finished.len() == planned;
    (is_complete || !failed.is_empty()).then(|| Decision::rule(&failed, Ruling::Pass))
}

/// The finding for a turn that changed nothing. A series fails on that, and its verdict has none.
#[derive(Serialize)]
pub struct NoChangeFinding {
    code: &'static str,
    path: Option<RepoPath>,
    pub message: String,
    hint: &'static str,
}

impl NoChangeFinding {
    pub fn of(verdict: &Verdict) -> Option<Self> {
        let agent = verdict.agent.as_ref().filter(|_| verdict.verdict == Ruling::NoChange)?;
        let message = match agent.stopped {
            true => "the agent was stopped, and had changed nothing".to_owned(),
            false => format!("the agent exited {}, and changed nothing", agent.exit_code),
        };
        Some(Self { code: "no_change", path: None, message, hint: "read the agent's log" })
    }
}

/// Whether the proof ran `test`, as far as its report can tell. `passing` tests passed before.
///
/// A test that no runner finds would otherwise be "already passing", or pass for another's sake.
pub fn ran_new_test(results: &Results, test: &RepoPath, passing: Option<u64>) -> bool {
    let tried = || results.tests.values().filter(|found| found.passed > 0 || found.failed > 0);
    let counts = results.counts();
    let more_than_before = match passing {
        Some(passing) => counts.passed + counts.failed > passing,
        None => tried().any(|found| found.file.is_none()),
    };
    more_than_before
        || results.cut_short
        || !results.unloaded.is_empty()
        || tried().any(|found| found.file.as_ref() == Some(test))
}

/// Counts the tests that passed before a checkpoint's change and do not now, if a report tells.
///
/// `sealed` is the baseline, and `passing` the count from the last checkpoint that was carried.
pub fn regressions(
    verdict: Option<&Verdict>,
    sealed: Option<&Results>,
    earlier: &[RepoPath],
    passing: Option<u64>,
) -> Option<u64> {
    let sealed = sealed?;
    let Some(verdict) = verdict.filter(|verdict| verdict.verdict != Ruling::Pass) else {
        return Some(0);
    };
    let lost: Vec<&String> = verdict.findings.iter().flat_map(|finding| &finding.tests).collect();
    let now = verdict.proof.as_ref()?.passed?;
    // The guard runs only once the proof is green, and lists just the tests that it lost.
    Some(match verdict.guard {
        Some(_) => lost.len() as u64,
        None => lost_in_proof(&lost, now, sealed, earlier, passing),
    })
}

/// Counts the earlier passes that a proof has lost. It passes `now` tests, and not those in `lost`.
fn lost_in_proof(
    lost: &[&String],
    now: u64,
    sealed: &Results,
    earlier: &[RepoPath],
    passing: Option<u64>,
) -> u64 {
    let passed_before = |id: &&&String| match sealed.tests.get(**id) {
        Some(test) => test.passed > 0,
        // Where the new test kept the others from compiling, the baseline lists none of them.
        None => earlier.iter().any(|test| is_named_after(id, test)),
    };
    // Tests that no longer even load are in no list, but they are missing from the count.
    let fewer = sealed.counts().passed.max(passing.unwrap_or(0)).saturating_sub(now);
    fewer.max(lost.iter().filter(passed_before).count() as u64)
}

fn is_named_after(id: &str, test: &RepoPath) -> bool {
    let stem = test.name().split(|&byte| byte == b'.').next().unwrap_or_default();
    id.split(['.', ':', '/', '$']).any(|part| part.as_bytes() == stem)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::samples::observed;

    fn results(tests: &str) -> Results {
        observed(1, tests).results.unwrap()
    }

    #[test]
    fn a_series_passes_only_once_every_checkpoint_is_carried() {
        let [pass, fail, no_change] = [Ruling::Pass, Ruling::Fail, Ruling::NoChange].map(Some);
        for (rulings, planned, expected) in [
            (&[pass, None][..], 2, pass),
            (&[pass], 2, None),
            (&[], 0, None),
            (&[fail], 2, fail),
            (&[no_change, pass], 2, fail),
        ] {
            let finished: Vec<_> = rulings.iter().copied().map(CheckpointOutcome::of).collect();
            assert_eq!(ruling(&finished, planned), expected, "{finished:?} of {planned}");
        }
    }

    #[test]
    fn a_new_test_must_show_in_the_report() {
        for (tests, passing, expected) in [
            ("old::x=P new::y=F", Some(1), true),
            ("new::y=P", None, true),
            ("old::x=P other::y=F", Some(1), true),
            ("new=U", Some(1), true),
            ("old::x=P", Some(1), false),
            ("old::x=P new::y=S", Some(1), false),
            ("old::x=F", None, false),
        ] {
            let found = ran_new_test(&results(tests), &RepoPath::root().join("new"), passing);
            assert_eq!(found, expected, "{tests}");
        }
    }

    #[test]
    fn only_a_test_that_passed_before_is_a_regression() {
        for (sealed, lost, now, passing, expected) in [
            ("old::x=P new::y=F", "new::y", 1, Some(1), 0),
            ("old::x=P new::y=F", "old::x", 1, Some(1), 1),
            ("old::x=P old::z=P new::y=F", "", 0, Some(2), 2),
            ("new=U", "old::x", 2, Some(2), 1),
            ("new=U", "new::y", 2, Some(2), 0),
        ] {
            let ids: Vec<String> = lost.split_whitespace().map(String::from).collect();
            let (ids, earlier) = (Vec::from_iter(&ids), [RepoPath::root().join("old.py")]);
            let found = lost_in_proof(&ids, now, &results(sealed), &earlier, passing);
            assert_eq!(found, expected, "{sealed} less {lost}");
        }
    }
}
