//! From a commit that `ship` made, in any clone, to a checked seal and a candidate.

use super::archive::MANIFEST;
use super::attestation::Attestation;
use super::hearing::Scratch;
use super::manifest::Manifest;
use super::replayed::{Objection, Reason};
use super::unpack::{Exhibit, parse_verdict};
use crate::error::Context;
use crate::git::{Id, Repo};
use crate::rules::Verdict;
use crate::spike::ship::{ATTESTATION_TRAILER, EXCLUDES_TRAILER, PROVED_TRAILER, VERDICT_TRAILER};
use crate::store::Sealed;
use crate::{Digest, Error, Result, text};

/// What `ship` leaves in a commit's message.
#[derive(Debug)]
pub struct Trailers {
    pub verdict: Option<Verdict>,
    pub attestation: Option<Attestation>,
    /// The global ignore rules that the verdict was given under.
    pub excludes: Option<String>,
    /// On a merge: the parent that has the others.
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
            excludes: value(EXCLUDES_TRAILER)?.map(parse_excludes).transpose()?,
            proved: value(PROVED_TRAILER)?.map(str::parse).transpose()?,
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
    exhibit.is_merge = true;
    if let Some(fault) = merge_fault(repo, commit, parents, &exhibit.sealed, scratch)? {
        let hint = format!("do not rely on this merge; only {} was proved", proved.short());
        exhibit.objections.push(Objection::new(Reason::MergeEdited, fault, hint));
    }
    exhibit.warnings.push(format!(
        "this is a merge: its parent {} was proved, and the merged result was not",
        proved.short()
    ));
    Ok(exhibit)
}

/// Why this merge cannot borrow its parent's verdict. No signature covers a merge.
fn merge_fault(
    repo: &Repo,
    merge: Id,
    [branch, proved]: [Id; 2],
    sealed: &Sealed,
    scratch: &Scratch,
) -> Result<Option<String>> {
    let seal = sealed.info.commit;
    if repo.is_ancestor(proved, branch)? {
        return Ok(Some(
            "its first parent already had the proved commit, so it merges nothing".into(),
        ));
    }
    // With the check above, this leaves the seal as the only base that git can merge from.
    if repo.merge_bases(branch, proved)? != [seal] {
        return Ok(Some("its first parent does not descend from the seal".into()));
    }
    if !repo.is_plain_merge(merge, [branch, proved], &scratch.dir().join("merge"))? {
        return Ok(Some(format!(
            "it holds edits that come from neither parent; `git show --remerge-diff {}` shows them",
            merge.short()
        )));
    }
    let mut moved = repo.paths_between(seal, merge)?;
    moved.retain(|path| sealed.contract.iter().any(|contract| contract.frozen.contains(path)));
    Ok((!moved.is_empty())
        .then(|| format!("its frozen files are not the seal's: {}", text::some_of(moved, 5))))
}

/// The commit's own tree and parent are judged, whatever its message says that they were.
fn open_proved(repo: &Repo, commit: Id, scratch: &Scratch) -> Result<Exhibit> {
    let text = repo.commit_text(commit)?;
    let Trailers { verdict, attestation, excludes, .. } = Trailers::parse(&text.message)?;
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
    let candidate = sealed.objects.tree_of(commit)?;
    // The signed manifest names the rules. Without them, the judge only overlooks less.
    if let (Some(attestation), Some(excludes)) = (&attestation, &excludes)
        && candidate == recorded.candidate.tree
    {
        let manifest = Digest::of(Manifest::of(&sealed, candidate, excludes)?.to_bytes()?);
        if attestation.statement.predicate.files.get(MANIFEST) != Some(&manifest) {
            return Err(Error::new("its ignore rules or filtered files are not what was signed")
                .hint("check this clone's git filters, or ask for a bundle"));
        }
    }
    Ok(Exhibit {
        candidate,
        sealed,
        is_merge: false,
        excludes: excludes.unwrap_or_default(),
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
