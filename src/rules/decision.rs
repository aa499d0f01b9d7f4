//! What the rules decided about one candidate, and the verdict that says so.

use super::full_verdict::{FullVerdict, JudgedBy, RunAddenda, VerdictAddenda};
use super::signs::Review;
use super::{
    Canary, Candidate, Change, ClockReport, Confined, Finding, Host, ProofReport, Ruling, SealInfo,
    Verdict,
};
use crate::RepoPath;
use crate::format::{Moment, Version};

/// The most ignored paths that a verdict lists.
pub const MAX_IGNORED: usize = 100;

/// A ruling and its reasons. Only the rules can make one, and only one can make a verdict.
#[derive(Debug)]
pub struct Decision {
    /// The ruling if there is no finding.
    unless_found: Ruling,
    pub(super) findings: Vec<Finding>,
    pub(super) warnings: Vec<String>,
    pub(super) proof: Option<(ProofReport, JudgedBy)>,
    pub(super) guard: Option<(ProofReport, JudgedBy)>,
    pub(super) canary: Canary,
    pub(super) doubts_host: bool,
    pub(super) may_be_flaky: bool,
}

/// What a verdict is about, and where and when it was given.
pub struct Subject<'a> {
    pub claim: String,
    pub envelope: RepoPath,
    pub seal: SealInfo,
    pub candidate: Candidate,
    pub changes: &'a [Change],
    pub review: &'a Review,
    pub ignored: &'a [RepoPath],
    pub clock: Option<ClockReport>,
    pub sandbox: Option<Confined>,
    pub host: Host,
    pub judged_at: Moment,
}

impl Decision {
    /// A fail if there is any finding, and `otherwise` if not.
    pub(super) fn new(findings: Vec<Finding>, otherwise: Ruling) -> Self {
        Self {
            unless_found: otherwise,
            findings,
            warnings: Vec::new(),
            proof: None,
            guard: None,
            canary: Canary::NotRun,
            doubts_host: false,
            may_be_flaky: false,
        }
    }

    pub fn ruling(&self) -> Ruling {
        Self::rule(&self.findings, self.unless_found)
    }

    /// Derives a ruling: a fail if anything was found, and `otherwise` if not.
    pub(super) fn rule<T>(found: &[T], otherwise: Ruling) -> Ruling {
        if found.is_empty() { otherwise } else { Ruling::Fail }
    }

    /// The verdict. It has no id, spike, agent or evidence folder until a store files it.
    pub fn into_verdict(self, subject: Subject<'_>) -> FullVerdict {
        let ruling = self.ruling();
        let added = |run: &Option<(ProofReport, JudgedBy)>, canary| {
            run.as_ref().map(|(_, judged_by)| RunAddenda { judged_by: Some(*judged_by), canary })
        };
        let addenda = VerdictAddenda {
            proof: added(&self.proof, Some(self.canary)),
            guard: added(&self.guard, None),
            signs: Some(subject.review.signs.clone()),
            agent: None,
            network: None,
        };
        let base = Verdict {
            schema: Version,
            id: String::new(),
            verdict: ruling,
            exit_code: ruling.exit_code(),
            claim: subject.claim,
            envelope: subject.envelope,
            spike: None,
            judged_at: subject.judged_at,
            earlier_verdicts: 0,
            seal: subject.seal,
            candidate: subject.candidate,
            changes: subject.changes.to_vec(),
            ignored: subject.ignored.iter().take(MAX_IGNORED).cloned().collect(),
            findings: self.findings,
            warnings: self.warnings.into_iter().chain(subject.review.warnings()).collect(),
            clock: subject.clock,
            agent: None,
            proof: self.proof.map(|(report, _)| report),
            guard: self.guard.map(|(report, _)| report),
            sandbox: subject.sandbox,
            host: subject.host,
            evidence_dir: Default::default(),
        };
        FullVerdict { base, addenda }
    }
}
