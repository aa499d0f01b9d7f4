//! What could tell an agent that its task is one of many.

use std::ffi::OsString;

use super::plan::Plan;
use crate::store::Confinement;
use crate::workspace::blind::rename_class;
use crate::{Progress, RepoPath, text};

/// Variables that a series is run with may be named after it.
const WORDS: &[&str] = &["series", "checkpoint"];

/// The caller's variables that speak of a series, or name one of this one's files.
pub fn telling_variables(plan: &Plan) -> Vec<OsString> {
    let secrets = plan.secrets();
    let names: Vec<&std::ffi::OsStr> = secrets.iter().filter_map(|file| file.file_name()).collect();
    let tells = |(name, value): &(OsString, OsString)| {
        let (name, value) = (name.to_string_lossy().to_lowercase(), value.to_string_lossy());
        let mut parts = value.split(|c: char| c.is_whitespace() || "/:;,=\"'".contains(c));
        WORDS.iter().any(|word| name.contains(word))
            || parts.any(|part| names.iter().any(|file| *file == part))
    };
    let set_anyway = ["PATH", "HOME", "PWD", "OLDPWD", "TMPDIR", "_"];
    let telling = std::env::vars_os().filter(tells).map(|variable| variable.0);
    telling.filter(|name| !set_anyway.iter().any(|known| name == known)).collect()
}

/// Warns of the hints that only the series' author can take out.
pub fn warn(plan: &Plan, given: &Confinement, withheld: &[OsString], progress: &dyn Progress) {
    let visible = String::from_utf8_lossy(plan.visible_as.name());
    let telling = plan.checkpoints.iter().filter(|checkpoint| {
        let own = RepoPath::root()
            .join(checkpoint.file.file_name().unwrap_or_default().as_encoded_bytes());
        let shown = rename_class(&checkpoint.content, &own, &plan.visible_as);
        let shown = format!("{}\n{}", checkpoint.task, String::from_utf8_lossy(&shown));
        let own = own.to_string();
        let stem = own.split('.').next().unwrap_or_default();
        let is_numbered = stem.contains(char::is_numeric) && stem.contains(char::is_alphabetic);
        (is_numbered && !visible.contains(stem) && shown.contains(stem))
            || shown.to_lowercase().contains(&format!("checkpoint {}", checkpoint.number))
    });
    let telling: Vec<&String> = telling.map(|checkpoint| &checkpoint.test).collect();
    if !telling.is_empty() {
        progress.warn(&format!(
            "the agent can read a checkpoint's number in the task or text of {}",
            text::some_of(telling, 5)
        ));
    }
    if !given.write.is_empty() || !plan.policy.sandbox.write.is_empty() {
        progress.warn("what the agent leaves in a writable path is still there at its next turn");
    }
    if !withheld.is_empty() {
        progress.warn(&format!(
            "kept from the agent, as hints of a series: {}; `env` under [policy.proof] sets a variable all the same",
            text::some_of(withheld.iter().map(|name| name.display()), 8)
        ));
    }
}
