//! What `init` shows an ecosystem of a project, and what it gets back.

use std::path::Path;

use crate::text::{MAX_TYPED_BYTES, shell_word};
use crate::{RepoPath, Result, files};

/// A checkout, as seen from its frozen tests. Every path is from the repository's root.
#[derive(Clone)]
pub struct Survey<'a> {
    pub root: &'a Path,
    /// The folder that `init` was run in.
    pub here: &'a RepoPath,
    /// The deepest folder that holds all of `tests`; with none, all that is frozen.
    pub start: RepoPath,
    /// The files, folders and globs that are frozen.
    pub frozen: &'a [RepoPath],
    /// The frozen files that look like this ecosystem's tests. They need not exist yet.
    pub tests: Vec<RepoPath>,
    /// The files, folders and globs that are allowed.
    pub allowed: &'a [RepoPath],
    /// The ignored files and folders that exist, less those inside such a folder.
    pub ignored: &'a [RepoPath],
    /// Whether git ignores a path.
    pub is_ignored: &'a dyn Fn(&RepoPath) -> Result<bool>,
    /// A file's text at HEAD, or nothing if it is new.
    pub committed: &'a dyn Fn(&RepoPath) -> Result<String>,
}

/// How a project's tests are run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Suggestion {
    /// As in "suggested for Python".
    pub language: &'static str,
    /// The project's own folder, in which the proof runs.
    pub folder: RepoPath,
    /// Shell text. `None` where the project's runner is not known for sure.
    pub proof: Option<String>,
    /// Wider suites than the proof, the widest first. They run in `folder` too.
    pub guards: Vec<String>,
    /// Ignored dependencies and generated files that any proof needs.
    pub borrow: Vec<RepoPath>,
    /// What must be installed or built first: commands that run in `folder`.
    pub setup: Vec<String>,
    /// Folders outside the checkout that a confined proof must read.
    pub read: Vec<String>,
}

impl Suggestion {
    /// A proof that borrows nothing.
    pub fn new(language: &'static str, folder: RepoPath, proof: impl Into<String>) -> Self {
        Self { language, folder, proof: Some(proof.into()), ..Self::default() }
    }
}

impl Survey<'_> {
    pub fn has(&self, path: &RepoPath) -> bool {
        path.under(self.root).exists()
    }

    /// A project file's text, to look for words in. `None` if it cannot be read.
    pub fn read(&self, path: &RepoPath) -> Option<String> {
        let bytes = files::read(&path.under(self.root), MAX_TYPED_BYTES).ok()?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    /// What is in a folder, or nothing if there is no such folder.
    pub fn children(&self, folder: &RepoPath) -> Result<Vec<RepoPath>> {
        let on_disk = folder.under(self.root);
        let inside = if on_disk.is_dir() { files::list(&on_disk)? } else { Vec::new() };
        Ok(inside.iter().filter_map(|child| RepoPath::below(self.root, child)).collect())
    }

    /// `start`, and then each folder above it.
    pub fn upwards(&self) -> impl Iterator<Item = RepoPath> {
        std::iter::once(self.start.clone()).chain(self.start.ancestors().rev())
    }

    /// The folder nearest the tests that holds one of these names.
    pub fn nearest(&self, names: &[&str]) -> Option<RepoPath> {
        self.upwards().find(|folder| names.iter().any(|name| self.has(&folder.join(name))))
    }

    /// The tests that were frozen by their own name, rather than by a folder or a glob.
    pub fn named_tests(&self) -> impl Iterator<Item = &RepoPath> {
        let is_glob = |path: &RepoPath| path.as_bytes().contains(&b'*');
        self.tests.iter().filter(move |test| self.frozen.contains(test) && !is_glob(test))
    }
}

/// A path as one shell word, for a command that runs in `folder`. It cannot be taken for a flag.
pub fn argument(path: &RepoPath, folder: &RepoPath) -> String {
    let shared = path.names().zip(folder.names()).take_while(|(a, b)| a == b).count();
    let up = folder.names().skip(shared).map(|_| "..".into());
    let names: Vec<_> = up.chain(path.names().skip(shared).map(String::from_utf8_lossy)).collect();
    match names.join("/") {
        path if path.is_empty() || path.starts_with('-') => shell_word(&format!("./{path}")),
        path => shell_word(&path),
    }
}

/// Whether a file's name ends in a dot and one of these.
pub fn has_extension(path: &RepoPath, extensions: &[&str]) -> bool {
    path.as_path().extension().is_some_and(|found| extensions.iter().any(|known| found == *known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_one_word_from_the_proofs_folder() {
        for (path, folder, expected) in [
            ("a/tests/t.py", "a", "tests/t.py"),
            (".venv", "a/b", "../../.venv"),
            ("-x.py", "", "./-x.py"),
            ("a", "a", "./"),
            ("it's here.js", "", r"'it'\''s here.js'"),
        ] {
            let [path, folder] = [path, folder].map(|path| RepoPath::new(path).unwrap());
            assert_eq!(argument(&path, &folder), expected);
        }
    }
}
