//! Test material: test files, their data, snapshots, mocks, and tests inside source files.

use super::ALL;
use super::ecosystem::InlineTests;
pub use super::ecosystem::{Material, Outline, Restored, SealedFile};
use super::survey::has_extension;
use crate::{RepoPath, Result};

/// Folders that hold nothing but test material.
const TEST_FOLDERS: &[&str] = &["tests", "testdata", "test_data", "test-data", "testsuite"];
/// How the name of a file or folder of helpers begins, without its case and its marks.
const HELPERS: &[&str] = &["testutil", "testhelper", "testsupport", "setuptests"];
/// Folders that usually hold test material, and that some projects use for their own code.
const LIKELY_FOLDERS: &[&str] = &["test", "fixtures", "mocks", "snapshots", "golden"];
/// Words that mark a file or a folder as the tests', where it is known to hold some.
const TEST_WORDS: &[&str] = &["test", "tests", "spec", "specs"];
/// What follows a dot in the name of a file that a test's output is compared with.
const SNAPSHOTS: &[&str] = &["snap", "snapshot", "ambr", "golden", "expected", "approved"];
const CODE: &[&str] = &[
    "py", "rs", "go", "js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts", "java", "kt", "c",
    "cc", "cpp", "h", "hpp", "rb", "sh",
];

pub fn is_code(path: &RepoPath) -> bool {
    has_extension(path, CODE)
}

/// What a path is to the tests, if anything. `holds_tests` says whether a file or folder is known to.
pub fn material(path: &RepoPath, holds_tests: &dyn Fn(&RepoPath) -> bool) -> Option<Material> {
    let lower = |path: &RepoPath| String::from_utf8_lossy(path.name()).to_lowercase();
    let name = lower(path);
    if !is_code(path) && name.split('.').skip(1).any(|part| SNAPSHOTS.contains(&part)) {
        return Some(Material::Automatic);
    }
    let is_marked = name.split(['.', '_', '-']).any(|word| TEST_WORDS.contains(&word));
    // No runner of C says which file a test is in.
    let has_tests = has_extension(path, &["c", "cc", "cpp"]) || holds_tests(path);
    let is_test = is_marked && has_tests && !can_hold_inline_tests(path);
    let is_helper =
        |name: &str| HELPERS.iter().any(|it| name.replace(['_', '-'], "").starts_with(it));
    let is_for_tests = |folder: RepoPath| {
        let name = &*lower(&folder);
        TEST_FOLDERS.contains(&name)
            || is_helper(name)
            || matches!(folder.as_bytes(), b"test" | b"src/test")
            || (LIKELY_FOLDERS.contains(&name) && !is_code(path))
            || ([LIKELY_FOLDERS, TEST_WORDS].concat().contains(&name) && holds_tests(&folder))
    };
    let is_data = is_helper(&name) || path.ancestors().any(is_for_tests);
    let known = ALL.iter().find_map(|ecosystem| (ecosystem.material)(path));
    known.or(is_test.then_some(Material::Test)).or(is_data.then_some(Material::Data))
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

/// What a source file holds.
pub fn survey_inline(path: &RepoPath, read: SealedFile<'_>) -> Result<Outline> {
    inline_tests(path).map_or(Ok(Outline::default()), |inline| (inline.survey)(path, read))
}

/// Puts the sealed tests back into a candidate's source file, if they differ but for new tests.
pub fn restore_inline(
    path: &RepoPath,
    sealed: SealedFile<'_>,
    candidate: &[u8],
) -> Result<Option<Restored>> {
    inline_tests(path).map_or(Ok(None), |inline| (inline.restore)(path, sealed, candidate))
}
