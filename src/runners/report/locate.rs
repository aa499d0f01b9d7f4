//! Which file a test is in. Runners say so in many ways, and some not at all.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use crate::{RepoPath, Result};

/// Source files that a report names by a dotted path without the extension.
const MODULE_EXTENSIONS: &[&str] = &["py", "java", "kt", "scala", "groovy"];
/// Files of doctests, which a report names with the extension.
const TEXT_EXTENSIONS: &[&str] = &["rst", "txt", "md"];

/// Finds the project's files from the names that a report gives them.
pub struct Locator<'a> {
    root: &'a Path,
    list: &'a dyn Fn() -> Result<Vec<RepoPath>>,
    by_name: OnceCell<HashMap<Vec<u8>, Vec<RepoPath>>>,
    modules: RefCell<HashMap<(RepoPath, String), Option<Module>>>,
}

/// A dotted name, taken apart.
#[derive(Clone)]
pub(crate) struct Module {
    /// For Python, as pytest would write it: `tests/test_a.py::TestB`.
    pub id: String,
    pub file: Option<RepoPath>,
}

impl<'a> Locator<'a> {
    /// `list` gives the project's files, and is called only if a report needs them.
    pub fn new(root: &'a Path, list: &'a dyn Fn() -> Result<Vec<RepoPath>>) -> Self {
        Self { root, list, by_name: OnceCell::new(), modules: RefCell::default() }
    }

    pub fn root(&self) -> &Path {
        self.root
    }

    /// Takes out the room's own path, which differs from run to run.
    pub(crate) fn without_root(&self, text: &str) -> String {
        let root = self.root.to_string_lossy();
        text.replace(&format!("file://{root}/"), "")
            .replace(&format!("{root}/"), "")
            .replace(root.as_ref(), ".")
    }

    fn by_name(&self) -> Result<&HashMap<Vec<u8>, Vec<RepoPath>>> {
        if let Some(index) = self.by_name.get() {
            return Ok(index);
        }
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        (self.list)()?
            .into_iter()
            .for_each(|path| index.entry(path.name().to_vec()).or_default().push(path));
        Ok(self.by_name.get_or_init(|| index))
    }

    /// Every file of the project, in no order.
    pub(crate) fn files(&self) -> Result<impl Iterator<Item = &RepoPath>> {
        Ok(self.by_name()?.values().flatten())
    }

    /// The project's files whose path ends with `tail`.
    pub(crate) fn ending_with(&self, tail: &str) -> Result<Vec<RepoPath>> {
        let Ok(tail) = RepoPath::new(tail) else { return Ok(Vec::new()) };
        let named = self.by_name()?.get(tail.name()).into_iter().flatten();
        Ok(named.filter(|path| path.as_path().ends_with(tail.as_path())).cloned().collect())
    }

    /// The file at `base/tail`, or else all that end with `tail`.
    fn candidates(&self, base: &RepoPath, tail: &str) -> Result<Vec<RepoPath>> {
        match RepoPath::new(tail)
            .ok()
            .map(|tail| base.join(tail))
            .filter(|path| path.under(self.root).is_file())
        {
            Some(exact) => Ok(vec![exact]),
            None => self.ending_with(tail),
        }
    }

    /// The one file that a relative path can mean.
    pub(crate) fn file(&self, base: &RepoPath, tail: &str) -> Result<Option<RepoPath>> {
        Ok(only(self.candidates(base, tail)?))
    }

    /// Splits `tests.test_a.TestB` or `com.example.ATest$Inner` into a file and what is inside it.
    pub(crate) fn module(&self, base: &RepoPath, dotted: &str) -> Result<Option<Module>> {
        let key = (base.clone(), dotted.to_owned());
        if let Some(known) = self.modules.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found = self.find_module(base, dotted)?;
        self.modules.borrow_mut().insert(key, found.clone());
        Ok(found)
    }

    fn find_module(&self, base: &RepoPath, dotted: &str) -> Result<Option<Module>> {
        if dotted.contains('/') {
            return Ok(self
                .file(base, dotted)?
                .map(|file| Module { id: dotted.to_owned(), file: Some(file) }));
        }
        let parts: Vec<&str> = dotted.split(['.', '$']).take(64).collect();
        if dotted == "test" || parts.iter().any(|part| part.is_empty()) {
            return Ok(None);
        }
        for length in (1..=parts.len()).rev() {
            let stem = parts[..length].join("/");
            let spelled = (length > 1)
                .then(|| format!("{}.{}", parts[..length - 1].join("/"), parts[length - 1]));
            for tail in MODULE_EXTENSIONS
                .iter()
                .map(|extension| format!("{stem}.{extension}"))
                .chain(spelled.filter(|_| {
                    MODULE_EXTENSIONS
                        .iter()
                        .chain(TEXT_EXTENSIONS)
                        .any(|it| *it == parts[length - 1])
                }))
            {
                let found = self.candidates(base, &tail)?;
                if !found.is_empty() {
                    let id = if tail.ends_with(".py") {
                        [&[tail.as_str()], &parts[length..]].concat().join("::")
                    } else {
                        dotted.to_owned()
                    };
                    return Ok(Some(Module { id, file: only(found) }));
                }
            }
        }
        Ok(None)
    }
}

/// The one path of a list that has just one.
pub fn only(mut found: Vec<RepoPath>) -> Option<RepoPath> {
    found.pop().filter(|_| found.is_empty())
}
