//! Opens a commit that `ship` made, in any clone, and checks its seal.

use super::archive::MANIFEST;
use super::attestation::Attestation;
use super::manifest::Manifest;
use super::scratch::Scratch;
use super::target::{ReplayTarget, parse_verdict};
pub use crate::compat::audit::shipped::*;
use crate::error::Context;
use crate::git::{Id, Repo};
use crate::rules::FullVerdict;
use crate::rules::replay::MergeFacts;
use crate::spike::ship::{
    ATTESTATION_TRAILER, EXCLUDES_TRAILER, PROVED_TRAILER, SQUASHED_TRAILER, VERDICT_TRAILER,
};
use crate::store::Sealed;
use crate::{Digest, Error, Result, text};

/// What `ship` leaves in a commit's message.
#[derive(Debug)]
pub(crate) struct ShipTrailers {
    pub verdict: Option<FullVerdict>,
    pub attestation: Option<Attestation>,
    /// The global ignore rules that the verdict was given under.
    pub excludes: Option<String>,
    /// On a merge: the parent that has the others.
    pub proved: Option<Id>,
    /// On a squashed commit: the id of its verdict.
    pub squashed: Option<String>,
}

impl ShipTrailers {
    pub fn parse(message: &str) -> Result<Self> {
        let value = |name: &str| {
            // The subject is the user's own text.
            let mut values = message
                .lines()
                .skip(1)
                .filter_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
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
            excludes: value(EXCLUDES_TRAILER)?.map(parse_excludes).transpose()?,
            proved: value(PROVED_TRAILER)?.map(str::parse).transpose()?,
            squashed: value(SQUASHED_TRAILER)?.map(String::from),
        })
    }
}

fn parse_excludes(json: &str) -> Result<String> {
    let rules: String = serde_json::from_str(json).context(EXCLUDES_TRAILER)?;
    if rules.len() as u64 > text::MAX_TYPED_BYTES {
        return Err(Error::new("its ignore rules are larger than the limit of 1 MiB"));
    }
    Ok(rules)
}

/// Opens a proved commit, or a merge of one.
pub(super) fn open(repo: &Repo, commit: Id, scratch: &Scratch) -> Result<ReplayTarget> {
    let text = repo.commit_text(commit)?;
    let Some(proved) = ShipTrailers::parse(&text.message)?.proved else {
        return open_proved(repo, commit, scratch);
    };
    let parents = match text.parents[..] {
        [branch, second] if second == proved => {
            [require_parent(repo, branch)?, require_parent(repo, proved)?]
        }
        _ => {
            return Err(Error::new(format!("it is not a merge of {}, as it says", proved.short())));
        }
    };
    let mut target = open_proved(repo, proved, scratch)?;
    target.merge = Some(merge_facts(repo, commit, parents, target.sealed.info.commit, scratch)?);
    target.warnings.push(format!(
        "this is a merge: its parent {} was proved, and the merged result was not",
        proved.short()
    ));
    Ok(target)
}

/// Asks git how a merge was made.
fn merge_facts(
    repo: &Repo,
    commit: Id,
    parents @ [branch, proved]: [Id; 2],
    seal: Id,
    scratch: &Scratch,
) -> Result<MergeFacts> {
    let is_based_on_seal = repo.merge_bases(branch, proved)? == [seal];
    Ok(MergeFacts {
        commit,
        proved,
        merges_nothing: repo.is_ancestor(proved, branch)?,
        is_based_on_seal,
        // Git refuses to merge parents that have no base.
        is_unedited: is_based_on_seal
            && repo.is_plain_merge(commit, parents, &scratch.dir().join("merge"))?,
        changed_since_seal: repo.paths_between(seal, commit)?,
    })
}

/// Opens a commit that holds a verdict. Its own tree and parent are used, whatever the verdict says.
fn open_proved(repo: &Repo, commit: Id, scratch: &Scratch) -> Result<ReplayTarget> {
    let text = repo.commit_text(commit)?;
    let ShipTrailers { verdict, attestation, excludes, squashed, .. } =
        ShipTrailers::parse(&text.message)?;
    if let Some(id) = squashed.filter(|_| verdict.is_none()) {
        return Err(Error::new("it was squashed, so it has neither its seal nor its verdict")
            .hint(format!("replay a bundle; where it was shipped, make one with `spike-seal bundle {} -o FILE`", text::shell_word(&id))));
    }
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
    let sealed =
        Sealed::import(&scratch.store(), repo, require_parent(repo, seal)?, &recorded.envelope)?;
    sealed.objects.borrow_commit(repo, commit)?;
    let candidate = sealed.objects.tree_of(commit)?;
    // The signed manifest covers the ignore rules. With none, the judge can only be stricter.
    if let (Some(attestation), Some(excludes)) = (&attestation, &excludes)
        && candidate == recorded.candidate.tree
    {
        let manifest = Digest::of(Manifest::of(&sealed, candidate, excludes)?.to_bytes()?);
        if attestation.statement.predicate.files.get(MANIFEST) != Some(&manifest) {
            return Err(Error::new("its ignore rules or filtered files are not what was signed")
                .hint("check this clone's git filters, or ask for a bundle"));
        }
    }
    Ok(ReplayTarget {
        candidate,
        sealed,
        merge: None,
        excludes: excludes.unwrap_or_default(),
        recorded: Some(recorded),
        attestation,
        warnings: Vec::new(),
    })
}

/// Refuses a parent that a shallow clone lacks.
fn require_parent(repo: &Repo, parent: Id) -> Result<Id> {
    repo.find_commit(&parent.to_string())?.ok_or_else(|| {
        Error::new(format!("this clone lacks its parent {}", parent.short()))
            .hint("run `git fetch --unshallow`")
    })
}
