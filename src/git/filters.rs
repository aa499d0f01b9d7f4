//! Clean and smudge filters, such as Git LFS, as they were configured when a seal was first seen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::failure::Cause;
use super::{Entry, Git, Id, Objects, Repo};
use crate::text::{MAX_TYPED_BYTES, shell_word};
use crate::{Error, RepoPath, Result, process};

/// How stored content becomes files on disk, and back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filters {
    /// The checkout that the programs run in, where they find their own config and data.
    checkout: PathBuf,
    /// By filter name: its `clean`, `smudge` and `process` commands.
    commands: BTreeMap<String, BTreeMap<String, String>>,
    /// Filter output from a bundle: for a path and its stored blob, the blob to write to disk.
    #[serde(skip)]
    pub(super) recorded: BTreeMap<(RepoPath, Id), Id>,
}

impl Filters {
    pub(super) fn recorded(recorded: BTreeMap<(RepoPath, Id), Id>) -> Self {
        Self { recorded, ..Self::default() }
    }

    /// Records the repository's commands for those filters that `tree` asks for.
    pub fn capture(repo: &Repo, objects: &Objects, tree: Id) -> Result<Self> {
        let mut filters = Self { checkout: repo.root.clone(), ..Self::default() };
        for name in objects.filter_names(tree)? {
            for kind in ["clean", "smudge", "process"] {
                if let Some(command) =
                    repo.config(&format!("filter.{name}.{kind}"))?.filter(|text| !text.is_empty())
                {
                    filters
                        .commands
                        .entry(name.clone())
                        .or_default()
                        .insert(kind.to_owned(), command);
                }
            }
            // Other filters are often optional, but without LFS a file is only its pointer.
            if name == "lfs" {
                filters.require(&name)?;
            }
        }
        filters.require_programs()?;
        Ok(filters)
    }

    /// Makes the programs run in another checkout of the repository.
    #[must_use]
    pub fn run_in(self, repo: &Repo) -> Self {
        Self { checkout: repo.root.clone(), ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.commands.keys()
    }

    pub fn require(&self, name: &str) -> Result<()> {
        if self.commands.contains_key(name) {
            return Ok(());
        }
        let hint = match name {
            "lfs" => "install git-lfs, then run `git lfs install`".to_owned(),
            _ => format!(
                "set filter.{name}.clean and filter.{name}.smudge in this repository's git config"
            ),
        };
        Err(Error::new(format!("the git filter `{name}` is not set up here")).hint(hint))
    }

    /// Refuses, by name, a filter whose program is not installed.
    pub fn require_programs(&self) -> Result<()> {
        for (name, commands) in &self.commands {
            let programs =
                commands.values().filter_map(|command| command.split_whitespace().next());
            // Anything that only a shell can make sense of is left for git to report.
            let plain = |word: &&str| {
                word.contains('-') && word.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
            };
            if let Some(program) =
                programs.filter(plain).find(|program| process::on_path(program).is_none())
            {
                return Err(Error::new(format!(
                    "the git filter `{name}` needs `{program}`, which is not installed"
                ))
                .hint(format!("install `{program}`, and put it on PATH")));
            }
        }
        Ok(())
    }

    /// Runs a private git call with these filters. A failing one is an error, never a pass-through.
    pub(super) fn run(&self, git: Git) -> Result<()> {
        let Err(failure) = self.configure(git).diagnosed() else { return Ok(()) };
        // A missing program says more than git's account of what followed from it.
        self.require_programs()?;
        Err(match failure.cause {
            Some(Cause::FilterFailed) => {
                failure.error.hint("install or repair that filter's program, and try again")
            }
            _ => failure.error,
        })
    }

    fn configure(&self, mut git: Git) -> Git {
        if self.commands.is_empty() {
            return git;
        }
        // Run from the checkout: from the workspace, a relative path would run the agent's copy.
        let mut enter =
            "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_ATTR_SOURCE GIT_CONFIG_PARAMETERS \
                         GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM; "
                .to_owned();
        for name in [
            "GIT_CONFIG_GLOBAL",
            "GIT_CONFIG_NOSYSTEM",
            "GIT_SSH_COMMAND",
            "GIT_ASKPASS",
            "GIT_SSL_CAINFO",
        ] {
            enter.extend(
                std::env::var(name).map(|value| format!("export {name}={}; ", shell_word(&value))),
            );
        }
        enter += &format!("cd {} || exit; ", shell_word(&self.checkout.to_string_lossy()));
        for (name, commands) in &self.commands {
            git = git.set(format!("filter.{name}.required=true"));
            git = git
                .set(format!("filter.{name}.clean=cat"))
                .set(format!("filter.{name}.smudge=cat"));
            for (kind, command) in commands {
                let enter =
                    if kind == "process" { enter.clone() } else { enter.replace('%', "%%") };
                git = git.set(format!("filter.{name}.{kind}={enter}{command}"));
            }
        }
        git
    }
}

/// The `.gitattributes` files that apply to some paths.
#[derive(Default)]
pub(super) struct Attributes {
    pub files: Vec<(RepoPath, Entry)>,
    text: String,
}

impl Attributes {
    pub fn contain_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.text.contains(word))
    }
}

impl Objects {
    pub(super) fn attributes<'a>(
        &self,
        tree: Id,
        paths: impl IntoIterator<Item = &'a RepoPath>,
    ) -> Result<Attributes> {
        let parents: BTreeSet<RepoPath> = paths.into_iter().map(RepoPath::parent).collect();
        let folders: BTreeSet<RepoPath> =
            parents.iter().flat_map(|parent| parent.ancestors().chain([parent.clone()])).collect();
        let mut attributes = Attributes::default();
        for path in folders.iter().map(|folder| folder.join(".gitattributes")) {
            if let (Some(entry), Some(content)) =
                (self.entry(tree, &path)?, self.file(tree, &path, 16 * MAX_TYPED_BYTES)?)
            {
                attributes.files.push((path, entry));
                attributes.text += &String::from_utf8_lossy(&content);
                attributes.text.push('\n');
            }
        }
        Ok(attributes)
    }

    /// Lists the filters that the attributes in `tree` name.
    pub fn filter_names(&self, tree: Id) -> Result<BTreeSet<String>> {
        let files = self.files(tree, &RepoPath::root())?;
        let attributes = self.attributes(
            tree,
            files.iter().map(|file| &file.0).filter(|path| path.name() == b".gitattributes"),
        )?;
        let words = attributes
            .text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .flat_map(str::split_whitespace);
        Ok(words.filter_map(|word| word.strip_prefix("filter=")).map(str::to_owned).collect())
    }
}
