//! Records the output of smudge filters, for a host that lacks those filters.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::checkout::create_file;
use super::{Entry, Filters, Id, LARGE_BLOB, Objects};
use crate::error::Context;
use crate::{Digest, Error, RepoPath, Result, files};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Smudged {
    pub path: RepoPath,
    /// The blob in the tree.
    pub stored: Id,
    /// The blob of what a room holds in its place.
    pub content: Id,
}

/// Files by path and blob, with the name of the filter that each asks for.
type Filtered = BTreeMap<(RepoPath, Id), (Entry, String)>;

impl Objects {
    /// Runs the filters over the files of both trees, and stores what comes out.
    pub fn smudge(&self, sealed: Id, candidate: Id, filters: &Filters) -> Result<Vec<Smudged>> {
        let (mut all, names) = (Vec::new(), filters.names().collect::<BTreeSet<_>>());
        if names.is_empty() {
            return Ok(all);
        }
        for (tree, mut found) in self.filtered(sealed, candidate)? {
            found.retain(|_, (_, name)| names.contains(name));
            let wanted: Vec<_> = found.into_iter().map(|(key, file)| (key.0, file.0)).collect();
            let scratch = self.scratch()?;
            self.check_out_files(tree, &wanted, scratch.path(), filters)?;
            for (path, entry) in wanted {
                let content = self.store_file(&path.under(scratch.path()))?;
                all.push(Smudged { path, stored: entry.id, content });
            }
        }
        Ok(all)
    }

    fn store_file(&self, file: &Path) -> Result<Id> {
        match file.metadata().cannot("read", file)?.len() {
            ..=LARGE_BLOB => self.write_blob(&files::read(file, LARGE_BLOB)?),
            _ => self.git().args(["hash-object", "-w", "--no-filters", "--"]).arg(file).id(),
        }
    }

    /// Makes filters that write recorded output. Also returns the paths where it cannot be checked.
    ///
    /// Content may stand in only for a filtered file, or it could replace any source unseen.
    pub fn recorded_filters(
        &self,
        sealed: Id,
        candidate: Id,
        smudged: &[Smudged],
    ) -> Result<(Filters, BTreeSet<RepoPath>)> {
        let (mut recorded, mut unchecked) = (BTreeMap::new(), BTreeSet::new());
        if smudged.is_empty() {
            return Ok((Filters::default(), unchecked));
        }
        let filtered: Filtered =
            self.filtered(sealed, candidate)?.into_iter().flat_map(|side| side.1).collect();
        for Smudged { path, stored, content } in smudged {
            let key = (path.clone(), *stored);
            let Some((_, name)) = filtered.get(&key) else {
                return Err(Error::new(format!(
                    "it has other content for {path}, which no filter applies to"
                )));
            };
            let sound = match self.lfs_digest(*stored)? {
                // Where smudging is turned off, a file stays its pointer.
                Some(_) if name == "lfs" && content == stored => {
                    unchecked.insert(path.clone());
                    true
                }
                Some(digest) if name == "lfs" => self.digest_of(*content)? == digest,
                None if name == "lfs" => content == stored,
                _ => {
                    unchecked.extend((content != stored).then(|| path.clone()));
                    true
                }
            };
            if !sound {
                return Err(Error::new(format!(
                    "its content for {path} does not match the LFS pointer"
                )));
            }
            recorded.insert(key, *content);
        }
        Ok((Filters::recorded(recorded), unchecked))
    }

    /// Returns the first file that asks for one of the filters `names`, and that `filters` has no
    /// content for.
    pub fn unrecorded(
        &self,
        (sealed, candidate): (Id, Id),
        names: &BTreeSet<String>,
        filters: &Filters,
    ) -> Result<Option<RepoPath>> {
        if names.is_empty() {
            return Ok(None);
        }
        let mut all = self.filtered(sealed, candidate)?.into_iter().flat_map(|side| side.1);
        let lacking = all
            .find(|(key, (_, name))| names.contains(name) && !filters.recorded.contains_key(key));
        Ok(lacking.map(|(key, _)| key.0))
    }

    /// Lists the filtered files that a room is given: the sealed tree's, then those that the
    /// candidate changed.
    fn filtered(&self, sealed: Id, candidate: Id) -> Result<[(Id, Filtered); 2]> {
        let first = self.with_filter(sealed, self.files(sealed, &RepoPath::root())?)?;
        let deltas = self.diff(sealed, candidate)?.into_iter();
        let changed = deltas.filter_map(|delta| Some((delta.path, delta.new?))).collect();
        let mut second = self.with_filter(candidate, changed)?;
        second.retain(|key, _| !first.contains_key(key));
        Ok([(sealed, first), (candidate, second)])
    }

    fn with_filter(&self, tree: Id, mut files: Vec<(RepoPath, Entry)>) -> Result<Filtered> {
        files.retain(|file| file.1.mode.is_file());
        let attributes = self.attributes(tree, files.iter().map(|file| &file.0))?;
        if !attributes.contain_any(&["filter"]) {
            return Ok(Filtered::new());
        }
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let listed = attributes.files.into_iter().map(|(path, entry)| (path, Some(entry)));
        self.update_index(&index, &listed.collect())?;
        let ask = self.git().work_tree(scratch.path()).index(&index);
        let ask = ask.args(["check-attr", "--cached", "-z", "--stdin", "filter"]);
        let answer = ask.stdin_paths(files.iter().map(|file| &file.0)).bytes()?;
        // Each path is answered in turn, as PATH, `filter`, VALUE.
        let names = answer.split(|&byte| byte == 0).skip(2).step_by(3).map(String::from_utf8_lossy);
        let named = files.into_iter().zip(names);
        Ok(named
            .filter(|(_, name)| !matches!(&**name, "unspecified" | "unset" | "set"))
            .map(|((path, entry), name)| ((path, entry.id), (entry, name.into_owned())))
            .collect())
    }

    /// Reads the digest that an LFS pointer gives for its file.
    fn lfs_digest(&self, blob: Id) -> Result<Option<Digest>> {
        let pointer = self.blob(blob, 1024)?.filter(|bytes| bytes.starts_with(b"version https://"));
        let Some(pointer) = pointer else { return Ok(None) };
        let pointer = String::from_utf8_lossy(&pointer);
        pointer
            .lines()
            .find_map(|line| line.strip_prefix("oid sha256:"))
            .map(str::parse)
            .transpose()
    }

    fn digest_of(&self, blob: Id) -> Result<Digest> {
        let scratch = self.scratch()?;
        let file = scratch.path().join("content");
        self.copy_blob(blob, std::fs::File::create(&file).cannot("write", &file)?)?;
        Digest::of_file(&file)
    }

    fn copy_blob(&self, blob: Id, mut to: std::fs::File) -> Result<()> {
        match self.blob(blob, LARGE_BLOB)? {
            Some(content) => to.write_all(&content).context("cannot write a filtered file"),
            None => self.git().args(["cat-file", "blob", &blob.to_string()]).stdout(to).run(),
        }
    }

    /// Puts recorded content in the place of those of `written` that have any.
    pub(super) fn write_recorded(
        &self,
        written: &[(RepoPath, Entry)],
        dest: &Path,
        filters: &Filters,
    ) -> Result<()> {
        for (path, entry) in written.iter().filter(|file| file.1.mode.is_file()) {
            if let Some(content) = filters.recorded.get(&(path.clone(), entry.id)) {
                super::checkout::create_parents(dest, path)?;
                files::remove(&path.under(dest))?;
                self.copy_blob(*content, create_file(&path.under(dest), entry.mode)?)?;
            }
        }
        Ok(())
    }
}
