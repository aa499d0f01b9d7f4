//! Turns the facts of a replay into its objections and its outcome.

use super::compare::{Contents, disagreement};
use super::outcome::{Objection, Reason, ReplayOutcome, Signers};
use crate::envelope::Contract;
use crate::git::Id;
use crate::rules::{Decision, FullVerdict, Ruling};
use crate::{RepoPath, text};

/// The outcome of a replay, and its reasons. Only the rules can make one.
#[derive(Debug)]
pub struct ReplayDecision {
    outcome: ReplayOutcome,
    objections: Vec<Objection>,
}

impl ReplayDecision {
    pub fn outcome(&self) -> ReplayOutcome {
        self.outcome
    }

    pub fn objections(&self) -> &[Objection] {
        &self.objections
    }

    /// A fail if there is any objection, even to a verdict that was reproduced.
    pub fn ruling(&self) -> Ruling {
        Decision::rule(&self.objections, Ruling::Pass)
    }
}

/// What was learnt about one signature from the allowed signers file.
pub enum SignatureCheck {
    Missing,
    Rejected {
        fingerprint: String,
        namespace: &'static str,
        why: String,
    },
    /// It holds the signer's name.
    Accepted(String),
}

/// Names the two signers, or ends the replay as untrusted.
pub fn require_signers(
    seal: SignatureCheck,
    verdict: SignatureCheck,
) -> Result<Signers, ReplayDecision> {
    let signer = |check, what: &str, command: &str| match check {
        SignatureCheck::Accepted(name) => Ok(name),
        SignatureCheck::Missing => Err(Objection::new(
            Reason::Unsigned,
            format!("the {what} has no SSH signature"),
            format!("ask for it to be signed, with `spike-seal {command} --sign KEY`"),
        )),
        SignatureCheck::Rejected { fingerprint, namespace, why } => Err(Objection::new(
            Reason::UntrustedSigner,
            format!("the {what}, signed by {fingerprint}: {why}"),
            format!("a key that you trust must be listed, for the namespace `{namespace}`"),
        )),
    };
    match (signer(seal, "seal", "lock"), signer(verdict, "verdict", "verify")) {
        (Ok(seal), Ok(verdict)) => Ok(Signers { seal, verdict }),
        (seal, verdict) => Err(ReplayDecision {
            outcome: ReplayOutcome::Untrusted,
            objections: seal.err().into_iter().chain(verdict.err()).collect(),
        }),
    }
}

/// What git says about a merge whose second parent was proved. No signature covers a merge.
pub struct MergeFacts {
    pub commit: Id,
    pub proved: Id,
    /// Whether the first parent already descends from the proved commit.
    pub merges_nothing: bool,
    /// Whether the seal is the one merge base of the two parents.
    pub is_based_on_seal: bool,
    /// Whether its tree is known to be what git makes of the two parents.
    pub is_unedited: bool,
    pub changed_since_seal: Vec<RepoPath>,
}

impl MergeFacts {
    /// Says why the merge cannot rely on its parent's verdict, if it cannot.
    fn objection(&self, contract: Option<&Contract>) -> Option<Objection> {
        let is_frozen = |path: &&RepoPath| contract.is_some_and(|it| it.frozen.contains(path));
        let frozen: Vec<&RepoPath> = self.changed_since_seal.iter().filter(is_frozen).collect();
        let why = if self.merges_nothing {
            "its first parent already had the proved commit, so it merges nothing".to_owned()
        } else if !self.is_based_on_seal {
            "its first parent does not descend from the seal".to_owned()
        } else if !self.is_unedited {
            format!(
                "it holds edits that come from neither parent; `git show --remerge-diff {}` shows them",
                self.commit.short()
            )
        } else if !frozen.is_empty() {
            format!("its frozen files are not the seal's: {}", text::some_of(frozen, 5))
        } else {
            return None;
        };
        let hint = format!("do not rely on this merge; only {} was proved", self.proved.short());
        Some(Objection::new(Reason::MergeEdited, why, hint))
    }
}

/// What a replay found.
pub struct ReplayFacts<'a> {
    pub contents: &'a Contents<'a>,
    /// `None` for a spike that was killed without a verdict.
    pub recorded: Option<&'a FullVerdict>,
    /// `None` if only the proof could give it, and the proof was not run.
    pub replayed: Option<&'a FullVerdict>,
    /// What to try if the proof ran here and gave another result.
    pub proof_hint: Option<&'a str>,
    pub merge: Option<&'a MergeFacts>,
    pub expect_pass: bool,
}

impl ReplayFacts<'_> {
    /// Decides whether the record is reproduced.
    pub fn decide(&self) -> ReplayDecision {
        let mut objections = self.objections_to_record();
        objections.extend(self.merge.and_then(|merge| merge.objection(self.contents.contract)));
        let outcome = match (&objections[..], self.replayed) {
            ([], Some(_)) => ReplayOutcome::Reproduced,
            ([], None) => ReplayOutcome::Checked,
            _ => ReplayOutcome::NotReproduced,
        };
        if let Some(ruling) = self.recorded.map(|recorded| recorded.verdict)
            && self.expect_pass
            && ruling != Ruling::Pass
        {
            let message = format!("a pass was expected, and the verdict is {ruling}");
            let hint = "ask for a candidate that passes";
            objections.push(Objection::new(Reason::NotAPass, message, hint));
        }
        ReplayDecision { outcome, objections }
    }

    fn objections_to_record(&self) -> Vec<Objection> {
        let Some(recorded) = self.recorded else {
            let message = "the spike was killed before any verdict, so there is none to reproduce";
            let hint = "read the replayed verdict instead";
            return vec![Objection::new(Reason::NoVerdict, message, hint)];
        };
        let mut reasons = self.contents.mismatches(recorded);
        let mut hint = "it was edited or rebased after its verdict; have it verified again";
        if reasons.is_empty() {
            reasons.extend(disagreement(recorded, self.replayed, self.contents.contract));
            hint =
                self.proof_hint.unwrap_or("no host would give this record, so do not rely on it");
        }
        reasons.into_iter().map(|why| Objection::new(Reason::NotReproduced, why, hint)).collect()
    }
}

/// Rules on a batch from the exit code of each replay. `None` if it is empty, or one could not judge.
pub fn batch_ruling(exit_codes: &[u8]) -> Option<Ruling> {
    let rejected: Vec<&u8> = exit_codes.iter().filter(|code| **code != 0).collect();
    let is_judged = !exit_codes.is_empty() && rejected.iter().all(|code| **code == 1);
    is_judged.then(|| Decision::rule(&rejected, Ruling::Pass))
}
