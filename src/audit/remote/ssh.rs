//! One run of the user's own `ssh`, with the server of `verify --host` as its command.

use std::io::{self, BufReader, PipeWriter, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use super::server::HEARTBEAT;
use super::wire::{self, Reply};
use crate::error::Context;
use crate::process::interrupt;
use crate::{Error, Progress, Result, text};

/// The only words that the remote shell ever sees.
const COMMAND: &str = "spike-seal clean-room";
/// No terminal, and no agent or display for a candidate's code to reach.
const FLAGS: [&str; 4] = ["-T", "-a", "-x", "-oRemoteCommand=none"];
const MAX_MISSED_HEARTBEATS: u32 = 30;
const POLL: Duration = Duration::from_millis(50);

enum Event {
    Reply(Result<Option<Reply>>),
    Stderr(Vec<u8>),
}

/// A running `ssh`. Dropping it ends the connection.
pub(super) struct Connection<'a> {
    host: &'a str,
    child: duct::Handle,
    input: PipeWriter,
    events: Receiver<Event>,
    /// The end of what ssh and the remote shell wrote to standard error.
    stderr_tail: Vec<u8>,
    /// When the last reply came. Before the first, ssh may be waiting for a password.
    last_reply_at: Option<Instant>,
}

impl<'a> Connection<'a> {
    /// Connects, and makes sure that the server is of this version.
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
                let reply = wire::next(&mut output);
                more = matches!(reply, Ok(Some(_))) & sender.send(Event::Reply(reply)).is_ok();
            }
        });
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = errors.read(&mut buffer)
                && other.send(Event::Stderr(buffer[..length].to_vec())).is_ok()
            {}
        });
        let mut connection =
            Self { host, child, input, events, stderr_tail: Vec::new(), last_reply_at: None };
        match connection.next(progress)? {
            Reply::Hello(version) if version == wire::VERSION => Ok(connection),
            Reply::Hello(version) => Err(connection.other_version(&text::shorten(&version, 40))),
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

    /// Waits for the server's next reply. If none comes, the error says why.
    pub fn next(&mut self, progress: &dyn Progress) -> Result<Reply> {
        loop {
            interrupt::check()?;
            match self.events.recv_timeout(POLL) {
                Ok(Event::Stderr(bytes)) => self.keep_stderr(&bytes, progress),
                Ok(Event::Reply(Ok(Some(reply)))) => {
                    self.last_reply_at = Some(Instant::now());
                    return Ok(reply);
                }
                Ok(Event::Reply(Err(error))) => return Err(error.during(self.host)),
                Ok(Event::Reply(Ok(None))) | Err(RecvTimeoutError::Disconnected) => {
                    let code = self.wait(progress);
                    return interrupt::check().and(Err(self.explain(code)));
                }
                Err(RecvTimeoutError::Timeout) => {
                    let silence = HEARTBEAT * MAX_MISSED_HEARTBEATS;
                    if self.last_reply_at.is_some_and(|then| then.elapsed() > silence) {
                        return Err(self.lost(&format!("no word for {}", text::duration(silence))));
                    }
                }
            }
        }
    }

    fn keep_stderr(&mut self, bytes: &[u8], progress: &dyn Progress) {
        progress.output(bytes);
        self.stderr_tail.extend(bytes);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(4096));
    }

    /// Waits briefly for ssh to finish its output and exit, and gives its exit code.
    pub fn wait(&mut self, progress: &dyn Progress) -> Option<i32> {
        let deadline = Instant::now() + HEARTBEAT;
        while let Ok(event) =
            self.events.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            && Instant::now() < deadline
        {
            if let Event::Stderr(bytes) = event {
                self.keep_stderr(&bytes, progress);
            }
        }
        while self.child.try_wait().ok()?.is_none() && Instant::now() < deadline {
            std::thread::sleep(POLL / 10);
        }
        self.child.try_wait().ok()??.status.code()
    }

    /// Makes the error for an ssh that ended with this exit code and no verdict.
    fn explain(&self, code: Option<i32>) -> Error {
        let (host, all) = (self.host, String::from_utf8_lossy(&self.stderr_tail));
        let last = all.lines().map(str::trim).rfind(|line| !line.is_empty());
        let last = text::shorten(last.unwrap_or("ssh ended without a word"), 300);
        match code {
            Some(255) | None if self.last_reply_at.is_some() => self.lost(&last),
            Some(code) if self.last_reply_at.is_some() => {
                Error::new(format!("spike-seal on {host} exited {code} with no verdict: {last}"))
                    .hint("try again")
            }
            Some(255) | None => Error::new(format!("cannot connect to {host}: {last}"))
                .hint(format!("check that `ssh {} true` works", text::shell_word(host))),
            Some(127) => Error::new(format!("spike-seal is not installed on {host}"))
                .hint("install it there, on the PATH that a command gets over ssh"),
            // A usage error, from a spike-seal that lacks the command.
            Some(2) => {
                self.other_version("unknown").during(format_args!("`{COMMAND}` exited 2 ({last})"))
            }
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
