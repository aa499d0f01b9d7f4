//! Blind workspaces: what is taken out of the agent's sight, and what it sees under another name.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::envelope::{Exam, HYPOTHESIS, SEAL, SealedTree};
use crate::error::Context;
use crate::git::{Edits, LARGE_BLOB};
use crate::{Digest, Error, RepoPath, Result, files};

/// The renamed files of one workspace, by the name that the agent sees.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Disguise(BTreeMap<RepoPath, Renamed>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Renamed {
    sealed: RepoPath,
    /// The digest of the file as the agent got it.
    sha256: Digest,
    executable: bool,
}

impl Disguise {
    /// Takes the held-out tests out of a fresh checkout, and renames the others.
    pub fn apply(exam: &Exam, tree: SealedTree<'_>, root: &Path) -> Result<Self> {
        let renames = exam.policy.blind.iter().flat_map(|blind| &blind.rename);
        let mut read = Vec::new();
        for (sealed, visible) in renames {
            let file = sealed.under(root);
            let content = files::open_unlinked(&file)
                .and_then(|file| files::read_up_to(file, LARGE_BLOB))
                .cannot("rename", &file)?;
            read.push((
                sealed,
                visible,
                rename_class(&content, sealed, visible),
                crate::process::is_executable(&file),
            ));
            take_out(root, sealed)?;
        }
        for pattern in exam.held_out.iter() {
            tree.matching(pattern)?.iter().try_for_each(|path| take_out(root, path))?;
        }
        let mut disguise = Self::default();
        for (sealed, visible, content, executable) in read {
            let file = visible.under(root);
            if files::exists(&file)
                || visible.ancestors().any(|folder| folder.under(root).is_symlink())
            {
                return Err(Error::new(format!(
                    "{sealed} cannot be shown as {visible}, which is taken"
                ))
                .hint("choose another name in `rename` under [blind]"));
            }
            files::write(&file, &content)?;
            if executable {
                files::set_mode(&file, 0o755)?;
            }
            disguise.0.insert(
                visible.clone(),
                Renamed { sealed: sealed.clone(), sha256: Digest::of(content), executable },
            );
        }
        Ok(disguise)
    }

    /// Gives the name under which the agent sees a sealed path.
    pub fn visible<'a>(&'a self, sealed: &'a RepoPath) -> &'a RepoPath {
        self.0
            .iter()
            .find(|(_, renamed)| renamed.sealed == *sealed)
            .map_or(sealed, |(visible, _)| visible)
    }

    /// Whether the workspace's file of this name is the sealed one, and not another under its name.
    pub fn is_unchanged(&self, path: &RepoPath) -> bool {
        !self.0.contains_key(path)
    }

    /// Turns edits to the workspace into edits to the sealed tree.
    pub(super) fn unmask(&self, root: &Path, mut edits: Edits) -> Result<Edits> {
        let touched: Vec<_> = self
            .0
            .iter()
            .filter_map(|(visible, renamed)| Some((visible, renamed, edits.remove(visible)?)))
            .collect();
        for (visible, renamed, entry) in touched {
            let file = visible.under(root);
            let same_kind = entry.is_some_and(|entry| entry.mode.is_file())
                && crate::process::is_executable(&file) == renamed.executable;
            if !same_kind || Digest::of_file(&file)? != renamed.sha256 {
                edits.insert(renamed.sealed.clone(), entry);
            }
        }
        Ok(edits)
    }
}

/// Lists this exam's envelope, and every other one in the tree.
pub fn envelopes(exam: &Exam, tree: SealedTree<'_>) -> Result<Vec<RepoPath>> {
    let mut folders = vec![exam.folder.clone()];
    for (path, _) in tree.objects.files(tree.id, &RepoPath::root())? {
        if path.name() == SEAL.as_bytes()
            && !path.parent().is_root()
            && tree.has(&path.parent().join(HYPOTHESIS))?
        {
            folders.push(path.parent());
        }
    }
    Ok(folders)
}

/// Removes a path, and the folders that it leaves empty.
pub fn take_out(root: &Path, path: &RepoPath) -> Result<()> {
    files::remove(&path.under(root))?;
    let emptied = path.ancestors().rev().take_while(|folder| !folder.is_root());
    emptied
        .map(|folder| fs::remove_dir(folder.under(root)))
        .take_while(Result::is_ok)
        .for_each(drop);
    Ok(())
}

/// Sets one modification time on everything, so that the order of creation does not show.
pub fn level_times(path: &Path, time: SystemTime) -> Result<()> {
    level_times_except(path, time, &[])
}

/// The same, but for the paths `spared`, whose compiled files go by the times of their sources.
pub(crate) fn level_times_except(path: &Path, time: SystemTime, spared: &[PathBuf]) -> Result<()> {
    if path.is_symlink() || spared.iter().any(|spared| spared == path) {
        return Ok(());
    }
    if path.is_dir() {
        files::list(path)?.iter().try_for_each(|child| level_times_except(child, time, spared))?;
    }
    File::open(path)
        .and_then(|file| file.set_times(fs::FileTimes::new().set_accessed(time).set_modified(time)))
        .cannot("set the time of", path)
}

/// If the file declares a class named after itself, renames that class along with the file.
pub fn rename_class(content: &[u8], from: &RepoPath, to: &RepoPath) -> Vec<u8> {
    let [old, new] =
        [from, to].map(|path| path.name().split(|&byte| byte == b'.').next().unwrap_or_default());
    let in_word =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let is_whole =
        |&at: &usize| !in_word(content[..at].last()) && !in_word(content.get(at + old.len()));
    let uses: Vec<usize> = memchr::memmem::find_iter(content, old).filter(is_whole).collect();
    if old.is_empty() || !uses.iter().any(|&at| content[..at].trim_ascii_end().ends_with(b"class"))
    {
        return content.to_vec();
    }
    let starts = std::iter::once(0).chain(uses.iter().map(|at| at + old.len()));
    let between: Vec<&[u8]> = starts
        .zip(uses.iter().copied().chain([content.len()]))
        .map(|(start, end)| &content[start..end])
        .collect();
    between.join(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_class_named_after_its_file_follows() {
        let renamed = |text: &str| {
            let [from, to] =
                ["t/Step1Test.java", "t/MainTest.java"].map(|path| RepoPath::new(path).unwrap());
            String::from_utf8(rename_class(text.as_bytes(), &from, &to)).unwrap()
        };
        assert_eq!(
            renamed("class Step1Test { Step1Test() {} Step1Tests x; }"),
            "class MainTest { MainTest() {} Step1Tests x; }"
        );
        assert_eq!(renamed("def Step1Test(): pass"), "def Step1Test(): pass");
    }
}
