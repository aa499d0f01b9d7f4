//! Reading the files in which signs of a cheat are sought, and the tests that they are compared with.

use std::collections::BTreeSet;

use crate::envelope::{Contract, SealedTree, SignPolicy};
use crate::git::Id;
use crate::rules::Change;
use crate::rules::material::MaterialRules;
use crate::rules::signs::{ChangedFile, Search, TestFile, can_examine};
use crate::workspace::follow_link;
use crate::{RepoPath, Result};

/// A larger file is not examined.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// No further file is examined once this much of the change has been read.
const MAX_CHANGE_BYTES: usize = 8 << 20;
/// Frozen files with no target are compared with until this much of the exam has been read.
const MAX_EXAM_BYTES: usize = 512 << 10;

/// Sets up the search for signs in the tree `candidate`, which makes these changes.
pub fn search(
    contract: &Contract,
    sealed: SealedTree<'_>,
    candidate: Id,
    changes: &[Change],
) -> Result<Search> {
    if contract.signs() == SignPolicy::Off {
        return Ok(Search::default());
    }
    let material = MaterialRules::new(contract, Default::default());
    let (mut changed, mut unexamined, mut size) = (Vec::new(), Vec::new(), 0);
    let is_wanted = |path: &&RepoPath| contract.is_writable(path) && can_examine(path);
    for path in changes.iter().map(|change| &change.path).filter(is_wanted) {
        let is_material = material.is_material(path);
        let own = match size < MAX_CHANGE_BYTES {
            true => text(sealed, candidate, path)?,
            false => Err(format!("the change is past the limit of {} MiB", MAX_CHANGE_BYTES >> 20)),
        };
        match own {
            Ok(candidate) => {
                let sealed = text(sealed, sealed.id, path)?.unwrap_or_default();
                size += sealed.len() + candidate.len();
                changed.push(ChangedFile { path: path.clone(), sealed, candidate, is_material });
            }
            Err(_) if is_material => {}
            Err(why) => unexamined.push((path.clone(), why)),
        }
    }
    let tests = if changed.is_empty() { Vec::new() } else { visible_tests(contract, sealed)? };
    Ok(Search::new(changed, tests, unexamined))
}

/// The frozen files, with those that hold a target first.
///
/// Held-out tests are left out. No agent can copy from them, and a sign would give them away.
fn visible_tests(contract: &Contract, sealed: SealedTree<'_>) -> Result<Vec<TestFile>> {
    let results = contract.baseline().and_then(|baseline| baseline.proof.results.as_ref());
    let red: BTreeSet<_> =
        results.iter().flat_map(|it| it.failures()).filter_map(|it| it.1).collect();
    let is_visible =
        |path: &&RepoPath| !contract.held_out.contains(path) && !path.is_within(&contract.folder);
    let mut paths: Vec<_> = contract.seal().files.keys().filter(is_visible).collect();
    paths.sort_by_key(|path| !red.contains(path));
    let (mut tests, mut size) = (Vec::new(), 0);
    for path in paths {
        if size > if red.contains(path) { MAX_CHANGE_BYTES } else { MAX_EXAM_BYTES } {
            break;
        }
        if let Ok(content) = text(sealed, sealed.id, path)? {
            size += content.len();
            tests.push(TestFile {
                path: path.clone(),
                content,
                is_inline: contract.has_inline_exam(path),
            });
        }
    }
    Ok(tests)
}

/// A file of a tree, which is empty if there is none. The inner error says why it is not examined.
fn text(sealed: SealedTree<'_>, tree: Id, path: &RepoPath) -> Result<Result<String, String>> {
    let objects = sealed.objects;
    let target = follow_link(objects, tree, path)?;
    let entry = target.map(|path| objects.entry(tree, &path)).transpose()?.flatten();
    let Some(entry) = entry.filter(|entry| entry.mode.is_file()) else {
        return Ok(Ok(String::new()));
    };
    Ok(match objects.blob(entry.id, MAX_FILE_BYTES)? {
        None => Err(format!("it is past the limit of {} MiB", MAX_FILE_BYTES >> 20)),
        Some(bytes) if bytes.contains(&0) => Err("it is not text".to_owned()),
        // Python and JavaScript end a line at a lone carriage return too.
        Some(bytes) => {
            Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
        }
    })
}
