//! Making commits in the user's repository, and moving its refs.

use std::path::Path;

use super::{Git, Id, Repo};
use crate::{Error, Result, text};

impl Repo {
    /// Makes a commit on no branch, signed if the user signs their commits.
    pub fn commit_tree(&self, tree: Id, parents: &[Id], message: &str) -> Result<Id> {
        self.commit_tree_with(tree, parents, message, None)
    }

    /// The same, or signed with the SSH key `key`.
    pub(crate) fn commit_tree_with(
        &self,
        tree: Id,
        parents: &[Id],
        message: &str,
        key: Option<&Path>,
    ) -> Result<Id> {
        let sign = key.is_some() || self.flag("commit.gpgsign")?.unwrap_or(false);
        let parents = parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let commit = self.signing_with(key).args(["commit-tree", &tree.to_string()]).args(parents);
        commit.args(sign.then_some("-S")).stdin(message).id()
    }

    /// Starts a call that signs as the user does, or with the SSH key `key`.
    pub(crate) fn signing_with(&self, key: Option<&Path>) -> Git {
        key.iter().fold(self.git().may_prompt(), |git, key| {
            let git = git.set("gpg.format=ssh").set("commit.gpgsign=true");
            git.set(format!("user.signingkey={}", key.display()))
        })
    }

    /// Moves the branch from `from` to `to`, leaving the index and the files as they are.
    pub(crate) fn move_head(&self, from: Id, to: Id, reason: &str) -> Result<()> {
        let update = self.git().args(["update-ref", "-m", reason, "HEAD"]);
        update.args([to.to_string(), from.to_string()]).run()
    }

    /// Points a ref of ours at a commit, or removes it.
    pub(crate) fn set_ref(&self, name: &str, to: Option<Id>) -> Result<()> {
        let update = self.git().args(["update-ref", "--no-deref"]);
        match to {
            Some(commit) => update.args([name, &commit.to_string()]).run(),
            None => update.args(["-d", name]).run(),
        }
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
