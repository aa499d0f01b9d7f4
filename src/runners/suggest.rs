//! Choosing the proof that `init` suggests: the runner that the frozen tests' own project uses.

use std::collections::VecDeque;
use std::path::Path;

use super::ALL;
use super::files::{is_cache, is_package_folder};
pub use super::survey::Suggestion;
use super::survey::Survey;
use crate::{RepoPath, Result, files};

/// The most frozen files and folders that are looked at.
const MAX_SURVEYED: usize = 5_000;

/// What `init` knows of a checkout. The fields are those of [`Survey`].
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub root: &'a Path,
    pub here: &'a RepoPath,
    pub frozen: &'a [RepoPath],
    pub allowed: &'a [RepoPath],
    pub ignored: &'a [RepoPath],
    pub is_ignored: &'a dyn Fn(&RepoPath) -> Result<bool>,
    pub committed: &'a dyn Fn(&RepoPath) -> Result<String>,
}

/// Asks the ecosystems whose tests are frozen or, if there are none, all of them.
///
/// Where two fit equally well, no proof is suggested.
pub fn suggest(checkout: Checkout<'_>) -> Result<Option<Suggestion>> {
    let Checkout { root, here, frozen, allowed, ignored, is_ignored, committed } = checkout;
    let files = frozen_files(root, frozen)?;
    let any_known = files.iter().any(|file| ALL.iter().any(|known| (known.is_test)(file)));
    let mut offers = Vec::new();
    for ecosystem in ALL {
        let tests: Vec<_> =
            files.iter().filter(|file| (ecosystem.is_test)(file)).cloned().collect();
        if any_known && tests.is_empty() {
            continue;
        }
        let start = common_folder(if any_known { &tests } else { &files });
        let (start, count) = (start.unwrap_or_else(|| here.clone()), tests.len());
        let survey =
            Survey { root, here, start, frozen, tests, allowed, ignored, is_ignored, committed };
        let offer = (ecosystem.suggest)(&survey)?;
        offers.extend(offer.map(|offer| ((offer.folder.names().count(), count), offer)));
    }
    offers.sort_by_key(|(fit, offer)| (*fit, offer.proof.is_some()));
    let Some((best, offer)) = offers.pop() else { return Ok(None) };
    let tied = offers.last().is_some_and(|(fit, other)| *fit == best && other.proof.is_some());
    Ok(Some(Suggestion { proof: offer.proof.filter(|_| !tied), ..offer }))
}

/// The files in the frozen folders, nearest first. A glob, or a test yet to be written, stands for itself.
fn frozen_files(root: &Path, frozen: &[RepoPath]) -> Result<Vec<RepoPath>> {
    let mut pending: VecDeque<RepoPath> = frozen.iter().cloned().collect();
    let mut found = Vec::new();
    for _ in 0..MAX_SURVEYED {
        let Some(path) = pending.pop_front() else { break };
        let on_disk = path.under(root);
        if path.name() == b"**" || path.name() == b"*" {
            pending.push_back(path.parent());
        } else if !on_disk.is_dir() || on_disk.is_symlink() {
            found.push(path);
        } else {
            let inside = files::list(&on_disk)?;
            pending.extend(inside.iter().filter_map(|child| RepoPath::below(root, child)).filter(
                |child| {
                    let name = child.name();
                    !name.starts_with(b".") && !is_cache(name) && !is_package_folder(name)
                },
            ));
        }
    }
    Ok(found)
}

/// The deepest folder that holds all of `files`.
fn common_folder(files: &[RepoPath]) -> Option<RepoPath> {
    let holds_all = |folder: &RepoPath| files.iter().all(|file| file.is_within(folder));
    files.first()?.ancestors().rev().find(holds_all)
}

/// The suggestion for a project of these files, in which `frozen` is frozen.
#[cfg(test)]
pub fn for_project(project: &[(&str, &str)], frozen: &[&str]) -> Option<Suggestion> {
    let root = tempfile::tempdir().unwrap();
    project.iter().for_each(|(path, text)| files::write(&root.path().join(path), text).unwrap());
    for_folder(root.path(), frozen, &[])
}

/// The same for a folder. These paths are ignored, and so is each `build`.
#[cfg(test)]
pub fn for_folder(root: &Path, frozen: &[&str], ignored: &[&str]) -> Option<Suggestion> {
    let [frozen, ignored] = &[frozen, ignored]
        .map(|paths| paths.iter().map(|path| RepoPath::new(path).unwrap()).collect::<Vec<_>>());
    let is_ignored = &|path: &RepoPath| {
        Ok(path.name() == b"build" || ignored.iter().any(|it| path.is_within(it)))
    };
    // What a file held at HEAD stands beside it.
    let committed = &|path: &RepoPath| {
        Ok(std::fs::read_to_string(root.join(format!("{path}@HEAD"))).unwrap_or_default())
    };
    let here = &RepoPath::root();
    suggest(Checkout { root, here, frozen, allowed: &[], ignored, is_ignored, committed }).unwrap()
}

#[cfg(test)]
mod tests {
    use super::for_project;

    #[test]
    fn the_project_nearest_the_frozen_test_decides() {
        let project = [
            ("Cargo.toml", "[package]"),
            ("go.mod", "module a"),
            ("tests/a.rs", ""),
            ("tests/data/x.py", ""),
            ("tool/go.mod", "module b"),
            ("tool/a_test.go", ""),
            ("golden/out.txt", ""),
            ("spec/a_spec.rb", ""),
        ];
        for (frozen, expected) in [
            ("tests", Some(("Rust", ""))),
            ("tests/**", Some(("Rust", ""))),
            ("tests/unwritten.rs", Some(("Rust", ""))),
            ("tool/a_test.go", Some(("Go", "tool"))),
            ("tool/*_test.go", Some(("Go", "tool"))),
            ("golden", None),
            ("spec", None),
            ("tool/check.sh", None),
            ("tool/want.txt", Some(("Go", "tool"))),
        ] {
            let found = for_project(&project, &[frozen]).filter(|found| found.proof.is_some());
            let found = found.map(|found| (found.language, found.folder.to_string()));
            assert_eq!(found, expected.map(|(language, at)| (language, at.to_owned())), "{frozen}");
        }
    }
}
