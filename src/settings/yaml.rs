//! The YAML front end.

use std::collections::BTreeSet;

use serde::de::DeserializeSeed;

use super::builder::{self, Builder};
use super::tree::{Data, Node, Source, Syntax, plain_key};
use super::value::Value;
use crate::{Result, text};

const YAML: Syntax = Syntax {
    line: |text, position| builder::line(parser, text, position),
    name: |key| format!("the key `{key}`"),
    is_toml: false,
};

/// Parses one YAML document. `file` is the name to use in errors.
pub(crate) fn parse<'a>(file: &'a str, text: &'a str) -> Result<Value<'a>> {
    let mut root = builder::build(parser, file, text).map_err(|error| {
        error.hint("indent with spaces, and put every glob and odd command in quotes")
    })?;
    apply_merges(&mut root);
    Ok(Value::root(Source { file, text, syntax: &YAML }, root))
}

fn parser(text: &str, builder: &mut Builder) -> Result<Node, (usize, String)> {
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
    builder.deserialize(yaml_serde::Deserializer::from_str(text)).map_err(|error| {
        let second_document = || text.rfind("\n---").map_or(1, |at| text::line_of(text, at + 1));
        (error.location().map_or_else(second_document, |at| at.line()), error.to_string())
    })
}

/// Replaces each `<<` with the keys that it adds, and drops the `x-` keys, which only hold anchors.
fn apply_merges(node: &mut Node) {
    let entries = match &mut node.data {
        Data::Table(entries) => entries,
        Data::List(items) => return items.iter_mut().for_each(apply_merges),
        _ => return,
    };
    entries.retain(|entry| !entry.0.starts_with("x-"));
    entries.iter_mut().for_each(|entry| apply_merges(&mut entry.1));
    let merges: Vec<_> = entries.extract_if(.., |entry| entry.0 == "<<").collect();
    let mut given: BTreeSet<String> = entries.iter().map(|entry| plain_key(&entry.0)).collect();
    let merged = merges.into_iter().flat_map(|(_, merge)| match merge.data {
        Data::List(items) => items,
        Data::Scalar(serde_json::Value::Null) => Vec::new(),
        _ => vec![merge],
    });
    for other in merged {
        let Data::Table(mut added) = other.data else {
            // Kept, so that it is refused as an unknown key.
            entries.push(("<<".to_owned(), other));
            continue;
        };
        added.retain(|entry| !given.contains(&plain_key(&entry.0)));
        given.extend(added.iter().map(|entry| plain_key(&entry.0)));
        entries.extend(added);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads the words under the key `a`, each with its line.
    fn read(text: &str) -> Result<Vec<(usize, String)>> {
        let items = parse("Y", text)?.table_of(&["a", "max_b"])?.need("a")?.items();
        items.iter().map(|item| Ok((item.line(), item.word()?))).collect()
    }

    #[test]
    fn every_value_knows_its_line() {
        let text = "Max-B: {c: [1, 2]}\n# note\nA:\n- 0x10\n\n- \"a\\\\b\"\n- |\n  c\n- True\n";
        let words = [(4, "16"), (6, "a\\b"), (7, "c"), (9, "true")];
        assert_eq!(read(text).unwrap(), words.map(|(line, word)| (line, word.to_owned())));
    }

    #[test]
    fn a_mappings_own_key_wins_over_a_merged_one_and_an_earlier_over_a_later() {
        let anchors = "x-1: &one {a: first}\nx-2: &two {A: second}\n";
        for (text, line, word) in [
            ("<<: *two", 2, "second"),
            ("<<: [*one, *two]", 1, "first"),
            ("<<: {<<: *one}", 1, "first"),
            ("<<: *one\nA: own", 4, "own"),
        ] {
            assert_eq!(read(&format!("{anchors}{text}")).unwrap(), [(line, word.to_owned())]);
        }
    }

    #[test]
    fn mistakes_name_their_line() {
        for (text, message) in [
            ("a: 1\nA: 2", "Y:2: the key `A` is given twice"),
            ("a: 1\nmax_c:\n  d: 1", "Y:2: unknown key `max_c`; did you mean `max_b`?"),
            ("a: 1\n<<: 2", "Y:2: unknown key `<<`; the keys are a, max_b"),
            ("\na:", "Y:2: `a` is missing"),
            ("a:\n- b\n- 1.10", "Y:3: the key `a` must be text that is not empty"),
            ("\n- a", "Y:2: expected a mapping of a, max_b"),
        ] {
            assert_eq!(read(text).unwrap_err().message, message);
        }
    }
}
