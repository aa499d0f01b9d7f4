//! Where output goes: results to stdout, everything else to stderr, colour only on a terminal.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::{Value, json};

use super::spinner::Spinner;
use crate::error::Context;
use crate::{Error, Progress, Result, text};

/// The four exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Fail = 1,
    CannotJudge = 2,
    NoChange = 3,
}

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Text for a person. Whatever is added is escaped, so no name or claim can drive the terminal.
pub struct Page {
    text: String,
    colour: bool,
}

impl Page {
    /// Adds to the current line.
    pub fn put(&mut self, style: Style, piece: impl Display) -> &mut Self {
        let style = if self.colour { style } else { Style::new() };
        self.text += &format!("{style}{}{style:#}", text::escape(&piece.to_string()));
        self
    }

    /// Adds unstyled text to the current line, and ends it.
    pub fn line(&mut self, piece: impl Display) -> &mut Self {
        self.put(Style::new(), piece).text.push('\n');
        self
    }

    pub fn end(&mut self) -> &mut Self {
        self.line("")
    }

    /// Adds several lines, such as a log, keeping their breaks and tabs.
    pub fn block(&mut self, lines: &str) -> &mut Self {
        self.text += &text::plain(lines);
        if !lines.is_empty() && !lines.ends_with('\n') {
            self.end();
        }
        self
    }

    /// Adds a label in the margin, and its value.
    pub fn field(&mut self, label: &str, value: impl Display) -> &mut Self {
        self.put(FAINT, format_args!("  {label:<9} ")).line(value)
    }

    /// Adds a field whose value may have several lines.
    pub fn lines_of(&mut self, label: &str, value: &str) -> &mut Self {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        labels.zip(value.lines()).fold(self, |page, (label, line)| page.field(label, line))
    }

    /// Adds rows in aligned columns, under a heading row.
    pub fn table(&mut self, heading: &[&str], rows: &[Vec<(Style, String)>]) -> &mut Self {
        let heading: Vec<_> = heading.iter().map(|title| (FAINT, title.to_string())).collect();
        let rows = || std::iter::once(&heading).chain(rows);
        let length = |cell: &str| text::escape(cell).chars().count();
        let width = |column: usize| {
            rows().filter_map(|row| row.get(column)).map(|cell| length(&cell.1)).max()
        };
        let widths: Vec<usize> = (0..heading.len()).filter_map(width).collect();
        for row in rows() {
            for ((style, cell), width) in row.iter().zip(&widths) {
                self.put(*style, cell).text += &" ".repeat(width + 2 - length(cell));
            }
            self.text.truncate(self.text.trim_end_matches(' ').len());
            self.end();
        }
        self
    }
}

/// The program's two output streams.
pub struct Ui {
    pub json: bool,
    quiet: bool,
    /// The start of a character that a child has not finished writing.
    partial: Mutex<Vec<u8>>,
    mid_line: AtomicBool,
    spinner: Option<Mutex<Spinner>>,
}

impl Ui {
    pub fn new(json: bool, quiet: bool) -> Self {
        let spinner = Spinner::on_stderr().filter(|_| !json && !quiet).map(Mutex::new);
        Self { json, quiet, partial: Mutex::default(), mid_line: AtomicBool::new(false), spinner }
    }

    fn page(stream: &impl IsTerminal) -> Page {
        let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Page { text: String::new(), colour: stream.is_terminal() && !unwanted }
    }

    /// Prints a command's one result: `value` under `--json`, and otherwise what `draw` writes.
    pub fn result(
        &self,
        exit: Exit,
        value: &impl Serialize,
        draw: impl FnOnce(&mut Page),
    ) -> Result<Exit> {
        if self.json {
            let mut object = json!({"schema": 1, "findings": []});
            if let Value::Object(fields) =
                serde_json::to_value(value).context("cannot write JSON")?
            {
                fields.into_iter().for_each(|(name, value)| object[name] = value);
            }
            // A verdict that is only being shown keeps the code that it was given.
            if object.get("exit_code").is_none() {
                object["exit_code"] = json!(exit as u8);
            }
            self.raw(format!("{object:#}\n").as_bytes())?;
        } else {
            self.print(draw)?;
        }
        Ok(exit)
    }

