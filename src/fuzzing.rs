//! What the fuzzers need of code that is not public.

use crate::RepoPath;
use crate::rules::signs::{ChangedFile, Search, TestFile};

/// Counts the signs in a change to a file with this extension, beside a test in the same language.
pub fn signs(extension: &str, [sealed, candidate, test]: [String; 3]) -> usize {
    let path = RepoPath::root().join(format!("a.{extension}"));
    let test = TestFile { path: path.clone(), content: test, is_inline: false };
    let changed = ChangedFile { path, sealed, candidate, is_material: false };
    Search::new(vec![changed], vec![test], Vec::new()).review().signs.len()
}
