//! Globs that own too much: they turn "nobody tests this" into a green tick.

use std::sync::LazyLock;

use super::fnmatch::{Glob, Name};
use super::quarantine::Quarantine;
use super::{Matrix, Objection, Project, Unmapped};
use crate::{Progress, RepoPath, Result};

/// Off limits at any depth.
const FOLDERS: [&str; 7] = ["vendor", "dist", "secrets", "secret", ".secrets", ".ssh", ".aws"];

const SECRET_NAMES: &str = ".env .env.* *.env *.pem *.key *.p12 *.pfx *.jks *.keystore *.secret \
    id_rsa id_dsa id_ecdsa id_ed25519 .netrc .pypirc .secrets secret secrets credentials \
    credentials.json secret.y*ml secrets.y*ml secrets.json secrets.toml secrets.txt";

/// Endings of the stand-ins for secret files, which are meant to be committed.
const STAND_INS: [&str; 4] = [".example", ".sample", ".template", ".dist"];

/// What makes a path one that no pack may own, if anything does.
pub fn off_limits(path: &[u8]) -> Option<String> {
    static SECRETS: LazyLock<Vec<Glob>> =
        LazyLock::new(|| SECRET_NAMES.split(' ').map(Glob::new).collect());
    let path = path.to_ascii_lowercase();
    let mut names = path.rsplit(|byte| *byte == b'/');
    let file = names.next()?;
    if let Some(folder) =
        names.find_map(|name| FOLDERS.iter().find(|folder| folder.as_bytes() == name))
    {
        return Some(format!("{folder}/"));
    }
    let name = Name::new(file);
    let secret = SECRETS.iter().any(|glob| glob.matches_name(&name))
        && !STAND_INS.iter().any(|ending| file.ends_with(ending.as_bytes()));
    secret.then(|| "secret files".to_owned())
}

/// The files of one project that no glob may match.
pub struct Limits(Vec<(RepoPath, Name, String)>);

impl Limits {
    pub fn new(files: &[RepoPath]) -> Self {
        let entry = |path: &RepoPath| Some((path.clone(), off_limits(path.as_bytes())?));
        Self(
            files
                .iter()
                .filter_map(entry)
                .map(|(path, why)| (path.clone(), Name::new(path), why))
                .collect(),
        )
    }

    /// Any glob with a star could match some secret. It is too broad when it aims at one, or
    /// matches one that exists.
    pub fn excess(&self, glob: &Glob) -> Option<String> {
        if glob.is_catch_all() {
            return Some("owns everything".to_owned());
        }
        let spelled =
            || ["", "x", "/"].iter().find_map(|filler| off_limits(glob.example(filler).as_bytes()));
        let at_root = || {
            let folder =
                FOLDERS.iter().map(|name| format!("{name}/")).find(|folder| glob.can_enter(folder));
            let folder = folder.filter(|_| !glob.starts_with_star());
            folder.or_else(|| glob.matches(".env").then(|| "secret files".to_owned()))
        };
        let existing = || {
            let (path, _, why) = self.0.iter().find(|(_, name, _)| glob.matches_name(name))?;
            Some(format!("{why} (it matches {path})"))
        };
        existing().or_else(spelled).or_else(at_root).map(|place| format!("reaches into {place}"))
    }

    pub fn objections(&self, matrix: &Matrix) -> Result<Vec<Objection>> {
        let mut objections = Vec::new();
        let globs =
            matrix.packs.iter().flat_map(|pack| pack.globs.iter().map(move |glob| (pack, glob)));
        for ((pack, glob), typed) in globs.zip(matrix.typed_globs()?) {
            let Some(excess) = self.excess(glob) else { continue };
            let mut message = format!("the glob `{}` of pack `{}` {excess}", glob.text, pack.id);
            // Finding a line parses the file again.
            if objections.len() < 20 {
                message = typed.at_line(message).message;
            }
            objections.push(Objection::new("broad_glob", message));
        }
        Ok(objections)
    }
}

/// What is wrong with a matrix that parses. Whatever would stop a later command is a warning.
pub fn self_test(
    project: &Project,
    matrix: &Matrix,
    progress: &dyn Progress,
) -> Result<Vec<Objection>> {
    let files = project.files()?;
    let mut objections = Limits::new(&files).objections(matrix)?;
    if project.matrix_in_tree().is_none_or(|path| matrix.owner(&path).is_none()) {
        let message = format!("no pack owns {}, so a change to it would run no test", matrix.name);
        objections.push(Objection::new("matrix_unowned", message));
    }
    if matrix.unmapped == Unmapped::Warn {
        progress.warn("under `unmapped: warn`, no record is ever admitted");
    }
    let names: Vec<Name> = files.iter().map(Name::new).collect();
    for pack in &matrix.packs {
        let is_idle =
            |glob: &&Glob| !names.is_empty() && !names.iter().any(|name| glob.matches_name(name));
        for glob in pack.globs.iter().filter(is_idle) {
            progress
                .warn(&format!("the glob `{}` of pack `{}` matches no file", glob.text, pack.id));
        }
        if let Err(error) = super::run::require_fixtures(project, pack) {
            progress.warn(&error.message);
        }
    }
    if let Err(error) = Quarantine::load(&project.root, matrix, progress) {
        progress.warn(&error.message);
    }
    Ok(objections)
}
