//! What a known solution shows about an exam that is about to be sealed.

use super::{Decision, Finding, ids, may_fail};
use crate::envelope::{Addenda, Expect, FullBaseline, Observed};
use crate::runners::report::{Outcome, Results, title};
use crate::{Error, Result, text};

/// Leaves out of the exam the tests that were not passing, and that the solution leaves red. A test
/// that passed and that the solution breaks stays, so that the solution then fails. Returns the ids.
pub fn leave_out_red(baseline: &mut FullBaseline, mut solved: Observed) -> Result<Vec<String>> {
    let FullBaseline { base, addenda } = baseline;
    ids::align_repeat(&base.proof, &mut solved);
    let then = base.proof.results.clone().unwrap_or_default();
    let solved = may_fail::discount(addenda, solved);
    let Some(now) = &solved.results else { return Ok(Vec::new()) };
    let outcome = |id: &String| then.tests.get(id).map(ids::outcome);
    let turned_green = now.tests.iter().any(|(id, test)| {
        ids::outcome(test) == Outcome::Passed
            && outcome(id).map_or(!then.unloaded.is_empty(), |was| was == Outcome::Failed)
    });
    if base.expect == Expect::Red && !turned_green && !solved.is_green() {
        return Err(Error::new(format!("the solution turns no test green: it gives {solved}"))
            .hint("check that it is the fix for these tests; its output is above"));
    }
    let loaded_then =
        |id: &String| now.unloaded.iter().any(|it| it.name == *id && !then.unloaded.contains(it));
    let red = now.failures().map(|failure| failure.0);
    let red = red.filter(|id| outcome(id) != Some(Outcome::Passed) && !loaded_then(id));
    // A target that the solution skips can never pass either.
    let skipped = skips(now).filter(|id| outcome(id) == Some(Outcome::Failed));
    let left: Vec<String> = red.chain(skipped).cloned().collect();
    addenda.left_out.extend(left.iter().cloned());
    for names in addenda.unbuilt.values_mut() {
        names.retain(|name| !left.iter().any(|id| title(id) == name));
    }
    note_skips(addenda, &then, now);
    Ok(left)
}

/// Notes the skips of a trusted run, among tests that the baseline does not list.
pub fn note_skips(addenda: &mut Addenda, baseline: &Results, trusted: &Results) {
    let unlisted = skips(trusted).filter(|id| !baseline.tests.contains_key(*id));
    addenda.known_skips.extend(unlisted.cloned());
}

fn skips(results: &Results) -> impl Iterator<Item = &String> {
    results.tests.iter().filter(|(_, test)| test.skipped > 0).map(|(id, _)| id)
}

/// The refusal for a solution that the exam would fail.
pub fn refusal(Decision { findings, .. }: &Decision) -> Error {
    if findings.is_empty() {
        return Error::new("the solution changes nothing").hint("name the fix itself");
    }
    let said = |finding: &Finding| {
        let place = finding.path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
        let tests = match finding.tests.is_empty() {
            true => String::new(),
            false => format!(" ({})", text::some_of(&finding.tests, 3)),
        };
        format!("{place}{}{tests}", finding.message)
    };
    let hint = match findings.iter().any(|finding| !finding.code.is_about_the_run()) {
        true => "allow what the solution changes, or take those changes out of it",
        false => "mend the proof so that the solution passes, or list such tests in `may_fail`",
    };
    let all = text::some_of(findings.iter().map(said), 3);
    Error::new(format!("the solution does not pass this exam: {all}")).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::samples::{baseline, observed};

    #[test]
    fn only_what_was_never_green_is_left_out() {
        for (before, solved, expected) in [
            ("a::x=F a::old=F", "a::x=P a::old=F", Some("a::old")),
            ("a::x=F a::old=F", "a::x=P a::old=S", Some("a::old")),
            ("a::x=F a::y=P", "a::x=P a::y=F", Some("")),
            ("a::x=F b::y=P", "a::x=P b=U", Some("")),
            ("a=U b=U", "a::x=P a::old=F b=U", Some("b a::old")),
            ("a::x=F a::y=P", "a::x=F a::y=P", None),
            ("a::x=F", "a::x=F a::new=P", None),
        ] {
            let left = leave_out_red(&mut baseline(before, None), observed(1, solved));
            assert_eq!(left.ok().map(|ids| ids.join(" ")).as_deref(), expected, "{solved}");
        }
    }
}
