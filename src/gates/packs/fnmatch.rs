//! Python's `fnmatch`, to the letter: `*` crosses `/`, nothing escapes, and no pattern is invalid.
//!
//! No glob crate does this. They match bytes, treat `**`, `\`, `{` and `^` as special, and refuse
//! an open bracket or a backward range.

/// A character; or, as Python decodes file names, 0xDC00 plus a byte that is not UTF-8.
type Unit = u32;

/// A path, decoded once for many patterns.
pub struct Name(Vec<Unit>);

impl Name {
    pub fn new(path: impl AsRef<[u8]>) -> Self {
        let mut units = Vec::with_capacity(path.as_ref().len());
        for chunk in path.as_ref().utf8_chunks() {
            units.extend(chunk.valid().chars().map(Unit::from));
            units.extend(chunk.invalid().iter().map(|byte| 0xdc00 + Unit::from(*byte)));
        }
        Self(units)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Token {
    Star,
    Literal(char),
    /// `?` is the negated empty set.
    Set {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
}

impl Token {
    fn literal(&self) -> Option<char> {
        if let Self::Literal(c) = self { Some(*c) } else { None }
    }

    fn accepts(&self, unit: Unit) -> bool {
        match self {
            Self::Star => true,
            Self::Literal(c) => Unit::from(*c) == unit,
            Self::Set { negated, ranges } => {
                *negated
                    != ranges.iter().any(|&(low, high)| (low.into()..=high.into()).contains(&unit))
            }
        }
    }
}

#[derive(Debug, Clone)]
pub struct Glob {
    pub text: String,
    /// What lies before the first star.
    head: Vec<Token>,
    /// What follows each star.
    pieces: Vec<Vec<Token>>,
}

impl Glob {
    pub fn new(text: &str) -> Self {
        let tokens = tokens(&text.chars().collect::<Vec<_>>());
        let mut pieces = tokens.split(|token| *token == Token::Star).map(<[Token]>::to_vec);
        let head = pieces.next().into_iter().flatten().collect();
        Self { text: text.to_owned(), head, pieces: pieces.collect() }
    }

    /// Returns the pattern that matches exactly this path. A byte that is not UTF-8 can only be
    /// `?`.
    pub fn escape(path: &[u8]) -> String {
        let escaped = |unit| match char::from_u32(unit) {
            Some(c @ ('*' | '?' | '[')) => format!("[{c}]"),
            other => other.unwrap_or('?').to_string(),
        };
        Name::new(path).0.into_iter().map(escaped).collect()
    }

    pub fn matches(&self, path: impl AsRef<[u8]>) -> bool {
        self.matches_name(&Name::new(path))
    }

    pub(super) fn matches_name(&self, Name(name): &Name) -> bool {
        name.len() >= self.head.len()
            && agree(&self.head, name)
            && self.matches_rest(&name[self.head.len()..])
    }

    /// Matches what follows the first star. Each piece takes its first fit, which leaves the most
    /// room for the next, so there is no backtracking.
    fn matches_rest(&self, name: &[Unit]) -> bool {
        let Some((tail, middle)) = self.pieces.split_last() else { return name.is_empty() };
        let Some(end) = name.len().checked_sub(tail.len()) else { return false };
        let skip = |rest: &'_ [Unit], piece: &Vec<Token>| match piece.len() {
            0 => Some(0),
            length => Some(rest.windows(length).position(|window| agree(piece, window))? + length),
        };
        agree(tail, &name[end..])
            && middle
                .iter()
                .try_fold(0, |at, piece| Some(at + skip(&name[at..end], piece)?))
                .is_some()
    }

    /// Returns the longest text that every matching path holds.
    pub(super) fn longest_literal(&self) -> String {
        let pieces = std::iter::once(&self.head).chain(&self.pieces);
        let runs = pieces.flat_map(|piece| piece.split(|token| token.literal().is_none()));
        runs.max_by_key(|run| run.len()).into_iter().flatten().filter_map(Token::literal).collect()
    }

    pub(super) fn starts_with_star(&self) -> bool {
        self.head.is_empty()
    }

    /// Whether some path that starts with `folder` matches.
    pub(super) fn can_enter(&self, folder: &str) -> bool {
        let Name(folder) = Name::new(folder);
        agree(&self.head, &folder) && (!self.pieces.is_empty() || self.head.len() > folder.len())
    }

    /// Whether it starts with a wildcard, has a star, and pins down nothing but dots and slashes.
    pub(super) fn is_catch_all(&self) -> bool {
        let is_open = |token: &Token| matches!(token, Token::Set { negated: true, .. });
        let mut tokens = self.head.iter().chain(self.pieces.iter().flatten());
        !self.pieces.is_empty()
            && self.head.first().is_none_or(is_open)
            && tokens.all(|token| is_open(token) || matches!(token, Token::Literal('.' | '/')))
    }

    /// Makes a path that it matches, with `filler` for each run of stars.
    pub(super) fn example(&self, filler: &str) -> String {
        let one = |token: &Token| match token {
            Token::Literal(c) => *c,
            Token::Set { negated: false, ranges } => ranges.first().map_or('x', |range| range.0),
            _ => 'x',
        };
        let pieces = std::iter::once(&self.head).chain(&self.pieces);
        pieces.map(|piece| piece.iter().map(one).collect()).collect::<Vec<String>>().join(filler)
    }
}

/// Whether the two agree as far as the shorter one goes.
fn agree(tokens: &[Token], units: &[Unit]) -> bool {
    tokens.iter().zip(units).all(|(token, unit)| token.accepts(*unit))
}

fn tokens(mut pattern: &[char]) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let [first, rest @ ..] = pattern {
        pattern = rest;
        match (first, (*first == '[').then(|| closing_bracket(rest)).flatten()) {
            (_, Some(end)) => {
                tokens.push(set(&rest[..end]));
                pattern = &rest[end + 1..];
            }
            ('*', _) if tokens.last() == Some(&Token::Star) => {}
            ('*', _) => tokens.push(Token::Star),
            ('?', _) => tokens.push(Token::Set { negated: true, ranges: Vec::new() }),
            _ => tokens.push(Token::Literal(*first)),
        }
    }
    tokens
}

/// Finds the end of a set. A `]` that comes first, or just after the `!`, is a member.
fn closing_bracket(rest: &[char]) -> Option<usize> {
    let start = 1 + usize::from(rest.first() == Some(&'!'));
    Some(start + rest.get(start..)?.iter().position(|c| *c == ']')?)
}

fn set(inside: &[char]) -> Token {
    let (mut negated, mut rest) = match inside {
        ['!', rest @ ..] => (true, rest),
        _ => (false, inside),
    };
    let mut ranges = Vec::new();
    while let [low, after @ ..] = rest {
        let (high, after) = match after {
            ['-', high, after @ ..] => (Some(*high), after),
            _ => (None, after),
        };
        rest = after;
        match high {
            Some(high) if high < *low => {}
            // Python drops backward ranges first, and only then looks for a leading `!`.
            _ if *low == '!' && !negated && ranges.is_empty() => {
                negated = true;
                ranges.extend(high.into_iter().flat_map(|high| [('-', '-'), (high, high)]));
            }
            _ => ranges.push((*low, high.unwrap_or(*low))),
        }
    }
    Token::Set { negated, ranges }
}
