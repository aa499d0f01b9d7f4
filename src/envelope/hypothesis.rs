//! `HYPOTHESIS.md`: five labelled fields, in whatever Markdown a person typed.

use std::time::Duration;

use super::comment::{IsPath, without_comment};
use super::kill_rule;
use crate::settings::Listed;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hypothesis {
    pub claim: String,
    pub proof: String,
    pub frozen: Vec<Listed>,
    pub allowed: Vec<Listed>,
    pub kill: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Field {
    Claim,
    Proof,
    Frozen,
    Allowed,
    Kill,
}

/// Each field's usual label, and the words that may follow its first.
const FIELDS: [(Field, &str, &[&str]); 5] = [
    (Field::Claim, "Claim", &[]),
    (Field::Proof, "Proof", &["command"]),
    (Field::Frozen, "Frozen paths", &["path", "paths", "file", "files"]),
    (
        Field::Allowed,
        "Allowed write paths",
        &["write", "writes", "path", "paths", "file", "files", "after", "minute", "zero", "0"],
    ),
    (Field::Kill, "Kill", &["rule", "criteria", "criterion", "condition"]),
];

struct Line<'a> {
    number: usize,
    text: &'a str,
    fenced: bool,
}

/// A label's line number, and the lines up to the next label.
struct Section<'a> {
    at: usize,
    lines: Vec<Line<'a>>,
}

impl Hypothesis {
    /// `file` is the name to use in errors.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        Ok(Self::read(file, text, Some(&|_| false))?.0)
    }

    /// Also gives the line of the kill rule. Without `is_path`, a comment is part of the path before it.
    pub(super) fn read(
        file: &str,
        text: &str,
        is_path: Option<IsPath<'_>>,
    ) -> Result<(Self, usize)> {
        let [claim, proof, frozen, allowed, kill] = sections(file, text)?;
        let hypothesis = Self {
            claim: unquoted(&prose(&claim)).to_owned(),
            proof: command(file, &proof)?,
            frozen: list(file, &frozen, is_path)?,
            allowed: list(file, &allowed, is_path)?,
            kill: prose(&kill),
        };
        let needed = [
            (
                hypothesis.claim.is_empty(),
                claim.at,
                "the claim is empty",
                "say what will be true once the work is done",
            ),
            (
                hypothesis.proof.is_empty(),
                proof.at,
                "the proof is empty",
                "give the command that runs the tests",
            ),
            (
                hypothesis.allowed.is_empty(),
                allowed.at,
                "no path is allowed",
                "list the files that the agent may change, one a line",
            ),
            (
                hypothesis.kill.is_empty(),
                kill.at,
                "the kill rule is empty",
                "write one, such as `still red at minute 90`",
            ),
        ];
        match needed.into_iter().find(|check| check.0) {
            Some((_, line, problem, hint)) => Err(Error::at(file, line, problem).hint(hint)),
            None => Ok((hypothesis, kill.at)),
        }
    }

    /// The time in the kill rule, if it has one that can be read.
    pub fn kill_time(&self) -> Option<Duration> {
        kill_rule::time(&self.kill).ok().flatten()
    }
}

fn sections<'a>(file: &str, text: &'a str) -> Result<[Section<'a>; 5]> {
    let mut found = FIELDS.map(|_| Section { at: 0, lines: Vec::new() });
    let mut current = None;
    for mut line in content_lines(file, text)? {
        if let Some((field, rest)) = label(line.text).filter(|_| !line.fenced) {
            let (section, name) = (&mut found[field as usize], FIELDS[field as usize].1);
            if section.at != 0 {
                return Err(Error::at(
                    file,
                    line.number,
                    format!("`{name}` is already given on line {}", section.at),
                )
                .hint("keep one of the two"));
            }
            (section.at, current, line.text) = (line.number, Some(field), rest);
        }
        if let Some(field) = current {
            found[field as usize].lines.push(line);
        }
    }
    match found.iter().zip(FIELDS).find(|(section, _)| section.at == 0) {
        Some((_, (_, name, _))) => Err(Error::at(
            file,
            text.lines().count().max(1),
            format!("the field `{name}` is missing"),
        )
        .hint(format!("add a line that starts with `{name}:`"))),
        None => Ok(found),
    }
}

