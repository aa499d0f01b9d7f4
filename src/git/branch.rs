//! Reads and moves a branch that no worktree has checked out.

use super::{Id, Repo};
use crate::{Error, Result};

impl Repo {
    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        let check = self.git().args(["check-ref-format", &full(name)]);
        Ok(name != "HEAD" && !name.starts_with('-') && check.optional()?.is_some())
    }

    /// Refuses a name that a new branch cannot have.
    pub(crate) fn require_new_branch(&self, name: &str) -> Result<()> {
        let refuse = |problem: String| Err(Error::new(problem).hint("give --branch another name"));
        if !self.is_branch_name(name)? {
            return refuse(format!("`{name}` cannot be the name of a branch"));
        }
        let all = self.git().args(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]);
        // `fix` and `fix/rows` cannot both exist.
        let holds =
            |outer: &str, inner: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
        match all.line()?.lines().find(|other| holds(other, name) || holds(name, other)) {
            Some(other) => refuse(format!("the branch {other} already exists")),
            None => Ok(()),
        }
    }

    pub fn branch_tip(&self, name: &str) -> Result<Option<Id>> {
        self.find_commit(&full(name))
    }

    /// Moves a branch from `from` to `to`; without `from`, makes it. Refuses one that is checked out.
    pub fn move_branch(&self, name: &str, from: Option<Id>, to: Id) -> Result<()> {
        let holder = self.git().args(["for-each-ref", "--format=%(worktreepath)", &full(name)]);
        let holder = holder.line()?;
        if !holder.is_empty() {
            return Err(Error::new(format!("the branch {name} is checked out in {holder}"))
                .hint("switch away from it there, or run `git switch --detach`, then try again"));
        }
        let from = from.map(String::from).unwrap_or_default();
        let update = self.git().args(["update-ref", "--no-deref", "-m", "spike-seal"]);
        update.args([full(name), to.to_string(), from]).run()
    }
}

fn full(name: &str) -> String {
    format!("refs/heads/{name}")
}
