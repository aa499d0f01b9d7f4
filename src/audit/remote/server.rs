//! The remote side of `verify --host`: judges what it is sent, in a scratch folder.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::wire::{self, Bytes, JudgeRequest, Reply};
use crate::audit::scratch::Scratch;
use crate::audit::session::ReplaySession;
use crate::audit::unpack::unpack;
use crate::envelope::Exam;
use crate::error::Context;
use crate::rules::FullVerdict;
use crate::sandbox::{ExtraPaths, expand};
use crate::{Error, Progress, Result, files, text};

/// How often the server says that it is still there.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);

/// Answers one request. A failure to judge is an answer too; only a failure to send it is an error.
pub fn serve(input: impl BufRead + Send + 'static, output: impl Write + Send) -> Result<()> {
    let replies = ReplyWriter(Mutex::new(output));
    replies.send(&Reply::Hello(wire::VERSION.to_owned()))?;
    let (working, finished) = mpsc::channel::<()>();
    let answer = std::thread::scope(|scope| {
        let replies = &replies;
        scope.spawn(move || {
            while finished.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                replies.send_or_abort(&Reply::Beat);
            }
        });
        let _working = working;
        judge(input, replies)
    });
    // By now the scratch folder is gone, so whoever has the answer knows that nothing is left.
    replies.send(&match answer {
        Ok(verdict) => Reply::Verdict(Box::new(verdict)),
        Err(Error { message, hint }) => Reply::Error { message, hint },
    })
}

/// Reads the request and its bundle, judges, and sends the log.
fn judge(
    mut input: impl BufRead + Send + 'static,
    replies: &ReplyWriter<impl Write + Send>,
) -> Result<FullVerdict> {
    let request: JudgeRequest =
        wire::next(&mut input)?.ok_or_else(|| Error::new("nothing was sent"))?;
    let scratch = Scratch::new()?;
    let target = unpack(input.by_ref().take(request.bytes), &scratch)?;
    // With no terminal, sshd sends no signal when the connection ends. It only closes our input.
    std::thread::spawn(move || {
        _ = io::copy(&mut input, &mut io::sink());
        abort();
    });
    let (sealed, excludes) = (&target.sealed, &target.excludes);
    let session =
        ReplaySession::new(sealed, target.candidate, excludes, request.facts, &scratch, None)?;
    if let Some(verdict) = session.verdict_without_running()? {
        return Ok(verdict);
    }
    let exam = sealed.valid()?;
    let grants = request.confine.then(|| grants(exam, &request.extra, replies));
    files::write(&scratch.log(), "")?;
    let verdict = session.verdict(grants.as_ref(), replies)?;
    let absent: Vec<_> = request.extra.read.iter().filter(|path| !path.exists()).collect();
    if !absent.is_empty() && verdict.findings.iter().any(|found| found.code.is_about_the_run()) {
        let absent = text::some_of(absent.iter().map(|path| path.display()), 10);
        return Err(Error::new(format!(
            "the proof failed, and this host lacks what `run --read` gave it: {absent}"
        ))
        .hint("put those paths there, or verify without --host"));
    }
    let log = scratch.log();
    let mut log =
        BufReader::with_capacity(1 << 18, files::open_regular(&log).cannot("read", &log)?);
    loop {
        let piece = log.fill_buf().context("cannot read the log")?.to_vec();
        if piece.is_empty() {
            return Ok(verdict);
        }
        log.consume(piece.len());
        replies.send(&Reply::Log(Bytes(piece)))?;
    }
}

/// Grants those of the policy's paths, and of `extra`, that this host has.
///
/// Unlike a replay, this trusts the policy: the seal and this account are both the user's own.
/// Many paths are only for the agent, such as its credentials, so one that is absent is no error.
fn grants(exam: &Exam, extra: &ExtraPaths, progress: &dyn Progress) -> ExtraPaths {
    let present = |typed: &[String], extra: &[PathBuf], under: Option<PathBuf>| {
        let mut found = Vec::new();
        for text in typed.iter().cloned().chain(extra.iter().map(|path| path.display().to_string()))
        {
            match expand(&text, under.as_deref()) {
                path if path.is_absolute() && path.exists() => found.push(path),
                _ => progress.warn(&format!("the sandbox path {text} is not on that host")),
            }
        }
        found
    };
    let asked = &exam.policy.sandbox;
    ExtraPaths {
        read: present(&asked.read, &extra.read, None),
        write: present(&asked.write, &extra.write, None),
        home: present(&asked.home, &extra.home, std::env::home_dir()),
    }
}

/// Ends the work as a signal would: the proof is stopped, and the scratch folder removed.
fn abort() {
    _ = signal_hook::low_level::raise(signal_hook::consts::SIGTERM);
}

/// Sends replies to the client, from any thread.
struct ReplyWriter<W>(Mutex<W>);

impl<W: Write> ReplyWriter<W> {
    fn send(&self, reply: &Reply) -> Result<()> {
        const LOST: &str = "the connection was lost";
        let bytes = wire::encode(reply)?;
        let mut output = self.0.lock().context(LOST)?;
        output.write_all(&bytes).and_then(|()| output.flush()).context(LOST)
    }

    /// Sends a reply, and stops the work if no one is listening.
    fn send_or_abort(&self, reply: &Reply) {
        if self.send(reply).is_err() {
            abort();
        }
    }
}

impl<W: Write + Send> Progress for ReplyWriter<W> {
    fn step(&self, what: &str) {
        self.send_or_abort(&Reply::Step(what.to_owned()));
    }

    fn warn(&self, what: &str) {
        self.send_or_abort(&Reply::Warn(what.to_owned()));
    }

    fn output(&self, bytes: &[u8]) {
        self.send_or_abort(&Reply::Output(Bytes(bytes.to_vec())));
    }
}
