//! Mistakes in an envelope that can be seen before anything runs.

use crate::envelope::{BASELINE, Exam, HYPOTHESIS, PathSet, Pattern, SEAL, SealedTree};
use crate::git::{LARGE_BLOB, Mode};
use crate::rules::lock::inline_files;
use crate::runners::files::builder_of;
use crate::runners::material::{Outline, material, survey_inline};
use crate::workspace::follow_link;
use crate::{Error, Progress, RepoPath, Result, text};

/// Says whether HEAD has a path.
type AtHead<'a> = &'a dyn Fn(&RepoPath) -> Result<bool>;

/// Refuses an envelope with a mistake, and warns of what may be one.
pub fn lint(
    exam: &Exam,
    tree: SealedTree<'_>,
    at_head: AtHead<'_>,
    progress: &dyn Progress,
) -> Result<()> {
    lint_lists(exam, tree, at_head, progress)?;
    lint_links(exam, tree, progress)?;
    lint_policy(exam, tree)?;
    lint_inline(exam, tree)?;
    warn_of_stale_loans(exam, progress);
    for path in
        exam.runners.iter().filter(|path| exam.is_writable(path) && !exam.allowed.names(path))
    {
        progress.warn(&format!("{path} seems to run the tests, so the agent may not change it unless you allow it by name"));
    }
    let (rule, total) = (exam.hypothesis.kill_time(), exam.policy.clock.total);
    if let Some(rule) = rule.filter(|rule| Some(*rule) != total) {
        let total = total.map_or("off".to_owned(), text::duration);
        progress.warn(&format!(
            "the kill rule says {}, and the policy's clock.total says {total}; the policy wins",
            text::duration(rule)
        ));
    }
    Ok(())
}

fn lint_lists(
    exam: &Exam,
    tree: SealedTree<'_>,
    at_head: AtHead<'_>,
    progress: &dyn Progress,
) -> Result<()> {
    let file = exam.folder.join(HYPOTHESIS);
    let written_by_lock = [SEAL, BASELINE].map(|name| exam.folder.join(name));
    for (pattern, listed) in exam.frozen.iter().zip(&exam.hypothesis.frozen) {
        let matches =
            written_by_lock.contains(pattern.path()) || !tree.matching(pattern)?.is_empty();
        match unmangled(&listed.text, tree, &exam.frozen)? {
            Some(meant) if !matches => {
                let problem = format!("the frozen glob {pattern} matches no file, and looks like {meant} after a Markdown formatter");
                return Err(Error::at(&file, listed.line, problem).hint(format!("write it in backticks: `{meant}`")));
            }
            Some(meant) => progress.warn(&format!(
                "{file}:{}: {pattern} does not freeze {meant}; if that was meant, write it in backticks",
                listed.line
            )),
            None => {}
        }
        // A test that is being removed or renamed must be frozen for that to be sealed.
        if matches || at_head(pattern.path())? {
            continue;
        }
        if !pattern.is_glob() {
            let hint = similar(tree, pattern.path())?.map_or(
                "check its spelling; paths start at the repository root".to_owned(),
                |path| format!("did you mean {path}?"),
            );
            return Err(Error::at(
                &file,
                listed.line,
                format!("the frozen path {pattern} does not exist"),
            )
            .hint(hint));
        }
        progress
            .warn(&format!("{file}:{}: the frozen glob {pattern} matches no file", listed.line));
    }
    let inline = inline_files(exam);
    for (pattern, listed) in exam.allowed.iter().zip(&exam.hypothesis.allowed) {
        if inline.contains(pattern.path()) {
            continue;
        }
        if exam.frozen.names(pattern.path()) {
            return Err(Error::at(
                &file,
                listed.line,
                format!("{pattern} is both frozen and allowed"),
            )
            .hint("keep it in one list"));
        }
        if let Some(meant) = unmangled(&listed.text, tree, &exam.allowed)? {
            progress.warn(&format!(
                "{file}:{}: {pattern} does not allow {meant}; if that was meant, write it in backticks",
                listed.line
            ));
        } else if !pattern.is_glob() && exam.frozen.contains(pattern.path()) {
            progress.warn(&format!(
                "{file}:{}: {pattern} is allowed, but it is frozen too, and frozen wins",
                listed.line
            ));
        } else if !pattern.is_glob() && !tree.has(pattern.path())? {
            let meant = similar(tree, pattern.path())?
                .map(|path| format!("; did you mean {path}?"))
                .unwrap_or_default();
            progress.warn(&format!(
                "{file}:{}: the allowed path {pattern} does not exist yet{meant}",
                listed.line
            ));
        }
    }
    Ok(())
}

/// What `typed` was before a Markdown formatter turned `__a__` into `**a**`, if that names files
/// which `list` lacks.
fn unmangled(typed: &str, tree: SealedTree<'_>, list: &PathSet) -> Result<Option<String>> {
    let restore = |name: &str| {
        let name = name.replace("\\*", "*").replace("\\_", "_");
        if name == "**" { name } else { name.replace("**", "__") }
    };
    let meant = typed.split('/').map(restore).collect::<Vec<_>>().join("/");
    // A glob for a folder covers its files only with a further `**`.
    for meant in [meant.clone(), format!("{meant}/**")].into_iter().filter(|_| meant != typed) {
        if let Ok(pattern) = Pattern::parse(&meant, &|path| tree.has(path))
            && tree.matching(&pattern)?.iter().any(|path| !list.contains(path))
        {
            return Ok(Some(meant));
        }
    }
    Ok(None)
}

