//! The calls that change the user's branch, made as the user would make them.

use std::path::{Path, PathBuf};

use super::{Git, Id, Repo};
use crate::error::Context;
use crate::{Error, RepoPath, Result, files, text};

/// A copy of the index, to put back if a commit is refused.
pub struct SavedIndex {
    file: PathBuf,
    content: Option<Vec<u8>>,
}

impl SavedIndex {
    pub fn restore(&self) -> Result<()> {
        match &self.content {
            Some(content) => files::replace(&self.file, content),
            None => files::remove(&self.file),
        }
    }
}

impl Repo {
    pub fn save_index(&self) -> Result<SavedIndex> {
        let file = self.git_path("index")?;
        Ok(SavedIndex {
            content: files::if_present(std::fs::read(&file)).cannot("read", &file)?,
            file,
        })
    }

    /// Returns the tree that committing `paths` as they are on disk would give. The index is not
    /// touched.
    pub fn draft_tree(&self, paths: &[RepoPath]) -> Result<Id> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let (real, index) = (self.git_path("index")?, scratch.path().join("index"));
        let git = || self.git().frugal().index(&index).set("core.splitIndex=false");
        match real.exists() {
            // With its time, by which git knows which entries it may trust.
            true => files::copy(&real, &index)?,
            false => git().args(["read-tree", "HEAD"]).run()?,
        }
        stage(git(), paths)?;
        git().arg("write-tree").id()
    }

    /// Stages `paths`, ignored or not, and gives the tree that the index now holds.
    pub fn stage(&self, paths: &[RepoPath]) -> Result<Id> {
        stage(self.git().frugal(), paths)?;
        self.git().arg("write-tree").id()
    }

    /// Commits the index with the user's hooks and signing, or signed with the SSH key `sign`.
    pub fn commit_index(&self, message: &str, sign: Option<&Path>) -> Result<Id> {
        self.commit_index_with(message, sign, &[])
    }

    /// The same, with further flags for `git commit`.
    pub(crate) fn commit_index_with(
        &self,
        message: &str,
        sign: Option<&Path>,
        flags: &[&str],
    ) -> Result<Id> {
        let mut git = self.git().may_prompt().set("gc.auto=0").set("maintenance.auto=false");
        if let Some(key) = sign {
            git = git
                .set("gpg.format=ssh")
                .set("commit.gpgsign=true")
                .set(format!("user.signingkey={}", key.display()));
        }
        git.args(["commit", "-q", "--cleanup=whitespace", "-m", message]).args(flags).run()?;
        self.head()
    }

    /// Moves the branch back from `from` to `to`, leaving the files as they are.
    pub fn undo_commit(&self, from: Id, to: Id) -> Result<()> {
        self.git()
            .args([
                "update-ref",
                "-m",
                "spike-seal: undo",
                "HEAD",
                &to.to_string(),
                &from.to_string(),
            ])
            .run()
    }

    /// Makes a commit on no branch, signed if the user signs their commits.
    pub fn commit_tree(&self, tree: Id, parents: &[Id], message: &str) -> Result<Id> {
        let sign = self.flag("commit.gpgsign")?.unwrap_or(false);
        let parents = parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let commit = self.git().may_prompt().args(["commit-tree", &tree.to_string()]).args(parents);
        commit.args(sign.then_some("-S")).stdin(message).id()
    }

    /// Applies the change from the tree `base` to the tree `theirs` onto `ours`. A conflict is an
    /// error, and changes no file.
    pub fn merged_tree(&self, base: Id, ours: Id, theirs: Id) -> Result<Id> {
        // Stand-in commits fix the merge base, whatever has since happened to the real history.
        let commit = |tree: Id| {
            self.git().args(["commit-tree", "-m", "merge base", &format!("{tree}^{{tree}}")])
        };
        let base = commit(base).id()?.to_string();
        let (ours, theirs) =
            (commit(ours).args(["-p", &base]).id()?, commit(theirs).args(["-p", &base]).id()?);
        let merge =
            self.git().args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"]);
        let (code, out) =
            merge.args([ours.to_string(), theirs.to_string()]).run_expecting(&[0, 1])?;
        let out = String::from_utf8_lossy(&out);
        let mut records = out.split('\0').filter(|record| !record.is_empty());
        let tree = records.next().unwrap_or_default().parse();
        match code {
            0 => tree,
            _ => Err(Error::new(format!(
                "the change conflicts with your branch in {}",
                text::some_of(records, 5)
            ))),
        }
    }
}

fn stage(git: Git, paths: &[RepoPath]) -> Result<()> {
    git.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
        .stdin_paths(paths)
        .run()
}
