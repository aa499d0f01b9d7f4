//! The JSON front end. Its keys are data, so they keep their case.

use std::fmt::Display;

use serde::de::DeserializeSeed;
use serde_json::{Map, Value as Json};

use super::builder::{self, Builder};
use super::tree::{Data, Node};
use crate::{Error, Result};

/// A JSON file that repeats no key, and can name the line of any value.
pub(crate) struct Document<'a> {
    file: String,
    text: &'a str,
    pub value: Json,
}

fn parser(text: &str, builder: &mut Builder) -> Result<Node, (usize, String)> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let root = builder.deserialize(&mut parser).and_then(|root| parser.end().map(|()| root));
    root.map_err(|error| (error.line(), error.to_string()))
}

impl<'a> Document<'a> {
    /// Parses JSON. `file` is the name to use in errors.
    pub fn json(file: impl Display, text: &'a str) -> Result<Self> {
        let empty = Self { file: file.to_string(), text, value: Json::Null };
        Ok(Self { value: empty.convert(builder::build(parser, &empty.file, text)?)?, ..empty })
    }

    fn convert(&self, node: Node) -> Result<Json> {
        match node.data {
            Data::Scalar(value) => Ok(value),
            Data::Literal(typed, _) => Ok(Json::String(typed.into())),
            Data::List(items) => items.into_iter().map(|item| self.convert(item)).collect(),
            Data::Table(entries) => {
                let mut object = Map::new();
                for (key, node) in entries {
                    // Readers differ on which of the two counts, so we could check the wrong one.
                    if object.contains_key(&key) {
                        let key = crate::text::shorten(&key, 60);
                        return Err(self.at(&node, format_args!("the key `{key}` is given twice")));
                    }
                    object.insert(key, self.convert(node)?);
                }
                Ok(object.into())
            }
        }
    }

    /// Makes an error at the value that `steps` lead to, or at the nearest one above it.
    pub fn error(&self, steps: &[String], message: impl Display) -> Error {
        let at_steps = |root| self.at(descend(&root, steps), message);
        builder::build(parser, &self.file, self.text).map_or_else(|error| error, at_steps)
    }

    fn at(&self, node: &Node, message: impl Display) -> Error {
        Error::at(&self.file, builder::line(parser, self.text, node.position), message)
    }
}

fn descend<'a>(node: &'a Node, steps: &[String]) -> &'a Node {
    let child = steps.first().and_then(|step| match &node.data {
        Data::Table(entries) => entries.iter().find(|entry| entry.0 == *step).map(|entry| &entry.1),
        Data::List(items) => items.get(step.parse::<usize>().ok()?),
        _ => None,
    });
    child.map_or(node, |child| descend(child, &steps[1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_at_the_deepest_step_that_exists() {
        let document = Document::json("J", "{\"a\":\n [1,\n  {\"z\": 0,\n\"b\": 2}]}").unwrap();
        for (steps, line) in [("", 1), ("a", 1), ("a 0", 2), ("a 1 b", 4), ("a 1 c", 3)] {
            let steps: Vec<String> = steps.split_whitespace().map(String::from).collect();
            assert_eq!(document.error(&steps, "no").message, format!("J:{line}: no"));
        }
    }

    #[test]
    fn only_the_very_same_key_is_a_repeat() {
        assert!(Document::json("J", r#"{"a": 1, "A": 2}"#).is_ok());
        let repeated = Document::json("J", "[{\"a\": 1,\n\"\\u0061\": 2}]").err().unwrap();
        assert_eq!(repeated.message, "J:2: the key `a` is given twice");
    }
}
