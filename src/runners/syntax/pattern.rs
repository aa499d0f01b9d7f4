//! A short way to write a run of tokens.

use std::borrow::Cow;

use super::{Code, Token, TokenKind};

/// How many tokens `..` passes over at most.
const MAX_GAP: usize = 12;

/// Items with spaces between them. An item is `..` for a few tokens of the same statement, or
/// choices with `|` between them. A choice is a word, a mark or a number as it is written, or
/// `'text` for a string. In a word or a string, `*` at either end stands for anything, and `~`
/// for a space. `'?` is any string of letters and underscores.
pub struct TokenPattern(Vec<Vec<Choice>>);

struct Choice {
    is_text: bool,
    core: Cow<'static, str>,
    is_open: [bool; 2],
}

impl TokenPattern {
    pub fn new(written: &'static str) -> Self {
        let choice = |written: &'static str| {
            let bare = written.trim_start_matches('\'');
            let is_open = [bare.starts_with('*'), bare.ends_with('*')];
            let core = bare.trim_matches('*');
            Choice {
                is_text: bare != written,
                core: if core.contains('~') { core.replace('~', " ").into() } else { core.into() },
                is_open,
            }
        };
        let item =
            |item: &'static str| item.split('|').filter(|&it| it != "..").map(choice).collect();
        Self(written.split_whitespace().map(item).collect())
    }

    /// How many tokens it matches, if it has no gap.
    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// Whether a match can begin with this token.
    pub fn starts_with(&self, token: &Token<'_>) -> bool {
        self.0.first().is_some_and(|choices| choices.iter().any(|choice| choice.fits(token)))
    }

    pub fn matches_at(&self, code: &Code<'_>, start: usize) -> bool {
        match_from(&self.0, code, start)
    }
}

fn match_from(items: &[Vec<Choice>], code: &Code<'_>, at: usize) -> bool {
    let Some((choices, rest)) = items.split_first() else { return true };
    if choices.is_empty() {
        let mut places =
            (at..=at + MAX_GAP).take_while(|&it| it == at || !code.follows(it, &[";"]));
        return places.any(|next| match_from(rest, code, next));
    }
    let fits = |token| choices.iter().any(|choice| choice.fits(token));
    code.get(at).is_some_and(fits) && match_from(rest, code, at + 1)
}

impl Choice {
    fn fits(&self, token: &Token<'_>) -> bool {
        let (text, core) = (&*token.text, &*self.core);
        self.is_text == (token.kind == TokenKind::Text)
            && match self.is_open {
                [false, false] if self.is_text && core == "?" => {
                    text.chars().all(|it| it.is_alphabetic() || it == '_')
                }
                [false, false] => text == core,
                [false, true] => text.starts_with(core),
                [true, false] => text.ends_with(core),
                // A sentence that only mentions the word is no use of it.
                [true, true] => text.contains(core) && (core.contains(' ') || !text.contains(' ')),
            }
    }
}
