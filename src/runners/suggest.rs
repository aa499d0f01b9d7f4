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

/// Asks the ecosystems whose tests are frozen or, if there are none, all of them.
///
/// `here` is the folder that `init` was run in. Where two fit equally well, no proof is suggested.
pub fn suggest(
    root: &Path,
    here: &RepoPath,
    frozen: &[RepoPath],
    is_ignored: &dyn Fn(&RepoPath) -> Result<bool>,
) -> Result<Option<Suggestion>> {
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
        let offer = (ecosystem.suggest)(&Survey { root, here, start, frozen, tests, is_ignored })?;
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

/// The suggestion for a project of these files, in which `frozen` is frozen and `build` is ignored.
#[cfg(test)]
pub fn for_project(project: &[(&str, &str)], frozen: &[&str]) -> Option<Suggestion> {
    let root = tempfile::tempdir().unwrap();
    project.iter().for_each(|(path, text)| files::write(&root.path().join(path), text).unwrap());
    let frozen: Vec<RepoPath> = frozen.iter().map(|path| RepoPath::new(path).unwrap()).collect();
    suggest(root.path(), &RepoPath::root(), &frozen, &|path| Ok(path.name() == b"build")).unwrap()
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
