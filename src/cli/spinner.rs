//! The line that shows, on a terminal, that a silent step is still running.
//!
//! It has no thread: the supervisor calls it while it waits. Each frame leaves the cursor where it
//! was, so one escape erases it, and a kill can leave no mode of the terminal changed.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use rustix::termios::{tcgetpgrp, tcgetwinsize};

use crate::text;

/// How long nothing must have been shown before it appears.
const SILENCE: Duration = Duration::from_secs(2);
const FRAMES: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];
/// Erases from the cursor to the end of the screen.
const ERASE: &str = "\x1b[J";
/// Scrolls if this is the last line, saves the cursor, and goes to the next line.
const GO_BELOW: &str = "\x1bD\x1bM\x1b7\r\n";
const COME_BACK: &str = "\x1b8";

pub struct Spinner {
    silent_since: Instant,
    is_shown: bool,
}

impl Spinner {
    /// `None` unless standard error is a terminal that can erase a line.
    pub fn on_stderr() -> Option<Self> {
        let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
        (std::io::stderr().is_terminal() && !is_dumb)
            .then(|| Self { silent_since: Instant::now(), is_shown: false })
    }

    /// Draws a frame, if the step has been silent for long. With `mid_line` it goes on the next line.
    pub fn draw(&mut self, elapsed: Duration, left: Option<Duration>, mid_line: bool) {
        let mut terminal = std::io::stderr();
        // A job in the background would draw over the shell's prompt.
        let is_in_front = || tcgetpgrp(&terminal) == Ok(rustix::process::getpgrp());
        if elapsed.min(self.silent_since.elapsed()) < SILENCE || !is_in_front() {
            return;
        }
        let columns = tcgetwinsize(&terminal).ok().map(|size| size.ws_col).filter(|&it| it > 0);
        let line = frame(elapsed, left, columns.unwrap_or(80).into());
        let (there, back) = if mid_line { (GO_BELOW, COME_BACK) } else { ("", "\r") };
        self.is_shown = true;
        _ = terminal.write_all(format!("{ERASE}{there}{line}{back}").as_bytes());
    }

    /// Takes it off the screen, and begins a new silence.
    pub fn erase(&mut self) {
        self.silent_since = Instant::now();
        if std::mem::take(&mut self.is_shown) {
            _ = std::io::stderr().write_all(ERASE.as_bytes());
        }
    }
}

/// The fullest text that leaves the last column free, so that it never wraps.
fn frame(elapsed: Duration, left: Option<Duration>, columns: usize) -> String {
    let whole = |length: Duration| text::duration(Duration::from_secs(length.as_secs()));
    let glyph = FRAMES[(elapsed.as_millis() / 100) as usize % FRAMES.len()].to_string();
    let so_far = format!("{glyph} {}", whole(elapsed));
    let full = left.map(|left| format!("{so_far}, {} left", whole(left)));
    let mut choices = full.into_iter().chain([so_far, glyph]);
    choices.find(|line| line.chars().count() < columns).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_says_as_much_as_fits() {
        let (elapsed, left) = (Duration::from_millis(4050), Duration::from_millis(895_950));
        for (left, columns, line) in [
            (Some(left), 19, "⠋ 4s, 14m 55s left"),
            (Some(left), 18, "⠋ 4s"),
            (Some(left), 4, "⠋"),
            (Some(left), 1, ""),
            (None, 80, "⠋ 4s"),
        ] {
            assert_eq!(frame(elapsed, left, columns), line);
        }
    }
}
