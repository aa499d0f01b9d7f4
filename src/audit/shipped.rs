//! From a commit that `ship` made, in any clone, to a checked seal and a candidate.

use super::attestation::Attestation;
use super::hearing::Scratch;
use super::replayed::{Objection, Reason};
use super::unpack::{Exhibit, parse_verdict};
use crate::git::{Id, Repo};
use crate::rules::Verdict;
use crate::spike::Sealed;
use crate::spike::ship::{ATTESTATION_TRAILER, PROVED_TRAILER, VERDICT_TRAILER};
use crate::{Error, Result};

/// What `ship` leaves in a commit's message.
#[derive(Debug)]
pub struct Trailers {
    pub verdict: Option<Verdict>,
    pub attestation: Option<Attestation>,
    /// On a merge: the parent that has the other two.
    pub proved: Option<Id>,
}

impl Trailers {
    pub fn parse(message: &str) -> Result<Self> {
        let value = |name: &str| {
            let mut values =
                message.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            match (values.next(), values.next()) {
                (value, None) => Ok(value),
                _ => Err(Error::new(format!("its message has more than one {name} line"))),
            }
        };
        let envelope = |line| Attestation::parse(format!("{line}\n").as_bytes());
        Ok(Self {
            verdict: value(VERDICT_TRAILER)?
                .map(|json| parse_verdict(json.as_bytes()))
                .transpose()?,
            attestation: value(ATTESTATION_TRAILER)?.map(envelope).transpose()?,
            proved: value(PROVED_TRAILER)?.map(str::parse).transpose()?,
        })
    }
}

pub(super) fn open(repo: &Repo, commit: Id, scratch: &Scratch) -> Result<Exhibit> {
    let text = repo.commit_text(commit)?;
    let Some(proved) = Trailers::parse(&text.message)?.proved else {
        return open_proved(repo, commit, scratch);
    };
    let parents = match text.parents[..] {
        [branch, second] if second == proved => [present(repo, branch)?, present(repo, proved)?],
        _ => {
            return Err(Error::new(format!("it is not a merge of {}, as it says", proved.short())));
        }
    };
    let mut exhibit = open_proved(repo, proved, scratch)?;
    if !repo.is_plain_merge(commit, parents, &scratch.dir().join("merge"))? {
        exhibit.objections.push(Objection::new(
            Reason::MergeEdited,
            "the merge holds edits that come from neither of its parents",
            format!("read them with `git show --remerge-diff {}`", commit.short()),
        ));
    }
    exhibit.warnings.push(format!(
        "this is a merge: its parent {} was proved, and the merged result was not",
        proved.short()
    ));
    Ok(exhibit)
}

/// The commit's own tree and parent are judged, whatever its message says that they were.
fn open_proved(repo: &Repo, commit: Id, scratch: &Scratch) -> Result<Exhibit> {
    let text = repo.commit_text(commit)?;
    let Trailers { verdict, attestation, .. } = Trailers::parse(&text.message)?;
    let (Some(recorded), &[seal]) = (verdict, &text.parents[..]) else {
        return Err(Error::new("it does not hold a verdict").hint(format!(
            "name a commit that `ship` made on its seal (git log --grep '^{VERDICT_TRAILER}:'), or a bundle"
        )));
    };
    if let Some(attestation) = &attestation {
        attestation
            .require_about(&recorded)
            .map_err(|error| error.during("it has been altered"))?;
    }
    let sealed = Sealed::import(&scratch.store(), repo, present(repo, seal)?, &recorded.envelope)?;
    sealed.objects.borrow_commit(repo, commit)?;
    Ok(Exhibit {
        candidate: sealed.objects.tree_of(commit)?,
        sealed,
        excludes: String::new(),
        recorded: Some(recorded),
        attestation,
        objections: Vec::new(),
        warnings: Vec::new(),
    })
}

fn present(repo: &Repo, parent: Id) -> Result<Id> {
    repo.find_commit(&parent.to_string())?.ok_or_else(|| {
        Error::new(format!("this clone lacks its parent {}", parent.short()))
            .hint("run `git fetch --unshallow`")
    })
}
