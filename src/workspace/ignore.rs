//! The one ignore rule: which new files are no part of a candidate.

use std::cell::RefCell;
use std::collections::HashMap;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::envelope::{PathSet, SealedTree};
use crate::error::Context;
use crate::format::Edition;
use crate::git::LARGE_BLOB;
use crate::runners::files::is_cache;
use crate::{RepoPath, Result};

/// The settings and histories that agents write beside their work, as ignore patterns.
const AGENT_FILES: &str = "**/.claude/settings.local.json\nCLAUDE.local.md\n.aider*\n";

/// The user's global excludes, after what a seal of this edition leaves out for every user.
pub fn excludes_for(edition: Edition, global: &str) -> String {
    let own = if edition >= Edition::SECOND { AGENT_FILES } else { "" };
    format!("{own}{}", global.trim_start_matches('\u{feff}'))
}

/// Gives the sealed content of an ignore file.
type SealedFile<'a> = dyn Fn(&RepoPath) -> Result<Option<Vec<u8>>> + 'a;

/// The sealed `.gitignore` files, the user's global excludes, known caches and borrowed paths.
pub struct IgnoreRule<'a> {
    sealed_file: Box<SealedFile<'a>>,
    allowed: &'a PathSet,
    borrowed: &'a [RepoPath],
    global: Gitignore,
    /// Each folder's sealed `.gitignore`, read when first needed.
    folders: RefCell<HashMap<RepoPath, Gitignore>>,
    ignored_folders: RefCell<HashMap<RepoPath, bool>>,
}

impl<'a> IgnoreRule<'a> {
    /// Makes the rule for a sealed tree. `global` is the text of the user's global excludes.
    pub fn new(
        tree: SealedTree<'a>,
        allowed: &'a PathSet,
        borrowed: &'a [RepoPath],
        global: &str,
    ) -> Result<Self> {
        Self::reading(
            move |path| tree.objects.file(tree.id, path, LARGE_BLOB),
            allowed,
            borrowed,
            global,
        )
    }

    /// Makes the rule from copies of the sealed `.gitignore` files, for a caller that lacks the tree.
    pub fn reading(
        sealed_file: impl Fn(&RepoPath) -> Result<Option<Vec<u8>>> + 'a,
        allowed: &'a PathSet,
        borrowed: &'a [RepoPath],
        global: &str,
    ) -> Result<Self> {
        Ok(Self {
            sealed_file: Box::new(sealed_file),
            allowed,
            borrowed,
            global: compile(global)?,
            folders: RefCell::default(),
            ignored_folders: RefCell::default(),
        })
    }

    /// Whether a path that is not in the sealed tree is left out.
    pub fn leaves_out(&self, path: &RepoPath, is_dir: bool) -> Result<bool> {
        if path.is_git_internal() || self.is_borrowed(path) {
            return Ok(true);
        }
        let wanted = match is_dir {
            true => self.allowed.iter().any(|entry| {
                entry.path().is_within(path) && entry.path() != path && !entry.is_glob()
            }),
            false => self.allowed.names(path),
        };
        if wanted {
            return Ok(false);
        }
        Ok(self.is_ignored_folder(&path.parent())? || self.matches(path, is_dir)?)
    }

    fn is_ignored_folder(&self, folder: &RepoPath) -> Result<bool> {
        if let Some(&known) = self.ignored_folders.borrow().get(folder) {
            return Ok(known);
        }
        let ignored = !folder.is_root()
            && (self.is_ignored_folder(&folder.parent())? || self.matches(folder, true)?);
        self.ignored_folders.borrow_mut().insert(folder.clone(), ignored);
        Ok(ignored)
    }

    pub fn is_borrowed(&self, path: &RepoPath) -> bool {
        self.borrowed.iter().any(|borrowed| path.is_within(borrowed))
    }

    fn matches(&self, path: &RepoPath, is_dir: bool) -> Result<bool> {
        if is_cache(path.name()) {
            return Ok(true);
        }
        let mut folders = self.folders.borrow_mut();
        for folder in path.ancestors().rev() {
            if !folders.contains_key(&folder) {
                let text = (self.sealed_file)(&folder.join(".gitignore"))?;
                folders.insert(
                    folder.clone(),
                    compile(&String::from_utf8_lossy(&text.unwrap_or_default()))?,
                );
            }
            if folders[&folder].is_empty() {
                continue;
            }
            let inner = path.as_path().strip_prefix(folder.as_path()).unwrap_or(path.as_path());
            match folders[&folder].matched(inner, is_dir) {
                Match::None => {}
                decided => return Ok(decided.is_ignore()),
            }
        }
        Ok(self.global.matched(path.as_path(), is_dir).is_ignore())
    }
}

fn compile(text: &str) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for line in text.trim_start_matches('\u{feff}').lines() {
        // To git, braces are plain characters, and a malformed pattern matches nothing.
        _ = builder.add_line(None, &line.replace('{', "[{]").replace('}', "[}]"));
    }
    builder.build().context("cannot read the ignore rules")
}
