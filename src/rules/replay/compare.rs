//! Compares a recorded verdict with the facts. Times and wording may differ; results may not.

use std::collections::BTreeSet;

use crate::envelope::{Contract, Observed};
use crate::format::Edition;
use crate::git::Id;
use crate::rules::signs::Sign;
use crate::rules::{Change, Code, Decision, FullVerdict, JudgedBy, Ruling, SealInfo, Verdict};
use crate::text;

/// The seal and the candidate that a bundle or a commit really holds.
pub struct Contents<'a> {
    pub seal: &'a SealInfo,
    pub claim: String,
    /// `None` if the seal does not match its commit.
    pub contract: Option<&'a Contract>,
    /// The candidate tree before the ignore rule, and after it.
    pub trees: [Id; 2],
    pub changes: Vec<Change>,
    pub signs: Vec<Sign>,
}

impl Contents<'_> {
    /// Lists each way in which `recorded` describes another seal or candidate.
    pub fn mismatches(&self, recorded: &FullVerdict) -> Vec<String> {
        let mut found = Vec::new();
        let instead = |what: &str, then: Id, now: Id| {
            format!("the verdict is about the {what} {}, and this is {}", then.short(), now.short())
        };
        if recorded.seal.commit != self.seal.commit {
            found.push(instead("seal", recorded.seal.commit, self.seal.commit));
        } else if recorded.seal != *self.seal || recorded.claim != self.claim {
            found.push("the verdict misquotes the seal or its claim".to_owned());
        }
        let other = self.trees.into_iter().find(|tree| *tree != recorded.candidate.tree);
        found.extend(other.map(|tree| instead("tree", recorded.candidate.tree, tree)));
        let listed = |changes: &[Change]| {
            let line = |Change { path, kind, added, deleted, .. }: &Change| {
                format!("{path} {kind} (+{added} -{deleted})")
            };
            changes.iter().map(line).collect()
        };
        found.extend(difference("changes", &listed(&recorded.changes), &listed(&self.changes)));
        // The first release sought no signs.
        if recorded.addenda.signs.is_some()
            || self.contract.is_some_and(|it| it.edition() > Edition::FIRST)
        {
            let listed = |signs: &[Sign]| signs.iter().map(Sign::to_string).collect();
            found.extend(difference("signs", &listed(recorded.signs()), &listed(&self.signs)));
        }
        found
    }
}

/// Says why a record of these very contents cannot stand, if it cannot.
///
/// `replayed` is `None` where the rules admit the candidate and the proof was not run.
pub fn disagreement(
    recorded: &FullVerdict,
    replayed: Option<&FullVerdict>,
    contract: Option<&Contract>,
) -> Option<String> {
    let Some(replayed) = replayed else { return contradiction(recorded, contract) };
    if recorded.verdict != replayed.verdict {
        return Some(format!("recorded {}, and replayed {}", recorded.verdict, replayed.verdict));
    }
    if recorded.exit_code != replayed.exit_code {
        return Some("the recorded exit code is not that of its verdict".to_owned());
    }
    let about_the_proof = || match (&recorded.proof, &replayed.proof) {
        (_, Some(_)) => contradiction(recorded, contract),
        (Some(_), None) => Some("a proof is recorded, and the rules run none".to_owned()),
        (None, None) => None,
    };
    difference("findings", &findings(recorded), &findings(replayed))
        .or_else(about_the_proof)
        .or_else(|| judged_otherwise(recorded, replayed))
}

/// Whether both failed in the same named tests, which an exit code alone cannot show.
pub fn same_tests_failed(recorded: &Verdict, replayed: &Verdict) -> bool {
    let counts = |verdict: &Verdict| {
        let last = verdict.guard.as_ref().or(verdict.proof.as_ref())?;
        last.passed.zip(last.failed).filter(|_| last.test_by_test)
    };
    counts(recorded).is_some()
        && counts(recorded) == counts(replayed)
        && findings(recorded) == findings(replayed)
}

