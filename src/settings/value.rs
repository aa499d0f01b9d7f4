//! Reads typed values out of the tree. Keys match in any case, and every error names its line.

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value as Json;

use super::tree::{Data, Node, Source, plain_key, whole_number};
use crate::{Error, Result, text};

/// One entry of a list, and the line where it was typed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub text: String,
    pub line: usize,
}

/// A table whose keys are taken one by one. `finish` refuses any that are left.
pub struct Table<'a> {
    source: Source<'a>,
    name: String,
    position: usize,
    entries: Vec<(String, Value<'a>)>,
    known: Vec<&'static str>,
}

/// One value of a settings file.
pub struct Value<'a> {
    source: Source<'a>,
    /// The keys that lead to it, joined by dots.
    key: String,
    node: Node,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        source: Source<'a>,
        name: String,
        position: usize,
        entries: Vec<(String, Node)>,
    ) -> Self {
        let entries = entries.into_iter().map(|(key, node)| {
            let full = if name.is_empty() { key.clone() } else { format!("{name}.{key}") };
            (key, Value { source, key: full, node })
        });
        Self { source, entries: entries.collect(), name, position, known: Vec::new() }
    }

    /// Removes a key and returns its value. A key that was left blank counts as absent.
    pub fn take(&mut self, key: &'static str) -> Result<Option<Value<'a>>> {
        self.known.push(key);
        let mut found = self.entries.extract_if(.., |entry| plain_key(&entry.0) == key);
        match (found.next(), found.next()) {
            (_, Some((_, again))) => Err(again.error("is given twice").hint("keep one of the two")),
            (first, None) => Ok(first.map(|entry| entry.1).filter(|value| !value.is_blank())),
        }
    }

    /// Takes a key that must be there.
    pub(crate) fn need(&mut self, key: &'static str) -> Result<Value<'a>> {
        self.take(key)?.ok_or_else(|| self.error(format_args!("`{key}` is missing")))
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
            .unwrap_or_else(|| Self::new(self.source, key.to_owned(), self.position, Vec::new()));
        let value = read(&mut table)?;
        table.finish().map(|()| value)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns the entries that are left, for a table whose keys are the user's own.
    pub fn into_entries(self) -> Vec<(String, Value<'a>)> {
        self.entries
    }

    /// Refuses the first key that was not taken.
    pub fn finish(self) -> Result<()> {
        self.entries.first().map_or(Ok(()), |entry| Err(self.unknown(entry, &self.known)))
    }

    /// The key that `finish` would refuse, in its one spelling.
    pub(crate) fn first_left(&self) -> Option<String> {
        self.entries.first().map(|entry| plain_key(&entry.0))
    }

    /// Returns an error for a key that is left, if one looks like a misspelling of `key`.
    pub(crate) fn misspelling_of(&self, key: &str) -> Option<Error> {
        let entry = self.entries.iter().find(|entry| nearest(&entry.0, &[key]).is_some())?;
        Some(self.unknown(entry, &[key]))
    }

    /// Makes an error at the line where the table starts.
    pub(crate) fn error(&self, message: impl Display) -> Error {
        self.source.error(self.position, message)
    }

    fn unknown(&self, (key, value): &(String, Value<'_>), known: &[&str]) -> Error {
        let place = match self.name.as_str() {
            _ if !self.source.syntax.is_toml => String::new(),
            "" => " at the top".to_owned(),
            name => format!(" in [{name}]"),
        };
        let problem = format!("unknown key `{}`{place}", text::shorten(key, 60));
        let advice = match nearest(key, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the keys{place} are {}", known.join(", ")),
        };
        // The other syntaxes are the gates', and a gate may print only one line.
        match self.source.syntax.is_toml {
            true => value.at_line(problem).hint(advice),
            false => value.at_line(format_args!("{problem}; {advice}")),
        }
    }
}

fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    text::nearest(&plain_key(&text::shorten(typed, 60)), known.iter().copied())
}

impl<'a> Value<'a> {
    pub(super) fn root(source: Source<'a>, node: Node) -> Self {
        Self { source, key: String::new(), node }
    }

    pub fn line(&self) -> usize {
        self.source.line(self.node.position)
    }

    /// Makes an error that reads "FILE:LINE: KEY PROBLEM".
    pub fn error(&self, problem: &str) -> Error {
        self.at_line(format_args!("{} {problem}", (self.source.syntax.name)(&self.key)))
    }

    /// Makes an error that reads "FILE:LINE: MESSAGE".
    pub(crate) fn at_line(&self, message: impl Display) -> Error {
        self.source.error(self.node.position, message)
    }

    fn expected(&self, what: &str, example: &str) -> Error {
        self.error(&format!("must be {what}")).hint(format!("for example: {example}"))
    }

    fn is_blank(&self) -> bool {
        matches!(self.node.data, Data::Scalar(Json::Null))
    }

    fn as_str(&self) -> Option<&str> {
        match &self.node.data {
            Data::Scalar(Json::String(text)) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_empty_list(&self) -> bool {
        matches!(&self.node.data, Data::List(items) if items.is_empty())
    }

    pub fn is_text(&self) -> bool {
        self.as_str().is_some()
    }

    pub fn is_off(&self) -> bool {
        self.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case("off"))
    }

    /// Spells a single value as text, whatever its type.
    fn spelling(&self) -> Option<String> {
        match &self.node.data {
            Data::Literal(typed, _) => Some(typed.to_string()),
            Data::Scalar(value @ (Json::Bool(_) | Json::Number(_))) => Some(value.to_string()),
            _ => self.as_str().filter(|text| !text.contains('\0')).map(str::to_owned),
        }
    }

    /// Reads text, and refuses a number or a boolean.
    pub fn string(self) -> Result<String> {
        let text = self.spelling().filter(|_| self.is_text());
        text.ok_or_else(|| self.expected("text in quotes", "\"text\""))
    }

    /// Reads text, or a number or boolean as it was typed.
    pub fn scalar(self) -> Result<String> {
        self.spelling().map_or_else(|| self.string(), Ok)
    }

    /// Reads text that is not blank. YAML takes `id: 7` and `command: true` for other types.
    pub(crate) fn text(&self) -> Result<String> {
        // A fraction has lost its spelling: `1.10` would come back as `1.1`.
        let is_fraction = matches!(&self.node.data, Data::Scalar(number) if number.is_f64());
        let text = self.spelling().filter(|text| !is_fraction && !text.trim().is_empty());
        text.ok_or_else(|| self.error("must be text that is not empty").hint("put it in quotes"))
    }

    /// Reads [`Value::text`] without the spaces around it.
    pub(crate) fn word(&self) -> Result<String> {
        Ok(self.text()?.trim().to_owned())
    }

    pub fn boolean(self) -> Result<bool> {
        match self.node.data {
            Data::Scalar(Json::Bool(value)) => Ok(value),
            _ => Err(self.expected("true or false", "true")),
        }
    }

    /// Reads a whole number within a range. Only TOML tells `2` from `"2"` and `2.0`.
    pub fn number(&self, least: u64, most: u64) -> Result<u64> {
        let is_whole = |number: &f64| number.fract() == 0.0 && *number >= 0.0;
        let number = match self.node.data {
            Data::Literal(_, whole) => whole,
            _ if self.source.syntax.is_toml => None,
            _ => {
                self.spelling().and_then(|typed| amount(&typed)).filter(is_whole).map(|n| n as u64)
            }
        };
        number.filter(|number| (least..=most).contains(number)).ok_or_else(|| {
            let range = match most {
                u64::MAX => format!("a whole number of at least {least}"),
                _ => format!("a whole number from {least} to {most}"),
            };
            self.expected(&range, &least.max(2).to_string())
        })
    }

    /// Reads a number of seconds, such as `90`, `0.5` or `30s`.
    pub(crate) fn seconds(self) -> Result<Duration> {
        let parse = |typed: String| amount(typed.strip_suffix(['s', 'S']).unwrap_or(&typed));
        match self.spelling().and_then(parse).map(Duration::try_from_secs_f64) {
            Some(Ok(length)) if !length.is_zero() => Ok(length),
            _ => Err(self.expected("a number of seconds above 0", "90")),
        }
    }

    /// Reads a length of time with its unit, or `None` for "off".
    pub fn duration(self) -> Result<Option<Duration>> {
        const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
        match self.as_str().map(|text| humantime::parse_duration(text.to_lowercase().trim())) {
            _ if self.is_off() => Ok(None),
            Some(Ok(length)) if !length.is_zero() && length <= YEAR => Ok(Some(length)),
            _ => Err(self.expected(
                "a length of time up to a year, or \"off\"",
                "\"90s\", \"15m\" or \"1h 30m\"",
            )),
        }
    }

    pub fn table(self) -> Result<Table<'a>> {
        match self.node.data {
            Data::Table(entries) => {
                Ok(Table::new(self.source, self.key, self.node.position, entries))
            }
            _ => Err(self.expected("a table", "{ name = \"value\" }")),
        }
    }

    /// Reads a table and refuses unknown keys at once, so that a typo is not called a missing key.
    pub(crate) fn table_of(self, known: &[&str]) -> Result<Table<'a>> {
        if !matches!(self.node.data, Data::Table(_)) {
            return Err(self.at_line(format_args!("expected a mapping of {}", known.join(", "))));
        }
        let table = self.table()?;
        match table.entries.iter().find(|entry| !known.contains(&&*plain_key(&entry.0))) {
            Some(entry) => Err(table.unknown(entry, known)),
            None => Ok(table),
        }
    }

    /// Reads the items of a list. A lone value is a list of one, and a blank is a list of none.
    pub fn items(self) -> Vec<Self> {
        match self.node.data {
            Data::List(items) => {
                let item = |node| Self { source: self.source, key: self.key.clone(), node };
                items.into_iter().map(item).collect()
            }
            _ if self.is_blank() => Vec::new(),
            _ => vec![self],
        }
    }

    /// Reads a list of texts, none of them empty, each with its line.
    pub fn listed(self) -> Result<Vec<Listed>> {
        let entry = |item: Self| match item.as_str().map(str::trim) {
            Some("") => Err(item.error("holds an empty entry").hint("remove it")),
            _ => Ok(Listed { line: item.line(), text: item.string()? }),
        };
        self.items().into_iter().map(entry).collect()
    }

    pub fn strings(self) -> Result<Vec<String>> {
        Ok(self.listed()?.into_iter().map(|entry| entry.text).collect())
    }
}

/// Parses a number that may have a fraction, or separators between its digits.
fn amount(typed: &str) -> Option<f64> {
    let whole = whole_number(typed.trim()).map(|number| number as f64);
    whole.or_else(|| typed.trim().replace('_', "").parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{pairs, yaml};

    /// Reads the key `n` from the same spelling in TOML, in YAML and in a list of pairs.
    fn in_each_syntax<T>(typed: &str, read: fn(Value) -> Result<T>) -> [Option<T>; 3] {
        let (toml, yaml) = (format!("N = {typed}"), format!("N: {typed}"));
        let yaml = yaml::parse("f", &yaml).and_then(Value::table);
        [Table::parse("f", &toml), yaml, pairs::parse("f", &toml, "")]
            .map(|table| table.and_then(|mut table| read(table.need("n")?)).ok())
    }

    #[test]
    fn a_whole_number_is_read_or_refused_but_never_rounded() {
        for (typed, read) in [
            ("4_000", [Some(4000); 3]),
            ("'4,000'", [None, Some(4000), Some(4000)]),
            ("2.0", [None, Some(2), None]),
            ("1.5", [None; 3]),
            ("'1,5'", [None; 3]),
            ("-1", [None; 3]),
            ("5001", [None; 3]),
        ] {
            assert_eq!(in_each_syntax(typed, |value| value.number(0, 5000)), read, "{typed}");
        }
    }

    #[test]
    fn seconds_are_more_than_none_and_finite() {
        for (typed, millis) in [
            ("0.5", Some(500)),
            ("'1,500s'", Some(1_500_000)),
            ("0", None),
            ("inf", None),
            ("true", None),
        ] {
            let length = millis.map(Duration::from_millis);
            assert_eq!(in_each_syntax(typed, |value| value.seconds()), [length; 3], "{typed}");
        }
    }
}
