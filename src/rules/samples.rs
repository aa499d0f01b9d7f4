//! Short spellings of facts, for the tables that test the rules.

use std::time::Duration;

use super::{Change, ChangeKind, Decision, HandIn};
use crate::RepoPath;
use crate::envelope::{Addenda, Baseline, Expect, FullBaseline, Observed};
use crate::format::{Edition, Version};
use crate::process::Ended;
use crate::runners::report::{CommandRun, Outcome, Tally};

/// A run of words such as `a.py::x=P`: P passed, F failed, S skipped, I ignored, W a whole file
/// passed, U unloaded, H a failed hook, C cut short, p and f a canary. With no words there is no report.
pub fn run(exit_code: i32, tests: &str) -> CommandRun {
    let mut tally = Tally::default();
    for (id, mark) in tests.split_whitespace().map(|word| word.split_once('=').unwrap()) {
        let file = RepoPath::new(id.split("::").next().unwrap()).ok();
        match mark {
            "P" => tally.test(id.into(), file, Outcome::Passed),
            "F" => tally.test(id.into(), file, Outcome::Failed),
            "S" => tally.test(id.into(), file, Outcome::Skipped),
            "I" => tally.test(id.into(), file, Outcome::Ignored),
            "W" => tally.whole_file(id.into(), file, Outcome::Passed),
            "U" => tally.unloaded(id.into(), file),
            "H" => tally.failed_hook(id.into(), file),
            "C" => tally.results.cut_short = true,
            "p" => tally.canary(id, Outcome::Passed),
            "f" => tally.canary(id, Outcome::Failed),
            other => panic!("unknown mark {other}"),
        }
    }
    let ended = Ended { exit_code, timed_out: false, elapsed: Duration::ZERO };
    CommandRun { ended, report: tally.into_report() }
}

pub fn observed(exit_code: i32, tests: &str) -> Observed {
    Observed::of(&run(exit_code, tests))
}

/// The baseline of a red proof.
pub fn baseline(proof: &str, guard: Option<Observed>) -> FullBaseline {
    let report = run(1, proof).report;
    let base = Baseline {
        schema: Version,
        expect: Expect::Red,
        proof: observed(1, proof),
        guard,
        tools: Default::default(),
        variables: Default::default(),
        filters: Default::default(),
        generated: Default::default(),
    };
    let (failed_hooks, by_file) = (report.failed_hooks, report.by_file);
    let addenda = Addenda { failed_hooks, by_file, ..Addenda::none(Edition::CURRENT) };
    FullBaseline { base, addenda }
}

/// A change of one line to each path.
pub fn changes(paths: &str) -> Vec<Change> {
    let change = |path| Change::new(RepoPath::new(path).unwrap(), ChangeKind::Modified);
    paths.split_whitespace().map(|path| Change { added: 1, ..change(path) }).collect()
}

pub fn hand_in(changes: &[Change]) -> HandIn<'_> {
    let (sealed_form, search) = (Box::leak(Box::default()), Box::leak(Box::default()));
    HandIn { tree: "1".repeat(40).parse().unwrap(), changes, sealed_form, search, clock: None }
}

/// The ruling, and then the code of each finding.
pub fn summary(decision: &Decision) -> String {
    let codes = decision.findings.iter().map(|finding| format!(" {}", finding.code));
    std::iter::once(decision.ruling().to_string()).chain(codes).collect()
}
