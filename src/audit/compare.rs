//! Recorded beside replayed. Times and wording may differ; what was judged and found may not.

use std::collections::BTreeSet;

use super::replayed::Difference;
use crate::git::Id;
use crate::rules::{Change, Code, Host, Ruling, SealInfo, Verdict};
use crate::text;

/// What the target really holds.
pub(super) struct Held<'a> {
    pub seal: &'a SealInfo,
    pub claim: &'a str,
    /// Before the ignore rule, and after it.
    pub trees: [Id; 2],
    pub changes: &'a [Change],
}

/// Each way in which the record is about something else.
pub(super) fn subject(recorded: &Verdict, held: &Held<'_>) -> Vec<String> {
    let mut found = Vec::new();
    let instead = |what: &str, then: Id, now: Id| {
        format!("the verdict is about the {what} {}, and this is {}", then.short(), now.short())
    };
    if recorded.seal.commit != held.seal.commit {
        found.push(instead("seal", recorded.seal.commit, held.seal.commit));
    } else if recorded.seal != *held.seal || recorded.claim != held.claim {
        found.push("the verdict misquotes the seal or its claim".to_owned());
    }
    let other = held.trees.into_iter().find(|tree| *tree != recorded.candidate.tree);
    found.extend(other.map(|tree| instead("tree", recorded.candidate.tree, tree)));
    let listed = |changes: &[Change]| {
        let line = |Change { path, kind, added, deleted, .. }: &Change| {
            format!("{path} {kind} (+{added} -{deleted})")
        };
        changes.iter().map(line).collect()
    };
    found.extend(apart("changes", &listed(&recorded.changes), &listed(held.changes)));
    found
}

/// Each way in which two verdicts on the same thing disagree.
pub(super) fn verdicts(recorded: &Verdict, replayed: &Verdict) -> Option<String> {
    if recorded.verdict != replayed.verdict {
        return Some(format!("recorded {}, and replayed {}", recorded.verdict, replayed.verdict));
    }
    if recorded.exit_code != replayed.exit_code {
        return Some("the recorded exit code is not that of its verdict".to_owned());
    }
    apart("findings", &findings(recorded), &findings(replayed)).or_else(|| match replayed.proof {
        Some(_) => without_proof(recorded),
        None => {
            recorded.proof.as_ref().map(|_| "a proof is recorded, and the rules run none".into())
        }
    })
}

/// Whether both failed in the same named tests, which an exit code alone cannot show.
pub(super) fn same_tests_failed(recorded: &Verdict, replayed: &Verdict) -> bool {
    let counts = |verdict: &Verdict| {
        let last = verdict.guard.as_ref().or(verdict.proof.as_ref())?;
        last.passed.zip(last.failed).filter(|_| last.test_by_test)
    };
    counts(recorded).is_some()
        && counts(recorded) == counts(replayed)
        && findings(recorded) == findings(replayed)
}

/// For a candidate that the rules admit: whether some run of the proof could have given the record.
pub(super) fn without_proof(recorded: &Verdict) -> Option<String> {
    let after_proof =
        |code| matches!(code, Code::FrozenChanged | Code::SteersProof) || code.is_about_the_run();
    let ruling = if recorded.findings.is_empty() { Ruling::Pass } else { Ruling::Fail };
    let Some(proof) = &recorded.proof else {
        return Some(format!(
            "recorded {} with no proof, and the rules admit it",
            recorded.verdict
        ));
    };
    let green = proof.exit_code == 0 && !proof.timed_out && proof.failed.is_none_or(|n| n == 0);
    let sound = (recorded.verdict, recorded.exit_code) == (ruling, ruling.exit_code())
        && recorded.findings.iter().all(|finding| after_proof(finding.code))
        && (green || ruling == Ruling::Fail);
    (!sound)
        .then(|| format!("recorded {}, which its own proof and findings belie", recorded.verdict))
}

fn findings(verdict: &Verdict) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for finding in &verdict.findings {
        let about = finding.path.iter().map(ToString::to_string).chain(finding.tests.clone());
        all.extend(about.map(|about| format!("{} {about}", finding.code)));
        all.insert(finding.code.to_string());
    }
    all
}

fn apart(what: &str, recorded: &BTreeSet<String>, replayed: &BTreeSet<String>) -> Option<String> {
    let sides = [("recorded", recorded, replayed), ("replayed", replayed, recorded)];
    let only = sides.into_iter().filter(|(_, one, other)| !one.is_subset(other));
    let only: Vec<String> = only
        .map(|(side, one, other)| {
            format!("{side} only: {}", text::some_of(one.difference(other), 5))
        })
        .collect();
    (!only.is_empty()).then(|| format!("the {what} differ; {}", only.join("; ")))
}

pub(super) fn hosts(recorded: &Host, replayed: &Host) -> Vec<Difference> {
    let tools: BTreeSet<&String> = recorded.tools.keys().chain(replayed.tools.keys()).collect();
    let tools =
        tools.into_iter().map(|tool| (&**tool, recorded.tools.get(tool), replayed.tools.get(tool)));
    let fixed = [
        ("system", Some(&recorded.system), Some(&replayed.system)),
        ("spike-seal", Some(&recorded.version), Some(&replayed.version)),
    ];
    let differing = fixed.into_iter().chain(tools).filter(|(_, then, now)| then != now);
    differing
        .map(|(what, then, now)| Difference {
            what: what.to_owned(),
            recorded: then.cloned(),
            replayed: now.cloned(),
        })
        .collect()
}
