//! The time in a kill rule. A time that could be misread is refused, since it sets the clock.

use std::time::Duration;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
const AFTER_A_TIME: &[&str] = &["of", "or", "and", "in", "from", "after", "with", "without"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Token<'a> {
    /// Its text, which may hold marks, as `1:30` and `2-3` do.
    Number(&'a str),
    Word(&'a str),
    Comma,
    /// Anything else that parts two words.
    Mark,
}
use Token::{Comma, Mark, Number, Word};

/// The rule speaks of time, and not in a way that has just one meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unclear;

/// The time that a rule gives, if any. Beside "minute N", what cannot be read is passed over.
pub fn time(rule: &str) -> Result<Option<Duration>, Unclear> {
    let lower = rule.split("<!--").next().unwrap_or(rule).to_lowercase();
    let tokens = tokens(&lower);
    let (mut usual, mut others, mut at) = (Vec::new(), Vec::new(), 0);
    while at < tokens.len() {
        let (before, rest) = tokens.split_at(at);
        // As in "1 000 minutes" and "2 to 3 hours".
        let continues = matches!(before, [.., Number(_)] | [.., Number(_), Word("to" | "or")]);
        at += match *rest {
            [Word("minute"), Number(number), ..] if !continues => {
                usual.push(value(number).map(|number| number * MINUTE));
                2
            }
            [Word("hour"), Number(number), ..] if !continues => {
                others.push(value(number).map(|number| number * HOUR));
                2
            }
            [Number(_), Word(word), ..] if unit(word).is_some() => {
                let (seconds, length) = sum(rest);
                // As in "5m rows" and "a 2d test".
                let counts_things = matches!(rest[length - 1..], [Word("m" | "d"), Word(next), ..] if !AFTER_A_TIME.contains(&next));
                others.push(seconds.filter(|_| !continues && !counts_things));
                length
            }
            [token, ..] if speaks_of_time(token, before) => {
                others.push(None);
                1
            }
            _ => 1,
        };
    }
    others.retain(|other| usual.is_empty() || other.is_some());
    let mut times = [usual, others].concat();
    times.dedup();
    match times[..] {
        [] => Ok(None),
        [Some(seconds)] => Duration::try_from_secs_f64(seconds).map(Some).map_err(|_| Unclear),
        _ => Err(Unclear),
    }
}

fn tokens(mut text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let digit_follows =
            |at: usize, mark: char| text[at + mark.len_utf8()..].starts_with(char::is_numeric);
        let in_number =
            |at, c: char| c.is_ascii_digit() || (".,:/-–".contains(c) && digit_follows(at, c));
        let span = |goes_on: &dyn Fn(usize, char) -> bool| {
            &text[..text
                .char_indices()
                .find(|&(at, c)| !goes_on(at, c))
                .map_or(text.len(), |it| it.0)]
        };
        let (token, length) = if first.is_ascii_digit() || (first == '.' && in_number(0, first)) {
            let number = span(&in_number);
            (Some(Number(number)), number.len())
        } else if first.is_alphabetic() {
            // Digits belong to a name such as `k8s`, and not to the unit in `1h30`.
            let letters = span(&|_, c| c.is_alphabetic());
            let is_unit = matches!(tokens.last(), Some(Number(_))) && unit(letters).is_some();
            let word =
                if is_unit { letters } else { span(&|_, c| c.is_alphanumeric() || c == '_') };
            (Some(Word(word.trim_end_matches('_'))), word.len())
        } else {
            let is_blank = first.is_whitespace() || "-*_`".contains(first);
            ((!is_blank).then_some(if first == ',' { Comma } else { Mark }), first.len_utf8())
        };
        tokens.extend(token);
        text = &text[length..];
    }
    tokens
}

/// A comma before three digits parts thousands, and before fewer it is a decimal point. A point
/// before three digits could be either.
fn value(number: &str) -> Option<f64> {
    if number.rsplit_once('.').is_some_and(|(whole, rest)| rest.len() == 3 && whole != "0") {
        return None;
    }
    let is_grouped = !number.starts_with('0') && number.split(',').skip(1).all(|it| it.len() == 3);
    number.replace(',', if is_grouped { "" } else { "." }).parse().ok()
}

fn unit(word: &str) -> Option<f64> {
    match word {
        "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
        "m" | "mn" | "min" | "mins" | "minute" | "minutes" => Some(MINUTE),
        "h" | "hr" | "hrs" | "hour" | "hours" => Some(HOUR),
        "d" | "day" | "days" => Some(24.0 * HOUR),
        "week" | "weeks" => Some(7.0 * 24.0 * HOUR),
        _ => None,
    }
}

/// Adds up a time such as "1 hour and 30 minutes" or "1h30". Also gives how many tokens it took.
fn sum(tokens: &[Token<'_>]) -> (Option<f64>, usize) {
    let (mut total, mut larger, mut length) = (Some(0.0), f64::INFINITY, 0);
    loop {
        let joiners = tokens[length..].iter().take_while(|it| matches!(it, Comma | Word("and")));
        let start = length + joiners.count();
        let (number, size, end) = match tokens[start..] {
            [Number(number), Word(word), ..] if unit(word).is_some() => {
                (number, unit(word).filter(|size| *size < larger), start + 2)
            }
            [Number(number)] | [Number(number), Mark | Comma, ..] if larger == HOUR => {
                (number, Some(MINUTE), start + 1)
            }
            [Number(number), ..] if larger == HOUR && start == length => (number, None, start + 1),
            // Seconds alone are far more often a limit on a test than on the work.
            _ => return (total.filter(|_| length > 2 || larger > 1.0), length),
        };
        let part = value(number).zip(size).map(|(number, size)| number * size);
        (total, larger, length) = (total.zip(part).map(|it| it.0 + it.1), size.unwrap_or(0.0), end);
    }
}

/// Whether a token that is part of no time that we can read shows that the rule has one.
fn speaks_of_time(token: Token<'_>, before: &[Token<'_>]) -> bool {
    match (token, before) {
        (Word("half" | "quarter"), [.., Word("a" | "and")]) => true,
        (Word("am" | "pm"), [.., Number(_)]) => true,
        (Word(word), _) => {
            ["minut", "month"].iter().any(|it| word.starts_with(it))
                || (word.len() > 2 && unit(word).is_some_and(|it| it > 1.0))
        }
        (Number(number), _) => number.contains(':'),
        (Comma | Mark, _) => false,
    }
}

/// What the first edition takes the time to be: "minute N", "N minutes" or "N hours".
pub fn time_in_first_edition(rule: &str) -> Option<Duration> {
    let lower = rule.to_lowercase();
    let words: Vec<&str> = lower
        .split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .collect();
    let seconds = |pair: &[&str]| {
        let (number, unit) = match *pair {
            ["minute", number] | [number, "minute" | "minutes" | "min" | "mins"] => (number, 60.0),
            ["hour", number] | [number, "hour" | "hours"] => (number, 3600.0),
            _ => return None,
        };
        let number = Some(number).filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        Duration::try_from_secs_f64(unit * number?.replace(',', "").parse::<f64>().ok()?).ok()
    };
    // "Minute N" is the usual form, and wins over any other time that the rule mentions.
    let mut usual = words.windows(2).filter(|pair| pair[0] == "minute");
    let mixed =
        words.windows(4).find_map(|four| seconds(&four[..2])?.checked_add(seconds(&four[2..])?));
    usual.find_map(seconds).or(mixed).or_else(|| words.windows(2).find_map(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_rightly() {
        for (rule, minutes) in [
            ("still red at minute 45.", Some(45)),
            ("at **Minute 45**, or if a test takes 10 seconds", Some(45)),
            ("after 1,5 hours", Some(90)),
            ("after 1 hour and 30 minutes", Some(90)),
            ("after 1 hour, 30 min", Some(90)),
            ("1h30m", Some(90)),
            ("1h30.", Some(90)),
            ("after .5 hours", Some(30)),
            ("30min", Some(30)),
            ("30m without progress", Some(30)),
            ("minute 120 (2 hours)", Some(120)),
            ("2h <!-- was 3h -->", Some(120)),
            ("at the 90-minute mark, or after 3 attempts", Some(90)),
            ("2 hours, 3 attempts or 200 lines", Some(120)),
            ("1,000 minutes", Some(1000)),
            ("hour 2", Some(120)),
            ("1 day", Some(1440)),
            ("1 min 60 s", Some(2)),
            ("if test_2d or k8s is red at the second attempt", None),
        ] {
            assert_eq!(
                time(rule),
                Ok(minutes.map(|it: u64| Duration::from_secs(it * 60))),
                "{rule}"
            );
        }
    }

    #[test]
    fn a_time_in_doubt_is_refused() {
        for rule in [
            "after half an hour",
            "after two hours",
            "1 hour and a half",
            "1 1/2 hours",
            "1½ hours",
            "2-3 hours",
            "2 to 3 hours",
            "1 000 minutes",
            "1 hour 30 or so",
            "after 1:30",
            "at 5pm",
            "90 Minuten",
            "1.000 minutes",
            "1 month",
            "more than 5M rows",
            "2 hours, or at minute 5 of a hang",
            "if a test takes 10 seconds",
            "30 minutes of work, or 2 hours in all",
            "warn at minute 30, stop at minute 60",
            "minute 99999999999999999999999",
        ] {
            assert_eq!(time(rule), Err(Unclear), "{rule}");
        }
    }

    #[test]
    fn the_first_edition_keeps_its_reading() {
        assert_eq!(time_in_first_edition("1 hour and 30 minutes"), Some(Duration::from_secs(3600)));
        assert_eq!(time_in_first_edition("2h"), None);
    }
}
