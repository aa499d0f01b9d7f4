//! Small repositories that hold one commit and no history: a room's, and a confined agent's.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::objects::init_git_dir;
use super::{Delta, Id, Objects};
use crate::error::Context;
use crate::{Error, RepoPath, Result, files};

/// The `.git` folder to give a tree that is already on disk.
pub struct Standalone<'a> {
    pub work_tree: &'a Path,
    /// The commit at which history stops.
    pub first: Id,
    pub head: Id,
    /// The index that the checkout of `first` wrote.
    pub index: &'a Path,
    /// An `objects` folder to read from. Without one, the objects are copied in.
    pub shared_objects: Option<&'a Path>,
    /// Paths that git should not report as untracked.
    pub excluded: &'a [RepoPath],
}

impl Standalone<'_> {
    /// Gives `first` an annotated tag in the folder that was written, so that `git describe` answers.
    pub(crate) fn tag_first(&self, name: &str) -> Result<()> {
        let (dir, reference) = (self.work_tree.join(".git"), format!("refs/tags/{name}"));
        if name.contains('\0') || !git2::Reference::is_valid_name(&reference) {
            return Err(Error::new(format!("`{name}` cannot be the name of a tag")));
        }
        let who = "candidate <candidate@localhost> 1000000000 +0000";
        let text =
            format!("object {}\ntype commit\ntag {name}\ntagger {who}\n\n{name}\n", self.first);
        let tag = Objects::open(&dir)?.odb()?.write(git2::ObjectType::Tag, text.as_bytes());
        files::write(&dir.join(reference), format!("{}\n", tag.cannot("write to", &dir)?))
    }
}

impl Objects {
    /// Writes `plan.work_tree/.git`. `changes` are what `head` changed since `first`.
    pub fn write_standalone(&self, plan: &Standalone<'_>, changes: &[Delta]) -> Result<()> {
        let dir = plan.work_tree.join(".git");
        init_git_dir(&dir, plan.first.format(), false)?;
        files::write(&dir.join("refs/heads/main"), format!("{}\n", plan.head))?;
        files::write(&dir.join("shallow"), format!("{}\n", plan.first))?;
        let excluded: String = plan.excluded.iter().map(|path| format!("/{path}\n")).collect();
        files::write(&dir.join("info/exclude"), excluded + "__pycache__/\n")?;
        std::fs::copy(plan.index, dir.join("index")).cannot("copy", plan.index)?;
        if !changes.is_empty() {
            self.advance_index(&dir.join("index"), changes)?;
        }
        let Some(shared) = plan.shared_objects else {
            return self.export(&self.objects_of(plan.head, None)?, &dir.join("objects"));
        };
        files::write(&dir.join("objects/info/alternates"), shared.as_os_str().as_bytes())?;
        if plan.head != plan.first && !shared.starts_with(self.dir()) {
            self.export(&self.objects_of(plan.head, Some(plan.first))?, &dir.join("objects"))?;
        }
        Ok(())
    }

    /// Rewrites the index of a checkout whose tree has changed by `changes`.
    pub fn advance_index(&self, index: &Path, changes: &[Delta]) -> Result<()> {
        self.update_index(
            index,
            &changes.iter().map(|delta| (delta.path.clone(), delta.new)).collect(),
        )
    }
}
