//! Registering a workspace with the user's repository, so that git works in it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Git, Id, Repo};
use crate::error::Context;
use crate::{Result, files};

impl Repo {
    /// Makes the empty or absent `dir` a detached worktree at `commit`, with no files and no index.
    ///
    /// Returns the worktree's own git folder.
    pub fn add_worktree(&self, dir: &Path, commit: Id) -> Result<PathBuf> {
        let add = self.git().set("core.hooksPath=/dev/null").set("core.sparseCheckout=false");
        add.args(["worktree", "add", "-q", "-f", "--detach", "--no-checkout"])
            .arg(dir)
            .arg(commit.to_string())
            .run()?;
        Git::user(dir).args(["rev-parse", "--absolute-git-dir"]).path()
    }

    /// Drops the registration of the worktree at `dir`, and no other, without running git there.
    pub fn forget_worktree(&self, dir: &Path) -> Result<()> {
        self.worktree_folders(dir)?.iter().try_for_each(|folder| files::remove(folder))
    }

    /// The git folder that the worktree at `dir` says is its own.
    pub(crate) fn linked_git_folder(dir: &Path) -> Option<PathBuf> {
        let link = files::read(&dir.join(".git"), 8192).ok()?;
        let target = link.strip_prefix(b"gitdir: ")?.trim_ascii_end();
        Some(files::resolve(&dir.join(std::ffi::OsStr::from_bytes(target))))
    }

    /// Makes `git_dir` the git folder of the worktree at `dir`, unless that has a repository of its own.
    pub(crate) fn relink_worktree(dir: &Path, git_dir: &Path) -> Result<()> {
        let (file, link) = (dir.join(".git"), [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"]);
        if file.is_dir() { Ok(()) } else { files::replace(&file, link.concat()) }
    }

    /// The git folders of the worktrees that are registered at `dir`.
    pub(crate) fn worktree_folders(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let here = self.registrations()?.into_iter().filter(|(_, root)| root == dir);
        Ok(here.map(|(admin, _)| files::resolve(&admin)).collect())
    }

    /// Lists the roots of all its checkouts, the main one first.
    pub fn worktrees(&self) -> Result<Vec<PathBuf>> {
        let common = &*self.common_dir;
        let main = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common);
        let linked = self.registrations()?.into_iter().map(|(_, root)| root);
        Ok(std::iter::once(main.to_owned()).chain(linked).collect())
    }

    /// Each linked worktree's git folder and root. `git worktree list` dies on one that another
    /// process is adding or removing.
    fn registrations(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut found = Vec::new();
        for admin in files::list(&self.common_dir.join("worktrees"))? {
            let pointer = admin.join("gitdir");
            let target = files::if_present(std::fs::read(&pointer)).cannot("read", &pointer)?;
            let target =
                target.map(|it| admin.join(std::ffi::OsStr::from_bytes(it.trim_ascii_end())));
            found.extend(target.and_then(|it| Some((admin, files::resolve(it.parent()?)))));
        }
        Ok(found)
    }
}
