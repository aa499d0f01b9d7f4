//! What a runner's ids and exit codes mean.

use super::ALL;
use super::ecosystem::without_parameters;
use crate::RepoPath;

/// The part of a test's id that names its function. It is empty where the runner tells none.
pub fn function_of<'a>(id: &'a str, file: &RepoPath) -> &'a str {
    let known = ALL.iter().find(|ecosystem| (ecosystem.is_test)(file));
    known.map_or(without_parameters(id), |ecosystem| (ecosystem.function)(id))
}

/// Whether a runner could give this exit code for so many failed tests. Mocha's is their number.
pub fn is_failing_exit(code: i32, failed: u64) -> bool {
    ALL.iter().any(|ecosystem| ecosystem.failing_exits.contains(&code))
        || u64::try_from(code) == Ok(failed.min(255))
}
