//! How a baseline is written: in few lines, and as Prettier would leave it.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::{Error, Result, files};

/// Up to this many tests are listed one by one.
const MAX_UNFOLDED: usize = 25;
const LINE_WIDTH: usize = 80;

/// The results that most tests have, by the field that lists those tests.
fn usual_results() -> [(&'static str, Value); 3] {
    [
        ("passed", json!({"passed": 1})),
        ("skipped", json!({"skipped": 1})),
        ("ignored", json!({"skipped": 1, "ignored": true})),
    ]
}

fn each_results(baseline: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    let fields = baseline.as_object_mut().into_iter().flatten();
    let runs = fields.filter(|(name, _)| matches!(name.as_str(), "proof" | "guard"));
    runs.filter_map(|(_, run)| run.get_mut("results")?.as_object_mut())
}

/// Moves each test with a usual result out of `tests`, into one text for each file: an id a line,
/// less the file's name where the id begins with that.
pub fn fold(baseline: &mut Value) {
    let usual = usual_results();
    for results in each_results(baseline) {
        let tests = results.get_mut("tests").and_then(Value::as_object_mut);
        let Some(tests) = tests.filter(|tests| tests.len() > MAX_UNFOLDED) else { continue };
        let mut folded: BTreeMap<&str, BTreeMap<String, Vec<String>>> = BTreeMap::new();
        tests.retain(|id, test| {
            let mut result = test.clone();
            let file = result.as_object_mut().and_then(|result| result.remove("file"));
            let file = file.as_ref().and_then(Value::as_str).unwrap_or_default();
            let field = usual.iter().find(|usual| usual.1 == result);
            let Some((field, _)) = field.filter(|_| !id.contains('\n') && !id.starts_with("::"))
            else {
                return true;
            };
            let short = id.strip_prefix(file).filter(|rest| rest.starts_with("::")).unwrap_or(id);
            folded.entry(field).or_default().entry(file.into()).or_default().push(short.into());
            false
        });
        for (field, by_file) in folded {
            let lines = by_file.into_iter().map(|(file, ids)| (file, ids.join("\n").into()));
            results.insert(field.to_owned(), Value::Object(lines.collect()));
        }
    }
}

/// Undoes [`fold`].
pub fn unfold(baseline: &mut Value) -> Result<()> {
    let mut bytes = 0;
    for results in each_results(baseline) {
        let mut tests = Map::new();
        for (field, usual) in usual_results() {
            let by_file = results.remove(field).map(serde_json::from_value).transpose();
            let by_file: Option<BTreeMap<String, String>> =
                by_file.map_err(|cause| Error::caused(format_args!("`{field}`"), cause))?;
            for (file, ids) in by_file.unwrap_or_default() {
                let mut test = usual.clone();
                test["file"] = (!file.is_empty()).then_some(&*file).into();
                for id in ids.split('\n') {
                    // No fewer than the test would take in `tests`.
                    bytes += 2 * file.len() + id.len() + 64;
                    if bytes as u64 > 2 * files::MAX_RECORD_BYTES {
                        return Err(Error::new("it lists more tests than can be held"));
                    }
                    let start = if id.starts_with("::") { &*file } else { "" };
                    tests.insert(format!("{start}{id}"), test.clone());
                }
            }
        }
        results
            .get_mut("tests")
            .and_then(Value::as_object_mut)
            .into_iter()
            .for_each(|it| it.append(&mut tests));
    }
    Ok(())
}

/// Writes JSON with an indent of two, and each list of plain values on one line if it fits there.
pub fn to_text(value: &Value) -> String {
    laid_out(value, "", 0) + "\n"
}

/// `taken` is the width of all else on the value's first line.
fn laid_out(value: &Value, indent: &str, taken: usize) -> String {
    let (open, items, close): (_, Vec<(String, &Value)>, _) = match value {
        Value::Object(fields) if !fields.is_empty() => {
            ('{', fields.iter().map(|(name, it)| (format!("{}: ", json!(name)), it)).collect(), '}')
        }
        Value::Array(items) if !items.is_empty() => {
            let line = items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
            if !items.iter().any(Value::is_object) && taken + line.chars().count() + 2 <= LINE_WIDTH
            {
                return format!("[{line}]");
            }
            ('[', items.iter().map(|item| (String::new(), item)).collect(), ']')
        }
        plain => return plain.to_string(),
    };
    let inner = format!("{indent}  ");
    let lines = items.iter().enumerate().map(|(at, (label, item))| {
        let comma = if at + 1 < items.len() { "," } else { "" };
        let item = laid_out(item, &inner, inner.len() + label.len() + comma.len());
        format!("{inner}{label}{item}{comma}\n")
    });
    format!("{open}\n{}{indent}{close}", lines.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::FullBaseline;
    use crate::rules::samples::{baseline, observed};
    use crate::runners::report::Outcome;

    #[test]
    fn thousands_of_tests_take_few_lines_and_come_back_whole() {
        let many: String = (0..2000).map(|at| format!("f{}::t{at}=P ", at % 10)).collect();
        let tests = many + "f1::red=F f1::twice=P f1::twice=P f1::s=S f2::i=I";
        let mut guard = observed(1, &tests);
        for id in ["", "::odd", "two\nlines", "no file", "f1::in no file"] {
            guard.results.as_mut().unwrap().record(id.to_owned(), None, Outcome::Passed);
        }
        let whole = baseline(&tests, Some(guard));
        let bytes = whole.to_bytes().unwrap();
        assert!(bytes.split(|&byte| byte == b'\n').count() < 120);
        assert_eq!(FullBaseline::parse("B", &bytes).unwrap(), whole);
    }

    #[test]
    fn a_list_stays_on_its_line_while_it_fits() {
        let text = |length| to_text(&json!({"a": ["x".repeat(length)], "b": [{"c": []}]}));
        let rest = ",\n  \"b\": [\n    {\n      \"c\": []\n    }\n  ]\n}\n";
        assert_eq!(text(68), format!("{{\n  \"a\": [\"{}\"]{rest}", "x".repeat(68)));
        assert_eq!(text(69), format!("{{\n  \"a\": [\n    \"{}\"\n  ]{rest}", "x".repeat(69)));
    }
}
