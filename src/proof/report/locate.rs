//! Which file a test is in. Runners say so in many ways, and some not at all.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use aho_corasick::AhoCorasick;

use crate::envelope::Results;
use crate::error::Context;
use crate::text::MAX_TYPED_BYTES;
use crate::{RepoPath, Result, files};

const MODULE_EXTENSIONS: &[&str] = &["py", "java", "kt", "scala", "groovy", "rst", "txt", "md"];
const SCRIPT_EXTENSIONS: &[&str] = &["js", "mjs", "cjs", "ts", "mts", "cts"];

pub struct Locator<'a> {
    root: &'a Path,
    list: &'a dyn Fn() -> Result<Vec<RepoPath>>,
    by_name: OnceCell<HashMap<Vec<u8>, Vec<RepoPath>>>,
    modules: RefCell<HashMap<(RepoPath, String), Option<Module>>>,
}

/// A dotted name, taken apart.
#[derive(Clone)]
pub(super) struct Module {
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
    pub(super) fn without_root(&self, text: &str) -> String {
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

    /// The project's files whose path ends with `tail`.
    pub(super) fn ending_with(&self, tail: &str) -> Result<Vec<RepoPath>> {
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
    pub(super) fn file(&self, base: &RepoPath, tail: &str) -> Result<Option<RepoPath>> {
        Ok(only(self.candidates(base, tail)?))
    }

    /// The JavaScript file that a test's name spells, if it does.
    pub(super) fn script(&self, name: &str) -> Result<Option<RepoPath>> {
        let is_script = name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension));
        if is_script { self.file(&RepoPath::root(), name) } else { Ok(None) }
    }

    /// Splits `tests.test_a.TestB` or `com.example.ATest$Inner` into a file and what is inside it.
    pub(super) fn module(&self, base: &RepoPath, dotted: &str) -> Result<Option<Module>> {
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
            for tail in MODULE_EXTENSIONS[..5]
                .iter()
                .map(|extension| format!("{stem}.{extension}"))
                .chain(spelled.filter(|_| MODULE_EXTENSIONS.contains(&parts[length - 1])))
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

    /// For tests whose file is still unknown: the one test file, if any, that spells their name.
    pub(super) fn search_by_name(&self, results: &mut Results) -> Result<()> {
        let own_name = |id: &str| id.rsplit("::").next().unwrap_or(id).to_owned();
        let unplaced = results.tests.iter().filter(|(_, test)| test.file.is_none());
        let names: BTreeSet<String> = unplaced
            .map(|(id, _)| searched_as(id, &own_name(id)))
            .filter(|name| !name.is_empty())
            .collect();
        if names.is_empty() {
            return Ok(());
        }
        let names: Vec<String> = names.into_iter().collect();
        let finder = AhoCorasick::new(&names).context("cannot search for the tests")?;
        let mut holders: BTreeMap<&str, BTreeSet<&RepoPath>> = BTreeMap::new();
        for path in self.by_name()?.values().flatten().filter(|path| holds_tests(path)) {
            let Ok(content) = files::read(&path.under(self.root), MAX_TYPED_BYTES) else {
                continue;
            };
            let quote = |at: Option<&u8>| at.is_some_and(|byte| b"\"'`".contains(byte));
            for hit in finder.find_overlapping_iter(&content) {
                let name = &names[hit.pattern().as_usize()];
                if name.starts_with("func ")
                    || (quote(content[..hit.start()].last()) && quote(content.get(hit.end())))
                {
                    holders.entry(name).or_default().insert(path);
                }
            }
        }
        for (id, test) in results.tests.iter_mut().filter(|(_, test)| test.file.is_none()) {
            let holders =
                holders.get(searched_as(id, &own_name(id)).as_str()).into_iter().flatten();
            test.file = only(holders.map(|&path| path.clone()).collect());
        }
        Ok(())
    }
}

/// A Go test is a function, and its subtests follow a slash. Other names stand in quotes.
fn searched_as(id: &str, name: &str) -> String {
    let is_go = id.contains("::")
        && !name.contains(' ')
        && ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start));
    if is_go {
        format!("func {}(", name.split('/').next().unwrap_or(name))
    } else {
        name.to_owned()
    }
}

fn holds_tests(path: &RepoPath) -> bool {
    let path = String::from_utf8_lossy(path.as_bytes()).to_lowercase();
    let is_code = path.rsplit_once('.').is_some_and(|(_, extension)| {
        SCRIPT_EXTENSIONS.contains(&extension)
            || ["go", "jsx", "tsx", "rb", "bats"].contains(&extension)
    });
    is_code && (path.contains("test") || path.contains("spec"))
}

pub(super) fn only(mut found: Vec<RepoPath>) -> Option<RepoPath> {
    found.pop().filter(|_| found.is_empty())
}
