//! Rewriting a proof's output for an agent: with its workspace's paths, and without what that hides.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use crate::store::{self, Layout, Record, Sealed};
use crate::{RepoPath, Result};

/// Stands for what was taken out.
const GAP: &str = "…";

/// Rewrites text for the agent of one spike.
pub(super) struct Redactor {
    pub is_blind: bool,
    /// The folder of all records, with a slash at its end. The rooms are in it.
    records: String,
    /// The envelope's folder, with a slash at its end.
    envelope: String,
    /// Whole words and what the agent gets in their place, the longest first.
    replaced: Vec<(String, String)>,
}

impl Redactor {
    pub fn new(sealed: &Sealed, record: &Record) -> Result<Self> {
        let contract = sealed.valid()?;
        let is_blind = record.layout == Layout::Blind || !contract.held_out.is_empty();
        let home = store::home()?;
        let mut replaced = Vec::new();
        if is_blind {
            let places = [&record.repo.root, &record.repo.common_dir, &home];
            // A line of one word, such as `make`, is as likely to be part of a message.
            let commands = contract.shell_text.lines().map(str::trim).filter(|it| it.contains(' '));
            let hidden = places.iter().map(|path| path.display().to_string());
            let hidden = hidden.chain(commands.map(str::to_owned));
            replaced.extend(hidden.map(|it| (it, GAP.to_owned())));
            replaced.extend(renames(sealed)?);
            replaced.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
        }
        let (records, envelope) = (format!("{}/", home.display()), format!("{}/", contract.folder));
        Ok(Self { is_blind, records, envelope, replaced })
    }

    /// Rewrites a log, a test's id or a message.
    pub fn apply(&self, text: &str) -> String {
        let text = without_rooms(text, &self.records);
        if !self.is_blind {
            return text;
        }
        let text =
            self.replaced.iter().fold(text, |text, (old, new)| replace_word(&text, old, new));
        let word =
            |word: &str| match names_this_tool(word.as_ref()) || word.contains(&self.envelope) {
                true => format!("{GAP}{}", &word[word.trim_end().len()..]),
                false => word.to_owned(),
            };
        text.split_inclusive(char::is_whitespace).map(word).collect()
    }
}

/// Whether a text names this tool.
pub fn names_this_tool(text: &OsStr) -> bool {
    text.to_string_lossy().to_lowercase().replace('_', "-").contains("spike-seal")
}

/// Each renamed test's path, and the name of its module or class, with the one that the agent sees.
fn renames(sealed: &Sealed) -> Result<Vec<(String, String)>> {
    let contract = sealed.valid()?;
    let name = |path: &RepoPath| String::from_utf8_lossy(path.name()).into_owned();
    let stem = |path: &RepoPath| name(path).split('.').next().unwrap_or_default().to_owned();
    // A name that a source file has too is no secret, and must go on meaning that file.
    let all = sealed.objects.files(sealed.tree, &RepoPath::root())?;
    let sources = all.iter().map(|file| &file.0).filter(|path| !contract.frozen.contains(path));
    let shared: BTreeSet<String> = sources.flat_map(|path| [name(path), stem(path)]).collect();
    let renamed = contract.policy.blind.iter().flat_map(|blind| &blind.rename);
    let pairs = renamed.flat_map(|(old, new)| {
        [(old.to_string(), new.to_string()), (name(old), name(new)), (stem(old), stem(new))]
    });
    Ok(pairs.filter(|(old, _)| !old.is_empty() && !shared.contains(old)).collect())
}

/// Makes each path into a room relative, as it is in the workspace.
fn without_rooms(text: &str, records: &str) -> String {
    let mut pieces = text.split(records);
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.splitn(6, '/').collect::<Vec<_>>()[..] {
            ["repos", _, "rooms", _, "tree", rest] => out += rest,
            _ => out.extend([records, piece]),
        }
    }
    out
}

/// Replaces `old` wherever it is not part of a longer word.
fn replace_word(text: &str, old: &str, new: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut out, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(old) {
        let end = at + old.len();
        let is_joined = (old.starts_with(is_word) && text[..at].ends_with(is_word))
            || (old.ends_with(is_word) && text[end..].starts_with(is_word));
        if !is_joined {
            out.extend([&text[done..at], new]);
            done = end;
        }
    }
    out + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blind_agent_gets_its_own_names_and_none_of_ours() {
        let replaced = [("/home/me/app", GAP), ("test_bug", "test_main")];
        let replaced = replaced.map(|(old, new)| (old.to_owned(), new.to_owned())).into();
        let [records, envelope] = ["/state/", "exam/"].map(str::to_owned);
        let redactor = Redactor { is_blind: true, records, envelope, replaced };
        for (text, expected) in [
            ("at /state/repos/1f/rooms/0/tree/src/a.py:3", "at src/a.py:3"),
            ("t.test_bug.A, test_bugs, /home/me/app/x", "t.test_main.A, test_bugs, …/x"),
            ("exam/prove.sh: line 4", "… line 4"),
            ("plugin Spike_Seal_pytest\nnext", "plugin …\nnext"),
        ] {
            assert_eq!(redactor.apply(text), expected);
        }
    }
}
