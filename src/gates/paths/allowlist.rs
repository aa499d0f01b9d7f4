//! The allowlist file.

use std::path::{Component, Path, PathBuf};

use crate::envelope::{IsPath, Listed, PathSet, SealedTree, without_comment};
use crate::{Error, RepoPath, Result, files, text};

/// The paths that may change, and where they were read from.
pub struct Allowlist {
    /// `None` for a pipe, which can be read only once and cannot be edited.
    file: Option<PathBuf>,
    bytes: Vec<u8>,
    pub entries: PathSet,
    /// Each path of the repository through which the file is reached.
    pub paths: Vec<RepoPath>,
}

impl Allowlist {
    pub fn read(file: &Path, root: &Path, base: SealedTree<'_>) -> Result<Self> {
        let (name, usage) =
            (file.display().to_string(), "list the paths that may change, one a line");
        let bytes = crate::gates::read_stream(file, text::MAX_TYPED_BYTES)
            .map_err(|error| error.hint(usage))?;
        let exists = |path: &RepoPath| base.has(path);
        let mut listed = Vec::new();
        for (line, written) in (1..).zip(text::decode(&name, &bytes)?.lines()) {
            let written = written.trim();
            if written.is_empty() || written.starts_with('#') {
                continue;
            }
            let is_path = |text: &str| base.has_named(text);
            let text = if is_path(written) { written } else { strip_markup(written, &is_path) };
            // An empty entry would be the root, which allows everything.
            if text.is_empty() {
                return Err(Error::at(&name, line, "this entry names no path").hint(usage));
            }
            listed.push(Listed { text: text.to_owned(), line });
        }
        if listed.is_empty() {
            return Err(Error::new(format!("the allowlist {name} is empty")).hint(usage));
        }
        let entries = PathSet::parse(&name, &listed, &exists)?;
        let file = (file != Path::new("-") && file.is_file()).then(|| file.to_owned());
        let paths = file.iter().flat_map(|file| paths_to(root, file)).collect();
        Ok(Self { file, bytes, entries, paths })
    }

    /// Whether the file can still be read, and has the bytes that it had.
    pub fn is_unchanged(&self) -> bool {
        self.file
            .iter()
            .all(|file| files::read(file, text::MAX_TYPED_BYTES).is_ok_and(|now| now == self.bytes))
    }
}

/// Strips a comment, a bullet and one pair of quotes from a line.
fn strip_markup<'a>(line: &'a str, is_path: IsPath<'_>) -> &'a str {
    let line = ["- ", "* ", "+ ", "• "]
        .iter()
        .find_map(|bullet| line.strip_prefix(bullet))
        .unwrap_or(line)
        .trim_start();
    let line = if line.starts_with("# ") { "" } else { without_comment(line, is_path) };
    let inside = |(open, close)| line.strip_prefix::<char>(open)?.strip_suffix::<char>(close);
    [('`', '`'), ('"', '"'), ('\'', '\''), ('“', '”')].into_iter().find_map(inside).unwrap_or(line)
}

/// Lists where a file is in the repository: as spelled, and with links followed.
///
/// All are frozen, or a link put in the file's place could lead to a list of the agent's own.
fn paths_to(root: &Path, file: &Path) -> Vec<RepoPath> {
    let mut spelled = files::resolve(Path::new("."));
    for part in file.components() {
        match part {
            Component::ParentDir => _ = spelled.pop(),
            other => spelled.push(other),
        }
    }
    let in_tree = [
        RepoPath::below(root, &spelled),
        path_in_repo(root, file),
        RepoPath::below(root, &files::resolve(file)),
    ];
    in_tree.into_iter().flatten().filter(|path| !path.is_root()).collect()
}

/// Gives the repository's path for a file, without following the file itself if it is a link.
pub fn path_in_repo(root: &Path, file: &Path) -> Option<RepoPath> {
    let folder = files::resolve(Path::new(".").join(file).parent()?);
    RepoPath::below(root, &folder.join(file.file_name()?))
}
