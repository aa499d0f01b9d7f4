//! What could tell an agent that its task is one of many.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::options::SeriesOptions;
use super::plan::Plan;
use crate::workspace::blind::rename_class;
use crate::{Progress, RepoPath, text};

/// The words that give a series away.
const WORDS: &[&str] = &["series", "checkpoint"];

/// Variables that need no withholding: the agent gets its own value for each, or none.
const REPLACED: &[&str] = &["PATH", "HOME", "PWD", "OLDPWD", "TMPDIR", "_"];

fn mentions_a_series(text: &OsStr) -> bool {
    let text = text.to_string_lossy().to_lowercase();
    WORDS.iter().any(|word| text.contains(word))
}

/// Lists the caller's variables that mention a series, or name one of this one's files or folders.
pub fn revealing_variables(plan: &Plan) -> Vec<OsString> {
    let secrets = plan.secrets();
    let names: BTreeSet<&OsStr> = secrets.iter().filter_map(|file| file.file_name()).collect();
    let folders: BTreeSet<&Path> = secrets.iter().filter_map(|file| file.parent()).collect();
    let is_ours = |path: &Path| {
        folders.contains(path) || path.file_name().is_some_and(|name| names.contains(name))
    };
    let reveals = |(name, value): &(OsString, OsString)| {
        let value = value.to_string_lossy();
        let words = value.split(|c: char| c.is_whitespace() || ":;,=\"'".contains(c));
        mentions_a_series(name) || words.chain([&*value]).map(Path::new).any(is_ours)
    };
    let revealing = std::env::vars_os().filter(reveals).map(|variable| variable.0);
    revealing.filter(|name| !REPLACED.iter().any(|known| name == known)).collect()
}

/// Warns of the leaks that only the series' author can take out.
pub fn warn(plan: &Plan, options: &SeriesOptions, withheld: &[OsString], progress: &dyn Progress) {
    let visible = String::from_utf8_lossy(plan.visible_as.name());
    let revealing = plan.checkpoints.iter().filter(|checkpoint| {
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
    let revealing: Vec<&String> = revealing.map(|checkpoint| &checkpoint.test).collect();
    if !revealing.is_empty() {
        progress.warn(&format!(
            "the agent can read a checkpoint's number in the task or text of {}",
            text::some_of(revealing, 5)
        ));
    }
    let variable = |name| (name, std::env::var_os(name).unwrap_or_default());
    let needed = [
        variable("PATH"),
        variable("TMPDIR"),
        ("its command", options.command.join(OsStr::new(" "))),
    ];
    for (place, _) in needed.iter().filter(|(_, text)| mentions_a_series(text)) {
        progress.warn(&format!("the agent can read the word `series` or `checkpoint` in {place}"));
    }
    if !options.given.write.is_empty() || !plan.policy.sandbox.write.is_empty() {
        progress.warn("what the agent leaves in a writable path is still there at its next turn");
    }
    if !withheld.is_empty() {
        progress.warn(&format!(
            "kept from the agent, as hints of a series: {}; `env` under [policy.proof] sets a variable all the same",
            text::some_of(withheld.iter().map(|name| name.display()), 8)
        ));
    }
}
