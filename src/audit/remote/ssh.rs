//! One run of the user's own `ssh`, with the far end of `verify --host` as its command.

use std::io::{self, BufReader, PipeWriter, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use super::far::BEAT;
use super::wire::{self, Frame};
use crate::error::Context;
use crate::process::interrupt;
use crate::{Error, Progress, Result, text};

/// The only words that the remote shell ever sees.
const COMMAND: &str = "spike-seal clean-room";
/// No terminal, and no agent or display for a candidate's code to reach.
const FLAGS: [&str; 4] = ["-T", "-a", "-x", "-oRemoteCommand=none"];
const BEATS_MISSED: u32 = 30;
const POLL: Duration = Duration::from_millis(50);

enum Event {
    Frame(Result<Option<Frame>>),
    Said(Vec<u8>),
}

/// Dropping it ends the connection.
pub(super) struct Connection<'a> {
    host: &'a str,
    child: duct::Handle,
    input: PipeWriter,
    events: Receiver<Event>,
    /// The end of what ssh and the remote shell wrote to standard error.
    said: Vec<u8>,
    /// When the far end last spoke. Before that, ssh may be waiting for a password.
    heard: Option<Instant>,
}

impl<'a> Connection<'a> {
    /// Connects, and makes sure that the far end is of this version.
    pub fn open(host: &'a str, progress: &dyn Progress) -> Result<Self> {
        let pipe = || io::pipe().context("cannot make a pipe");
        let ((stdin, input), (output, stdout), (mut errors, stderr)) = (pipe()?, pipe()?, pipe()?);
        // Not under the supervisor: ssh must keep the terminal to ask for a passphrase, and a
        // shared connection that it starts must outlive it.
        let child = duct::cmd("ssh", FLAGS.into_iter().chain(["--", host, COMMAND]))
            .stdin_file(stdin)
            .stdout_file(stdout)
            .stderr_file(stderr)
            .unchecked()
            .start()
            .map_err(|cause| Error::caused("cannot run `ssh`", cause).hint("install OpenSSH"))?;
        let (sender, events) = mpsc::sync_channel(16);
        let other: SyncSender<Event> = sender.clone();
        std::thread::spawn(move || {
            let (mut output, mut more) = (BufReader::new(output), true);
            while more {
                let frame = wire::next(&mut output);
                more = matches!(frame, Ok(Some(_))) & sender.send(Event::Frame(frame)).is_ok();
            }
        });
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = errors.read(&mut buffer)
                && other.send(Event::Said(buffer[..length].to_vec())).is_ok()
            {}
        });
        let mut connection = Self { host, child, input, events, said: Vec::new(), heard: None };
        match connection.next(progress)? {
            Frame::Hello(version) if version == wire::VERSION => Ok(connection),
            Frame::Hello(version) => Err(connection.other_version(&text::shorten(&version, 40))),
            _ => Err(connection.other_version("unknown")),
        }
    }

    /// Sends `head` and then the file, without waiting. A failure shows in what comes back.
    pub fn send(&self, head: Vec<u8>, file: &Path) -> Result<()> {
        let mut all = io::Cursor::new(head).chain(std::fs::File::open(file).cannot("read", file)?);
        let mut input = self.input.try_clone().context("cannot write to ssh")?;
        std::thread::spawn(move || io::copy(&mut all, &mut input));
        Ok(())
    }

    /// The far end's next frame. That there is none is an error, which says why.
    pub fn next(&mut self, progress: &dyn Progress) -> Result<Frame> {
        loop {
            interrupt::check()?;
            match self.events.recv_timeout(POLL) {
                Ok(Event::Said(bytes)) => self.note(&bytes, progress),
                Ok(Event::Frame(Ok(Some(frame)))) => {
                    self.heard = Some(Instant::now());
                    return Ok(frame);
                }
                Ok(Event::Frame(Err(error))) => return Err(error.during(self.host)),
                Ok(Event::Frame(Ok(None))) | Err(RecvTimeoutError::Disconnected) => {
                    let code = self.wait(progress);
                    return interrupt::check().and(Err(self.explain(code)));
                }
                Err(RecvTimeoutError::Timeout) => {
                    let silence = BEAT * BEATS_MISSED;
                    if self.heard.is_some_and(|then| then.elapsed() > silence) {
                        return Err(self.lost(&format!("no word for {}", text::duration(silence))));
                    }
                }
            }
        }
    }

    fn note(&mut self, bytes: &[u8], progress: &dyn Progress) {
        progress.output(bytes);
        self.said.extend(bytes);
        self.said.drain(..self.said.len().saturating_sub(4096));
    }

    /// Gives ssh a moment to say its last words and exit.
    pub fn wait(&mut self, progress: &dyn Progress) -> Option<i32> {
        let give_up = Instant::now() + BEAT;
        while let Ok(event) =
            self.events.recv_timeout(give_up.saturating_duration_since(Instant::now()))
            && Instant::now() < give_up
        {
            if let Event::Said(bytes) = event {
                self.note(&bytes, progress);
            }
        }
        while self.child.try_wait().ok()?.is_none() && Instant::now() < give_up {
            std::thread::sleep(POLL / 10);
        }
        self.child.try_wait().ok()??.status.code()
    }

    fn explain(&self, code: Option<i32>) -> Error {
        let (host, all) = (self.host, String::from_utf8_lossy(&self.said));
        let last = all.lines().map(str::trim).rfind(|line| !line.is_empty());
        let last = text::shorten(last.unwrap_or("ssh ended without a word"), 300);
        match code {
            Some(255) | None if self.heard.is_some() => self.lost(&last),
            Some(code) if self.heard.is_some() => {
                Error::new(format!("spike-seal on {host} exited {code} with no verdict: {last}"))
                    .hint("try again")
            }
            Some(255) | None => Error::new(format!("cannot connect to {host}: {last}"))
                .hint(format!("check that `ssh {} true` works", text::shell_word(host))),
            Some(127) => Error::new(format!("spike-seal is not installed on {host}"))
                .hint("install it there, on the PATH that a command gets over ssh"),
            Some(2) if all.contains("clean-room") => self.other_version("unknown"),
            Some(code) => Error::new(format!("`{COMMAND}` on {host} exited {code}: {last}"))
                .hint("check that this account may run commands there"),
        }
    }

    fn lost(&self, why: &str) -> Error {
        Error::new(format!("the connection to {} was lost: {why}", self.host))
            .hint("try again; no verdict was filed, and the candidate keeps its time on the clock")
    }

    fn other_version(&self, theirs: &str) -> Error {
        let (host, ours) = (self.host, wire::VERSION);
        Error::new(format!("{host} has another version of spike-seal: {theirs} there, {ours} here"))
            .hint("install the same version on both hosts")
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}
