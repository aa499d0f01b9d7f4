//! Writes the files of a tree to disk.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::{Edits, Entry, Filters, Git, Id, LARGE_BLOB, Mode, Objects};
use crate::error::Context;
use crate::{RepoPath, Result, files};

/// Past this many files, starting git's parallel checkout is quicker than writing them here.
const MAX_DIRECT_FILES: usize = 500;

impl Objects {
    /// Fills the empty folder `dest` with `tree`, submodules included, and writes a git index for it.
    pub fn check_out(&self, tree: Id, dest: &Path, index: &Path, filters: &Filters) -> Result<()> {
        files::make_dir(dest)?;
        files::remove(index)?;
        files::remove(&index.with_extension("lock"))?;
        let read = self.checkout_git(dest, index).args(["read-tree", "--reset", "-u"]);
        filters.run(read.arg(tree.to_string()))?;
        if !filters.recorded.is_empty() {
            self.write_recorded(&self.files(tree, &RepoPath::root())?, dest, filters)?;
        }
        if self.entry(tree, &RepoPath::root().join(".gitmodules"))?.is_none() {
            return Ok(());
        }
        let mut done: Vec<RepoPath> = Vec::new();
        for (path, _) in self.submodules(tree)? {
            if !done.iter().any(|outer| path.is_within(outer)) {
                self.check_out_files(tree, &self.files(tree, &path)?, dest, filters)?;
                done.push(path);
            }
        }
        Ok(())
    }

    /// Writes some of the files of `tree` under `dest`, where nothing may yet have their names.
    pub fn check_out_files(
        &self,
        tree: Id,
        wanted: &[(RepoPath, Entry)],
        dest: &Path,
        filters: &Filters,
    ) -> Result<()> {
        let attributes = self.attributes(tree, wanted.iter().map(|file| &file.0))?;
        let verbatim = wanted.len() <= MAX_DIRECT_FILES
            && !attributes.contain_any(&["filter", "ident", "crlf", "encoding"]);
        let mut for_git = Vec::new();
        for file @ (path, entry) in wanted {
            match if verbatim { self.blob(entry.id, LARGE_BLOB)? } else { None } {
                Some(content) => write_file(dest, path, entry.mode, &content)?,
                None => for_git.push(file),
            }
        }
        if for_git.is_empty() {
            return Ok(());
        }
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let listed = attributes.files.iter().chain(for_git.iter().copied());
        self.update_index(
            &index,
            &listed.map(|(path, entry)| (path.clone(), Some(*entry))).collect(),
        )?;
        files::make_dir(dest)?;
        let write = self.checkout_git(dest, &index).args(["checkout-index", "-f", "-z", "--stdin"]);
        filters.run(write.stdin_paths(for_git.iter().map(|file| &file.0)))?;
        self.write_recorded(wanted, dest, filters)
    }

    fn checkout_git(&self, dest: &Path, index: &Path) -> Git {
        self.git().work_tree(dest).index(index).set("checkout.workers=0").set("core.fsync=none")
    }

    /// Sets or removes entries of an index file, creating it if need be.
    pub(super) fn update_index(&self, index: &Path, edits: &Edits) -> Result<()> {
        let mut lines = Vec::new();
        let none = "0".repeat(if self.repo.object_format().str() == "sha1" { 40 } else { 64 });
        for (path, entry) in edits {
            let head = entry.map_or(format!("0 {none}\t"), |entry| {
                format!("{:o} {}\t", entry.mode as i32, entry.id)
            });
            lines.extend([head.as_bytes(), path.as_bytes(), b"\0"].concat());
        }
        let update = self.git().index(index).set("core.fsync=none");
        update.args(["update-index", "--add", "--replace", "-z", "--index-info"]).stdin(lines).run()
    }
}

/// Creates the folders above `path`, replacing any file or link that has one of their names.
pub(super) fn create_parents(dest: &Path, path: &RepoPath) -> Result<()> {
    files::make_dir(dest)?;
    for folder in path.ancestors().skip(1).map(|folder| folder.under(dest)) {
        // Never through a link: it could lead anywhere.
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            files::remove(&folder)?;
            files::make_dir(&folder)?;
        }
    }
    Ok(())
}

fn write_file(dest: &Path, path: &RepoPath, mode: Mode, content: &[u8]) -> Result<()> {
    create_parents(dest, path)?;
    let file = path.under(dest);
    if mode == Mode::Link {
        return files::link(Path::new(std::ffi::OsStr::from_bytes(content)), &file);
    }
    create_file(&file, mode)?.write_all(content).cannot("write", &file)
}

pub(super) fn create_file(file: &Path, mode: Mode) -> Result<std::fs::File> {
    let bits = if mode == Mode::Executable { 0o777 } else { 0o666 };
    OpenOptions::new().write(true).create_new(true).mode(bits).open(file).cannot("write", file)
}
