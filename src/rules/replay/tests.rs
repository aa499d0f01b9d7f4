use serde_json::{Value, json};

use super::*;
use crate::envelope::Contract;
use crate::format::Moment;
use crate::git::Id;
use crate::rules::samples::{baseline, changes, hand_in, run};
use crate::rules::{
    Admission, Candidate, FullVerdict, Host, RoomWrites, Ruling, SealInfo, Subject, TrialFacts,
    admit_candidate,
};
use crate::{Digest, RepoPath};

const GREEN: &str = "tests/a::x=P";
const RED: &str = "tests/a::x=F";

fn id(digit: char) -> Id {
    digit.to_string().repeat(40).parse().unwrap()
}

/// A contract whose proof gave this at lock.
fn contract(at_lock: &str) -> Contract {
    Contract::sample("", Some(baseline(at_lock, None)))
}

/// The verdict that the rules give on a change to `path`, if the proof gives `tests`.
fn verdict(at_lock: &str, path: &str, tests: &str) -> FullVerdict {
    let (contract, changes) = (Ok(contract(at_lock)), changes(path));
    let decision = match admit_candidate(&contract, hand_in(&changes)) {
        Admission::Decided(decision) => *decision,
        Admission::Admitted(candidate) => {
            let (proof, writes) = (&run(i32::from(tests == RED), tests), &RoomWrites::default());
            let weighed = candidate.weigh(TrialFacts::Ran { proof, guard: None, writes }).unwrap();
            let Ok(crate::rules::Step::Decided(decision)) = candidate.decide(weighed) else {
                panic!("no test material is edited");
            };
            *decision
        }
    };
    let blank = String::new;
    decision.into_verdict(Subject {
        claim: "c".to_owned(),
        envelope: RepoPath::root(),
        seal: SealInfo {
            commit: id('2'),
            sha256: Digest::of(""),
            head: blank(),
            sealed_at: blank(),
        },
        candidate: Candidate { tree: id('1'), commit: None },
        changes: &changes,
        review: &Default::default(),
        ignored: &[],
        clock: None,
        sandbox: None,
        host: Host { system: blank(), version: blank(), tools: Default::default(), remote: None },
        judged_at: Moment::now(),
    })
}

/// The verdict with one value replaced, as a forger would.
fn edited(verdict: &FullVerdict, pointer: &str, value: Value) -> FullVerdict {
    let mut json = serde_json::to_value(verdict).unwrap();
    *json.pointer_mut(pointer).unwrap() = value;
    serde_json::from_value(json).unwrap()
}

fn contents<'a>(honest: &'a FullVerdict, contract: &'a Contract) -> Contents<'a> {
    Contents {
        seal: &honest.seal,
        claim: honest.claim.clone(),
        contract: Some(contract),
        trees: [honest.candidate.tree; 2],
        changes: honest.changes.clone(),
        signs: Vec::new(),
    }
}

fn facts<'a>(contents: &'a Contents<'a>, recorded: &'a FullVerdict) -> ReplayFacts<'a> {
    let recorded = Some(recorded);
    ReplayFacts {
        contents,
        recorded,
        replayed: None,
        proof_hint: None,
        merge: None,
        expect_pass: false,
    }
}

/// The exit code and the outcome, and then the code of each objection.
fn summary(decision: &ReplayDecision) -> String {
    let codes: String = decision.objections().iter().map(|it| format!(" {}", it.code)).collect();
    format!("{} {:?}{codes}", decision.ruling().exit_code(), decision.outcome())
}

const NOT_REPRODUCED: &str = "1 NotReproduced not_reproduced";

#[test]
fn an_edited_record_is_not_reproduced() {
    let (contract, honest) = (contract(RED), verdict(RED, "src/a", GREEN));
    let contents = contents(&honest, &contract);
    // The last column is whether it is caught without running the proof too.
    for (pointer, value, caught, caught_unrun) in [
        ("/proof/seconds", json!(9.5), false, false),
        ("/host/system", json!("another"), false, false),
        ("/proof/judged_by", json!(null), false, false),
        ("/proof/judged_by", json!("exit_code"), true, false),
        ("/verdict", json!("fail"), true, true),
        ("/exit_code", json!(1), true, true),
        ("/claim", json!("more"), true, true),
        ("/seal/commit", json!(id('3')), true, true),
        ("/candidate/tree", json!(id('3')), true, true),
        ("/changes/0/added", json!(0), true, true),
        (
            "/signs",
            json!([{"kind": "exit_hook", "path": "a", "line": 1, "code": "", "message": ""}]),
            true,
            true,
        ),
        ("/proof/failed", json!(1), true, true),
        ("/proof", json!(null), true, true),
    ] {
        let recorded = edited(&honest, pointer, value);
        for (replayed, caught, otherwise) in
            [(Some(&honest), caught, "0 Reproduced"), (None, caught_unrun, "0 Checked")]
        {
            let found = summary(&ReplayFacts { replayed, ..facts(&contents, &recorded) }.decide());
            assert_eq!(found, if caught { NOT_REPRODUCED } else { otherwise }, "{pointer}");
        }
    }
}

