//! Reading TOML that a person typed: keys in any case, and every error with its line.

use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Listed;
use crate::{Error, Result, text};

#[derive(Clone, Copy)]
struct Source<'a> {
    file: &'a str,
    text: &'a str,
}

/// A table whose keys are taken one by one. `finish` refuses any that are left.
pub struct Table<'a> {
    source: Source<'a>,
    name: String,
    entries: Vec<(String, Value<'a>)>,
    known: Vec<&'static str>,
}

pub struct Value<'a> {
    source: Source<'a>,
    key: String,
    value: Spanned<DeValue<'a>>,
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

impl<'a> Table<'a> {
    /// `file` is the name to use in errors.
    pub fn parse(file: &'a str, text: &'a str) -> Result<Self> {
        let table = DeTable::parse(text).map_err(|error| {
            let line = text::line_of(text, error.span().map_or(0, |span| span.start));
            Error::at(file, line, error.message().trim().replace('\n', "; "))
                .hint("this file is TOML: `key = value`, with text and times in straight quotes")
        })?;
        Ok(Self::of(Source { file, text }, String::new(), table.into_inner()))
    }

    fn of(source: Source<'a>, name: String, table: DeTable<'a>) -> Self {
        let entries = table.into_iter().map(|(key, value)| {
            let key = key.into_inner().into_owned();
            let full = if name.is_empty() { key.clone() } else { format!("{name}.{key}") };
            (key, Value { source, key: full, value })
        });
        Self { source, entries: entries.collect(), name, known: Vec::new() }
    }

    pub fn take(&mut self, key: &'static str) -> Result<Option<Value<'a>>> {
        self.known.push(key);
        let mut found =
            self.entries.extract_if(.., |entry| entry.0.to_lowercase().replace('-', "_") == key);
        match (found.next(), found.next()) {
            (_, Some((_, again))) => Err(again.error("is given twice").hint("keep one of the two")),
            (first, None) => Ok(first.map(|entry| entry.1)),
        }
    }

    /// Reads a key, if it is there.
    pub fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Value<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(key)?.map(read).transpose()
    }

    /// Reads a table within this one, which may be absent, and refuses the keys that `read` left.
    pub fn section<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut table = self
            .get(key, Value::table)?
            .unwrap_or_else(|| Self::of(self.source, key.to_owned(), DeTable::new()));
        let value = read(&mut table)?;
        table.finish().map(|()| value)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// For a table whose keys are the user's own.
    pub fn into_entries(self) -> Vec<(String, Value<'a>)> {
        self.entries
    }

    pub fn finish(self) -> Result<()> {
        let Some((key, value)) = self.entries.first() else { return Ok(()) };
        let place = if self.name.is_empty() {
            "at the top".to_owned()
        } else {
            format!("in [{}]", self.name)
        };
        let hint = match text::nearest(&key.to_lowercase(), self.known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the keys {place} are {}", self.known.join(", ")),
        };
        Err(Error::at(self.source.file, value.line(), format!("unknown key `{key}` {place}"))
            .hint(hint))
    }
}

impl<'a> Value<'a> {
    pub fn line(&self) -> usize {
        text::line_of(self.source.text, self.value.span().start)
    }

    /// Reads as "FILE:LINE: `KEY` PROBLEM".
    pub fn error(&self, problem: &str) -> Error {
        Error::at(self.source.file, self.line(), format!("`{}` {problem}", self.key))
    }

    fn expected(&self, what: &str, example: &str) -> Error {
        self.error(&format!("must be {what}")).hint(format!("for example: {example}"))
    }

    pub fn string(self) -> Result<String> {
        let text = self.value.get_ref().as_str().filter(|text| !text.contains('\0'));
        text.map(str::to_owned).ok_or_else(|| self.expected("text in quotes", "\"text\""))
    }

    /// Text, or a number or boolean as it was typed.
    pub fn scalar(self) -> Result<String> {
        match self.value.get_ref() {
            DeValue::Integer(_) | DeValue::Float(_) | DeValue::Boolean(_) => {
                Ok(self.source.text[self.value.span()].to_owned())
            }
            _ => self.string(),
        }
    }

    pub fn boolean(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false", "true"))
    }

    pub fn number(&self, least: u64, most: u64) -> Result<u64> {
        let number = self
            .value
            .get_ref()
            .as_integer()
            .and_then(|n| u64::from_str_radix(n.as_str(), n.radix()).ok());
        let range = || {
            self.expected(
                &format!("a whole number from {least} to {most}"),
                &least.max(2).to_string(),
            )
        };
        number.filter(|number| (least..=most).contains(number)).ok_or_else(range)
    }

    pub fn is_text(&self) -> bool {
        self.value.get_ref().is_str()
    }

    pub fn is_off(&self) -> bool {
        self.value.get_ref().as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("off"))
    }

    /// A length of time, or `None` for "off".
    pub fn duration(self) -> Result<Option<Duration>> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
        if self.is_off() {
            return Ok(None);
        }
        let parsed = self
            .value
            .get_ref()
            .as_str()
            .and_then(|text| humantime::parse_duration(text.to_lowercase().trim()).ok());
        let sensible = parsed.filter(|length| !length.is_zero() && *length <= YEAR);
        sensible.map(Some).ok_or_else(|| {
            self.expected(
                "a length of time up to a year, or \"off\"",
                "\"90s\", \"15m\" or \"1h 30m\"",
            )
        })
    }

    pub fn table(self) -> Result<Table<'a>> {
        let wrong = self.expected("a table", "{ name = \"value\" }");
        match self.value.into_inner() {
            DeValue::Table(table) => Ok(Table::of(self.source, self.key, table)),
            _ => Err(wrong),
        }
    }

    /// The items of a list. A lone value is a list of one.
    pub fn items(self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => items
                .iter()
                .map(|item| Self {
                    source: self.source,
                    key: self.key.clone(),
                    value: item.clone(),
                })
                .collect(),
            _ => vec![self],
        }
    }

    /// A list of texts, none of them empty, each with its line.
    pub fn listed(self) -> Result<Vec<Listed>> {
        let entry = |item: Self| {
            let (line, empty) = (item.line(), item.error("holds an empty entry").hint("remove it"));
            Some(Listed { text: item.string()?, line })
                .filter(|entry| !entry.text.trim().is_empty())
                .ok_or(empty)
        };
        self.items().into_iter().map(entry).collect()
    }

    pub fn strings(self) -> Result<Vec<String>> {
        Ok(self.listed()?.into_iter().map(|entry| entry.text).collect())
    }
}