/// The lines, less comments, rules and the marks of code fences.
fn content_lines<'a>(file: &str, text: &'a str) -> Result<Vec<Line<'a>>> {
    let (mut fence, mut comment) = (None, None);
    let mut lines = Vec::new();
    for (text, number) in text.lines().zip(1..) {
        let bare = text.trim();
        if fence.is_none() && (comment.is_some() || bare.starts_with("<!--")) {
            comment = comment.or(Some(number)).filter(|_| !bare.contains("-->"));
            lines.extend(bare.split_once("-->").map(|(_, text)| Line {
                number,
                text,
                fenced: false,
            }));
        } else if bare.starts_with("~~~")
            || bare
                .strip_prefix("```")
                .is_some_and(|rest| !rest.trim_start_matches('`').contains('`'))
        {
            fence = fence.xor(Some(number));
        } else if fence.is_some() || bare.len() < 3 || !bare.chars().all(|c| "-=_".contains(c)) {
            lines.push(Line { number, text, fenced: fence.is_some() });
        }
    }
    match fence.or(comment) {
        Some(line) => {
            Err(Error::at(file, line, "this block is never closed").hint("end it with ``` or -->"))
        }
        None => Ok(lines),
    }
}

/// The field that a line begins, and the rest of the line.
fn label(line: &str) -> Option<(Field, &str)> {
    let line = line.trim();
    let unmarked = without_bullet(line.trim_start_matches('#').trim_start());
    let emphasis = &unmarked[..unmarked.len() - unmarked.trim_start_matches(['*', '_']).len()];
    let mut depth = 0;
    let colon = unmarked.char_indices().find(|&(_, c)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        matches!(c, ':' | '：') && depth == 0
    });
    let (name, rest) = match colon {
        Some((at, colon)) => (&unmarked[..at], &unmarked[at + colon.len_utf8()..]),
        None if without_bullet(line) == line => (unmarked, ""),
        None => return None,
    };
    let words = name.split('(').next()?.replace(['*', '_', '#'], " ").to_lowercase();
    let mut words = words.split_whitespace();
    let first = words.next()?;
    let (field, _, more) = FIELDS.iter().find(|known| {
        known.1.split(' ').next().is_some_and(|word| word.eq_ignore_ascii_case(first))
    })?;
    // A lone word at the end of a wrapped sentence is not a label.
    let marked = colon.is_some()
        || line.starts_with('#')
        || !emphasis.is_empty()
        || name.starts_with(char::is_uppercase);
    if !marked || !words.all(|word| more.contains(&word)) {
        return None;
    }
    let still_open = !emphasis.is_empty() && !name[emphasis.len()..].contains(emphasis);
    let rest = if still_open {
        rest.strip_prefix(emphasis).or(rest.strip_suffix(emphasis)).unwrap_or(rest)
    } else {
        rest
    };
    Some((*field, rest.trim()))
}

fn without_bullet(line: &str) -> &str {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match after_number.len() < line.len() {
        true => after_number.strip_prefix(['.', ')']),
        false => line.strip_prefix(['-', '*', '+', '•', '–', '—', '·']),
    };
    rest.filter(|rest| rest.starts_with(char::is_whitespace)).map_or(line, str::trim_start)
}

fn is_heading(line: &Line<'_>) -> bool {
    !line.fenced && line.text.starts_with('#') && line.text.trim_start_matches('#').starts_with(' ')
}

/// Takes off one pair of backticks.
fn unquoted(value: &str) -> &str {
    let inner = value.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    inner.filter(|inner| !inner.contains('`')).map_or(value, str::trim)
}

fn prose(section: &Section<'_>) -> String {
    let lines = section.lines.iter().take_while(|line| !is_heading(line));
    let words: Vec<&str> = lines.flat_map(|line| line.text.split_whitespace()).collect();
    without_bullet(&words.join(" ")).to_owned()
}

fn command(file: &str, section: &Section<'_>) -> Result<String> {
    let lines: Vec<&Line<'_>> =
        section.lines.iter().filter(|line| !line.text.trim().is_empty()).collect();
    if lines.len() > 1 && lines.iter().all(|line| line.fenced) {
        return Ok(lines
            .iter()
            .fold("set -e".to_owned(), |script, line| script + "\n" + line.text));
    }
    let mut command = String::new();
    for line in lines {
        let unfinished = command.ends_with(['\\', '&', '|']) || command.matches('`').count() == 1;
        // Joining two commands by a space would silently drop the second from the exam.
        if !command.is_empty() && !unfinished && !line.text.starts_with([' ', '\t']) {
            return Err(Error::at(file, line.number, "the proof goes on past its command").hint(
                "indent a wrapped line, or put several commands in a script or a ``` block",
            ));
        }
        command = format!("{} {}", command.trim_end_matches('\\').trim_end(), line.text.trim());
    }
    Ok(unquoted(without_bullet(command.trim())).to_owned())
}