/// Says why no run of the proof could have given this record of an admitted candidate.
fn contradiction(recorded: &FullVerdict, contract: Option<&Contract>) -> Option<String> {
    let Some(proof) = &recorded.proof else {
        return Some(format!(
            "recorded {} with no proof, and the rules admit it",
            recorded.verdict
        ));
    };
    let can_follow_a_run =
        |code| matches!(code, Code::FrozenChanged | Code::SteersProof) || code.is_about_the_run();
    let ruling = Decision::rule(&recorded.findings, Ruling::Pass);
    let addenda = contract.and_then(Contract::addenda);
    let forgives = addenda.is_some_and(|it| !it.may_fail.is_empty() || !it.left_out.is_empty());
    let green = !proof.timed_out
        && if proof.failed.is_some_and(|n| n > 0) { forgives } else { proof.exit_code == 0 };
    let sound = (recorded.verdict, recorded.exit_code) == (ruling, ruling.exit_code())
        && recorded.findings.iter().all(|finding| can_follow_a_run(finding.code))
        && (green || ruling == Ruling::Fail);
    match sound {
        true => judged_too_finely(recorded, contract),
        false => {
            Some(format!("recorded {}, which its own proof and findings belie", recorded.verdict))
        }
    }
}

/// How the proof and the guard were judged, where the verdict says. The first release did not say.
fn judged_by(verdict: &FullVerdict) -> [(&'static str, Option<JudgedBy>); 2] {
    [("proof", verdict.addenda.proof), ("guard", verdict.addenda.guard)]
        .map(|(what, run)| (what, run.and_then(|run| run.judged_by)))
}

/// Finds a recorded `judged_by` that the replay did not give.
fn judged_otherwise(recorded: &FullVerdict, replayed: &FullVerdict) -> Option<String> {
    judged_by(recorded).into_iter().zip(judged_by(replayed)).find_map(|((what, then), (_, now))| {
        let then = then.filter(|then| Some(*then) != now)?;
        let now = now.map_or("it did not run".to_owned(), |now| format!("it was judged {now}"));
        Some(format!("the record says that the {what} was judged {then}, and here {now}"))
    })
}

/// Finds a recorded `judged_by` that claims more than the seal's baseline allows.
fn judged_too_finely(recorded: &FullVerdict, contract: Option<&Contract>) -> Option<String> {
    let baseline = contract.and_then(Contract::baseline);
    let has_report = |run: Option<&Observed>| run.is_some_and(|run| run.results.is_some());
    let by_file = contract.and_then(Contract::addenda).is_some_and(|addenda| addenda.by_file);
    let finest = [
        JudgedBy::of(has_report(baseline.map(|baseline| &baseline.proof)), by_file),
        JudgedBy::of(has_report(baseline.and_then(|baseline| baseline.guard.as_ref())), false),
    ];
    judged_by(recorded).into_iter().zip(finest).find_map(|((what, claimed), finest)| {
        let claimed = claimed?;
        let possible = claimed == finest || claimed == JudgedBy::ExitCode || finest == JudgedBy::Test;
        (!possible).then(|| {
            format!("the record says that the {what} was judged {claimed}, and its seal is judged {finest}")
        })
    })
}

/// Each finding's code, alone and with each path and test that it is about.
fn findings(verdict: &Verdict) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for finding in &verdict.findings {
        let about = finding.path.iter().map(ToString::to_string).chain(finding.tests.clone());
        all.extend(about.map(|about| format!("{} {about}", finding.code)));
        all.insert(finding.code.to_string());
    }
    all
}

/// Describes what only one of the two sets has, if they differ.
fn difference(
    what: &str,
    recorded: &BTreeSet<String>,
    replayed: &BTreeSet<String>,
) -> Option<String> {
    let sides = [("recorded", recorded, replayed), ("replayed", replayed, recorded)];
    let only = sides.into_iter().filter(|(_, one, other)| !one.is_subset(other));
    let only: Vec<String> = only
        .map(|(side, one, other)| {
            format!("{side} only: {}", text::some_of(one.difference(other), 5))
        })
        .collect();
    (!only.is_empty()).then(|| format!("the {what} differ; {}", only.join("; ")))
}
