//! Turning text into tokens, in one pass and without recursion.

use std::borrow::Cow;

use super::{Code, Layout, Quote, Syntax, Token, TokenKind};

/// Marks of several characters, the longer first.
const LONG_MARKS: &[&str] = &[
    "===", "!==", "==", "!=", "<=", ">=", "=>", "->", "&&", "||", "??", "?.", "++", "--", "+=",
    "-=", "*=", "/=", "|=", "&=", "^=", "%=", "::", ":=", "..",
];

/// A bracket that has not been closed yet.
struct Open {
    at: usize,
    role: Role,
}

enum Role {
    Bracket(char),
    /// A block whose lines begin in this column.
    Indent(usize),
    /// Code inside a string, which goes on after it.
    Hole(Quote),
}

struct Lexer<'a> {
    syntax: &'static Syntax,
    rest: &'a str,
    line: usize,
    tokens: Vec<Token<'a>>,
    open: Vec<Open>,
    /// Where the latest statement of an indented block began.
    statement: usize,
}

impl Syntax {
    /// Reads a file. The error says why it is not this language.
    pub fn lex<'a>(&'static self, text: &'a str) -> Result<Code<'a>, String> {
        let rest = text.trim_start_matches('\u{feff}');
        let tokens = Vec::with_capacity(text.len() / 3);
        let mut lexer =
            Lexer { syntax: self, rest, line: 1, tokens, open: Vec::new(), statement: 0 };
        match lexer.run() {
            Ok(()) => Ok(Code { tokens: lexer.tokens }),
            Err(why) => Err(format!("line {}: {why}", lexer.line)),
        }
    }
}

