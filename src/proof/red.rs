//! Whether a failing command is an exam, or only a runner that could not run.

use super::Ran;
use crate::{Error, text};

/// Why this run says nothing about the code, if that is so. `what` names the command.
pub fn fault(what: &str, ran: &Ran) -> Option<Error> {
    let code = ran.ended.exit_code;
    let because = ran.report.symptom.as_ref().map(|line| format!(": {line}")).unwrap_or_default();
    let results = ran.report.results.as_ref();
    let (problem, hint) = if ran.ended.timed_out {
        (
            format!("ran out of time after {}", text::duration(ran.ended.elapsed)),
            "make it finish, or raise `proof` under [clock]",
        )
    } else if let Some(why) = &ran.report.malformed {
        (
            format!("wrote a report that cannot be used: {why}"),
            "have it write well-formed JUnit XML",
        )
    } else if matches!(code, 126 | 127) {
        (
            format!("could not run a program (exit {code}){because}"),
            "install it, or borrow the ignored folder that holds it under [setup]",
        )
    } else if results.is_some_and(|results| results.has_failure()) {
        return None;
    } else if results.is_some_and(|results| results.counts().passed == 0) {
        (
            format!("ran no test (exit {code}){because}"),
            "check the file names, test ids and filters in it",
        )
    } else if code != 0 && ran.report.symptom.is_some() {
        (
            format!("could not run its tests (exit {code}){because}"),
            "install what it needs, or mend the command",
        )
    } else {
        return None;
    };
    Some(Error::new(format!("{what} {problem}")).hint(hint))
}
