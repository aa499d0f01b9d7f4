//! The front end for `KEY=VALUE` lines, written as for a shell or as YAML. A position is a line.

use super::tree::{Data, Node, Source, Syntax, whole_number};
use super::value::Table;
use crate::Result;

const PAIRS: Syntax = Syntax { line: |_, line| line, name: str::to_owned, is_toml: false };

/// Parses the lines. `file` is the name to use in errors, and `example` shows a line that is right.
pub(crate) fn parse<'a>(file: &'a str, text: &'a str, example: &str) -> Result<Table<'a>> {
    let (source, mut entries) = (Source { file, text, syntax: &PAIRS }, Vec::new());
    for (position, line) in (1..).zip(text.lines()) {
        let line = line.split_once('#').map_or(line, |(code, _)| code).replace(['=', ':'], " = ");
        let words = line.split_whitespace().filter(|word| !matches!(*word, "export" | "-" | "*"));
        for pair in words.collect::<Vec<_>>().chunks(3) {
            let [key, "=", value] = *pair else {
                return Err(source.error(position, format_args!("expected {example}")));
            };
            let value = value.trim_end_matches([',', ';']).trim_matches(['"', '\'']);
            let data = Data::Literal(value.into(), whole_number(value));
            entries.push((key.to_owned(), Node { position, data }));
        }
    }
    // A missing key would be added at the end.
    Ok(Table::new(source, String::new(), text.lines().count(), entries))
}
