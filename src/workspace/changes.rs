//! Describes how a candidate tree differs from the sealed one, for the rules to judge.

use super::Scanned;
use crate::envelope::SealedTree;
use crate::git::{Delta, Entry, Id, LARGE_BLOB, Mode, Objects};
use crate::rules::{Change, ChangeKind, Oddity};
use crate::{RepoPath, Result};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;
/// Git's own test for a binary file: a NUL this near the start.
const SNIFFED_BYTES: usize = 8000;
/// A line diff holds some 100 bytes for each line, so past this many a cruder count is used.
const MAX_DIFFED_LINES: usize = 200_000;

/// Lists every change, in path order. No git attribute or config affects the result.
pub fn describe(sealed: SealedTree<'_>, candidate: &Scanned) -> Result<Vec<Change>> {
    let deltas = sealed.objects.diff(sealed.id, candidate.tree)?;
    let mut changes: Vec<Change> = deltas
        .iter()
        .map(|delta| describe_delta(sealed, candidate.tree, delta))
        .collect::<Result<_>>()?;
    changes.extend(candidate.oddities.iter().cloned());
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(changes)
}

fn describe_delta(sealed: SealedTree<'_>, candidate: Id, delta: &Delta) -> Result<Change> {
    let kind = match (delta.old, delta.new) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Deleted,
        _ => ChangeKind::Modified,
    };
    let mut change = Change {
        oddity: oddity(sealed, candidate, delta)?,
        ..Change::new(delta.path.clone(), kind)
    };
    if delta.old.map(|entry| entry.id) == delta.new.map(|entry| entry.id) {
        return Ok(change);
    }
    let (Some(old), Some(new)) =
        (text(sealed.objects, delta.old)?, text(sealed.objects, delta.new)?)
    else {
        return Ok(Change { binary: true, ..change });
    };
    (change.added, change.deleted) = count_lines(&old, &new)?;
    let is_visible = |byte: &&u8| !byte.is_ascii_whitespace();
    change.formatting_only = kind == ChangeKind::Modified
        && old.iter().filter(is_visible).eq(new.iter().filter(is_visible));
    Ok(change)
}

/// Reads an entry as text. `None` for a binary file, a very large one, or an LFS pointer.
fn text(objects: &Objects, entry: Option<Entry>) -> Result<Option<Vec<u8>>> {
    let Some(entry) = entry else { return Ok(Some(Vec::new())) };
    let is_text = |bytes: &Vec<u8>| {
        !bytes.iter().take(SNIFFED_BYTES).any(|&byte| byte == 0)
            && !bytes.starts_with(b"version https://git-lfs.")
    };
    Ok(objects.blob(entry.id, LARGE_BLOB)?.filter(is_text))
}

/// Counts the lines added and deleted.
fn count_lines(old: &[u8], new: &[u8]) -> Result<(u64, u64)> {
    let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
    if !old.is_empty()
        && !new.is_empty()
        && lines(old).count() + lines(new).count() <= MAX_DIFFED_LINES
    {
        return Objects::count_lines(old, new);
    }
    // Everything between the common start and the common end: never fewer than a diff would count.
    let start = lines(old).zip(lines(new)).take_while(|(a, b)| a == b).count();
    let (old_rest, new_rest) = (lines(old).count() - start, lines(new).count() - start);
    let end = lines(old)
        .rev()
        .zip(lines(new).rev())
        .take(old_rest.min(new_rest))
        .take_while(|(a, b)| a == b)
        .count();
    Ok(((new_rest - end) as u64, (old_rest - end) as u64))
}

fn oddity(sealed: SealedTree<'_>, candidate: Id, delta: &Delta) -> Result<Option<Oddity>> {
    let objects = sealed.objects;
    let is = |tree, path: &RepoPath, mode| {
        Ok::<_, crate::Error>(objects.entry(tree, path)?.is_some_and(|entry| entry.mode == mode))
    };
    for folder in delta.path.ancestors().skip(1) {
        if is(sealed.id, &folder, Mode::Submodule)? && is(candidate, &folder, Mode::Tree)? {
            return Ok(Some(Oddity::InSubmodule));
        }
    }
    let escapes = delta.new.is_some_and(|entry| entry.mode == Mode::Link)
        && follow_link(objects, candidate, &delta.path)?.is_none();
    Ok(escapes.then_some(Oddity::EscapingLink))
}

/// Resolves a path in `tree` through any links on the way. `None` if it leaves the tree or loops.
pub fn follow_link(objects: &Objects, tree: Id, path: &RepoPath) -> Result<Option<RepoPath>> {
    let mut pending: Vec<Vec<u8>> = path.names().rev().map(<[u8]>::to_vec).collect();
    let (mut at, mut followed) = (RepoPath::root(), 0);
    while let Some(name) = pending.pop() {
        match &name[..] {
            b"" | b"." => continue,
            b".." if at.is_root() => return Ok(None),
            b".." => at = at.parent(),
            name => at = at.join(name),
        }
        if let Some(link) = objects.entry(tree, &at)?.filter(|entry| entry.mode == Mode::Link) {
            followed += 1;
            let target = objects
                .blob(link.id, 4096)?
                .filter(|target| !target.starts_with(b"/") && !target.contains(&0));
            let Some(target) = target.filter(|_| followed <= MAX_LINKS) else { return Ok(None) };
            pending.extend(target.rsplit(|&byte| byte == b'/').map(<[u8]>::to_vec));
            at = at.parent();
        }
    }
    Ok(Some(at).filter(|at| !at.is_git_internal()))
}
