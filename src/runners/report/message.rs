//! Finding, in a runner's output, the line that says why a test failed. It is only ever shown.

use super::tally::quote;
use crate::text;

/// How many lines below a test's name its message may be.
const REACH: usize = 200;

/// What pytest puts before each line of a message.
const PYTEST_MARK: &str = "E  ";

/// The output of one command.
pub struct Messages {
    lines: Vec<String>,
    /// The last part of each failure's id.
    titles: Vec<String>,
}

/// The last part of a test's id.
pub fn title(id: &str) -> &str {
    // Parameters may hold `::`. A bracket after a space is part of a sentence.
    let parameters = id.find('[').filter(|at| id.ends_with(']') && !id[..*at].ends_with(' '));
    let function = parameters.map_or(id, |at| &id[..at]);
    &id[function.rfind("::").map_or(0, |at| at + 2)..]
}

impl Messages {
    pub fn new<'a>(output: &str, failures: impl Iterator<Item = &'a str>) -> Self {
        let lines = text::plain(output).lines().map(|line| line.trim().to_owned()).collect();
        Self { lines, titles: failures.map(|id| title(id).to_owned()).collect() }
    }

    /// The first message below a mention of this test. A file that did not load gets any error.
    pub fn of(&self, id: &str, is_unloaded: bool) -> Option<String> {
        let own = title(id);
        // Where failures share a title, the class or group beside it tells them apart.
        let is_shared = self.titles.iter().filter(|other| *other == own).count() > 1;
        let group = id.strip_suffix(own).and_then(|it| it.strip_suffix("::")).map(title);
        let is_own = |line: &str| {
            mentions(line, own) && group.is_none_or(|group| !is_shared || mentions(line, group))
        };
        let is_anothers = |line: &str| {
            line.starts_with("=== RUN")
                || (!is_own(line) && self.titles.iter().any(|other| mentions(line, other)))
        };
        let below = |at: usize| {
            let lines = (at + 1..self.lines.len()).take(REACH);
            let mut lines = lines.take_while(|at| !is_anothers(&self.lines[*at]));
            // Above its own mark, pytest lists source, which may quote an error.
            let marked = lines.clone().find(|at| self.lines[*at].starts_with(PYTEST_MARK));
            marked.into_iter().chain(&mut lines).find_map(|at| self.message_at(at))
        };
        let named = (0..self.lines.len()).filter(|at| is_own(&self.lines[*at]));
        let any = || (0..self.lines.len()).find_map(|at| self.message_at(at));
        named.take(50).find_map(below).or_else(|| any().filter(|_| is_unloaded))
    }

    fn message_at(&self, at: usize) -> Option<String> {
        let line = self.lines[at].trim_start_matches("# ");
        let first_word = line.split([' ', ':']).next().unwrap_or(line);
        let is_exception =
            ["Error", "Exception", ".error"].iter().any(|end| first_word.ends_with(end))
                && !line.starts_with("ImportError while")
                && !line.ends_with('{');
        let is_located = line.contains("_test.go:") || line.contains(":FAIL:");
        let starts = ["error:", "error[", "expect(", "panic:", "expected:"];
        let is_panic = line.contains("' ") && line.contains(" panicked at ");
        let message = if is_panic || line == "error: |-" {
            self.lines.get(at + 1)?.clone()
        } else if line == "expected: |-" {
            format!("expected: {}", self.lines.get(at + 1)?)
        } else if line.starts_with("Difference") {
            // AVA's heading, above the lines of a diff.
            let below = self.lines[at + 1..].iter().take(REACH).map(String::as_str);
            let changed = below.filter(|it| it.starts_with("- ") || it.starts_with("+ "));
            [line].into_iter().chain(changed.take(2)).collect::<Vec<_>>().join(" ")
        } else if let Some(said) = line.strip_prefix(PYTEST_MARK) {
            said.to_owned()
        } else if is_exception
            || is_located
            || line.contains(": error: ")
            || starts.iter().any(|it| line.starts_with(it))
        {
            line.to_owned()
        } else {
            return None;
        };
        Some(quote(&message))
    }
}

/// Whether `title` stands in the line as whole words.
fn mentions(line: &str, title: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '/';
    !title.is_empty()
        && line.match_indices(title).any(|(at, _)| {
            !line[..at].ends_with(|c: char| c != '/' && is_word(c))
                && !line[at + title.len()..].starts_with(is_word)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_the_last_part_with_its_parameters() {
        for (id, expected) in [
            ("a.py::A::one[b::c]", "one[b::c]"),
            ("a.ts::group ['b']::one", "one"),
            ("a.ts::group [b]::one [c]", "one [c]"),
            ("pages/[id].test.ts::one", "one"),
        ] {
            assert_eq!(title(id), expected);
        }
    }

    #[test]
    fn failures_of_one_name_are_told_apart_by_their_class() {
        let ids = ["a.py::A::one", "a.py::AB::one"];
        let output = "FAIL: one (a.AB)\nKeyError: 2\n_ A.one _\nE   assert 1";
        let messages = Messages::new(output, ids.into_iter());
        assert_eq!(ids.map(|id| messages.of(id, false).unwrap()), ["assert 1", "KeyError: 2"]);
    }

    #[test]
    fn each_failure_gets_its_own_message() {
        for (output, expected) in [
            (
                "___ one ___\n>  assert a\nE   assert 1 == 2\n___ two ___\nE   KeyError: 3",
                "assert 1 == 2|KeyError: 3",
            ),
            (
                "FAIL: two (a.A.two)\nTraceback\nAssertionError: 1 != 2\nFAIL: one (a.A.one)",
                "|AssertionError: 1 != 2",
            ),
            (
                "test one ... FAILED\ntest two ... FAILED\n---- one stdout ----\nthread 'one' panicked at a.rs:1:2:\nno way",
                "no way|",
            ),
            (
                "=== RUN   one\n  a_test.go:3: got 1\n--- FAIL: one\n=== RUN   two\n--- FAIL: two\n=== RUN   ok\n a_test.go:9: log",
                "a_test.go:3: got 1|",
            ),
            (
                "● a › one\n\n expect(received).toBe(expected)\n● someone\nTypeError: no",
                "expect(received).toBe(expected)|",
            ),
            ("one\n\nDifference:\n\n  [\n- 1\n+ 2\n+ 3\n  ]", "Difference: - 1 + 2|"),
            ("# one\nnot ok 1\n expected: |-\n  'a'\n actual: |-\n  'b'", "expected: 'a'|"),
            (
                "_ one _\n KeyError: quoted\nE   assert a\n_ two _\nE   assert b",
                "assert a|assert b",
            ),
            (
                "not ok 1 - one\n error: |-\n  no way\nERROR: two\nre.error: bad",
                "no way|re.error: bad",
            ),
        ] {
            let ids = ["a::one", "a::two"];
            let messages = Messages::new(output, ids.into_iter());
            let found = ids.map(|id| messages.of(id, false).unwrap_or_default());
            assert_eq!(found.join("|"), expected);
        }
    }
}
