//! What a pack's test report adds to an attempt.

use std::collections::BTreeMap;

use super::Attempt;
use crate::process::Ended;
use crate::runners::report::{Report, Results};

/// Makes an attempt from a run and its report. `quarantined` is the test named in each of the
/// pack's rows.
pub fn attempt<'a>(
    ended: Ended,
    report: Report,
    quarantined: impl Iterator<Item = &'a str>,
) -> Attempt {
    let results = report.results.as_ref();
    Attempt {
        exit_code: ended.exit_code,
        timed_out: ended.timed_out,
        seconds: ended.elapsed.as_millis() as f64 / 1000.0,
        failed_tests: results.map(|results| results.failures().map(|(id, _)| id.clone()).collect()),
        report_problem: report.malformed.or_else(|| problem(results?)),
        short_names: results
            .map_or_else(BTreeMap::new, |results| short_names(results, quarantined)),
    }
}

/// Says why the report is incomplete, if it is. Tests that never ran could be failing too.
fn problem(results: &Results) -> Option<String> {
    match results.unloaded.first() {
        Some(file) => Some(format!("{} did not load", file.name)),
        None => results.cut_short.then(|| "the runner stopped before its last test".to_owned()),
    }
}

/// Maps each name that is the end of just one test's id to that id, if the test failed.
fn short_names<'a>(
    results: &Results,
    names: impl Iterator<Item = &'a str>,
) -> BTreeMap<String, String> {
    let meaning = |name: &str| {
        let wanted = parts(name);
        let mut tests = results.tests.iter().filter(|(id, _)| parts(id).ends_with(&wanted));
        let (id, test) = tests.next().filter(|_| tests.next().is_none() && !wanted.is_empty())?;
        (test.failed > 0).then(|| (name.to_owned(), id.clone()))
    };
    names.filter(|name| !results.tests.contains_key(*name)).filter_map(meaning).collect()
}

/// Splits an id, alike for `tests/test_a.py::B::test_c` and `tests.test_a.B.test_c`. A parameter in
/// brackets stays whole.
fn parts(id: &str) -> Vec<&str> {
    let (name, parameter) = id.split_at(id.find('[').unwrap_or(id.len()));
    let names = name.split([':', '.', '/', '#']).map(str::trim).filter(|part| *part != "py");
    names.chain([parameter]).filter(|part| !part.is_empty()).collect()
}
