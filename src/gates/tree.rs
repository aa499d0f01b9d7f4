//! Builds one tree of values from JSON or YAML, refusing repeated keys and runaway aliases.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// What the walk fails with on reaching its target.
pub const FOUND: &str = "\u{1}found";

/// Neither parser keeps positions, but both add one to an error. So the line of a value is
/// learned by walking again, with that value as the `target`, and failing there.
#[derive(Clone, Copy)]
pub struct Walk<'a> {
    /// Roughly how many more bytes the tree may take.
    pub room: &'a Cell<usize>,
    pub target: Option<&'a [String]>,
}

impl Walk<'_> {
    fn arrive<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        if self.target.is_some_and(<[String]>::is_empty) {
            return Err(E::custom(FOUND));
        }
        let left = self.room.get().checked_sub(bytes + 8);
        self.room.set(left.ok_or_else(|| E::custom("its aliases expand to too much text"))?);
        Ok(())
    }

    fn below(self, step: &str) -> Self {
        let next = self.target.and_then(<[String]>::split_first);
        Self { target: next.filter(|(first, _)| *first == step).map(|(_, rest)| rest), ..self }
    }

    fn scalar<E: de::Error>(self, value: impl Into<Value>) -> Result<Value, E> {
        self.arrive(0).map(|()| value.into())
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a plain value (put text that starts with `!` in quotes)")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        self.scalar(())
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        self.scalar(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if !value.is_finite() {
            return Err(E::custom("this number is not finite"));
        }
        self.scalar(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.arrive(value.len()).map(|()| value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        self.arrive(0)?;
        let mut items = Vec::new();
        loop {
            let walk = self.target.map_or(self, |_| self.below(&items.len().to_string()));
            match source.next_element_seed(walk)? {
                Some(item) => items.push(item),
                None => return Ok(items.into()),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        self.arrive(0)?;
        let mut map = Map::new();
        while let Some(key) = source.next_key_seed(Key { walk: self, earlier: &map })? {
            let value = source.next_value_seed(self.below(&key))?;
            map.insert(key, value);
        }
        Ok(map.into())
    }
}

struct Key<'a> {
    walk: Walk<'a>,
    earlier: &'a Map<String, Value>,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<String, D::Error> {
        source.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        // Readers differ on which of the two counts, so we would check one and they use the other.
        if self.earlier.contains_key(key) {
            return Err(E::custom(format_args!("the key `{key}` is given twice")));
        }
        self.walk.below(key).arrive(key.len()).map(|()| key.to_owned())
    }
}
