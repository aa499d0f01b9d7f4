//! Lists of paths: each entry is a file, a folder or a glob.

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::Listed;
use crate::{Error, RepoPath, Result};

const MAX_PATTERN_BYTES: usize = 4096;

/// Answers whether the tree that a list is about has a file or folder at a path.
pub type Existing<'a> = &'a dyn Fn(&RepoPath) -> Result<bool>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Pattern {
    /// The entry read literally. Even a glob matches the file that it spells.
    path: RepoPath,
    glob: Option<GlobMatcher>,
}

impl Pattern {
    pub fn literal(path: RepoPath) -> Self {
        Self { path, glob: None }
    }

    /// An entry that names something in the tree means just that, whatever marks it holds.
    pub fn parse(text: &str, existing: Existing<'_>) -> Result<Self> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(Error::new(format!(
                "a path is longer than the limit of {MAX_PATTERN_BYTES} bytes"
            )));
        }
        // Typed on Windows, or with accents composed another way.
        let slashed = text.replace('\\', "/");
        let composed: String = slashed.nfc().collect();
        for spelling in [text, &slashed, &composed, &slashed.nfd().collect::<String>()] {
            let path = RepoPath::new(spelling)?;
            if existing(&path)? {
                return Ok(Self::literal(path));
            }
        }
        if text.starts_with('!') {
            return Err(Error::new(format!("`{text}`: a list of paths has no exceptions"))
                .hint("list narrower paths instead"));
        }
        let path = RepoPath::new(&composed)?;
        if !is_glob(path.as_bytes()) {
            return Ok(Self::literal(path));
        }
        let mut folder = RepoPath::root();
        for ancestor in path.ancestors() {
            if existing(&ancestor)? {
                folder = ancestor;
            }
        }
        let whole = String::from_utf8_lossy(path.as_bytes());
        let (known, rest) = whole.split_at(folder.as_bytes().len());
        let rest: Vec<String> = rest.split('/').map(crossing).collect();
        let glob = globset::escape(known)
            + &rest.join("/")
            + if composed.ends_with('/') { "/**" } else { "" };
        Stored { path, glob: Some(glob) }.try_into()
    }

    pub fn path(&self) -> &RepoPath {
        &self.path
    }

    /// The deepest folder or file below which every match lies.
    pub fn base(&self) -> RepoPath {
        match self.glob {
            None => self.path.clone(),
            Some(_) => self
                .path
                .ancestors()
                .take_while(|folder| !is_glob(folder.as_bytes()))
                .last()
                .unwrap_or_default(),
        }
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        path.is_within(&self.path)
            || self.glob.as_ref().is_some_and(|glob| glob.is_match(path.as_path()))
    }
}

fn is_glob(text: &[u8]) -> bool {
    text.iter().any(|byte| b"*?[{".contains(byte))
}

/// Makes `**.py` cross folders, as its author meant.
fn crossing(name: &str) -> String {
    match name.strip_prefix("**") {
        Some(rest) if !rest.is_empty() => format!("**/*{rest}"),
        _ => name.to_owned(),
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.path.is_root() { f.write_str(".") } else { self.path.fmt(f) }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    path: RepoPath,
    glob: Option<String>,
}

impl TryFrom<Stored> for Pattern {
    type Error = Error;

    fn try_from(Stored { path, glob }: Stored) -> Result<Self> {
        let Some(glob) = glob else { return Ok(Self::literal(path)) };
        let refuse = |why: &dyn std::fmt::Display| {
            Error::new(format!("`{path}` is not a valid glob: {why}"))
                .hint("use `*` within a folder, and `**` across folders")
        };
        let glob =
            GlobBuilder::new(&glob).literal_separator(true).allow_unclosed_class(true).build();
        let glob = glob.map_err(|error| refuse(error.kind()))?;
        // `compile_matcher` panics on a glob that is too intricate; a set reports it.
        globset::GlobSet::new([&glob]).map_err(|_| refuse(&"it is too intricate"))?;
        if glob.glob().matches('{').count() > 32 {
            return Err(refuse(&"it is too intricate"));
        }
        Ok(Self { glob: Some(glob.compile_matcher()), path })
    }
}

impl From<Pattern> for Stored {
    fn from(Pattern { path, glob }: Pattern) -> Self {
        Self { path, glob: glob.map(|matcher| matcher.glob().glob().to_owned()) }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PathSet(Vec<Pattern>);

impl PathSet {
    /// `file` is the name to use in errors.
    pub fn parse(file: &str, entries: &[Listed], existing: Existing<'_>) -> Result<Self> {
        let parse = |entry: &Listed| {
            Pattern::parse(&entry.text, existing)
                .map_err(|error| error.during(format_args!("{file}:{}", entry.line)))
        };
        entries.iter().map(parse).collect()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Pattern> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        self.iter().any(|pattern| pattern.matches(path))
    }

    /// Whether an entry spells this very path, rather than a folder or glob that covers it.
    pub fn names(&self, path: &RepoPath) -> bool {
        self.iter().any(|pattern| pattern.path == *path)
    }
}

impl FromIterator<Pattern> for PathSet {
    fn from_iter<I: IntoIterator<Item = Pattern>>(patterns: I) -> Self {
        Self(patterns.into_iter().collect())
    }
}

impl Extend<Pattern> for PathSet {
    fn extend<I: IntoIterator<Item = Pattern>>(&mut self, patterns: I) {
        self.0.extend(patterns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_mean_files_folders_and_globs() {
        let tree = ["", "app", "app/[id].tsx", "app/[slug]", "größe.py"];
        let existing = |path: &RepoPath| Ok(tree.contains(&path.to_string().as_str()));
        for (entry, path, expected) in [
            ("src", "src/a/b.py", true),
            ("src", "src2/b.py", false),
            ("./src/*.py", "src/b.py", true),
            ("src/*", "src/a/b.py", false),
            ("src/**", "src/a/b.py", true),
            ("src/**.py", "src/a/b.py", true),
            ("src/*/", "src/a/b/c.py", true),
            ("src\\a.py", "src/a.py", true),
            ("app/[id].tsx", "app/[id].tsx", true),
            ("app/[id].tsx", "app/i.tsx", false),
            ("app/[slug]/*.tsx", "app/[slug]/page.tsx", true),
            ("gro\u{308}ße.py", "größe.py", true),
        ] {
            let pattern = Pattern::parse(entry, &existing).unwrap();
            assert_eq!(
                pattern.matches(&RepoPath::new(path).unwrap()),
                expected,
                "{entry} on {path}"
            );
        }
    }
}
