//! The one judge. A sealed commit and a candidate tree go in, here, on another host, or in an audit.

use std::collections::BTreeSet;
use std::path::Path;

use super::review::search;
use super::sealed_form::sealed_form;
use super::trial::try_candidate;
use super::{context, host, recheck, versions};
use crate::format::Moment;
use crate::git::Id;
use crate::room::{Origins, Pool};
use crate::rules::material::SealedForm;
use crate::rules::signs::Search;
use crate::rules::{
    Admission, AdmittedCandidate, Candidate, Change, ClockReport, Decision, FullVerdict, HandIn,
    Host, Oddity, Ruling, Subject, admit_candidate,
};
use crate::sandbox::{Sandbox, named_programs};
use crate::store::Sealed;
use crate::workspace::{self, Scanned};
use crate::{Error, Progress, Result};

/// A seal, a candidate, and a place to run the proof.
pub struct Judge<'a> {
    pub sealed: &'a Sealed,
    /// The ignore rule has already been applied to it.
    pub candidate: &'a Scanned,
    pub candidate_commit: Option<Id>,
    /// The one input that is a recorded fact, and not derived from the two trees.
    pub clock: Option<ClockReport>,
    pub global_excludes: &'a str,
    pub origins: Origins<'a>,
    pub sandbox: Option<&'a Sandbox>,
    pub pool: &'a Pool,
    /// The proof's output is appended here.
    pub log: &'a Path,
}

/// What the two trees show, before anything is run.
struct Examined {
    changes: Vec<Change>,
    sealed_form: SealedForm,
    search: Search,
}

impl Judge<'_> {
    /// Gives the verdict, running the proof if the rules admit the candidate.
    pub(crate) fn verdict(&self, progress: &dyn Progress) -> Result<FullVerdict> {
        let examined = self.examine()?;
        let candidate = match self.admit(&examined) {
            Admission::Admitted(candidate) => candidate,
            Admission::Decided(decision) => return Ok(self.without_a_proof(*decision, &examined)),
        };
        let contract = candidate.contract();
        let tools =
            contract.baseline().map_or_else(|| named_programs(contract), |it| it.tools.clone());
        std::thread::scope(|scope| {
            let host = scope.spawn(|| versions::host(&tools));
            scope.spawn(|| examined.search.review());
            let decision = self.try_in_a_room(candidate, progress)?;
            let host =
                host.join().map_err(|_| Error::new("cannot ask the tools for their versions"))?;
            Ok(decision.into_verdict(self.subject(&examined, host)))
        })
    }

    /// Gives the verdict if the rules settle it without running anything, and `None` if the proof must.
    pub(crate) fn verdict_without_running(&self) -> Result<Option<FullVerdict>> {
        let examined = self.examine()?;
        Ok(match self.admit(&examined) {
            Admission::Admitted(_) => None,
            Admission::Decided(decision) => Some(self.without_a_proof(*decision, &examined)),
        })
    }

    /// How the candidate differs from the sealed tree.
    fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = workspace::describe(self.sealed.tree(), self.candidate)?;
        let borrowed =
            self.sealed.contract.iter().flat_map(|contract| &contract.policy.setup.borrow);
        for lent in borrowed {
            // A link into a borrowed path leaves the tree as surely as any other.
            for change in changes.iter_mut().filter(|change| change.oddity.is_none()) {
                let target = workspace::follow_link(
                    &self.sealed.objects,
                    self.candidate.tree,
                    &change.path,
                )?;
                change.oddity =
                    target.filter(|target| target.is_within(lent)).map(|_| Oddity::EscapingLink);
            }
        }
        Ok(changes)
    }

    fn examine(&self) -> Result<Examined> {
        let (changes, sealed, tree) = (self.changes()?, self.sealed.tree(), self.candidate.tree);
        let (sealed_form, search) = match &self.sealed.contract {
            Ok(contract) => (
                sealed_form(contract, sealed, tree, &changes)?,
                search(contract, sealed, tree, &changes)?,
            ),
            Err(_) => Default::default(),
        };
        Ok(Examined { changes, sealed_form, search })
    }

    fn admit<'c>(&'c self, examined: &'c Examined) -> Admission<'c> {
        let (Examined { changes, sealed_form, search }, tree) = (examined, self.candidate.tree);
        let hand_in = HandIn { tree, changes, sealed_form, search, clock: self.clock };
        admit_candidate(&self.sealed.contract, hand_in)
    }

    /// Runs the setup, the proof and the guard, and has the rules decide.
    fn try_in_a_room(
        &self,
        candidate: AdmittedCandidate<'_>,
        progress: &dyn Progress,
    ) -> Result<Decision> {
        let (sealed, contract) = (self.sealed, candidate.contract());
        host::require_variables(contract)?;
        let ignore = sealed.ignore_rule(self.global_excludes)?;
        let context =
            context::of_sealed(sealed, &ignore, self.origins, self.sandbox, self.log, progress)?;
        let mut room = self.pool.take(sealed.tree(), &sealed.folder, &sealed.filters)?;
        let decision = try_candidate(context, &mut room, candidate)?;
        if decision.ruling() == Ruling::Pass {
            recheck::confirm_red(contract, context, &mut room)?;
        }
        Ok(decision)
    }

    fn without_a_proof(&self, decision: Decision, examined: &Examined) -> FullVerdict {
        decision.into_verdict(self.subject(examined, versions::host(&BTreeSet::new())))
    }

    fn subject<'c>(&'c self, examined: &'c Examined, host: Host) -> Subject<'c> {
        Subject {
            claim: self.sealed.claim(),
            envelope: self.sealed.folder.clone(),
            seal: self.sealed.info.clone(),
            candidate: Candidate { tree: self.candidate.tree, commit: self.candidate_commit },
            changes: &examined.changes,
            review: examined.search.review(),
            ignored: &self.candidate.ignored,
            clock: self.clock,
            sandbox: self.sandbox.map(|sandbox| sandbox.given.clone()),
            host,
            judged_at: Moment::now(),
        }
    }
}
