//! `packs self-test`: checks a matrix against the project's files.

use super::broad_globs::ProtectedFiles;
use super::fnmatch::{Glob, Name};
use super::quarantine::Quarantine;
use super::{Matrix, Objection, Project, Unmapped};
use crate::{Progress, Result};

/// Returns the faults of a matrix that parses, and warns of what would stop a later command.
pub fn self_test(
    project: &Project,
    matrix: &Matrix,
    progress: &dyn Progress,
) -> Result<Vec<Objection>> {
    let files = project.files()?;
    let mut objections = ProtectedFiles::new(&files).objections(matrix)?;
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
