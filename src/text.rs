//! Text as people save it, and text that is safe to show.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::time::Duration;

use encoding_rs::{DecoderResult, UTF_8, WINDOWS_1252};

use crate::{Error, Result};

/// The largest file that a person is expected to write by hand.
pub const MAX_TYPED_BYTES: u64 = 1 << 20;

/// Decodes a hand-written file to text with `\n` line ends.
///
/// The file is UTF-8, or UTF-16 if its BOM says so. A bad byte is an error that names its line.
pub fn decode(name: impl Display, bytes: &[u8]) -> Result<String> {
    let mut decoder = UTF_8.new_decoder();
    // No byte of either encoding takes more than three as UTF-8.
    let mut text = String::with_capacity(3 * bytes.len() + 8);
    let (outcome, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    let text = normalize(&name, &text)?;
    if outcome != DecoderResult::InputEmpty {
        let problem = format!("this line is not valid {}", decoder.encoding().name());
        return Err(Error::at(name, line_of(&text, text.len()), problem)
            .hint("save the file as UTF-8, or retype the odd character on that line"));
    }
    Ok(text)
}

/// Decodes as the first release did, so that its seals keep their meaning: a file that has no BOM
/// and is not UTF-8 is read as Windows-1252, and bad bytes after a BOM become U+FFFD.
pub(crate) fn decode_as_first_release(name: impl Display, bytes: &[u8]) -> Result<String> {
    let encoding = if std::str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    normalize(name, &encoding.decode(bytes).0)
}

/// Makes every line end `\n`, and refuses text that holds a NUL.
fn normalize(name: impl Display, text: &str) -> Result<String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // DOS editors end a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1a}');
    match text.find('\0') {
        Some(at) => {
            Err(Error::at(name, line_of(text, at), "this is not a text file")
                .hint("save it as UTF-8"))
        }
        None => Ok(text.to_owned()),
    }
}

/// Returns the line, counted from 1, that holds a byte offset.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Whether a character can move the cursor or reorder what a reader sees.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes untrusted text one safe line, by spelling out its control characters.
pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if is_unsafe(c) && c.is_ascii() => _ = write!(out, "\\x{:02x}", c as u32),
            c if is_unsafe(c) => out.extend(c.escape_unicode()),
            c => out.push(c),
        }
    }
    out
}

/// Drops terminal escape sequences and other control characters, keeping newlines and tabs.
pub fn plain(text: &str) -> Cow<'_, str> {
    let unwanted = |c| is_unsafe(c) && c != '\n' && c != '\t';
    if !text.contains(unwanted) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\u{1b}' && chars.next_if_eq(&'[').is_some() {
            while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
            chars.next_if(|c| ('@'..='~').contains(c));
        } else if !unwanted(c) {
            out.push(c);
        }
    }
    Cow::Owned(out)
}

/// Cuts text to `limit` characters, with an ellipsis where something was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text.to_owned(),
    }
}

/// Formats a count with its noun: "1 file", "2 files".
pub fn count<N: Display + PartialEq + From<u8>>(n: N, noun: &str) -> String {
    let plural = if n == N::from(1) { "" } else { "s" };
    format!("{n} {noun}{plural}")
}

/// Lists the first few items: "a, b, c and 4 more".
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items.by_ref().take(shown).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

/// Formats a duration as a person would say it: "0.4s", "12s", "3m 20s", "1h 30m".
pub fn duration(length: Duration) -> String {
    let seconds = length.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, ..10) if length.subsec_nanos() > 0 => format!("{:.1}s", length.as_secs_f64()),
        (0, 0, s) => format!("{s}s"),
        (0, m, 0) => format!("{m}m"),
        (0, m, s) => format!("{m}m {s}s"),
        (h, 0, _) => format!("{h}h"),
        (h, m, _) => format!("{h}h {m}m"),
    }
}

/// Formats seconds as [`duration`] does. A negative number counts as zero.
pub fn seconds(seconds: f64) -> String {
    duration(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// Returns the known word that `word` most likely meant, if any is close.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|known| (strsim::jaro_winkler(word, known), known));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Quotes text, if it needs it, so that `sh` reads it as one word.
pub fn shell_word(word: &str) -> String {
    let safe = |c: char| c.is_ascii_alphanumeric() || "_-./:@+,".contains(c);
    if !word.is_empty() && word.chars().all(safe) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["é\nb".as_bytes(), "\u{feff}é\r\nb".as_bytes(), "é\rb".as_bytes(), &utf16]
        {
            assert_eq!(decode("f", saved).unwrap(), "é\nb");
            assert_eq!(decode_as_first_release("f", saved).unwrap(), "é\nb");
        }
        assert_eq!(decode("f", b"a\n\0").unwrap_err().message, "f:2: this is not a text file");
    }

    #[test]
    fn a_bad_byte_is_refused_at_its_line() {
        for (saved, message) in [
            (&b"\xe9"[..], "f:1: this line is not valid UTF-8"),
            (b"caf\xc3\xa9\r\n\xef\xbf\xbd\rb\x92\n", "f:3: this line is not valid UTF-8"),
            (b"\xef\xbb\xbfa\n\xc3", "f:2: this line is not valid UTF-8"),
            (b"\xff\xfea\0\n\0\0\xd8b\0", "f:2: this line is not valid UTF-16LE"),
            (b"\xfe\xff\0a\0", "f:1: this line is not valid UTF-16BE"),
        ] {
            assert_eq!(decode("f", saved).unwrap_err().message, message);
        }
    }

    #[test]
    fn the_first_release_read_bad_bytes_as_windows_1252() {
        assert_eq!(decode_as_first_release("f", b"\xc3\xa9\r\x92").unwrap(), "Ã©\n’");
        assert_eq!(decode_as_first_release("f", b"\xef\xbb\xbf\x92").unwrap(), "\u{fffd}");
    }

    #[test]
    fn untrusted_text_cannot_drive_a_terminal() {
        assert_eq!(escape("a\x1b[2J\n\u{202e}é"), "a\\x1b[2J\\n\\u{202e}é");
        assert_eq!(plain("\x1b[1;31mred\x1b[0m\r\n\x07"), "red\n");
    }
}
