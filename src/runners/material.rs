//! Test material: test files, their data, snapshots, mocks, and tests inside source files.

use super::ALL;
use super::ecosystem::InlineTests;
pub use super::ecosystem::{Material, Restored, SealedFile};
use super::survey::has_extension;
use crate::{RepoPath, Result};

/// Folders that hold nothing but test material.
const TEST_FOLDERS: &[&str] = &["tests", "testdata", "test_data", "test-data", "testsuite"];
/// Folders that usually do, and that some projects use for their own code.
const LIKELY_FOLDERS: &[&str] =
    &["test", "spec", "specs", "fixtures", "mocks", "snapshots", "golden"];
/// Files that a runner compares its output with.
const SNAPSHOTS: &[&str] = &["snap", "snapshot", "ambr", "golden"];
/// What is not data, in a folder of the second kind.
const CODE: &[&str] = &[
    "py", "rs", "go", "js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts", "java", "kt", "c",
    "cc", "cpp", "h", "hpp", "rb", "sh",
];

/// What a path is to the tests, if anything. `holds_tests` says whether a folder is known to.
pub fn material(path: &RepoPath, holds_tests: &dyn Fn(&RepoPath) -> bool) -> Option<Material> {
    if has_extension(path, SNAPSHOTS) {
        return Some(Material::Automatic);
    }
    let is_for_tests = |folder: RepoPath| {
        let name = String::from_utf8_lossy(folder.name()).to_lowercase();
        let is_usual_place = matches!(folder.as_bytes(), b"test" | b"src/test");
        TEST_FOLDERS.contains(&&*name)
            || (LIKELY_FOLDERS.contains(&&*name)
                && (is_usual_place || !has_extension(path, CODE) || holds_tests(&folder)))
    };
    let known = ALL.iter().find_map(|ecosystem| (ecosystem.material)(path));
    known.or_else(|| path.ancestors().any(is_for_tests).then_some(Material::Data))
}

fn inline_tests(path: &RepoPath) -> Option<&'static InlineTests> {
    let mut all = ALL.iter().filter_map(|ecosystem| ecosystem.inline_tests.as_ref());
    all.find(|inline| has_extension(path, &[inline.extension]))
}

/// Whether tests in this file can be told from the code around them.
pub fn can_hold_inline_tests(path: &RepoPath) -> bool {
    inline_tests(path).is_some()
}

/// Whether this test is one that [`restore_inline`] would restore.
pub fn is_inline_item(id: &str, file: &RepoPath) -> bool {
    inline_tests(file).is_some_and(|inline| (inline.is_item)(id, file))
}

/// Whether a source file has inline tests, and whether it has other code.
pub fn survey_inline(path: &RepoPath, read: SealedFile<'_>) -> Result<(bool, bool)> {
    inline_tests(path).map_or(Ok((false, true)), |inline| (inline.survey)(path, read))
}

/// Puts the sealed tests back into a candidate's source file, if they differ but for new tests.
pub fn restore_inline(
    path: &RepoPath,
    sealed: SealedFile<'_>,
    candidate: &[u8],
) -> Result<Option<Restored>> {
    inline_tests(path).map_or(Ok(None), |inline| (inline.restore)(path, sealed, candidate))
}
