//! Proposed rows for the paths that no pack owns.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::broad_globs::{ProtectedFiles, protected_kind};
use super::{Changed, Glob, Objection, Project};
use crate::{RepoPath, Result, files};

#[derive(Serialize)]
pub struct Row {
    pub id: String,
    pub glob: BTreeSet<String>,
    /// It fails until someone replaces it, so a pasted row cannot pass by itself.
    pub command: String,
}

#[derive(Serialize)]
pub struct Draft {
    pub rows: Vec<Row>,
    pub findings: Vec<Objection>,
    /// Whether there is no matrix yet, so that the rows need a heading.
    #[serde(skip)]
    pub is_first: bool,
}

pub fn draft(project: &Project, changed: &Changed) -> Result<Draft> {
    let exists =
        project.chosen_matrix.is_some() || files::exists(&project.root.join(project.matrix_path()));
    let matrix = exists.then(|| project.matrix()).transpose()?;
    let is_owned =
        |path: &RepoPath| matrix.as_ref().is_some_and(|matrix| matrix.owner(path).is_some());
    let mut wanted = changed.paths.clone();
    wanted.extend(project.matrix_in_tree().filter(|_| !exists));
    let known: Vec<RepoPath> = project.files()?.into_iter().chain(wanted.clone()).collect();
    let protected = ProtectedFiles::new(&known);
    let mut findings =
        matrix.as_ref().map_or(Ok(Vec::new()), |matrix| protected.objections(matrix))?;

    // The last pack wins, so a new row for a whole folder would take these from their owners.
    let taken = known.iter().filter(|path| is_owned(path)).flat_map(RepoPath::ancestors);
    let taken: BTreeSet<RepoPath> = taken.chain([RepoPath::root()]).collect();
    let mut by_folder: BTreeMap<RepoPath, Vec<&RepoPath>> = BTreeMap::new();
    for path in wanted.iter().filter(|path| !is_owned(path)) {
        match protected_kind(path.as_bytes()) {
            Some(place) => {
                let message = format!("no row for {path}: its glob would reach into {place}");
                findings.push(Objection::new("broad_glob", message).about(path));
            }
            None => by_folder.entry(path.parent()).or_default().push(path),
        }
    }

    let mut ids: BTreeSet<String> =
        matrix.iter().flat_map(|matrix| &matrix.packs).map(|pack| pack.id.to_lowercase()).collect();
    let row = |(folder, paths): (RepoPath, Vec<&RepoPath>)| {
        let whole = format!("{}/**", Glob::escape(folder.as_bytes()));
        let glob = match taken.contains(&folder)
            || protected.why_too_broad(&Glob::new(&whole)).is_some()
        {
            true => paths.iter().map(|path| Glob::escape(path.as_bytes())).collect(),
            false => BTreeSet::from([whole]),
        };
        let id = fresh_id(&folder, &mut ids);
        Row { command: format!("echo 'name the tests of pack {id}' >&2; exit 1"), id, glob }
    };
    Ok(Draft { rows: by_folder.into_iter().map(row).collect(), findings, is_first: !exists })
}

fn fresh_id(folder: &RepoPath, used: &mut BTreeSet<String>) -> String {
    let folder = folder.to_string().to_lowercase();
    let words: Vec<&str> =
        folder.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = if words.is_empty() { "root".to_owned() } else { words.join("-") };
    let (mut id, mut number) = (stem.clone(), 1);
    while !used.insert(id.clone()) {
        number += 1;
        id = format!("{stem}-{number}");
    }
    id
}
