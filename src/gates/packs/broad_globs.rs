//! Finds globs so broad that a path which no pack tests would count as owned.

use std::sync::LazyLock;

use super::fnmatch::{Glob, Name};
use super::{Matrix, Objection};
use crate::{RepoPath, Result};

/// Folders that no pack may own, at any depth.
const FOLDERS: [&str; 7] = ["vendor", "dist", "secrets", "secret", ".secrets", ".ssh", ".aws"];

const SECRET_NAMES: &str = ".env .env.* *.env *.pem *.key *.p12 *.pfx *.jks *.keystore *.secret \
    id_rsa id_dsa id_ecdsa id_ed25519 .netrc .pypirc .secrets secret secrets credentials \
    credentials.json secret.y*ml secrets.y*ml secrets.json secrets.toml secrets.txt";

/// Endings of templates for secret files, which are meant to be committed.
const TEMPLATE_SUFFIXES: [&str; 4] = [".example", ".sample", ".template", ".dist"];

/// Names the protected folder or kind of file that a path belongs to, if any.
pub fn protected_kind(path: &[u8]) -> Option<String> {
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
        && !TEMPLATE_SUFFIXES.iter().any(|ending| file.ends_with(ending.as_bytes()));
    secret.then(|| "secret files".to_owned())
}

/// The files of one project that no glob may match.
pub struct ProtectedFiles(Vec<(RepoPath, Name, String)>);

impl ProtectedFiles {
    pub fn new(files: &[RepoPath]) -> Self {
        let entry = |path: &RepoPath| Some((path.clone(), protected_kind(path.as_bytes())?));
        Self(
            files
                .iter()
                .filter_map(entry)
                .map(|(path, why)| (path.clone(), Name::new(path), why))
                .collect(),
        )
    }

    /// Says why a glob is too broad, if it is: it matches everything, spells out a protected path,
    /// or matches one that exists.
    pub fn why_too_broad(&self, glob: &Glob) -> Option<String> {
        if glob.is_catch_all() {
            return Some("owns everything".to_owned());
        }
        let spelled = || {
            ["", "x", "/"].iter().find_map(|filler| protected_kind(glob.example(filler).as_bytes()))
        };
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
            let Some(why) = self.why_too_broad(glob) else { continue };
            let mut message = format!("the glob `{}` of pack `{}` {why}", glob.text, pack.id);
            // Finding a line parses the file again.
            if objections.len() < 20 {
                message = typed.at_line(message).message;
            }
            objections.push(Objection::new("broad_glob", message));
        }
        Ok(objections)
    }
}
