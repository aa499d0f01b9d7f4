//! The TOML front end. A position is a byte offset.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::tree::{Data, Node, Source, Syntax};
use super::value::Table;
use crate::{Result, text};

const TOML: Syntax = Syntax { line: text::line_of, name: |key| format!("`{key}`"), is_toml: true };

impl<'a> Table<'a> {
    /// Parses TOML. `file` is the name to use in errors.
    pub fn parse(file: &'a str, text: &'a str) -> Result<Self> {
        let source = Source { file, text, syntax: &TOML };
        let table = DeTable::parse(text).map_err(|error| {
            let position = error.span().map_or(0, |span| span.start);
            source
                .error(position, error.message().trim().replace('\n', "; "))
                .hint("this file is TOML: `key = value`, with text and times in straight quotes")
        })?;
        Ok(Self::new(source, String::new(), 0, entries(text, table.into_inner())))
    }
}

fn entries(text: &str, table: DeTable<'_>) -> Vec<(String, Node)> {
    table.into_iter().map(|(key, value)| (key.into_inner().into(), node(text, value))).collect()
}

fn node(text: &str, value: Spanned<DeValue<'_>>) -> Node {
    let span = value.span();
    let literal = |whole| Data::Literal(text[span.clone()].into(), whole);
    let data = match value.into_inner() {
        DeValue::String(text) => Data::Scalar(text.into()),
        DeValue::Boolean(value) => Data::Scalar(value.into()),
        DeValue::Integer(n) => literal(u64::from_str_radix(n.as_str(), n.radix()).ok()),
        DeValue::Float(_) | DeValue::Datetime(_) => literal(None),
        DeValue::Array(items) => {
            Data::List(items.into_iter().map(|item| node(text, item)).collect())
        }
        DeValue::Table(table) => Data::Table(entries(text, table)),
    };
    Node { position: span.start, data }
}

/// Mends `True`, `FALSE` and no-break spaces, which TOML refuses, if the text does not parse as it is.
pub fn with_plain_booleans(text: &str) -> String {
    if DeTable::parse(text).is_ok() {
        return text.to_owned();
    }
    let lower = |line: &str| match line.split_once('=') {
        Some((key, value))
            if ["true", "false"].contains(
                &value.split('#').next().unwrap_or_default().trim().to_lowercase().as_str(),
            ) =>
        {
            format!("{key}={}", value.to_lowercase())
        }
        _ => line.to_owned(),
    };
    text.replace('\u{a0}', " ").split('\n').map(lower).collect::<Vec<_>>().join("\n")
}
