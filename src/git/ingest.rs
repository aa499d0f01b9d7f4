//! Stores files as blobs, converted as git would convert them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::command::require;
use super::transfer::parse_listing;
use super::{Edits, Entry, Filters, GitRequirement, Id, LARGE_BLOB, Mode, Objects};
use crate::error::Context;
use crate::{Error, RepoPath, Result, files};

/// A folder of files, and what decides how they are stored.
pub struct Ingest<'a> {
    pub objects: &'a Objects,
    pub root: &'a Path,
    /// The tree that the folder began as. Its attributes apply.
    pub base: Id,
    pub filters: &'a Filters,
    /// Whether the user's git writes CRLF on its own, so that CRLF on disk is no change.
    pub autocrlf: bool,
    /// Whether to store the blobs, or only name them.
    pub store: bool,
}

impl Ingest<'_> {
    /// Returns the tree entry for each of these files and links.
    pub fn entries(&self, paths: &[RepoPath]) -> Result<Edits> {
        let attributes = self.objects.attributes(self.base, paths)?;
        let new_attributes = paths.iter().any(|path| path.name() == b".gitattributes");
        let filtered = new_attributes || attributes.contain_any(&["filter", "ident", "encoding"]);
        let line_ends_matter = self.autocrlf || !attributes.files.is_empty();
        let mut entries = Edits::new();
        let mut for_git = Vec::new();
        for path in paths {
            let Some((mode, content)) = self.read(path)? else {
                for_git.push(path);
                continue;
            };
            let entry = Entry { mode, id: self.objects.hash_blob(&content)? };
            if self.objects.entry(self.base, path)?.is_none_or(|sealed| sealed.id != entry.id) {
                if mode.is_file() && (filtered || (line_ends_matter && content.contains(&b'\r'))) {
                    for_git.push(path);
                    continue;
                }
                if self.store {
                    self.objects.write_blob(&content)?;
                }
            }
            entries.insert(path.clone(), Some(entry));
        }
        if !for_git.is_empty() {
            entries.extend(self.through_git(&for_git, attributes.files, new_attributes)?);
        }
        Ok(entries)
    }

    /// Reads a file or a link. Returns `None` for a file that is too large to hold in memory.
    fn read(&self, path: &RepoPath) -> Result<Option<(Mode, Vec<u8>)>> {
        let file = path.under(self.root);
        let found = file.symlink_metadata().cannot("read", &file)?;
        if found.is_symlink() {
            return Ok(Some((
                Mode::Link,
                fs::read_link(&file).cannot("read", &file)?.as_os_str().as_bytes().to_vec(),
            )));
        }
        if found.len() > LARGE_BLOB {
            return Ok(None);
        }
        let mode =
            if found.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
        let content =
            files::open_unlinked(&file).and_then(|file| files::read_up_to(file, LARGE_BLOB));
        Ok(Some((mode, content.cannot("read", &file)?)))
    }

    fn through_git(
        &self,
        paths: &[&RepoPath],
        attributes: Vec<(RepoPath, Entry)>,
        new_attributes: bool,
    ) -> Result<Edits> {
        let scratch = self.objects.scratch()?;
        let index = scratch.path().join("index");
        // Git leaves CRLF alone where the indexed version had it, so it must see those versions.
        let mut before: Edits =
            attributes.into_iter().map(|(path, entry)| (path, Some(entry))).collect();
        for &path in paths {
            before.insert(
                path.clone(),
                self.objects.entry(self.base, path)?.filter(|entry| !entry.is_folder()),
            );
        }
        self.objects.update_index(&index, &before)?;
        let mut add = self.objects.git().work_tree(self.root).index(&index);
        // Git deflates a large file even when it only names it, and that is most of the cost.
        add = add
            .set(format!("core.autocrlf={}", self.autocrlf))
            .set("core.safecrlf=false")
            .set("pack.compression=0");
        if !new_attributes {
            require(GitRequirement::ATTR_SOURCE)?;
            add = add.env("GIT_ATTR_SOURCE", self.base.to_string());
        }
        let add = add
            .args(["update-index", "--add", "--replace"])
            .args((!self.store).then_some("--info-only"));
        self.filters.run(add.args(["-z", "--stdin"]).stdin_paths(paths.iter().copied()))?;
        let listed =
            self.objects.git().index(&index).args(["ls-files", "--stage", "-z"]).records()?;
        let mut stored: BTreeMap<RepoPath, Entry> =
            listed.iter().map(|record| parse_listing(record)).collect::<Result<_>>()?;
        // Git skips a name that it reserves, and still exits 0.
        let entry = |&path: &&RepoPath| match stored.remove(path) {
            Some(entry) => Ok((path.clone(), Some(entry))),
            None => Err(Error::new(format!("git would not store {path}")).hint("rename it")),
        };
        paths.iter().map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_git_skips_is_an_error_and_not_an_absent_file() {
        let dir = tempfile::tempdir().unwrap();
        let (root, filters) = (&dir.path().join("tree"), &Filters::default());
        let objects = &Objects::create(&dir.path().join("git"), "sha1").unwrap();
        let base = objects.git().arg("mktree").id().unwrap();
        let ingest = |name: &str| {
            files::write(&root.join(name), "a\r\n").unwrap();
            let ingest = Ingest { objects, root, base, filters, autocrlf: true, store: true };
            Ok::<_, Error>(ingest.entries(&[RepoPath::new(name)?])?.pop_first().unwrap().1)
        };
        assert_eq!(ingest("git/a").unwrap().unwrap().id, objects.hash_blob(b"a\n").unwrap());
        assert_eq!(ingest(".GIT/a").unwrap_err().message, "git would not store .GIT/a");
    }
}