#[test]
fn a_record_cannot_claim_to_be_judged_more_finely_than_its_seal() {
    let by_file = "tests/a::x=F tests/b=W";
    for (at_lock, now, claimed, expected) in [
        ("", "", "exit_code", "0 Checked"),
        ("", "", "file", NOT_REPRODUCED),
        ("", "", "test", NOT_REPRODUCED),
        (by_file, "tests/a::x=P tests/b=W", "file", "0 Checked"),
        (by_file, "tests/a::x=P tests/b=W", "test", NOT_REPRODUCED),
    ] {
        let (contract, honest) = (contract(at_lock), verdict(at_lock, "src/a", now));
        let recorded = edited(&honest, "/proof/judged_by", json!(claimed));
        let decision = facts(&contents(&honest, &contract), &recorded).decide();
        assert_eq!(summary(&decision), expected, "{at_lock} as {claimed}");
    }
}

#[test]
fn a_fail_is_reproduced_only_by_the_same_fail() {
    let contract = contract(RED);
    for (path, then, now, expect_pass, expected) in [
        ("src/a", Some(GREEN), GREEN, true, "0 Reproduced"),
        ("src/a", Some(RED), RED, false, "0 Reproduced"),
        ("src/a", Some(RED), RED, true, "1 Reproduced not_a_pass"),
        ("README", Some(GREEN), GREEN, true, "1 Reproduced not_a_pass"),
        ("", Some(GREEN), GREEN, true, "1 Reproduced not_a_pass"),
        ("src/a", Some(GREEN), RED, false, NOT_REPRODUCED),
        ("src/a", Some(RED), GREEN, false, NOT_REPRODUCED),
        ("src/a", Some(RED), "tests/a::x=S", false, NOT_REPRODUCED),
        ("src/a", None, GREEN, true, "1 NotReproduced no_verdict"),
    ] {
        let (recorded, replayed) =
            (then.map(|then| verdict(RED, path, then)), verdict(RED, path, now));
        let contents = contents(&replayed, &contract);
        let facts = ReplayFacts {
            recorded: recorded.as_ref(),
            replayed: Some(&replayed),
            expect_pass,
            ..facts(&contents, &replayed)
        };
        assert_eq!(summary(&facts.decide()), expected, "{path}: {then:?}, then {now}");
    }
}

#[test]
fn only_a_plain_merge_from_the_seal_keeps_its_parents_verdict() {
    let (contract, honest) = (contract(RED), verdict(RED, "src/a", GREEN));
    let contents = contents(&honest, &contract);
    for (merges_nothing, is_based_on_seal, is_unedited, changed, stands) in [
        (false, true, true, "README src/a", true),
        (true, true, true, "", false),
        (false, false, true, "", false),
        (false, true, false, "", false),
        (false, true, true, "tests/a", false),
    ] {
        let merge = MergeFacts {
            commit: id('4'),
            proved: id('5'),
            merges_nothing,
            is_based_on_seal,
            is_unedited,
            changed_since_seal: changes(changed).into_iter().map(|change| change.path).collect(),
        };
        let decision = ReplayFacts { merge: Some(&merge), ..facts(&contents, &honest) }.decide();
        let expected = if stands { "0 Checked" } else { "1 NotReproduced merge_edited" };
        assert_eq!(summary(&decision), expected, "{changed}");
    }
}

#[test]
fn both_signatures_must_be_accepted() {
    let check = |word| match word {
        "missing" => SignatureCheck::Missing,
        "rejected" => {
            SignatureCheck::Rejected { fingerprint: "f".into(), namespace: "n", why: "w".into() }
        }
        name => SignatureCheck::Accepted(name.to_owned()),
    };
    for (seal, verdict, expected) in [
        ("lead", "ci", "lead ci"),
        ("missing", "ci", "1 Untrusted unsigned"),
        ("lead", "rejected", "1 Untrusted untrusted_signer"),
        ("rejected", "missing", "1 Untrusted untrusted_signer unsigned"),
    ] {
        let found = require_signers(check(seal), check(verdict));
        let found =
            found.map_or_else(|it| summary(&it), |by| format!("{} {}", by.seal, by.verdict));
        assert_eq!(found, expected);
    }
}

#[test]
fn a_batch_passes_only_if_every_replay_did() {
    for (exit_codes, expected) in [
        (&[0, 0][..], Some(Ruling::Pass)),
        (&[0, 1], Some(Ruling::Fail)),
        (&[0, 1, 2], None),
        (&[137], None),
        (&[], None),
    ] {
        assert_eq!(batch_ruling(exit_codes), expected, "{exit_codes:?}");
    }
}
