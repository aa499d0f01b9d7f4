//! Reads the number of tokens that a call reports.

use std::path::Path;

use serde_json::Value;

use super::MAX_OUTPUT_BYTES;
use crate::error::Context;
use crate::settings::json::Document;
use crate::{Error, Result, files, text};

/// Each row adds up to a total. Anthropic counts cached input apart; OpenAI includes it.
const SUMS: [&[&str]; 3] = [
    &["total_tokens"],
    &["prompt_tokens", "completion_tokens"],
    &["input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
];

const NAME: &str = "$SPIKE_SEAL_USAGE";

/// Returns the tokens spent, or `None` if nothing was reported. A report that makes no sense is an
/// error, never a zero.
pub fn read(file: &Path) -> Result<Option<u64>> {
    if files::if_present(file.symlink_metadata()).context(NAME)?.is_none() {
        return Ok(None);
    }
    let text = text::decode(NAME, &files::read(file, MAX_OUTPUT_BYTES)?)?;
    if text.trim().is_empty() {
        return Ok(None);
    }
    let report = Document::json(NAME, &text)?.value;
    // `"usage": null` must not hide counts that stand beside it.
    let has_counts = SUMS.concat().iter().any(|name| !report[name].is_null());
    match report.get("usage").filter(|usage| !(usage.is_null() && has_counts)).unwrap_or(&report) {
        Value::Null => Ok(None),
        usage @ Value::Object(_) => total(usage).map(Some),
        number => count(number).map(Some),
    }
}

/// Adds up each form of count that the object has, and returns the largest sum.
fn total(usage: &Value) -> Result<u64> {
    let mut largest = None;
    for names in SUMS {
        let parts = names.iter().map(|name| &usage[name]).filter(|part| !part.is_null());
        let parts: Vec<u64> = parts.map(count).collect::<Result<_>>()?;
        largest = largest.max(parts.into_iter().reduce(u64::saturating_add));
    }
    largest.ok_or_else(|| Error::new(format!("{NAME} holds no OpenAI or Anthropic token counts")))
}

fn count(value: &Value) -> Result<u64> {
    let float = || value.as_f64().filter(|count| *count >= 0.0).map(|count| count.ceil() as u64);
    value.as_u64().or_else(float).ok_or_else(|| {
        let shown = text::shorten(&value.to_string(), 60);
        Error::new(format!("{NAME} holds {shown}, which is not a count of tokens"))
    })
}
