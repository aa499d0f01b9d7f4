//! Builds the tree from a serde parser, for JSON and YAML.
//!
//! Serde gives a visitor no positions, so a position here is a count of the keys and values that
//! came before. A parser that is stopped after that many reports the line that it has reached.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

use super::tree::{Data, Node};
use crate::{Error, Result, text};

/// Runs a parser over a text. A failure is a line and the parser's own message.
pub type Parser = fn(&str, &mut Builder) -> Result<Node, (usize, String)>;

pub fn build(parser: Parser, file: &str, text: &str) -> Result<Node> {
    parser(text, &mut Builder::new(text, None))
        .map_err(|(line, message)| Error::at(file, line.max(1), text::shorten(&message, 300)))
}

/// Finds the line of a position in a text that [`build`] has accepted.
pub fn line(parser: Parser, text: &str, position: usize) -> usize {
    parser(text, &mut Builder::new(text, Some(position))).map_or_else(|stop| stop.0.max(1), |_| 1)
}

pub struct Builder {
    next_position: usize,
    stop_at: Option<usize>,
    /// Roughly how much more the tree may take, which YAML's aliases could otherwise multiply.
    bytes_left: usize,
}

impl Builder {
    fn new(text: &str, stop_at: Option<usize>) -> Self {
        Self { next_position: 0, stop_at, bytes_left: 16 * text.len() + (1 << 20) }
    }

    /// Counts one key or value, and returns its position.
    fn advance<E: de::Error>(&mut self, bytes: usize) -> Result<usize, E> {
        if self.stop_at == Some(self.next_position) {
            return Err(E::custom("stopped"));
        }
        let left = self.bytes_left.checked_sub(bytes + 8);
        self.bytes_left = left.ok_or_else(|| E::custom("its aliases expand to too much text"))?;
        self.next_position += 1;
        Ok(self.next_position - 1)
    }

    fn scalar<E: de::Error>(&mut self, value: impl Into<Json>) -> Result<Node, E> {
        let value = value.into();
        let position = self.advance(value.as_str().map_or(0, str::len))?;
        Ok(Node { position, data: Data::Scalar(value) })
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Node, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a plain value (put text that starts with `!` or a bracket in quotes)")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.scalar(())
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        if !value.is_finite() {
            return Err(E::custom("this number is not finite"));
        }
        self.scalar(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Node, E> {
        self.scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let position = self.advance(0)?;
        let items = std::iter::from_fn(|| list.next_element_seed(&mut *self).transpose());
        Ok(Node { position, data: Data::List(items.collect::<Result<_, _>>()?) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (position, mut entries) = (self.advance(0)?, Vec::new());
        while let Some((position, key)) = map.next_key_seed(Key(self))? {
            // An error about a value belongs at its key, which may be on an earlier line.
            entries.push((key, Node { position, ..map.next_value_seed(&mut *self)? }));
        }
        Ok(Node { position, data: Data::Table(entries) })
    }
}

/// Reads a key as text, even one such as `1` or `true`.
struct Key<'a>(&'a mut Builder);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = (usize, String);

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        match parser.deserialize_str(self.0)? {
            Node { position, data: Data::Scalar(Json::String(key)) } => Ok((position, key)),
            _ => Err(de::Error::custom("a key must be text")),
        }
    }
}
