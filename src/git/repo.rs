//! Questions about the user's repository. Nothing here changes it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::command::require;
use super::failure::Cause;
use super::{Git, GitRequirement, Id};
use crate::error::Context;
use crate::{Error, RepoPath, Result, files, text};

/// One checkout of a repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub root: PathBuf,
    /// The git folder that all its worktrees share.
    pub common_dir: PathBuf,
}

impl Repo {
    /// Finds the checkout that holds `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        let ask = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"];
        let answer = Git::user(dir).args(ask).env("LC_ALL", "C").diagnosed();
        let answer = answer.map_err(|failure| match failure.cause {
            Some(Cause::NotACheckout) => {
                Error::new(format!("{} is not in a git checkout", dir.display()))
                    .hint("change to your project, name it with -C DIR, or run `git init`")
            }
            _ => failure.error,
        })?;
        let path = |line| files::resolve(Path::new(OsStr::from_bytes(line)));
        match answer.split(|&byte| byte == b'\n').collect::<Vec<_>>()[..] {
            [root, common_dir, b""] => Ok(Self { root: path(root), common_dir: path(common_dir) }),
            _ => {
                // An old git prints a flag that it does not know as one more line.
                require(GitRequirement::OLDEST)?;
                Err(Error::new("the repository's path holds a line break")
                    .hint("rename its folder"))
            }
        }
    }

    /// Starts a call of git at the root.
    pub fn git(&self) -> Git {
        Git::user(&self.root)
    }

    pub fn head(&self) -> Result<Id> {
        self.find_commit("HEAD")?.ok_or_else(|| {
            Error::new("the repository has no commit yet")
                .hint("commit the project first: git add -A && git commit")
        })
    }

    pub fn find_commit(&self, revision: &str) -> Result<Option<Id>> {
        let verify = |name: &str| {
            self.git().args(["rev-parse", "-q", "--verify", "--end-of-options", name]).optional()
        };
        // `:/text` would take the suffix for part of its text.
        let name = if revision.starts_with(":/") {
            revision.to_owned()
        } else {
            format!("{revision}^{{commit}}")
        };
        verify(&name)?.map(|id| id.parse()).transpose()
    }

    pub fn commit(&self, revision: &str) -> Result<Id> {
        self.find_commit(revision)?.ok_or_else(|| {
            Error::new(format!("`{revision}` is not a commit in this repository"))
                .hint("check the name, or fetch it")
        })
    }

    /// Returns the branch that is checked out, unless HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        self.git().args(["symbolic-ref", "-q", "--short", "HEAD"]).optional()
    }

    pub fn is_ancestor(&self, ancestor: Id, of: Id) -> Result<bool> {
        let ask = self.git().args([
            "merge-base",
            "--is-ancestor",
            &ancestor.to_string(),
            &of.to_string(),
        ]);
        Ok(ask.optional()?.is_some())
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Finds the last first-parent commit, from `tip` back, that changed `path`.
    pub fn last_change(&self, tip: Id, path: &RepoPath) -> Result<Option<Id>> {
        let ask =
            self.git().env("GIT_LITERAL_PATHSPECS", "1").args(["rev-list", "-1", "--first-parent"]);
        let found = ask.args([&tip.to_string(), "--"]).arg(path.as_path()).line()?;
        (!found.is_empty()).then(|| found.parse()).transpose()
    }

    /// Returns the object at `path` in a commit.
    pub fn object_at(&self, commit: Id, path: &RepoPath) -> Result<Option<Id>> {
        let name = [format!("{commit}:").as_bytes(), path.as_bytes()].concat();
        let found = self
            .git()
            .args(["rev-parse", "-q", "--verify"])
            .arg(OsStr::from_bytes(&name))
            .optional()?;
        found.map(|id| id.parse()).transpose()
    }

    /// A file's text at HEAD, or nothing if there is no such file.
    pub(crate) fn committed_text(&self, path: &RepoPath) -> Result<String> {
        let name = [b"HEAD:", path.as_bytes()].concat();
        let read = self.git().args(["cat-file", "blob"]).arg(OsStr::from_bytes(&name));
        Ok(String::from_utf8_lossy(&read.run_expecting(&[0, 128])?.1).into_owned())
    }

    pub fn config(&self, name: &str) -> Result<Option<String>> {
        self.git().args(["config", "--get", name]).optional()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        Ok(self
            .git()
            .args(["config", "--type=bool", "--get", name])
            .optional()?
            .map(|value| value == "true"))
    }

    /// Returns this checkout's path for a git file such as `index` or `hooks`.
    pub fn git_path(&self, name: &str) -> Result<PathBuf> {
        self.git().args(["rev-parse", "--path-format=absolute", "--git-path", name]).path()
    }

    /// Lists every path that is staged, modified or untracked, as git sees it.
    pub fn dirty_paths(&self) -> Result<Vec<RepoPath>> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        let records = self.git().frugal().args(status).records()?;
        let path = |record: &Vec<u8>| match &record[..] {
            [_, _, b' ', path @ ..] => RepoPath::new(path),
            _ => Err(Error::new("git gave a file's status in an unknown form")),
        };
        records.iter().map(path).collect()
    }

    /// Lists the ignored files and folders, without entering such a folder.
    pub(crate) fn ignored_paths(&self) -> Result<Vec<RepoPath>> {
        let status = ["status", "--porcelain", "-z", "--ignored=matching", "--no-renames"];
        let records = self.git().frugal().args(status).arg("--untracked-files=normal").records()?;
        records.iter().filter_map(|record| record.strip_prefix(b"!! ")).map(RepoPath::new).collect()
    }

    /// The nearest tag at or before a commit, preferring one that looks like a version.
    pub(crate) fn nearest_tag(&self, commit: Id) -> Result<Option<String>> {
        for pattern in ["*[0-9]*", "*"] {
            let describe =
                self.git().args(["describe", "--tags", "--abbrev=0", "--match", pattern]);
            // With no such tag, git dies.
            if let (0, name) = describe.arg(commit.to_string()).run_expecting(&[0, 128])? {
                return Ok(String::from_utf8(name).ok().map(|name| name.trim().to_owned()));
            }
        }
        Ok(None)
    }

    /// Whether the index has this file.
    pub(crate) fn is_tracked(&self, path: &RepoPath) -> Result<bool> {
        let ask = self.git().env("GIT_LITERAL_PATHSPECS", "1").args(["ls-files", "-z", "--"]);
        Ok(!ask.arg(path.as_path()).records()?.is_empty())
    }

    /// Adds an ignore pattern that holds for this clone alone. Returns the file that it is in.
    pub(crate) fn exclude(&self, pattern: &str) -> Result<PathBuf> {
        let file = files::resolve(&self.git_path("info/exclude")?);
        let old = files::if_present(std::fs::read(&file)).cannot("read", &file)?;
        let old = old.unwrap_or_default();
        let gap = if old.is_empty() || old.ends_with(b"\n") { "" } else { "\n" };
        files::replace(&file, [old, format!("{gap}{pattern}\n").into()].concat()).map(|()| file)
    }

    /// Whether an ignore rule matches this path, tracked or not.
    pub fn is_ignored(&self, path: &Path) -> Result<bool> {
        Ok(self.git().args(["check-ignore", "-q", "--no-index"]).arg(path).optional()?.is_some())
    }

    /// Lists the tracked paths that a sparse checkout leaves out.
    pub fn sparse_paths(&self) -> Result<Vec<RepoPath>> {
        if self.flag("core.sparseCheckout")? != Some(true) {
            return Ok(Vec::new());
        }
        let records = self.git().args(["ls-files", "-t", "-z"]).records()?;
        records.iter().filter_map(|record| record.strip_prefix(b"S ")).map(RepoPath::new).collect()
    }

    /// Whether `core.autocrlf` makes git add or remove carriage returns.
    pub fn converts_line_ends(&self) -> Result<bool> {
        let value = self.config("core.autocrlf")?.map(|value| value.to_lowercase());
        Ok(value.is_some_and(|value| !["false", "no", "off", "0"].contains(&value.as_str())))
    }

    pub fn commits_between(&self, old: Id, new: Id) -> Result<u64> {
        let count = self
            .git()
            .args(["rev-list", "--count", "--first-parent", &format!("{old}..{new}")])
            .line()?;
        count.parse().map_err(|_| Error::new("git gave no count of commits"))
    }

    /// Reads the user's global ignore file. The repository's config cannot name another.
    pub fn global_excludes(&self) -> Result<String> {
        let ask = ["config", "--global", "--includes", "--type=path", "--get", "core.excludesFile"];
        let (_, named) = self.git().args(ask).run_expecting(&[0, 1, 128])?;
        let config_home =
            std::env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let file = match named.trim_ascii_end() {
            b"" => config_home
                .or_else(|| Some(std::env::home_dir()?.join(".config")))
                .map(|dir| dir.join("git/ignore")),
            named => Some(self.root.join(OsStr::from_bytes(named))),
        };
        match file.filter(|file| file.is_file()) {
            Some(file) => {
                Ok(String::from_utf8_lossy(&files::read(&file, text::MAX_TYPED_BYTES)?)
                    .into_owned())
            }
            None => Ok(String::new()),
        }
    }

    /// Refuses during a bisect, where HEAD is on no branch and git will move it again.
    pub(crate) fn require_no_bisect(&self) -> Result<()> {
        match self.git_path("BISECT_START")?.exists() {
            true => {
                Err(Error::new("a bisect is in progress").hint("end it with `git bisect reset`"))
            }
            false => Ok(()),
        }
    }

    /// Refuses unless a commit could be made here now.
    pub fn require_ready_to_commit(&self) -> Result<()> {
        let git_dir = self.git().args(["rev-parse", "--absolute-git-dir"]).path()?;
        let folders =
            [("MERGE_HEAD", "merge"), ("rebase-merge", "rebase"), ("rebase-apply", "rebase")];
        let mut busy = folders.into_iter().find(|(name, _)| git_dir.join(name).exists());
        for (name, what) in [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")] {
            if busy.is_none() && self.find_commit(name)?.is_some() {
                busy = Some((name, what));
            }
        }
        if let Some((_, what)) = busy {
            return Err(Error::new(format!("a {what} is in progress"))
                .hint(format!("finish it, or run `git {what} --abort`")));
        }
        self.require_identity()
    }

    /// Refuses unless git knows who makes a commit.
    pub(crate) fn require_identity(&self) -> Result<()> {
        for who in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if self.git().args(["var", who]).run_expecting(&[0, 128])?.0 != 0 {
                return Err(Error::new("git has no identity to commit with")
                    .hint("set one: git config --global user.name NAME; git config --global user.email ADDRESS"));
            }
        }
        Ok(())
    }
}