impl<'a> Lexer<'a> {
    fn run(&mut self) -> Result<(), &'static str> {
        if self.rest.starts_with("#!/") {
            self.take_while(|next| next != '\n');
        }
        loop {
            let column = self.skip_blanks()?;
            let Some(first) = self.rest.chars().next() else { break };
            if let Some(column) = column {
                self.begin_line(column, first);
            }
            self.token(first)?;
        }
        self.begin_line(0, ' ');
        let Some(open) = self.open.last() else { return Ok(()) };
        self.line = self.tokens[open.at].line;
        Err("a bracket is never closed")
    }

    /// Takes text that has no line break.
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn take_lines(&mut self, length: usize) -> &'a str {
        let taken = self.take(length);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        taken
    }

    fn take_while(&mut self, goes_on: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|next| !goes_on(next)).unwrap_or(self.rest.len()))
    }

    /// Passes over space and comments. Gives the column that it reached, if that is on a new line.
    fn skip_blanks(&mut self) -> Result<Option<usize>, &'static str> {
        let mut column = None;
        loop {
            let is_blank = |next: char| next != '\n' && next.is_whitespace();
            match self.rest.as_bytes() {
                [b'\n', ..] => {
                    self.take_lines(1);
                    column = Some(self.take_while(is_blank).len());
                }
                [b'#' | b'/', ..] if self.rest.starts_with(self.syntax.line_comment) => {
                    self.take_while(|next| !matches!(next, '\n' | '\u{2028}' | '\u{2029}'));
                }
                [b'/', b'*', ..] if self.syntax.comment_depth > 0 => self.skip_comment()?,
                [b'\\', b'\n', ..] => _ = self.take_lines(2),
                [b'\\', b'\r', b'\n', ..] => _ = self.take_lines(3),
                [b'!'..=b'~', ..] => return Ok(column),
                _ if self.take_while(is_blank).is_empty() => return Ok(column),
                _ => {}
            }
        }
    }

    fn skip_comment(&mut self) -> Result<(), &'static str> {
        let (mut depth, mut at) = (1, 2);
        while depth > 0 {
            match self.rest.as_bytes().get(at..at + 2).ok_or("a comment never ends")? {
                b"*/" => (depth, at) = (depth - 1, at + 2),
                b"/*" if depth < self.syntax.comment_depth => (depth, at) = (depth + 1, at + 2),
                _ => at += 1,
            }
        }
        self.take_lines(at);
        Ok(())
    }

    /// Adds the semicolon or the braces that a line break stands for.
    fn begin_line(&mut self, column: usize, first: char) {
        let Some(last) = self.tokens.last() else { return };
        let line = last.line;
        match (self.syntax.layout, self.open.last().map(|open| &open.role)) {
            (Layout::Lines, None | Some(Role::Bracket('}'))) => {
                let can_end = last.kind != TokenKind::Mark || last.is(&[")", "]", "}", "++", "--"]);
                if can_end && !".?:&|+-*=,{".contains(first) {
                    self.push(TokenKind::Mark, ";", line);
                }
            }
            (Layout::Indentation(_), None | Some(Role::Indent(_)))
                if last.is(&["{"]) && column > 0 =>
            {
                self.open.last_mut().into_iter().for_each(|open| open.role = Role::Indent(column));
            }
            (Layout::Indentation(_), None | Some(Role::Indent(_))) => {
                self.push(TokenKind::Mark, ";", line);
                let is_left =
                    |open: &mut Open| matches!(open.role, Role::Indent(it) if it > column);
                while let Some(open) = self.open.pop_if(is_left) {
                    self.close("}", open.at, line);
                }
                self.statement = self.tokens.len();
            }
            _ => {}
        }
    }

    fn push(&mut self, kind: TokenKind, text: impl Into<Cow<'a, str>>, line: usize) {
        let (parent, partner) = (self.open.last().map(|open| open.at), self.tokens.len());
        self.tokens.push(Token { kind, text: text.into(), line, parent, partner });
    }

    fn open(&mut self, mark: &'a str, role: Role, line: usize) {
        self.push(TokenKind::Mark, mark, line);
        self.open.push(Open { at: self.tokens.len() - 1, role });
    }

    fn close(&mut self, mark: &'a str, open: usize, line: usize) {
        let at = self.tokens.len();
        self.push(TokenKind::Mark, mark, line);
        (self.tokens[open].partner, self.tokens[at].partner) = (at, open);
    }

    fn token(&mut self, first: char) -> Result<(), &'static str> {
        let line = self.line;
        let is_in_word = |next: char| next.is_alphanumeric() || matches!(next, '_' | '$');
        if let Some(quote) = (self.syntax.quote)(self.rest, self.tokens.last()) {
            self.take(quote.open);
            return self.string(quote);
        }
        if first.is_ascii_digit() {
            let value = number(self.take(number_length(self.rest)));
            self.push(TokenKind::Number, value, line);
        } else if is_in_word(first) {
            let word = self.take_while(is_in_word);
            self.push(TokenKind::Word, word, line);
        } else if let Some(kind) = ['(', '[', '{'].iter().position(|&it| it == first) {
            let mark = self.take(1);
            self.open(mark, Role::Bracket([')', ']', '}'][kind]), line);
        } else if matches!(first, ')' | ']' | '}') {
            let mark = self.take(1);
            match self.open.pop() {
                Some(Open { at, role: Role::Bracket(due) }) if due == first => {
                    self.close(mark, at, line)
                }
                Some(Open { at, role: Role::Hole(quote) }) if first == '}' => {
                    self.close(")", at, line);
                    return self.string(quote);
                }
                _ => return Err("a bracket closes that is not open"),
            }
        } else {
            let may_go_on = matches!(
                self.rest.as_bytes().get(1),
                Some(b'=' | b'>' | b'&' | b'|' | b'?' | b'.' | b'+' | b'-' | b':')
            );
            let long =
                LONG_MARKS.iter().take_while(|_| may_go_on).find(|it| self.rest.starts_with(*it));
            match self.take(long.map_or(first.len_utf8(), |mark| mark.len())) {
                // Until a line says otherwise, the block ends with this one.
                ":" if self.opens_block() => {
                    self.open("{", Role::Indent(usize::MAX), line);
                    self.statement = self.tokens.len();
                }
                mark => self.push(TokenKind::Mark, mark, line),
            }
        }
        Ok(())
    }

    /// Whether a colon here would end the head of an indented block.
    fn opens_block(&self) -> bool {
        let Layout::Indentation(openers) = self.syntax.layout else { return false };
        self.open.last().is_none_or(|open| matches!(open.role, Role::Indent(_)))
            && self.tokens.get(self.statement).is_some_and(|first| first.is(openers))
    }

    /// Reads a string from after its opening, up to its end or its next hole.
    fn string(&mut self, quote: Quote) -> Result<(), &'static str> {
        let (line, bytes, mut at) = (self.line, self.rest.as_bytes(), 0);
        let close = quote.close.as_bytes();
        let is_hole = loop {
            match bytes.get(at..).unwrap_or_default() {
                rest if rest.first() == close.first() && rest.starts_with(close) => break false,
                [b'{', b'{', ..] if quote.has_fields => at += 2,
                field @ [b'{', ..] if quote.has_fields => at += field_length(field),
                [b'\\', b'{', ..] if quote.has_fields => at += 1,
                [b'$', b'{', ..] if quote.has_holes => break true,
                [b'\\', b'\r', b'\n', ..] if quote.has_escapes => at += 3,
                [b'\\', ..] if quote.has_escapes => at += 2,
                [b'\n', ..] if !quote.spans_lines => return Err("a string never ends"),
                [] => return Err("a string never ends"),
                _ => at += 1,
            }
        };
        let written = self.take_lines(at);
        self.text(if quote.has_escapes { unescape(written) } else { written.into() }, line);
        self.take(if is_hole { 2 } else { quote.close.len() });
        if is_hole {
            self.open("(", Role::Hole(quote), self.line);
        } else if quote.close.ends_with('/') {
            // The flags of a regular expression.
            self.take_while(char::is_alphabetic);
        }
        Ok(())
    }

    /// Adds a string. Pieces that are written side by side, or with `+`, become one.
    fn text(&mut self, value: Cow<'a, str>, line: usize) {
        if matches!(&self.tokens[..], [.., a, plus] if a.kind == TokenKind::Text && plus.is(&["+"]))
        {
            self.tokens.pop();
        }
        match self.tokens.last_mut().filter(|last| last.kind == TokenKind::Text) {
            Some(last) => last.text.to_mut().push_str(&value),
            None => self.push(TokenKind::Text, value, line),
        }
    }
}

