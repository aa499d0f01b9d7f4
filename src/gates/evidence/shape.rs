//! What an output must look like: the list of keys, and the schema that has to agree with it.

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

use super::file::EvidenceFile;
use crate::settings::json::Document;
use crate::{Error, Result, text};

pub struct Shape {
    keys: BTreeSet<String>,
    schema: Validator,
}

impl Shape {
    pub(super) fn new(schema_file: &EvidenceFile, list: &EvidenceFile) -> Result<Self> {
        let document = schema_file.json()?;
        let keys = required(&document)?;
        let schema = compile(&document)?;
        let listed = listed(list, &keys);
        if let Some((key, line)) = listed.iter().find(|(key, _)| !keys.contains(**key)) {
            let near = text::nearest(
                &text::shorten(&key.to_lowercase(), 80),
                keys.iter().map(String::as_str),
            );
            let near = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
            let what = format!(
                "the schema and the list disagree: the schema does not require {}",
                python_list([key])
            );
            return Err(list.error(*line, what + &near));
        }
        let unlisted: Vec<_> =
            keys.iter().filter(|key| !listed.contains_key(key.as_str())).collect();
        if !unlisted.is_empty() {
            let (list, keys) = (list.path.display(), python_list(unlisted));
            let what = format!("the schema and the list disagree: {list} lacks {keys}");
            return Err(document.error(&["required".into()], what));
        }
        Ok(Self { keys, schema })
    }

    /// Wrong keys come first, as they say the most in the fewest words.
    pub(super) fn check(&self, output: &Value) -> Result<()> {
        let object = output.as_object().ok_or_else(|| Error::new("output is not a JSON object"))?;
        let present: BTreeSet<String> = object.keys().cloned().collect();
        for (what, wrong) in
            [("invented", &present - &self.keys), ("missing", &self.keys - &present)]
        {
            if !wrong.is_empty() {
                return Err(Error::new(format!("output {what} {}", python_list(wrong))));
            }
        }
        self.schema.validate(output).map_err(|error| {
            let place = format!("/{}", steps(&error).join("/"));
            Error::new(format!("output breaks the schema at {place}: {}", brief(&error)))
        })
    }

    /// A check that has never been seen to fail is no evidence.
    pub(super) fn must_reject(&self, fixture: &EvidenceFile) -> Result<()> {
        let document = fixture.json()?;
        let keys = document.value.as_object().into_iter().flat_map(|object| object.keys());
        if keys.into_iter().all(|key| self.keys.contains(key)) {
            let what = "the failure fixture must be an object with a key that is not listed";
            return Err(document.error(&[], what));
        }
        if self.schema.is_valid(&document.value) {
            return Err(document.error(&[], "the schema accepts the failure fixture"));
        }
        Ok(())
    }
}

fn required(schema: &Document) -> Result<BTreeSet<String>> {
    let names = schema.value["required"].as_array().filter(|names| !names.is_empty());
    let names =
        names.and_then(|names| names.iter().map(|name| name.as_str().map(String::from)).collect());
    let wrong = |key: &str, what| schema.error(&[key.into()], what);
    let names = names
        .ok_or_else(|| wrong("required", "the schema needs `required`, a list of key names"))?;
    if schema.value["additionalProperties"] != false {
        return Err(wrong(
            "additionalProperties",
            r#"the schema needs "additionalProperties": false"#,
        ));
    }
    Ok(names)
}

fn compile(document: &Document) -> Result<Validator> {
    let mut schema = document.value.clone();
    declare_required(&mut schema);
    let options = jsonschema::options().offline().should_validate_formats(true);
    options.build(&schema).map_err(|error| match error.kind() {
        ValidationErrorKind::Referencing(_) => {
            let what = "a reference must point inside this file, as nothing is fetched";
            let at = blamed_reference(&schema, &error.to_string()).unwrap_or_default();
            document.error(&at, format_args!("{what}: {}", brief(&error)))
        }
        _ => document.error(&steps(&error), format_args!("not a JSON Schema: {}", brief(&error))),
    })
}

/// The way to the `$ref` or `$schema` that an error's text names.
fn blamed_reference(value: &Value, error: &str) -> Option<Vec<String>> {
    let below = |step: String, value: &Value| {
        let target =
            value.as_str().filter(|_| matches!(&*step, "$ref" | "$dynamicRef" | "$schema"));
        let target = target.and_then(|target| target.split('#').find(|part| !part.is_empty()));
        if target.is_some_and(|target| error.contains(target)) {
            return Some(vec![step]);
        }
        blamed_reference(value, error).map(|rest| [vec![step], rest].concat())
    };
    match value {
        Value::Object(map) => map.iter().find_map(|(key, value)| below(key.clone(), value)),
        Value::Array(items) => (0..).zip(items).find_map(|(n, value)| below(n.to_string(), value)),
        _ => None,
    }
}

/// Adds each required name to `properties`. To the letter, a closed object that requires a key
/// without declaring it accepts nothing at all.
fn declare_required(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else {
        return schema.as_array_mut().into_iter().flatten().for_each(declare_required);
    };
    if object.get("additionalProperties") == Some(&json!(false))
        && let Some(Value::Array(names)) = object.get("required").cloned()
        && let Value::Object(declared) = object.entry("properties").or_insert(json!({}))
    {
        for name in names.iter().filter_map(Value::as_str) {
            declared.entry(name).or_insert(json!({}));
        }
    }
    for (keyword, value) in object {
        match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" => {
                value
                    .as_object_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|(_, inner)| declare_required(inner));
            }
            "items"
            | "prefixItems"
            | "additionalItems"
            | "additionalProperties"
            | "contains"
            | "allOf"
            | "anyOf"
            | "oneOf"
            | "not"
            | "if"
            | "then"
            | "else" => declare_required(value),
            _ => {}
        }
    }
}

/// Each listed key and its line. A line that is exactly a `known` key is never tidied.
fn listed<'a>(list: &'a EvidenceFile, known: &BTreeSet<String>) -> BTreeMap<&'a str, usize> {
    let tidy = |line: &'a str| {
        if let Some(exact) = [line, line.trim()].into_iter().find(|key| known.contains(*key)) {
            return Some(exact);
        }
        let line = line.trim();
        let key = line.split(" #").next()?.split("\t#").next()?.trim().trim_end_matches(',');
        let key =
            ["- ", "* ", "• "].iter().find_map(|bullet| key.strip_prefix(bullet)).unwrap_or(key);
        let key = key.trim().trim_matches(['"', '\'', '`']);
        (!line.starts_with('#') && !key.is_empty()).then_some(key)
    };
    (1..).zip(list.text.lines()).filter_map(|(number, line)| Some((tidy(line)?, number))).collect()
}

fn steps(error: &ValidationError) -> Vec<String> {
    let pointer = error.instance_path().as_str();
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}

/// The complaint, without the offending value if that is long.
fn brief(error: &ValidationError) -> String {
    let whole = error.to_string();
    if whole.len() <= 200 { whole } else { text::shorten(&error.masked().to_string(), 200) }
}

/// `['a', 'b']`, as Python prints it: scripts match these lines.
fn python_list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |name: &str| {
        let name = text::shorten(name, 200).replace('\\', r"\\");
        match name.contains('\'') && !name.contains('"') {
            true => format!("\"{name}\""),
            false => format!("'{}'", name.replace('\'', r"\'")),
        }
    };
    format!("[{}]", text::some_of(names.into_iter().map(|name| quote(name.as_ref())), 100))
}
