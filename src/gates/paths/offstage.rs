//! What git knows of a change, and the files on disk do not show.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Judgement, allowlist};
use crate::git::{Id, Repo};
use crate::rules::{Change, ChangeKind, Code, Finding, PathRules};
use crate::workspace::is_cache;
use crate::{RepoPath, Result, files, text};

/// The path rules, on what is committed or staged and has been undone on disk. A push takes it along.
pub fn undone(
    repo: &Repo,
    base: Id,
    rules: &PathRules,
    seen: &[Change],
    exempt: &[RepoPath],
) -> Result<Vec<Finding>> {
    let mut paths: BTreeSet<RepoPath> = repo.staged_since(base)?.into_iter().collect();
    if let Some(head) = repo.find_commit("HEAD")? {
        paths.extend(repo.paths_between(base, head)?);
    }
    // With their folders, since git names a submodule where the scan names the files in it.
    let judged =
        seen.iter().flat_map(|change| change.path.ancestors().chain([change.path.clone()]));
    judged.chain(exempt.iter().cloned()).for_each(|path| _ = paths.remove(&path));
    let changes = paths.into_iter().filter(|path| !path.names().any(is_cache));
    let found = changes.filter_map(|path| rules.check(&Change::new(path, ChangeKind::Modified)));
    let explain = |finding: Finding| Finding {
        message: format!("in a commit or the index, though not on disk: {}", finding.message),
        hint: "undo it there too".to_owned(),
        ..finding
    };
    Ok(found.map(explain).collect())
}

/// A base that has been moved forward hides all that was committed before it.
pub fn moved_base(repo: &Repo, file: &Path) -> Result<Option<Finding>> {
    let (Some(path), Some(head)) = (allowlist::place(&repo.root, file), repo.find_commit("HEAD")?)
    else {
        return Ok(None);
    };
    // A committed link holds no revision; the file that it leads to does.
    let path = match file.is_symlink() && !repo.dirty_paths()?.contains(&path) {
        true => RepoPath::below(&repo.root, &files::resolve(file)),
        false => Some(path),
    };
    let Some(path) = path else { return Ok(None) };
    let Some(committed) = repo.small_file_at(head, &path, text::MAX_TYPED_BYTES)? else {
        return Ok(None);
    };
    let (then, now) = (text::decode(&path, &committed)?, files::read_typed(file)?);
    Ok((!then.split_whitespace().eq(now.split_whitespace())).then(|| {
        let message = format!("the base file {path} is not as it is in HEAD");
        Finding::new(Code::FrozenChanged, message, "restore it, or give the base as a revision")
            .at(&path)
    }))
}

/// Explains each extra path that `git status` does not show.
pub fn explain_ignored(repo: &Repo, judgement: &mut Judgement) -> Result<()> {
    if !judgement.findings.iter().any(|finding| finding.code == Code::ExtraPath) {
        return Ok(());
    }
    let shown: BTreeSet<RepoPath> =
        repo.tracked_paths()?.into_iter().chain(repo.untracked_paths()?).collect();
    let new = judgement
        .changes
        .iter()
        .filter(|change| change.kind == ChangeKind::Added && change.oddity.is_none());
    let is_shown = |path: &RepoPath| {
        shown.contains(path) || path.ancestors().any(|folder| shown.contains(&folder))
    };
    let hidden: BTreeSet<&RepoPath> =
        new.map(|change| &change.path).filter(|path| !is_shown(path)).collect();
    for finding in &mut judgement.findings {
        if finding.code == Code::ExtraPath && finding.path.iter().any(|path| hidden.contains(path))
        {
            finding.hint =
                "git ignores it by a rule that the base lacks, as in .git/info/exclude; \
                delete it, or put the rule in the base's .gitignore or your global excludes"
                    .to_owned();
        }
    }
    Ok(())
}