/// A file of the tree that `path` is probably a misspelling of.
fn similar(tree: SealedTree<'_>, path: &RepoPath) -> Result<Option<String>> {
    let all: Vec<String> = tree
        .objects
        .files(tree.id, &RepoPath::root())?
        .iter()
        .map(|file| file.0.to_string())
        .collect();
    let typed = path.to_string().to_lowercase();
    let near = |known: &String| {
        known.len().abs_diff(typed.len()) <= 2
            && strsim::levenshtein(&known.to_lowercase(), &typed) <= 2
    };
    Ok(all
        .into_iter()
        .find(|known| near(known) || known.to_lowercase().ends_with(&format!("/{typed}"))))
}

/// Refuses a frozen link to a file that the agent may change, since it would freeze nothing.
fn lint_links(exam: &Exam, tree: SealedTree<'_>, progress: &dyn Progress) -> Result<()> {
    for pattern in exam.frozen.iter() {
        let below = tree.objects.files(tree.id, &pattern.base())?.into_iter();
        for (link, _) in
            below.filter(|(path, entry)| entry.mode == Mode::Link && pattern.matches(path))
        {
            let Some(target) = follow_link(tree.objects, tree.id, &link)? else {
                progress.warn(&format!(
                    "the frozen link {link} leads out of the tree, and what is there is not sealed"
                ));
                continue;
            };
            let behind = tree.matching(&Pattern::literal(target.clone()))?;
            // A link to the sources, as some test layouts have, is not a test.
            if behind == [target.clone()]
                && exam.is_writable(&target)
                && !exam.allowed.names(&target)
            {
                return Err(Error::new(format!(
                    "the frozen link {link} leads to {target}, which the agent may change"
                ))
                .hint(format!("freeze {target} too, or allow it by name if it is no test")));
            }
        }
    }
    Ok(())
}

/// What a source file of this tree holds.
pub fn outline(tree: SealedTree<'_>, file: &RepoPath) -> Result<Outline> {
    let read = |path: &RepoPath| tree.objects.file(tree.id, path, LARGE_BLOB);
    survey_inline(file, &read).map_err(|error| error.hint("mend that line"))
}

/// Refuses a source file that is frozen and allowed, if it has no test items to freeze.
fn lint_inline(exam: &Exam, tree: SealedTree<'_>) -> Result<()> {
    for path in inline_files(exam) {
        let outline = outline(tree, &path)?;
        let (has_tests, has_code) = (!outline.test_words.is_empty(), outline.has_other_code);
        // In a file of integration tests, the helpers are the exam too.
        if !has_tests || !has_code || material(&path, &|_| false).is_some() {
            let why = if has_tests { "it is all test code" } else { "it has no test items" };
            return Err(Error::new(format!("{path} is both frozen and allowed, and {why}"))
                .hint("keep it in one list"));
        }
    }
    Ok(())
}

/// Warns of a borrowed path that is built from files that the agent may change.
fn warn_of_stale_loans(exam: &Exam, progress: &dyn Progress) {
    for path in exam.policy.setup.borrow.iter().filter(|_| exam.policy.setup.run.is_none()) {
        let folder = path.parent();
        let is_near = |it: &Pattern| it.base().is_within(&folder) || folder.is_within(&it.base());
        if let Some(command) = builder_of(path).filter(|_| exam.allowed.iter().any(is_near)) {
            progress.warn(&format!(
                "the borrowed path {path} seems to be built from files that the agent may change, so it will go stale and hide the fix; build it instead, with your own form of this under [setup]: run = \"{command}\""
            ));
        }
    }
}

fn lint_policy(exam: &Exam, tree: SealedTree<'_>) -> Result<()> {
    let wrong = |problem: String, hint: &str| {
        Err(Error::new(format!("{}/policy.toml: {problem}", exam.folder)).hint(hint))
    };
    for path in &exam.policy.setup.borrow {
        if tree.has(path)? {
            return wrong(
                format!("the borrowed path {path} is tracked"),
                "borrow only ignored paths; a room has the tracked ones already",
            );
        }
    }
    for pattern in exam.held_out.iter() {
        if tree.matching(pattern)?.is_empty() {
            return wrong(
                format!("the held-out path {pattern} matches no file"),
                "check its spelling",
            );
        }
    }
    let Some(blind) = &exam.policy.blind else { return Ok(()) };
    for (sealed, visible) in &blind.rename {
        if !tree.objects.entry(tree.id, sealed)?.is_some_and(|entry| entry.mode.is_file())
            || exam.held_out.contains(sealed)
        {
            return wrong(
                format!("{sealed} cannot be renamed: it is not a file that the agent sees"),
                "rename a frozen test that is not held out",
            );
        }
        let vacated = exam.held_out.contains(visible) || blind.rename.contains_key(visible);
        if (tree.has(visible)? && !vacated)
            || blind.rename.values().filter(|other| *other == visible).count() > 1
        {
            return wrong(
                format!("{sealed} cannot be shown as {visible}, which is taken"),
                "choose another name",
            );
        }
    }
    Ok(())
}
