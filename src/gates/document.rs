//! A JSON or YAML file whose every value can be blamed on its line.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;

use serde::de::DeserializeSeed;
use serde_json::Value;

use super::tree::{FOUND, Walk};
use crate::{Error, Result, text};

/// The line and the complaint of a failed parse.
type Parser = fn(&str, Walk) -> Result<Value, (usize, String)>;

pub struct Document<'a> {
    name: String,
    text: &'a str,
    parser: Parser,
    pub value: Value,
}

fn json(text: &str, walk: Walk) -> Result<Value, (usize, String)> {
    let mut source = serde_json::Deserializer::from_str(text);
    let value = walk.deserialize(&mut source).and_then(|value| source.end().map(|()| value));
    value.map_err(|error| (error.line(), error.to_string()))
}

fn yaml(text: &str, walk: Walk) -> Result<Value, (usize, String)> {
    // The scanner takes quadratic time over open brackets, before the parser's own limit applies.
    let mut open = 0usize;
    let too_deep = text.bytes().position(|byte| {
        open = (open + usize::from(b"[{".contains(&byte)))
            .saturating_sub(b"]}".contains(&byte).into());
        open > 1000
    });
    if let Some(at) = too_deep {
        return Err((text::line_of(text, at), "brackets are nested too deeply".to_owned()));
    }
    walk.deserialize(yaml_serde::Deserializer::from_str(text)).map_err(|error| {
        let second_document = || text.rfind("\n---").map_or(1, |at| text::line_of(text, at + 1));
        (error.location().map_or_else(second_document, |at| at.line()), error.to_string())
    })
}

fn walk(parser: Parser, text: &str, target: Option<&[String]>) -> Result<Value, (usize, String)> {
    parser(text, Walk { room: &Cell::new(16 * text.len() + (1 << 20)), target })
}

impl<'a> Document<'a> {
    pub fn json(name: impl Display, text: &'a str) -> Result<Self> {
        Self::parse(name.to_string(), text, json)
    }

    pub fn yaml(name: impl Display, text: &'a str) -> Result<Self> {
        Self::parse(name.to_string(), text, yaml).map_err(|error| {
            error.hint("indent with spaces, and put every glob and odd command in quotes")
        })
    }

    fn parse(name: String, text: &'a str, parser: Parser) -> Result<Self> {
        match walk(parser, text, None) {
            Ok(value) => Ok(Self { name, text, parser, value }),
            Err((line, said)) => Err(Error::at(name, line.max(1), text::shorten(&said, 300))),
        }
    }

    /// An error at the value that `steps` lead to, or at the nearest one above it.
    pub fn error(&self, steps: &[String], message: impl Display) -> Error {
        let line = (0..=steps.len()).rev().find_map(|length| {
            let (line, said) = walk(self.parser, self.text, Some(&steps[..length])).err()?;
            said.contains(FOUND).then_some(line.max(1))
        });
        Error::at(&self.name, line.unwrap_or(1), message)
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, steps: Vec::new(), value: &self.value }
    }
}

/// One value of a hand-written document.
#[derive(Clone)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    steps: Vec<String>,
    pub value: &'a Value,
}

impl<'a> Node<'a> {
    pub fn error(&self, message: impl Display) -> Error {
        self.document.error(&self.steps, message)
    }

    fn child(&self, step: impl ToString, value: &'a Value) -> Self {
        let steps = self.steps.iter().cloned().chain([step.to_string()]).collect();
        Self { document: self.document, steps, value }
    }

    /// The items of a list. A lone value is a list of one, and nothing is a list of none.
    pub fn items(&self) -> Vec<Self> {
        match self.value {
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| self.child(index, item)).collect()
            }
            Value::Null => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Text that is not blank. YAML takes `id: 7` and `command: true` for other types.
    pub fn text(&self) -> Result<String> {
        match self.value {
            Value::String(text) if !text.trim().is_empty() => Ok(text.clone()),
            Value::Bool(_) => Ok(self.value.to_string()),
            Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
            _ => Err(self.error("expected text that is not empty").hint("put it in quotes")),
        }
    }

    /// Text without the spaces around it.
    pub fn word(&self) -> Result<String> {
        self.text().map(|text| text.trim().to_owned())
    }

    /// A number, in quotes or not.
    pub fn number(&self) -> Result<f64> {
        let quoted = || self.value.as_str()?.trim().replace('_', "").parse().ok();
        self.value.as_f64().or_else(quoted).ok_or_else(|| self.error("expected a number"))
    }

    /// The entries of a mapping that may have only `known` keys, and `x-` keys to hold anchors.
    pub fn fields(&self, known: &[&'static str]) -> Result<Fields<'a>> {
        let Value::Object(map) = self.value else {
            return Err(self.error(format_args!("expected a mapping of {}", known.join(", "))));
        };
        let mut found = BTreeMap::new();
        for (written, value) in map.iter().filter(|(key, _)| *key != "<<" && !key.starts_with("x-"))
        {
            let (node, key) = (self.child(written, value), plain_key(written));
            let Some(key) = known.iter().find(|known| **known == key) else {
                return Err(node.error(unknown_key(written, known)));
            };
            if found.insert(*key, node.clone()).is_some() {
                return Err(node.error(format_args!("the key `{key}` is given twice")));
            }
        }
        for merged in map.get("<<").iter().flat_map(|value| self.child("<<", value).items()) {
            for (key, node) in merged.fields(known)?.found {
                found.entry(key).or_insert(node);
            }
        }
        Ok(Fields { owner: self.clone(), found })
    }
}

/// A key in its one spelling: `Max-Tokens` is `max_tokens`.
pub fn plain_key(written: &str) -> String {
    written.trim().to_lowercase().replace(['-', ' '], "_")
}

pub fn unknown_key(written: &str, known: &[&str]) -> String {
    let shown = text::shorten(written, 60);
    match text::nearest(&plain_key(&shown), known.iter().copied()) {
        Some(near) => format!("unknown key `{shown}`; did you mean `{near}`?"),
        None => format!("unknown key `{shown}`; the keys are {}", known.join(", ")),
    }
}

pub struct Fields<'a> {
    owner: Node<'a>,
    found: BTreeMap<&'static str, Node<'a>>,
}

impl<'a> Fields<'a> {
    /// The value of a key, unless it is absent or left blank.
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.found.get(key).filter(|node| !node.value.is_null())
    }

    pub fn need(&self, key: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| self.owner.error(format_args!("`{key}` is missing")))
    }
}
