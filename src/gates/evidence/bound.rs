//! `cost_bound.txt`.

use std::time::Duration;

use super::Exhibit;
use crate::gates::document::{plain_key, unknown_key};
use crate::{Result, text};

const KEYS: [&str; 2] = ["max_tokens", "max_seconds"];

/// The most that one call may spend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bound {
    pub tokens: u64,
    pub time: Duration,
}

impl Bound {
    /// The bound, and a warning for each key that it does not enforce.
    pub(super) fn parse(file: &Exhibit) -> Result<(Self, Vec<String>)> {
        let mut extra = Vec::new();
        let mut given: [Option<(usize, String)>; 2] = [None, None];
        for (line, content) in (1..).zip(file.text.lines()) {
            let wrong = |message: String| file.error(line, message);
            for (key, value) in settings(content).map_err(wrong)? {
                let index = KEYS.iter().position(|known| *known == plain_key(&key));
                let Some(index) = index else {
                    extra.push((line, key));
                    continue;
                };
                if given[index].replace((line, value)).is_some() {
                    return Err(wrong(format!("{} is given twice", KEYS[index])));
                }
            }
        }
        let missing = KEYS.iter().zip(&given).filter(|(_, given)| given.is_none());
        let missing: Vec<&str> = missing.map(|(key, _)| *key).collect();
        let mut warnings = Vec::new();
        for (line, key) in extra {
            let key = text::shorten(&key, 60);
            if text::nearest(&plain_key(&key), missing.iter().copied()).is_some() {
                return Err(file.error(line, unknown_key(&key, &missing)));
            }
            warnings
                .push(file.error(line, format!("`{key}` is ignored, and not enforced")).message);
        }
        let take = |index: usize| {
            let absent =
                || file.error(file.text.lines().count(), format!("{}=N is missing", KEYS[index]));
            given[index].as_ref().ok_or_else(absent)
        };
        let ((tokens_line, tokens), (time_line, time)) = (take(0)?, take(1)?);
        let bound = Self {
            tokens: whole(tokens).ok_or_else(|| {
                file.error(
                    *tokens_line,
                    format!("max_tokens must be a whole number above 0, not `{tokens}`"),
                )
            })?,
            time: seconds(time).ok_or_else(|| {
                file.error(
                    *time_line,
                    format!("max_seconds must be a number above 0, not `{time}`"),
                )
            })?,
        };
        Ok((bound, warnings))
    }
}

/// The `KEY=VALUE` pairs of one line, which may be written as for a shell or as YAML.
fn settings(line: &str) -> Result<Vec<(String, String)>, String> {
    let line = line.split('#').next().unwrap_or(line);
    let spaced = line.replace(['=', ':'], " = ");
    let words = spaced.split_whitespace().filter(|word| !matches!(*word, "export" | "-" | "*"));
    let words: Vec<&str> = words.collect();
    let pair = |words: &[&str]| match words {
        [key, "=", value] => {
            let value = value.trim_end_matches([',', ';']).trim_matches(['"', '\'']);
            Ok((key.to_string(), value.to_owned()))
        }
        _ => Err("expected max_tokens=N or max_seconds=N".to_owned()),
    };
    words.chunks(3).map(pair).collect()
}

/// `4000`, `4,000` or `4_000`.
fn whole(written: &str) -> Option<u64> {
    let groups: Vec<&str> = written.split([',', '_']).collect();
    let grouped = groups[1..].iter().all(|group| group.len() == 3) && !groups[0].is_empty();
    groups.concat().parse().ok().filter(|number| grouped && *number > 0)
}

fn seconds(written: &str) -> Option<Duration> {
    let written = written.strip_suffix(['s', 'S']).unwrap_or(written);
    let fraction = || Duration::try_from_secs_f64(written.parse().ok()?).ok();
    whole(written).map(Duration::from_secs).or_else(fraction).filter(|time| !time.is_zero())
}
