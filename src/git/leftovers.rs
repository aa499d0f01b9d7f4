//! The commits, stashes and staged changes that only a workspace's git folder holds, as patches.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Git, Id, Objects, Repo};
use crate::error::Context;
use crate::{Error, Result, files};

/// Writes a patch for each such state of one workspace.
pub(crate) struct Leftovers<'a> {
    pub objects: &'a Objects,
    pub seal: Id,
    /// Trees that are kept in another way.
    pub known: &'a BTreeSet<Id>,
    /// The folder for the patches. It is made only if there is one.
    pub to: &'a Path,
}

impl Leftovers<'_> {
    /// For a linked worktree with the git folder `own`. Its branches and stashes are the
    /// repository's, and outlive it.
    pub fn of_worktree(&self, repo: &Repo, own: &Path) -> Result<()> {
        let git = || Git::user(&repo.common_dir).env("GIT_DIR", own);
        let mut tips =
            git().args(["rev-list", "--ignore-missing", "--walk-reflogs", "HEAD", "--"]).bytes()?;
        tips.extend(b"HEAD\n");
        self.write(&git, tips, &["--branches", "--tags", "--remotes"], &own.join("index"))
    }

    /// For a repository that an agent has had to itself. Only its objects are shown to git, since its
    /// config could name programs to run.
    pub fn of_repository(&self, git_dir: &Path) -> Result<()> {
        let sources = [self.objects.dir(), git_dir]
            .map(|dir| dir.join("objects").into_os_string().into_encoded_bytes());
        let (mut all, mut tips) = (Vec::new(), BTreeSet::new());
        plain_files(git_dir, &mut all)?;
        for file in all {
            let inner = file.strip_prefix(git_dir).unwrap_or(&file);
            let is_foreign = || std::fs::read(&file).ok().as_ref() != Some(&sources[0]);
            if inner.starts_with("reftable") || (inner.ends_with("info/alternates") && is_foreign())
            {
                return Err(Error::new("the repository has a layout of its own"));
            }
            if ["HEAD", "packed-refs", "refs", "logs"].iter().any(|name| inner.starts_with(name)) {
                let text = files::read(&file, files::MAX_RECORD_BYTES)?;
                let text = String::from_utf8_lossy(&text);
                tips.extend(text.split_whitespace().filter_map(|word| word.parse::<Id>().ok()));
            }
        }
        let scratch = self.objects.scratch()?;
        let reader = Objects::create(scratch.path(), self.seal.format())?;
        files::write(&reader.dir().join("objects/info/alternates"), sources.join(&b'\n'))?;
        files::write(&reader.dir().join("shallow"), format!("{}\n", self.seal))?;
        let tips: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
        self.write(&|| reader.git(), tips.into_bytes(), &[], &git_dir.join("index"))
    }

    fn write(
        &self,
        git: &dyn Fn() -> Git,
        tips: Vec<u8>,
        kept: &[&str],
        index: &Path,
    ) -> Result<()> {
        let list = git().args(["rev-list", "--ignore-missing", "--reverse", "--topo-order"]);
        let list = list.args(["--no-commit-header", "--format=%H %T", "--stdin", "--not"]);
        let listed = list.arg(self.seal.to_string()).args(kept).arg("--").stdin(tips).line()?;
        let (mut known, diff) =
            (self.known.clone(), ["diff-tree", "-p", "--binary", "--no-renames"]);
        for (number, (commit, tree)) in
            (1..).zip(listed.lines().filter_map(|it| it.split_once(' ')))
        {
            let (commit, tree): (Id, Id) = (commit.parse()?, tree.parse()?);
            if known.insert(tree) {
                let patch = git().args(diff).args([
                    "--root",
                    "--pretty=email",
                    "--diff-merges=first-parent",
                ]);
                self.save(
                    &format!("{number:04}-{}.patch", commit.short()),
                    patch.arg(commit.to_string()),
                )?;
            }
        }
        if !index.is_file() {
            return Ok(());
        }
        let scratch = self.objects.scratch()?;
        files::copy(index, &scratch.path().join("index"))?;
        let staged = git().index(&scratch.path().join("index")).set("core.fsmonitor=false");
        // An index with a conflict has no tree, and what it holds is in commits and on disk.
        let Ok(tree) = staged.arg("write-tree").id() else { return Ok(()) };
        let head = git().args(["rev-parse", "-q", "--verify", "HEAD^{tree}"]).optional()?;
        if known.contains(&tree) || head == Some(tree.to_string()) {
            return Ok(());
        }
        self.save("staged.patch", git().args(diff).args([self.seal, tree].map(String::from)))
    }

    fn save(&self, name: &str, diff: Git) -> Result<()> {
        let file = self.to.join(name);
        files::make_dir(self.to)?;
        diff.stdout(File::create(&file).cannot("write", &file)?).run()?;
        match file.metadata().cannot("read", &file)?.len() {
            0 => files::remove(&file),
            _ => Ok(()),
        }
    }
}

/// Lists the files below `dir`. A pipe there could stall git, and a link could lead to one.
fn plain_files(dir: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for path in files::list(dir)? {
        match path.symlink_metadata().cannot("read", &path)? {
            about if about.is_dir() => plain_files(&path, found)?,
            about if about.is_file() => found.push(path),
            _ => return Err(Error::new(format!("{} is not a plain file", path.display()))),
        }
    }
    Ok(())
}
