//! Trying a known solution at lock. It is kept nowhere: its objects and its room are thrown away.

use std::path::Path;

use super::baseline::Established;
use super::context::Sealing;
use super::review::search;
use super::sealed_form::sealed_form;
use super::trial::try_candidate;
use crate::envelope::{Contract, Mismatch, Observed, SealedTree};
use crate::git::{Edits, Id, LARGE_BLOB, Repo};
use crate::room::TrialContext;
use crate::rules::{
    Admission, AdmittedCandidate, HandIn, Ruling, Step, TrialFacts, admit_candidate, lock, solution,
};
use crate::runners::setup::shared_caches;
use crate::workspace::{self, Scanned};
use crate::{Error, RepoPath, Result, files};

/// A known fix, as a patch.
pub struct Solution(Vec<u8>);

impl Solution {
    /// Reads a patch file or, if there is no such file, what a revision changes.
    pub fn read(repo: &Repo, head: Id, envelope: &RepoPath, typed: &Path) -> Result<Self> {
        if typed.is_file() {
            // An ignored file there is in no workspace.
            let file = files::resolve(typed);
            if file.starts_with(&repo.root)
                && (file.starts_with(envelope.under(&repo.root)) || !repo.is_ignored(&file)?)
            {
                return Err(Error::new(format!(
                    "the solution {} would be sealed, and given to the agent",
                    typed.display()
                ))
                .hint("move it out of the repository"));
            }
            let patch = files::read(typed, LARGE_BLOB)?;
            return Ok(Self(patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&patch).to_vec()));
        }
        let commit = repo.find_commit(&typed.to_string_lossy())?.ok_or_else(|| {
            Error::new(format!("the solution {} is neither a file nor a revision", typed.display()))
                .hint("name a patch as `git diff` writes it, or a commit that holds the fix")
        })?;
        repo.patch_since(head, commit).map(Self)
    }

    /// The draft with the solution. A patch may be made against the draft or, with the tests in it,
    /// against HEAD.
    fn applied_to(&self, draft: SealedTree<'_>, sealing: Sealing<'_>) -> Result<Id> {
        let objects = draft.objects;
        let changed = |base: Id| objects.diff(base, objects.apply(base, &self.0)?);
        let deltas = changed(draft.id).or_else(|error| {
            objects.borrow_commit(&sealing.project.repo, sealing.head)?;
            changed(objects.tree_of(sealing.head)?).map_err(|_| {
                let hint = "give a patch of the fix as `git diff` writes it, against HEAD";
                error.during("the solution cannot be applied").hint(hint)
            })
        })?;
        let outside =
            deltas.into_iter().filter(|it| !it.path.is_within(&sealing.context.exam.folder));
        objects.edit(draft.id, &outside.map(|delta| (delta.path, delta.new)).collect::<Edits>())
    }

    /// Refuses the exam unless the solution passes it, once the tests that it leaves red are left out.
    pub fn check(&self, sealing: Sealing<'_>, established: &mut Established) -> Result<()> {
        let (context, (folder, _held)) = (sealing.context, sealing.project.store.passing_draft()?);
        context.progress.step("running the solution");
        let objects = &context.sealed.objects.overlay(&folder.dir().join("git"), sealing.head)?;
        let sealed = SealedTree { objects, id: context.sealed.id };
        let scanned = Scanned::of_tree(sealed, self.applied_to(sealed, sealing)?, context.ignore)?;
        let changes = workspace::describe(sealed, &scanned)?;
        let (mut exam, baseline) = (established.exam.clone(), &mut established.baseline);
        let apart = |name: &str| (name.to_owned(), folder.dir().join(name).display().to_string());
        exam.policy.proof.env.extend(shared_caches().map(apart));
        let exam = &exam;
        let contract = Contract::unsealed(exam.clone(), baseline.clone(), sealed)?;
        let form = sealed_form(&contract, sealed, scanned.tree, &changes)?;
        let search = &search(&contract, sealed, scanned.tree, &changes)?;
        let hand_in = HandIn {
            tree: scanned.tree,
            changes: &changes,
            sealed_form: &form,
            search,
            clock: None,
        };
        let contract = Ok(contract);
        let context = TrialContext { exam, sealed, log: &folder.proof_log(), ..context };
        sealing.in_passing_room(sealed, |room| {
            let candidate = admitted(&contract, hand_in)?;
            let mut trial = context.begin_candidate(room, &candidate)?;
            if let Some(ended) = trial.failed_setup {
                return Err(Error::new(format!(
                    "the setup exited {} on the solution",
                    ended.exit_code
                ))
                .hint("mend `run` under [setup]; its output is above"));
            }
            let proof = &trial.run_tests(room, "proof", &exam.hypothesis.proof)?;
            solution::leave_out_red(baseline, Observed::of(proof))?;
            let script = exam.proof_text(sealed)?;
            lock::check_later_steps(&baseline.addenda, &script, &Observed::of(proof))?;
            let contract = Ok(Contract::unsealed(exam.clone(), baseline.clone(), sealed)?);
            let candidate = admitted(&contract, hand_in)?;
            let guard = candidate.guard_after(proof).map(|it| trial.run_tests(room, "guard", it));
            let (guard, writes) = (guard.transpose()?, &trial.finish()?);
            let weighed =
                candidate.weigh(TrialFacts::Ran { proof, guard: guard.as_ref(), writes })?;
            let decision = match candidate.decide(weighed)? {
                Step::Decided(decision) => *decision,
                Step::Next(candidate) => try_candidate(context, room, candidate)?,
            };
            match decision.ruling() {
                Ruling::Pass => Ok(()),
                _ => Err(solution::refusal(&decision)),
            }
        })
    }
}

fn admitted<'a>(
    contract: &'a Result<Contract, Vec<Mismatch>>,
    hand_in: HandIn<'a>,
) -> Result<AdmittedCandidate<'a>> {
    match admit_candidate(contract, hand_in) {
        Admission::Admitted(candidate) => Ok(candidate),
        Admission::Decided(decision) => Err(solution::refusal(&decision)),
    }
}
