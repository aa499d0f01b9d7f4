//! Reading, comparing and editing trees. A submodule reads as the folder that it checks out to.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, Id, LARGE_BLOB, Mode, Objects};
use crate::error::Context;
use crate::path::MAX_DEPTH;
use crate::{Error, RepoPath, Result};

/// The most files and folders in one tree. A few crafted objects can describe billions.
pub const MAX_ENTRIES: usize = 2_000_000;

/// One file or link that differs between two trees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delta {
    pub path: RepoPath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// What to put at each path; `None` removes it.
pub type Edits = BTreeMap<RepoPath, Option<Entry>>;

/// Takes a path, and what each side has there.
type Visit<'a> = dyn FnMut(&RepoPath, Option<Entry>, Option<Entry>) + 'a;

type Children = BTreeMap<Vec<u8>, Entry>;

impl Entry {
    pub fn is_folder(&self) -> bool {
        matches!(self.mode, Mode::Tree | Mode::Submodule)
    }

    pub(super) fn of(entry: &git2::TreeEntry<'_>) -> Self {
        Self { mode: Mode::from_raw(entry.filemode_raw()), id: Id(entry.id()) }
    }

    pub(super) fn tree(id: Id) -> Self {
        Self { mode: Mode::Tree, id }
    }
}

impl Objects {
    /// Returns the entry of `tree` at `path`.
    pub fn entry(&self, tree: Id, path: &RepoPath) -> Result<Option<Entry>> {
        let mut found = Entry::tree(tree);
        for name in path.names() {
            if !found.is_folder() {
                return Ok(None);
            }
            match self.read_tree(found.id)?.get_name_bytes(name) {
                Some(child) => found = Entry::of(&child),
                None => return Ok(None),
            }
        }
        Ok(Some(found))
    }

    /// Reads a small file in `tree`, if it is there.
    pub fn file(&self, tree: Id, path: &RepoPath, limit: u64) -> Result<Option<Vec<u8>>> {
        let Some(entry) = self.entry(tree, path)?.filter(|entry| entry.mode.is_file()) else {
            return Ok(None);
        };
        let too_large =
            || Error::new(format!("{path} is larger than the limit of {} KiB", limit >> 10));
        self.blob(entry.id, limit)?.ok_or_else(too_large).map(Some)
    }

    /// Lists every file and link at or below `path`.
    pub fn files(&self, tree: Id, path: &RepoPath) -> Result<Vec<(RepoPath, Entry)>> {
        let mut found = Vec::new();
        self.compare(path, None, self.entry(tree, path)?, &mut 0, &mut |path, _, new| {
            found.extend(new.filter(|entry| !entry.is_folder()).map(|entry| (path.clone(), entry)));
        })?;
        Ok(found)
    }

    /// Lists the files and links that differ, in path order.
    pub fn diff(&self, old: Id, new: Id) -> Result<Vec<Delta>> {
        let mut deltas = Vec::new();
        let leaf = |entry: Option<Entry>| entry.filter(|entry| !entry.is_folder());
        let (old, new) = (Some(Entry::tree(old)), Some(Entry::tree(new)));
        self.compare(&RepoPath::root(), old, new, &mut 0, &mut |path, old, new| {
            if leaf(old) != leaf(new) {
                deltas.push(Delta { path: path.clone(), old: leaf(old), new: leaf(new) });
            }
        })?;
        deltas.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(deltas)
    }

    /// Lists each submodule in `tree`, nested ones included, with its commit. Outer ones come
    /// first.
    pub fn submodules(&self, tree: Id) -> Result<Vec<(RepoPath, Id)>> {
        let mut found = Vec::new();
        self.compare(
            &RepoPath::root(),
            None,
            Some(Entry::tree(tree)),
            &mut 0,
            &mut |path, _, new| {
                found.extend(
                    new.filter(|entry| entry.mode == Mode::Submodule)
                        .map(|entry| (path.clone(), entry.id)),
                );
            },
        )?;
        Ok(found)
    }

    /// Visits every path, folders included, at which the two sides differ.
    pub(super) fn compare(
        &self,
        path: &RepoPath,
        old: Option<Entry>,
        new: Option<Entry>,
        seen: &mut usize,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        *seen += 1;
        if *seen > MAX_ENTRIES {
            return Err(Error::new(format!(
                "the tree has more than the limit of {MAX_ENTRIES} entries"
            )));
        }
        visit(path, old, new);
        let (old, new) = (self.children(path, old)?, self.children(path, new)?);
        let names: BTreeSet<_> =
            old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
        names.into_iter().try_for_each(|name| {
            self.compare(
                &path.join(name),
                old.get(name).copied(),
                new.get(name).copied(),
                seen,
                visit,
            )
        })
    }

