//! Runs the user's commit hooks, as `git commit` would.

use super::{Git, Repo, ScratchIndex};
use crate::{Result, files, text};

impl Repo {
    /// Runs `pre-commit` on what `index` holds.
    pub(crate) fn run_pre_commit(&self, index: &ScratchIndex) -> Result<()> {
        self.hook("pre-commit").index(&index.file()).run()
    }

    /// Has `prepare-commit-msg` and, if it `is_checked`, `commit-msg` see a message. Returns what
    /// they made of it.
    pub(crate) fn run_message_hooks(&self, message: &str, is_checked: bool) -> Result<String> {
        let file = self.git_path("COMMIT_EDITMSG")?;
        files::replace(&file, message)?;
        self.hook("prepare-commit-msg").arg(&file).arg("message").run()?;
        if is_checked {
            self.hook("commit-msg").arg(&file).run()?;
        }
        let edited = files::read(&file, text::MAX_TYPED_BYTES)?;
        Ok(self.git().arg("stripspace").stdin(edited).line()? + "\n")
    }

    /// Runs `post-commit`, whose exit code means nothing.
    pub(crate) fn run_post_commit(&self) {
        _ = self.hook("post-commit").run();
    }

    fn hook(&self, name: &str) -> Git {
        let git = self.git().may_prompt().env("GIT_EDITOR", ":");
        git.args(["hook", "run", "--ignore-missing", name, "--"])
    }
}