/// The length of the `{field}` that starts here, whose code may hold strings in any quotes.
fn field_length(bytes: &[u8]) -> usize {
    let (mut depth, mut inner, mut at) = (0, None, 0);
    while at == 0 || depth > 0 {
        match (inner, bytes.get(at..).unwrap_or_default()) {
            (_, []) => break,
            (Some(_), [b'\\', ..]) => at += 1,
            (Some(quote), [next, ..]) if [quote, b'\n'].contains(next) => inner = None,
            // In `{a:'>9}`, the quote fills the width.
            (None, [b':', b'"' | b'\'', b'<' | b'>' | b'^', b'0'..=b'9' | b'{', ..]) => at += 1,
            (None, [quote @ (b'"' | b'\''), ..]) => inner = Some(*quote),
            (None, [b'{', ..]) => depth += 1,
            (None, [b'}', ..]) => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    at
}

/// The value of a string, so that two spellings of it are equal. An unknown escape is its character.
pub fn unescape(written: &str) -> Cow<'_, str> {
    if !written.contains('\\') {
        return written.into();
    }
    let (mut value, mut rest) = (String::new(), written);
    while let Some((before, after)) = rest.split_once('\\') {
        let mut chars = after.chars();
        let (letter, tail) = (chars.next(), chars.as_str());
        let digits = match letter {
            Some('u') if tail.starts_with('{') => {
                tail.bytes().take(8).position(|byte| byte == b'}').map(|end| (1..end, end + 1))
            }
            Some('u') => Some((0..4, 4)),
            Some('x') => Some((0..2, 2)),
            _ => None,
        };
        let coded = digits.and_then(|(digits, end)| {
            Some((
                char::from_u32(u32::from_str_radix(tail.get(digits)?, 16).ok()?)?,
                tail.get(end..)?,
            ))
        });
        value += before;
        value.extend(match letter {
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            _ => coded.map(|it| it.0).or(letter),
        });
        rest = coded.map_or(tail, |it| it.1);
    }
    (value + rest).into()
}

fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let goes_on = |&at: &usize| match bytes[at] {
        b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
        b'-' | b'+' => matches!(bytes[at - 1], b'e' | b'E') && !text.starts_with("0x"),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    1 + (1..bytes.len()).take_while(goes_on).count()
}

/// The value of a number in plain decimals, without its separators and its type.
fn number(written: &str) -> Cow<'_, str> {
    if written.bytes().all(|byte| byte.is_ascii_digit()) {
        return written.into();
    }
    let digits = written.replace('_', "").to_lowercase();
    let up_to = |types: &[char]| digits.split(types).next().unwrap_or_default();
    let value = match up_to(&['u', 'i', 'l', 'n']).strip_prefix("0x") {
        Some(hex) => u128::from_str_radix(hex, 16).ok().map(|it| it.to_string()),
        None => match up_to(&['u', 'i', 'l', 'n', 'f', 'd']) {
            whole if whole.bytes().all(|byte| byte.is_ascii_digit()) => Some(whole.to_owned()),
            other => other.parse::<f64>().ok().map(|it| it.to_string()),
        },
    };
    value.unwrap_or(digits).into()
}
