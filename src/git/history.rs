//! Merge bases, changed paths and remote branches.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Id, Repo};
use crate::{Error, RepoPath, Result, files};

impl Repo {
    /// Returns the merge bases: none for unrelated histories, several after criss-cross merges.
    ///
    /// It is an error if a shallow clone could be hiding a better one.
    pub fn merge_bases(&self, one: Id, other: Id) -> Result<Vec<Id>> {
        let tips = [one.to_string(), other.to_string()];
        let found = self.git().args(["merge-base", "--all"]).args(&tips).optional()?;
        let bases = found.iter().flat_map(|ids| ids.lines()).map(str::parse);
        let bases: Vec<Id> = bases.collect::<Result<_>>()?;
        if !self.is_shallow() || bases == [one] || bases == [other] {
            return Ok(bases);
        }
        // A better ancestor can hide only behind a cut that lies above the ones found.
        let cuts = files::read(&self.common_dir.join("shallow"), files::MAX_RECORD_BYTES)?;
        let cuts: BTreeSet<&[u8]> = cuts.split(|&byte| byte == b'\n').collect();
        let walk =
            self.git().arg("rev-list").args(&tips).args(bases.iter().map(|id| format!("^{id}")));
        if walk.line()?.lines().any(|commit| cuts.contains(commit.as_bytes())) {
            let (one, other) = (one.short(), other.short());
            return Err(Error::new(format!(
                "this clone is too shallow to tell the merge base of {one} and {other}"
            ))
            .hint(
                "run `git fetch --unshallow`; in GitHub Actions, check out with `fetch-depth: 0`",
            ));
        }
        Ok(bases)
    }

    /// Lists every path that differs between two commits, with both sides of a rename.
    pub fn paths_between(&self, from: Id, to: Id) -> Result<Vec<RepoPath>> {
        let diff =
            ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"];
        self.git().args(diff).args([from.to_string(), to.to_string()]).paths()
    }

    /// Lists the paths at which the index differs from a commit.
    pub fn staged_since(&self, commit: Id) -> Result<Vec<RepoPath>> {
        let diff = ["diff-index", "--cached", "-z", "--name-only", "--no-renames"];
        self.git().args(diff).args([&commit.to_string(), "--"]).paths()
    }

    pub fn paths_in(&self, commit: Id) -> Result<Vec<RepoPath>> {
        self.git().args(["ls-tree", "-r", "-z", "--name-only", &commit.to_string()]).paths()
    }

    /// Lists the checkout's tracked files.
    pub fn tracked_paths(&self) -> Result<Vec<RepoPath>> {
        self.git().args(["ls-files", "-z", "--cached", "--deduplicate"]).paths()
    }

    /// Lists the checkout's files that are neither tracked nor ignored.
    pub fn untracked_paths(&self) -> Result<Vec<RepoPath>> {
        self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]).paths()
    }

    /// Reads a file in a commit, if it has one at `path`.
    pub fn small_file_at(
        &self,
        commit: Id,
        path: &RepoPath,
        limit: u64,
    ) -> Result<Option<Vec<u8>>> {
        let Some(blob) = self.object_at(commit, path)? else { return Ok(None) };
        let size = self.git().args(["cat-file", "-s", &blob.to_string()]).line()?;
        if !size.parse().is_ok_and(|size: u64| size <= limit) {
            return Err(Error::new(format!(
                "{path} is larger than the limit of {} KiB",
                limit >> 10
            )));
        }
        self.git().args(["cat-file", "blob", &blob.to_string()]).bytes().map(Some)
    }

    /// Like [`Repo::commit`], but refuses a name that a tag and a branch give to different commits.
    pub fn unambiguous_commit(&self, revision: &str) -> Result<Id> {
        let commit = self.commit(revision)?;
        let names = ["tags", "heads", "remotes"].map(|kind| format!("refs/{kind}/{revision}"));
        let refs = self.git().args(["for-each-ref", "--format=%(refname)"]).args(&names).line()?;
        for name in refs.lines().filter(|name| names.iter().any(|known| known == name)) {
            if self.find_commit(name)? != Some(commit) {
                return Err(Error::new(format!("`{revision}` names more than one commit"))
                    .hint(format!("write it in full, such as {name}")));
            }
        }
        Ok(commit)
    }

    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.git().arg("remote").line()?.lines().map(String::from).collect())
    }

    /// Lists the tips of all remote branches, as last fetched.
    pub fn remote_tips(&self) -> Result<Vec<Id>> {
        let tips = self.git().args(["rev-list", "--no-walk", "--remotes"]).line()?;
        tips.lines().map(str::parse).collect()
    }

    /// Whether a remote branch had this commit when it was last fetched or pushed.
    pub(crate) fn is_pushed(&self, commit: Id) -> Result<bool> {
        let ask = self.git().args(["for-each-ref", "--count=1", "--contains", &commit.to_string()]);
        Ok(!ask.arg("refs/remotes").line()?.is_empty())
    }

    /// Returns the name of a remote's default branch, and its tip as last fetched.
    pub fn default_branch(&self, remote: &str) -> Result<Option<(String, Id)>> {
        let head = format!("refs/remotes/{remote}/HEAD");
        // Only `git clone` records the default. Otherwise one of the two usual names must be alone.
        let names = match self.git().args(["symbolic-ref", "-q", &head]).optional()? {
            Some(name) => vec![name],
            None => ["main", "master"].map(|name| format!("refs/remotes/{remote}/{name}")).to_vec(),
        };
        let mut found = Vec::new();
        for name in names {
            let short = name.trim_start_matches("refs/remotes/").to_owned();
            found.extend(self.find_commit(&name)?.map(|tip| (short, tip)));
        }
        Ok(found.pop().filter(|_| found.is_empty()))
    }

    /// Writes a setting of this repository alone.
    pub fn set_config(&self, name: &str, value: impl AsRef<OsStr>) -> Result<()> {
        self.git().args(["config", "--local", "--replace-all", name]).arg(value).run()
    }

    /// Reads a setting that is a path, with `~` expanded.
    pub fn config_path(&self, name: &str) -> Result<Option<std::path::PathBuf>> {
        let ask = self.git().args(["config", "-z", "--type=path", "--get", name]);
        let (code, value) = ask.run_expecting(&[0, 1])?;
        Ok((code == 0)
            .then(|| OsStr::from_bytes(value.strip_suffix(b"\0").unwrap_or(&value)).into()))
    }
}
