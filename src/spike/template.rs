//! The text of an envelope's files, written so that a formatter finds nothing to change.

use std::path::Path;

use serde::Serialize;
use serde_json::json;
use toml_edit::{Array, DocumentMut, TableLike};

use crate::envelope::Policy;
use crate::error::Context;
use crate::settings::with_plain_booleans;
use crate::{RepoPath, Result, files};

/// A Prettier config for the envelope's folder. A project's own could ask for any indent or width.
pub const PRETTIER_CONFIG: (&str, &str) = (
    ".prettierrc",
    "# The seal covers every byte here. Prettier leaves alone a Markdown file with no pragma.\n\
     parser: markdown\nrequirePragma: true\n",
);

/// Whether the project in one of these folders shows a sign of Prettier.
pub fn uses_prettier(folders: &[&Path]) -> bool {
    let is_sign = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let lists_tools = ["package.json", ".pre-commit-config.yaml"].contains(&&*name);
        name.contains("prettier")
            || (lists_tools && files::read_typed(file).is_ok_and(|text| text.contains("prettier")))
    };
    folders.iter().flat_map(|folder| files::list(folder)).flatten().any(|file| is_sign(&file))
}

/// What `init` has chosen for a policy. Commands run from the repository's root.
#[derive(Debug, Default, Serialize)]
pub struct Choices {
    pub max_lines: usize,
    pub borrow: Vec<RepoPath>,
    pub setup: Option<String>,
    pub suggested_guards: Vec<String>,
    pub frozen_targets_only: bool,
    pub read: Vec<String>,
}

impl Choices {
    /// The line for one key of the policy, if something was chosen for it.
    pub fn line(&self, key: &str) -> Option<String> {
        fn list(items: &[impl Serialize]) -> Option<String> {
            let quoted: Vec<String> = items.iter().map(|it| json!(it).to_string()).collect();
            (!items.is_empty()).then(|| format!("[{}]", quoted.join(", ")))
        }
        let value = match key {
            "max_lines" => Some(self.max_lines.to_string()),
            "borrow" => list(&self.borrow),
            "run" => self.setup.as_ref().map(|setup| json!(setup).to_string()),
            "suggested_guards" => list(&self.suggested_guards),
            "frozen_targets_only" => self.frozen_targets_only.then(|| "true".to_owned()),
            "read" => list(&self.read),
            _ => None,
        };
        Some(format!("{key} = {}", value?))
    }
}

/// The text of a `policy.toml`: the template, with each choice in place of its example.
pub fn policy(choices: &Choices) -> String {
    let fill = |line: &str| {
        let chosen = || {
            let (key, rest) = line.trim_start_matches("# ").split_once(" = ")?;
            Some(format!("{} # {}", choices.line(key)?, rest.split_once(" # ")?.1))
        };
        chosen().unwrap_or_else(|| line.to_owned())
    };
    include_str!("../../spike_seal_template/policy.toml").split_inclusive('\n').map(fill).collect()
}

/// A policy's text with these tests, if there are any, as its `held_out`. All else stays as it is typed.
pub fn holding_out(file: &str, policy: String, held_out: &[String]) -> Result<String> {
    if held_out.is_empty() {
        return Ok(policy);
    }
    Policy::parse(file, &policy, None)?;
    let mut document: DocumentMut = with_plain_booleans(&policy).parse().context(file)?;
    // A key may be typed in any case.
    let as_typed = |table: &dyn TableLike, key: &str| {
        let mut keys = table.iter().map(|(typed, _)| typed);
        keys.find(|typed| typed.replace('-', "_").eq_ignore_ascii_case(key))
            .unwrap_or(key)
            .to_owned()
    };
    let name = as_typed(document.as_table(), "blind");
    if let Some(blind) = document.entry(&name).or_insert(toml_edit::table()).as_table_like_mut() {
        blind.insert(&as_typed(blind, "held_out"), toml_edit::value(Array::from_iter(held_out)));
    }
    Ok(document.to_string())
}

/// The text of a `HYPOTHESIS.md`. No value may hold a line break.
pub fn hypothesis(claim: &str, proof: &str, frozen: &[String], allowed: &[String]) -> String {
    let bullet =
        |entry: &String| match (has_markup(entry) || entry.contains(' ')) && !entry.contains('`') {
            true => format!("- `{entry}`\n"),
            false => format!("- {entry}\n"),
        };
    let list = |entries: &[String]| {
        entries.iter().map(bullet).chain(entries.first().map(|_| "\n".to_owned())).collect()
    };
    let values = [
        ("{claim}", field(claim)),
        ("{proof}", field(proof)),
        ("{frozen}", list(frozen)),
        ("{allowed}", list(allowed)),
    ];
    let fill = |line: &str| match values.iter().find(|(blank, _)| line.contains(blank)) {
        Some((blank, value)) => {
            line.split(blank).next().unwrap_or_default().trim_end().to_owned() + value
        }
        None => line.to_owned(),
    };
    include_str!("../../spike_seal_template/HYPOTHESIS.md")
        .split_inclusive('\n')
        .map(fill)
        .collect()
}

/// What follows a label's colon: the value, as code if Markdown would make something else of it.
fn field(value: &str) -> String {
    if !value.split('`').step_by(2).any(has_markup) || value.starts_with("```") {
        format!(" {value}\n")
    } else if !value.contains('`') {
        format!(" `{value}`\n")
    } else {
        format!("\n\n```text\n{value}\n```\n")
    }
}

fn has_markup(text: &str) -> bool {
    let is_in_word = |at: usize| {
        text[..at].ends_with(char::is_alphanumeric)
            && text[at + 1..].starts_with(char::is_alphanumeric)
    };
    text.contains(['*', '[', '<', '\\', '&', '~', '$', '#', '>'])
        || text.match_indices('_').any(|(at, _)| !is_in_word(at))
}

#[cfg(test)]
mod tests {
    use crate::envelope::Hypothesis;

    #[test]
    fn whatever_is_written_reads_back() {
        let paths = ["src/__tests__", "a_b.py", "**/*.rs", "a #1 (old)", "it`s"].map(String::from);
        for claim in ["plain", "__init__ keeps a * b", "`a_` and b_", "uses `*`", "<!-- a"] {
            let text = super::hypothesis(claim, "sh 'a*'/prove.sh", &paths, &paths[..1]);
            let read = Hypothesis::parse("H", &text).unwrap();
            let frozen: Vec<_> = read.frozen.into_iter().map(|entry| entry.text).collect();
            assert_eq!(
                (&*read.claim, &*read.proof, &*frozen),
                (claim, "sh 'a*'/prove.sh", &paths[..])
            );
        }
    }
}
