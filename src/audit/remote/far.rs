//! The far end of `verify --host`: judges what it is sent, in a scratch folder that goes with it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::wire::{self, Bytes, Frame, Request};
use crate::audit::hearing::{Hearing, Scratch};
use crate::audit::unpack::unpack;
use crate::envelope::Exam;
use crate::error::Context;
use crate::rules::Verdict;
use crate::sandbox::{ExtraPaths, expand};
use crate::{Error, Progress, Result, files, text};

pub(super) const BEAT: Duration = Duration::from_secs(2);

/// Answers one request. A failure to judge is an answer too; only a failure to send it is an error.
pub fn serve(input: impl BufRead + Send + 'static, output: impl Write + Send) -> Result<()> {
    let line = Line(Mutex::new(output));
    line.send(&Frame::Hello(wire::VERSION.to_owned()))?;
    let (working, finished) = mpsc::channel::<()>();
    let answer = std::thread::scope(|scope| {
        let line = &line;
        scope.spawn(move || {
            while finished.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                line.tell(&Frame::Beat);
            }
        });
        let _working = working;
        judge(input, line)
    });
    // By now the scratch folder is gone, so whoever has the answer knows that nothing is left.
    line.send(&match answer {
        Ok(verdict) => Frame::Verdict(Box::new(verdict)),
        Err(Error { message, hint }) => Frame::Error { message, hint },
    })
}

fn judge(
    mut input: impl BufRead + Send + 'static,
    line: &Line<impl Write + Send>,
) -> Result<Verdict> {
    let request: Request = wire::next(&mut input)?.ok_or_else(|| Error::new("nothing was sent"))?;
    let scratch = Scratch::new()?;
    let exhibit = unpack(input.by_ref().take(request.bytes), &scratch)?;
    // With no terminal, sshd sends no signal when the connection ends. It only closes our input.
    std::thread::spawn(move || {
        _ = io::copy(&mut input, &mut io::sink());
        give_up();
    });
    let (sealed, excludes) = (&exhibit.sealed, &exhibit.excludes);
    let hearing = Hearing::new(sealed, exhibit.candidate, excludes, request.facts, &scratch, None)?;
    if let Some(verdict) = hearing.without_running()? {
        return Ok(verdict);
    }
    let exam = sealed.valid()?;
    let grants = request.confine.then(|| grants(exam, &request.extra, line));
    files::write(&scratch.log(), "")?;
    let verdict = hearing.judge(grants.as_ref(), line)?;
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
        line.send(&Frame::Log(Bytes(piece)))?;
    }
}

/// Those of the policy's paths, and of `extra`, that this host has. The seal is the user's own, and so is this account.
///
/// Many are there only for the agent, such as its credentials, so one that is absent stops nothing.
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
fn give_up() {
    _ = signal_hook::low_level::raise(signal_hook::consts::SIGTERM);
}

/// The way back to the near end.
struct Line<W>(Mutex<W>);

impl<W: Write> Line<W> {
    fn send(&self, frame: &Frame) -> Result<()> {
        const LOST: &str = "the connection was lost";
        let bytes = wire::encode(frame)?;
        let mut output = self.0.lock().context(LOST)?;
        output.write_all(&bytes).and_then(|()| output.flush()).context(LOST)
    }

    fn tell(&self, frame: &Frame) {
        if self.send(frame).is_err() {
            give_up();
        }
    }
}

impl<W: Write + Send> Progress for Line<W> {
    fn step(&self, what: &str) {
        self.tell(&Frame::Step(what.to_owned()));
    }

    fn warn(&self, what: &str) {
        self.tell(&Frame::Warn(what.to_owned()));
    }

    fn output(&self, bytes: &[u8]) {
        self.tell(&Frame::Output(Bytes(bytes.to_vec())));
    }
}