fn list(file: &str, section: &Section<'_>, is_path: Option<IsPath<'_>>) -> Result<Vec<Listed>> {
    let mut entries = Vec::new();
    for line in &section.lines {
        if is_heading(line) {
            return Err(Error::at(file, line.number, "a heading stands inside a list of paths")
                .hint("remove it, or move it below the kill rule"));
        }
        let (text, is_on_label) = (line.text.trim(), line.number == section.at);
        let text = if is_on_label { text } else { without_bullet(text) };
        let text = is_path.map_or(text, |is_path| without_comment(text, is_path));
        let values = if is_on_label { text.split(", ").collect() } else { vec![text] };
        let values = values.into_iter().map(|value| unquoted(value.trim()));
        let values = values
            .filter(|value| !["", "-", "none", "(none)"].contains(&value.to_lowercase().as_str()));
        entries.extend(values.map(|value| Listed { text: value.to_owned(), line: line.number }));
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "# Hypothesis\n\nClaim: é stays whole.\n\nProof: sh prove.sh\n\n\
        Frozen paths (must match seal.sha256):\n- tests/__init__.py\n\n\
        Allowed write paths after minute zero:\n- **/*.py\n\nKill: still red at minute 45.\n";

    fn meaning(text: &str) -> impl PartialEq + std::fmt::Debug + use<> {
        let parsed = Hypothesis::parse("H", text).unwrap();
        let texts =
            |list: &[Listed]| list.iter().map(|entry| entry.text.clone()).collect::<Vec<_>>();
        (
            parsed.kill_time(),
            texts(&parsed.frozen),
            texts(&parsed.allowed),
            parsed.claim,
            parsed.proof,
        )
    }

    #[test]
    fn the_clean_form_means_what_it_says() {
        let parsed = Hypothesis::parse("H", CLEAN).unwrap();
        assert_eq!(
            (parsed.claim.as_str(), parsed.proof.as_str()),
            ("é stays whole.", "sh prove.sh")
        );
        assert_eq!(parsed.frozen, [Listed { text: "tests/__init__.py".into(), line: 8 }]);
        assert_eq!(parsed.allowed[0].text, "**/*.py");
        assert_eq!(parsed.kill_time(), Some(Duration::from_secs(45 * 60)));
    }

    #[test]
    fn markdown_habits_change_nothing() {
        for (clean, typed) in [
            ("Claim:", "**CLAIM:**"),
            ("Claim:", "- __claim__ :"),
            ("Claim: é stays", "## Claim\n\né\nstays"),
            ("Proof: sh prove.sh", "proof: `sh prove.sh`"),
            ("Proof: sh prove.sh", "Proof\n-----\n```sh\nsh prove.sh\n```"),
            ("Proof: sh prove.sh", "Proof: sh \\\nprove.sh"),
            (
                "Frozen paths (must match seal.sha256):\n-",
                "### Frozen Paths\n<!-- a\nKill: b -->\n\n1.",
            ),
            ("after minute zero:\n- **/*.py", ": **/*.py"),
            ("- **/*.py", "  * `**/*.py`  "),
            ("- **/*.py", "- `**/*.py` (all of it)"),
            ("__init__.py", "__init__.py  # the tests"),
            ("after minute zero:\n- **/*.py", ": **/*.py <!-- a, b -->"),
            ("at minute 45", "after 0.5 hours 15 minutes"),
            ("minute 45.", "**Minute 45**.\n\n## Notes\nminute 3"),
        ] {
            assert_eq!(meaning(&CLEAN.replace(clean, typed)), meaning(CLEAN), "{typed}");
        }
    }

    #[test]
    fn doubt_is_an_error_with_its_line() {
        for (clean, typed, error) in [
            ("Kill:", "Claim:", "H:13: `Claim` is already given on line 3"),
            ("Proof:", "Prof:", "H:13: the field `Proof` is missing"),
            ("prove.sh", "a.sh\nsh b.sh", "H:6: the proof goes on past its command"),
            ("- tests/", "## More\n- tests/", "H:8: a heading stands inside a list of paths"),
            ("- **/*.py", "", "H:10: no path is allowed"),
        ] {
            assert_eq!(
                Hypothesis::parse("H", &CLEAN.replace(clean, typed)).unwrap_err().message,
                error
            );
        }
    }
}
