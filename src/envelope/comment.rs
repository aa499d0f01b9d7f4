//! The comment that a person may write after a path.

/// Answers whether a text is the name of something in the tree.
pub type IsPath<'a> = &'a dyn Fn(&str) -> bool;

/// Each begins a comment where it follows white space.
const STARTS: &[&str] = &["#", "//", "<!--", "(", "- ", "-- ", "– ", "— "];
const QUOTES: [(char, char); 4] = [('`', '`'), ('"', '"'), ('\'', '\''), ('“', '”')];

/// The text before a comment. What is in quotes, or part of a name that exists, is not one.
pub fn without_comment<'a>(text: &'a str, is_path: IsPath<'_>) -> &'a str {
    let quoted = QUOTES.iter().find_map(|(open, close)| {
        Some(text.len() - text.strip_prefix(*open)?.split_once(*close)?.1.len())
    });
    let begins = |&(at, blank): &(usize, char)| {
        let (before, rest) = (&text[..at], &text[at + blank.len_utf8()..]);
        blank.is_whitespace()
            && at >= quoted.unwrap_or(0)
            && STARTS.iter().any(|start| rest.starts_with(start))
            && (!rest.starts_with('(') || text.trim_end_matches('.').ends_with(')'))
            && before.matches('`').count() % 2 == 0
    };
    let cuts: Vec<usize> = text.char_indices().filter(begins).map(|it| it.0).take(16).collect();
    if cuts.is_empty() || is_path(text) {
        return text;
    }
    let in_a_folder =
        |&at: &usize| text[at..].find('/').is_some_and(|to| is_path(&text[..at + to]));
    let named = cuts.iter().rev().find(|&&at| is_path(text[..at].trim_end()));
    let named = named.filter(|at| !in_a_folder(at));
    named.or(cuts.iter().find(|at| !in_a_folder(at))).map_or(text, |&at| text[..at].trim_end())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_comment_is_cut_off() {
        let tree = ["a", "a #1.py", "a (old)", "a - b.md"];
        for (typed, path) in [
            ("src/*.py # all - for now", "src/*.py"),
            ("src\t// all", "src"),
            ("src <!-- all -->", "src"),
            ("src (the parser).", "src"),
            ("src — the parser", "src"),
            ("`b #2.py` - new", "`b #2.py`"),
            ("\"b #2.py\"", "\"b #2.py\""),
            ("`a`, `b #2.py`", "`a`, `b #2.py`"),
            ("a #1.py", "a #1.py"),
            ("a - b.md # notes", "a - b.md"),
            ("a (old)/*.py # all", "a (old)/*.py"),
            ("a (old)/*.py (all)", "a (old)/*.py"),
            ("b (1).txt", "b (1).txt"),
            ("app/(auth)/c#", "app/(auth)/c#"),
        ] {
            assert_eq!(super::without_comment(typed, &|text| tree.contains(&text)), path);
        }
    }
}
