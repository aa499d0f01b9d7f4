//! `packs admit`. A record is an unsigned file, so all that can be recomputed is checked.

use super::base::Base;
use super::quarantine::Quarantine;
use super::{Changed, Matrix, Objection, Project, Record, Status, Unmapped, attempt};
use crate::git::{Id, Repo};
use crate::{Progress, Result, text};

/// Returns every reason not to admit the record. `base` overrules the base that it names.
pub fn admit(
    project: &Project,
    record: &Record,
    base: Option<&str>,
    progress: &dyn Progress,
) -> Result<Vec<Objection>> {
    let repo = project.repo()?;
    let (head, matrix) = (repo.head()?, project.matrix_for(&record.matrix_path)?);
    let mut objections = record.unmapped();
    if record.unmapped_policy != Some(Unmapped::Fail) {
        objections
            .push(Objection::new("policy_warn", "the policy for unmapped paths is not `fail`"));
    }
    if record.packs.is_empty() {
        objections.push(Objection::new("no_pack", "no pack was selected, so nothing was tested"));
    }
    if let Some(stale) = record.why_stale(Some(head), &matrix) {
        objections.push(Objection::new("stale_record", stale));
    } else if let Some(field) = mismatched_field(repo, record, &matrix, head, base)? {
        let message = format!("the record's `{field}` is not what `resolve` gives for this commit");
        objections.push(Objection::new("record_mismatch", message));
    } else if base.is_none()
        && let Some(message) = omitted_changes(repo, record, head)?
    {
        objections.push(Objection::new("record_mismatch", message));
    }
    if let Some(message) = tested_other_tree(record, head) {
        objections.push(Objection::new("other_tree", message));
    }
    let quarantine = Quarantine::load(&project.root, &matrix, progress)?;
    objections.extend(
        record.packs.iter().filter_map(|id| check_pack_result(record, &matrix, &quarantine, id)),
    );
    Ok(objections)
}

/// Returns the first field that resolving again does not reproduce.
fn mismatched_field(
    repo: &Repo,
    record: &Record,
    matrix: &Matrix,
    head: Id,
    base: Option<&str>,
) -> Result<Option<&'static str>> {
    let recorded = record.base.map(|id| id.to_string());
    let changed = match base.or(recorded.as_deref()) {
        Some(base) => Changed::since(repo, Base::choose(repo, Some(base))?, head)?,
        None => Changed::listed(record.changed.clone(), Some(head)),
    };
    let fresh = Record::resolve(matrix, changed);
    let fields = [
        ("head", fresh.head == record.head),
        ("matrix_sha256", fresh.matrix_sha256 == record.matrix_sha256),
        ("merge_base", base.is_some() || fresh.merge_base == record.merge_base),
        ("changed", fresh.changed == record.changed),
        ("unknown", fresh.unknown == record.unknown),
        ("owners", fresh.owners == record.owners),
        ("packs", fresh.packs == record.packs),
        ("unmapped_policy", fresh.unmapped_policy == record.unmapped_policy),
    ];
    Ok(fields.into_iter().find(|(_, same)| !same).map(|(name, _)| name))
}

/// Names the changes that a `--changed` list omits, if the environment names a base.
fn omitted_changes(repo: &Repo, record: &Record, head: Id) -> Result<Option<String>> {
    let stated = if record.base.is_none() { Base::stated(repo, None)? } else { None };
    let Some(base) = stated else { return Ok(None) };
    let name = base.name.clone();
    let mut left_out = Changed::since(repo, base, head)?.paths;
    record.changed.iter().for_each(|path| _ = left_out.remove(path));
    Ok((!left_out.is_empty()).then(|| {
        format!("the record leaves out changes since {name}: {}", text::some_of(left_out, 5))
    }))
}

fn tested_other_tree(record: &Record, head: Id) -> Option<String> {
    if !record.results.is_empty() && record.tested != Some(head) {
        return Some("the packs ran on another commit".to_owned());
    }
    let paths = text::some_of(&record.uncommitted, 5);
    (!paths.is_empty()).then(|| format!("the packs ran with uncommitted changes: {paths}"))
}

/// Objects unless a pack passed, judging it again from its attempts and today's quarantine.
fn check_pack_result(
    record: &Record,
    matrix: &Matrix,
    quarantine: &Quarantine,
    id: &str,
) -> Option<Objection> {
    let results: Vec<_> = record.results.iter().filter(|result| result.id == id).collect();
    let (Some(pack), [result]) = (matrix.pack(id), &results[..]) else {
        return Some(Objection::new("pack_not_run", format!("pack `{id}` has not been run")));
    };
    let judged = attempt::pack_result(pack, result.attempts.clone(), quarantine);
    if judged.status == Status::Failed {
        return judged.objection();
    }
    let is_sound = judged.status == result.status && result.attempts.len() <= 1 + pack.max_retries;
    let message = format!("the result of pack `{id}` does not follow from its attempts");
    (!is_sound).then(|| Objection::new("record_mismatch", message))
}
