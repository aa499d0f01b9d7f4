//! Reading a data file of any format as a run of values.

use crate::RepoPath;
use crate::runners::syntax::{Code, Token, TokenKind, unescape};

const EXTENSIONS: &[&str] = &[
    "json",
    "jsonl",
    "json5",
    "yaml",
    "yml",
    "toml",
    "csv",
    "tsv",
    "psv",
    "txt",
    "ini",
    "cfg",
    "conf",
    "properties",
    "xml",
    "dat",
    "data",
    "tbl",
    "tab",
    "map",
];

pub fn is_data(path: &RepoPath) -> bool {
    let extension = path.as_path().extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Reads any text as values: what is in double quotes, and what stands between separators. Each
/// line is a statement.
pub fn cells(content: &str) -> Code<'_> {
    let mut tokens = Vec::new();
    for (mut rest, line) in content.lines().map(str::trim).zip(1..) {
        let mut push = |kind, text| {
            tokens.push(Token { kind, text, line, parent: None, partner: tokens.len() });
        };
        while !rest.is_empty() && !rest.starts_with('#') {
            let (cell, after) = next_cell(rest);
            if !cell.is_empty() {
                push(TokenKind::Text, unescape(cell));
            }
            rest = after.trim_start();
        }
        push(TokenKind::Mark, ";".into());
    }
    Code { tokens }
}

fn next_cell(text: &str) -> (&str, &str) {
    if let Some(quoted) = text.strip_prefix('"') {
        let mut is_escaped = false;
        let end = quoted.find(|next| {
            let ends = next == '"' && !is_escaped;
            is_escaped = next == '\\' && !is_escaped;
            ends
        });
        return end.map_or((quoted, ""), |end| (&quoted[..end], &quoted[end + 1..]));
    }
    let is_separator = |&(at, next): &(usize, char)| match next {
        ':' => {
            at == 0
                || !text[at + 1..].starts_with(char::is_alphanumeric)
                    && !text[at + 1..].starts_with('/')
        }
        _ => ",;=|\t[]{}<>".contains(next),
    };
    let (cell, rest) = match text.char_indices().find(is_separator) {
        Some((at, _)) => (&text[..at], &text[at + 1..]),
        None => (text, ""),
    };
    (cell.trim_start_matches("- ").trim().trim_matches('\''), rest)
}
