//! The allowlist file, and the file that may hold the base.

use std::path::{Component, Path, PathBuf};

use crate::envelope::{Listed, PathSet, Pattern, SealedTree};
use crate::git::{Id, Repo};
use crate::{Error, RepoPath, Result, files, text};

pub struct Allowlist {
    /// `None` for a pipe, which can be read only once and cannot be edited.
    file: Option<PathBuf>,
    bytes: Vec<u8>,
    pub entries: PathSet,
    /// Each path of the repository through which the file is reached.
    pub places: Vec<RepoPath>,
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
            let is_exact = RepoPath::new(written).map_or(Ok(false), |path| exists(&path))?;
            let text = if is_exact { written } else { tidy(written) };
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
        let places = file.iter().flat_map(|file| places(root, file)).collect();
        Ok(Self { file, bytes, entries, places })
    }

    pub fn frozen(&self) -> PathSet {
        self.places.iter().cloned().map(Pattern::literal).collect()
    }

    pub fn is_unchanged(&self) -> bool {
        self.file
            .iter()
            .all(|file| files::read(file, text::MAX_TYPED_BYTES).is_ok_and(|now| now == self.bytes))
    }
}

/// Without a comment, a bullet, or one pair of quotes.
fn tidy(line: &str) -> &str {
    let line =
        line.split(" #").flat_map(|rest| rest.split("\t#")).next().unwrap_or(line).trim_end();
    let line = ["- ", "* ", "+ ", "• "]
        .iter()
        .find_map(|bullet| line.strip_prefix(bullet))
        .unwrap_or(line)
        .trim_start();
    let inside = |(open, close)| line.strip_prefix::<char>(open)?.strip_suffix::<char>(close);
    [('`', '`'), ('"', '"'), ('\'', '\''), ('“', '”')].into_iter().find_map(inside).unwrap_or(line)
}

/// Where a file is in the repository: as spelled, and with links followed. Were only the last
/// guarded, a link put in its place could lead to a list of the agent's own.
fn places(root: &Path, file: &Path) -> Vec<RepoPath> {
    let mut spelled = files::resolve(Path::new("."));
    for part in file.components() {
        match part {
            Component::ParentDir => _ = spelled.pop(),
            other => spelled.push(other),
        }
    }
    let in_tree = [
        RepoPath::below(root, &spelled),
        place(root, file),
        RepoPath::below(root, &files::resolve(file)),
    ];
    in_tree.into_iter().flatten().filter(|path| !path.is_root()).collect()
}

/// The repository's path for this very name, even if it is a link.
pub fn place(root: &Path, file: &Path) -> Option<RepoPath> {
    let folder = files::resolve(Path::new(".").join(file).parent()?);
    RepoPath::below(root, &folder.join(file.file_name()?))
}

/// The commit that `base` names, and the file that it was read from, if any.
pub fn base_commit<'a>(repo: &Repo, base: &'a str) -> Result<(Id, Option<&'a Path>)> {
    let file = Path::new(base);
    if !file.is_file() {
        return Ok((repo.unambiguous_commit(base)?, None));
    }
    // Whoever made the change could have made either of the two.
    if !base.starts_with(['.', '/']) && repo.find_commit(base)?.is_some() {
        return Err(Error::new(format!("`{base}` is both a revision and a file"))
            .hint(format!("write ./{base} for the file, or give the commit's full name")));
    }
    let text = files::read_typed(file)?;
    let lines = (1..).zip(text.lines().map(str::trim));
    match lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect::<Vec<_>>()[..]
    {
        [(line, revision)] => match repo.unambiguous_commit(revision) {
            Ok(commit) => Ok((commit, Some(file))),
            Err(error) => Err(error.during(format_args!("{base}:{line}"))),
        },
        ref other => {
            Err(Error::at(base, other.get(1).map_or(1, |second| second.0), "expected one revision")
                .hint(format!("write it with: git rev-parse HEAD > {}", text::shell_word(base))))
        }
    }
}
