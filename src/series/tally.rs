//! What the test reports say about a checkpoint's own test, and about the earlier ones.

use crate::RepoPath;
use crate::rules::Verdict;
use crate::runners::report::Results;

/// Whether the proof ran `test`, as far as its report can tell. `passing` passed without it.
///
/// A test that no runner finds would otherwise be "already passing", or pass for another's sake.
pub fn ran(results: &Results, test: &RepoPath, passing: Option<u64>) -> bool {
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

/// How many tests passed before this checkpoint's change and do not now, if a report tells.
///
/// `sealed` is the baseline, and `passing` the count from the last checkpoint that was carried.
pub fn regressions(
    verdict: &Verdict,
    sealed: Option<&Results>,
    earlier: &[RepoPath],
    passing: Option<u64>,
) -> Option<u64> {
    let (now, sealed) = (verdict.proof.as_ref()?.passed?, sealed?);
    let lost = verdict.findings.iter().flat_map(|finding| &finding.tests);
    // The guard runs only once the proof is green, and lists just the tests that it lost.
    if verdict.guard.is_some() {
        return Some(lost.count() as u64);
    }
    let passed_before = |id: &&String| match sealed.tests.get(*id) {
        Some(test) => test.passed > 0,
        // Where the new test kept the others from compiling, the baseline lists none of them.
        None => earlier.iter().any(|test| is_named_after(id, test)),
    };
    // Tests that no longer even load are in no list, but they are missing from the count.
    let fewer = sealed.counts().passed.max(passing.unwrap_or(0)).saturating_sub(now);
    Some(fewer.max(lost.filter(passed_before).count() as u64))
}

fn is_named_after(id: &str, test: &RepoPath) -> bool {
    let stem = test.name().split(|&byte| byte == b'.').next().unwrap_or_default();
    id.split(['.', ':', '/', '$']).any(|part| part.as_bytes() == stem)
}