    /// Writes a page to stdout.
    pub fn print(&self, draw: impl FnOnce(&mut Page)) -> Result<()> {
        let mut page = Self::page(&std::io::stdout());
        draw(&mut page);
        self.raw(page.text.as_bytes())
    }

    /// Writes to stdout as is. A reader that has gone away, as `head` does, is no error.
    pub fn raw(&self, bytes: &[u8]) -> Result<()> {
        let _spinner = self.erase_spinner();
        self.finish_line();
        let mut out = std::io::stdout().lock();
        match out.write_all(bytes).and_then(|()| out.flush()) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            other => other.context("cannot write the result"),
        }
    }

    /// Writes a page to stderr.
    pub fn aside(&self, draw: impl FnOnce(&mut Page)) {
        let mut page = Self::page(&std::io::stderr());
        draw(&mut page);
        let _spinner = self.erase_spinner();
        self.finish_line();
        _ = std::io::stderr().write_all(page.text.as_bytes());
    }

    /// Erases the spinner. No thread can draw it while the result is held.
    fn erase_spinner(&self) -> Option<MutexGuard<'_, Spinner>> {
        let mut spinner = self.spinner.as_ref()?.lock().ok()?;
        spinner.erase();
        Some(spinner)
    }

    fn finish_line(&self) {
        if self.mid_line.swap(false, Ordering::Relaxed) {
            _ = std::io::stderr().write_all(b"\n");
        }
    }

    /// Prints an error and its hint.
    pub fn error(&self, error: &Error) -> Exit {
        self.error_with(error, &json!({}))
    }

    /// Prints an error, with the fields of `more` in its JSON object.
    pub fn error_with(&self, error: &Error, more: &Value) -> Exit {
        self.aside(|page| {
            page.put(BAD, "error: ").line(&error.message);
            if let Some(hint) = &error.hint {
                page.put(STRONG, "hint: ").line(hint);
            }
        });
        self.error_as_json(error, more)
    }

    /// Prints an error's object under `--json`, and otherwise nothing.
    pub fn error_as_json(&self, error: &Error, more: &Value) -> Exit {
        let mut value = json!({"verdict": "error", "message": error.message, "hint": error.hint});
        more.as_object().into_iter().flatten().for_each(|(name, it)| value[name] = it.clone());
        self.result(Exit::CannotJudge, &value, |_| {}).unwrap_or(Exit::CannotJudge)
    }
}

impl Progress for Ui {
    fn step(&self, what: &str) {
        if !self.quiet {
            self.aside(|page| _ = page.put(STRONG, format_args!("» {what}")).end());
        }
    }

    fn warn(&self, what: &str) {
        self.aside(|page| _ = page.put(CAUTION, "warning: ").line(what));
    }

    fn output(&self, bytes: &[u8]) {
        let (false, Ok(mut pending)) = (self.quiet, self.partial.lock()) else { return };
        pending.extend_from_slice(bytes);
        let unfinished = pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole = pending.len() - unfinished;
        let decoded = String::from_utf8_lossy(&pending[..whole]);
        let shown = text::plain(&decoded);
        if !shown.is_empty() {
            let _spinner = self.erase_spinner();
            self.mid_line.store(!shown.ends_with('\n'), Ordering::Relaxed);
            _ = std::io::stderr().write_all(shown.as_bytes());
        }
        pending.drain(..whole);
    }

    fn running(&self, elapsed: Duration, left: Option<Duration>) {
        if let Some(Ok(mut spinner)) = self.spinner.as_ref().map(Mutex::lock) {
            spinner.draw(elapsed, left, self.mid_line.load(Ordering::Relaxed));
        }
    }

    fn ended(&self) {
        self.erase_spinner();
    }
}