    /// Lists a folder's entries, refusing any name that could lead a checkout out of its folder.
    fn children(&self, path: &RepoPath, folder: Option<Entry>) -> Result<Children> {
        let mut children = Children::new();
        let Some(folder) = folder.filter(Entry::is_folder) else { return Ok(children) };
        if path.names().count() > MAX_DEPTH {
            return Err(Error::new(format!(
                "the tree is deeper than the limit of {MAX_DEPTH} folders"
            )));
        }
        for child in &self.read_tree(folder.id)? {
            let name = child.name_bytes();
            let unsafe_name = matches!(name, b"" | b"." | b"..")
                || name.contains(&b'/')
                || name.eq_ignore_ascii_case(b".git");
            if unsafe_name || children.insert(name.to_vec(), Entry::of(&child)).is_some() {
                let name = String::from_utf8_lossy(name);
                return Err(Error::new(format!(
                    "the tree {} holds `{name}`, which git would not check out",
                    folder.id
                )));
            }
        }
        Ok(children)
    }

    /// Stores `tree` with `edits` made, and returns the new tree. A submodule that is edited
    /// becomes a plain folder.
    pub fn edit(&self, tree: Id, edits: &Edits) -> Result<Id> {
        let edits: Vec<_> = edits.iter().map(|(path, entry)| (path.as_bytes(), *entry)).collect();
        Ok(self.edit_folder(Some(tree), &edits)?.0)
    }

    /// Edits one folder. Returns the new tree, and whether it is empty.
    fn edit_folder(
        &self,
        folder: Option<Id>,
        edits: &[(&[u8], Option<Entry>)],
    ) -> Result<(Id, bool)> {
        const FAILED: &str = "cannot store a tree";
        let before = folder.map(|id| self.read_tree(id)).transpose()?;
        let mut builder = self.repo.treebuilder(before.as_ref()).context(FAILED)?;
        let mut here = BTreeMap::new();
        let mut below: BTreeMap<&[u8], Vec<_>> = BTreeMap::new();
        for &(path, entry) in edits {
            match memchr::memchr(b'/', path) {
                Some(slash) => {
                    below.entry(&path[..slash]).or_default().push((&path[slash + 1..], entry))
                }
                None => _ = here.insert(path, entry),
            }
        }
        for (name, edits) in below {
            let existing = before
                .as_ref()
                .and_then(|tree| tree.get_name_bytes(name))
                .map(|child| Entry::of(&child));
            let existing = here.get(name).copied().unwrap_or(existing);
            if here.contains_key(name) && existing.is_some_and(|entry| !entry.is_folder()) {
                continue; // A file has taken the folder's place.
            }
            let (id, empty) =
                self.edit_folder(existing.filter(Entry::is_folder).map(|entry| entry.id), &edits)?;
            here.insert(name, (!empty).then_some(Entry::tree(id)));
        }
        for (name, entry) in here {
            match entry {
                Some(entry) => {
                    _ = builder.insert(name, entry.id.0, entry.mode as i32).context(FAILED)?
                }
                None if builder.get(name).context(FAILED)?.is_some() => {
                    builder.remove(name).context(FAILED)?
                }
                None => {}
            }
        }
        Ok((Id(builder.write().context(FAILED)?), builder.is_empty()))
    }

    /// Counts the lines added and deleted between two texts.
    pub fn count_lines(old: &[u8], new: &[u8]) -> Result<(u64, u64)> {
        let mut options = git2::DiffOptions::new();
        options.context_lines(0).force_text(true);
        let patch = git2::Patch::from_buffers(old, None, new, None, Some(&mut options));
        let (_, added, deleted) =
            patch.and_then(|patch| patch.line_stats()).context("cannot compare two files")?;
        Ok((added as u64, deleted as u64))
    }

    /// Applies the change from `base` to `theirs` onto `ours`, unless it is not text. A conflict
    /// gives `None` too, or else the lines of `theirs` if it `wins`.
    pub(crate) fn merge_file(
        &self,
        base: Entry,
        ours: Entry,
        theirs: Entry,
        wins: bool,
    ) -> Result<Option<Entry>> {
        let read = |entry: Entry| match entry.mode.is_file() {
            true => self.blob(entry.id, LARGE_BLOB),
            false => Ok(None),
        };
        let [Some(old), Some(one), Some(other)] = [read(base)?, read(ours)?, read(theirs)?] else {
            return Ok(None);
        };
        let [old, one, other] = [&old, &one, &other].map(|content| {
            let mut input = git2::MergeFileInput::new();
            input.content(content);
            input
        });
        let mut options = git2::MergeFileOptions::new();
        options.favor(if wins { git2::FileFavor::Theirs } else { git2::FileFavor::Normal });
        let merged = git2::merge_file(&old, &one, &other, Some(&mut options))
            .context("cannot merge two files")?;
        if !merged.is_automergeable() {
            return Ok(None);
        }
        let mode = if theirs.mode == base.mode { ours.mode } else { theirs.mode };
        Ok(Some(Entry { mode, id: self.write_blob(merged.content())? }))
    }

    /// Writes the change from one tree to another, as a patch that `git apply` takes.
    pub fn write_patch(&self, old: Id, new: Id, to: std::fs::File) -> Result<()> {
        let diff = self.git().set("core.quotePath=false").args([
            "diff-tree",
            "-p",
            "--binary",
            "--no-renames",
        ]);
        diff.args([old.to_string(), new.to_string()]).stdout(to).run()
    }
}
