//! Runs one child to its end: deadline, process tree, log and exit status.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::confine::Confinement;
use super::{Env, interrupt, warden};
use crate::error::Context;
use crate::{Error, Progress, Result};

/// What a child reads.
#[derive(Default)]
pub enum Input {
    #[default]
    Nothing,
    Bytes(Vec<u8>),
    File(File),
    /// Our own standard input, output and error. Nothing is logged, and Ctrl-C goes to the child.
    Terminal,
}

/// A child that has not started yet. When `run` returns, it and all that it started are gone.
pub struct Job<'a> {
    argv: Vec<OsString>,
    dir: PathBuf,
    env: Option<Env>,
    input: Input,
    stdout: Option<File>,
    timeout: Option<Duration>,
    confinement: Option<&'a Confinement>,
}

/// How a child ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ended {
    /// The exit code as a shell reports it: for a fatal signal, 128 plus the signal's number.
    pub exit_code: i32,
    pub timed_out: bool,
    pub elapsed: Duration,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.exit_code == 0 && !self.timed_out
    }
}

impl<'a> Job<'a> {
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>, dir: &Path) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            dir: dir.to_owned(),
            env: None,
            input: Input::Nothing,
            stdout: None,
            timeout: None,
            confinement: None,
        }
    }

    /// Returns a job that runs a command line with `/bin/sh`.
    pub fn shell(command: &str, dir: &Path) -> Self {
        Self::new(["/bin/sh", "-c", command], dir)
    }

    /// Sets all of the child's environment. Without this it inherits ours.
    pub fn env(self, env: Env) -> Self {
        Self { env: Some(env), ..self }
    }

    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Sends standard output to a file of its own, leaving only standard error for the log.
    pub fn stdout(self, file: File) -> Self {
        Self { stdout: Some(file), ..self }
    }

    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    pub fn confined(self, confinement: Option<&'a Confinement>) -> Self {
        Self { confinement, ..self }
    }

    /// Streams the child's output to `log` and `progress` until it ends or its time is up.
    pub fn run(self, log: &mut dyn Write, progress: &dyn Progress) -> Result<Ended> {
        interrupt::check()?;
        let (timeout, terminal) = (self.timeout, matches!(self.input, Input::Terminal));
        let (output, output_writer) = io::pipe().context("cannot make a pipe")?;
        let (lifeline_reader, lifeline) = io::pipe().context("cannot make a pipe")?;
        let started = Instant::now();
        let child = self.start(output_writer, lifeline_reader)?;
        let deadline = timeout.and_then(|timeout| started.checked_add(timeout));
        // Any other child is in a session of its own, and so cannot prompt on our terminal.
        let tick = || {
            if !terminal {
                let elapsed = started.elapsed();
                progress.running(elapsed, timeout.map(|limit| limit.saturating_sub(elapsed)));
            }
        };
        let (finished, wait) = mpsc::channel();
        let (copied, status, timed_out) = std::thread::scope(|scope| {
            // On a thread of its own, so that a stalled reader of our output cannot stop the clock.
            let timer = scope.spawn(move || hold_lifeline(lifeline, &wait, deadline, terminal));
            let copied = copy_output(output, &child, log, progress, tick);
            if copied.is_err() {
                // Stops the child. If the timer has already returned, it has done so.
                _ = finished.send(());
            }
            let status = child.wait().map(|done| done.status);
            drop(finished);
            (copied, status, timer.join().unwrap_or(true))
        });
        progress.ended();
        if terminal {
            interrupt::forget_keyboard();
        }
        interrupt::check()?;
        copied.context("cannot write the log")?;
        let status = status.context("cannot wait for a child")?;
        let exit_code = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        Ok(Ended { exit_code, timed_out, elapsed: started.elapsed() })
    }

    fn start(self, output: PipeWriter, lifeline: PipeReader) -> Result<duct::Handle> {
        let (program, args) =
            self.argv.split_first().ok_or_else(|| Error::new("no command was given"))?;
        let mut command = duct::cmd(program, args).dir(&self.dir).unchecked();
        if let Some(env) = self.env {
            command = command.full_env(env);
        }
        let terminal = matches!(self.input, Input::Terminal);
        command = match self.input {
            Input::Nothing => command.stdin_null(),
            Input::Bytes(bytes) => command.stdin_bytes(bytes),
            Input::File(file) => command.stdin_file(file),
            Input::Terminal => command,
        };
        command = match self.stdout {
            Some(file) => command.stdout_file(file).stderr_file(output),
            None if terminal => command,
            None => command.stderr_to_stdout().stdout_file(output),
        };
        let (lifeline_fd, rules) = (lifeline.as_raw_fd(), self.confinement.map(Confinement::entry));
        let command = command.before_spawn(move |command| {
            let rules = rules.clone();
            let prepare = move || {
                warden::split(lifeline_fd, terminal)?;
                rules.as_ref().map_or(Ok(()), |rules| rules.enter())
            };
            // SAFETY: both steps make only async-signal-safe calls, and allocate nothing.
            unsafe { command.pre_exec(prepare) };
            Ok(())
        });
        command.start().map_err(|cause| start_error(program, &cause))
    }
}

fn start_error(program: &OsStr, cause: &io::Error) -> Error {
    let what = format!("cannot start `{}`", program.display());
    if let Some((step, cause)) = warden::failed_step(cause) {
        let why = format!("{what}, as it could not be stopped again: cannot {step}");
        return Error::caused(why, cause)
            .hint("use a host or container that allows this, and has its own /proc mounted");
    }
    match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::caused(what, cause).hint("install it, or put its folder on PATH")
        }
        _ => Error::caused(what, cause),
    }
}

/// Keeps the lifeline open until the child ends or must be stopped. Returns whether time ran out.
fn hold_lifeline(
    _lifeline: PipeWriter,
    finished: &Receiver<()>,
    deadline: Option<Instant>,
    terminal: bool,
) -> bool {
    while finished.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return true;
        }
        if interrupt::terminated() || (interrupt::requested() && !terminal) {
            break;
        }
    }
    false
}

/// Copies what the child prints to `log` and `progress`, until the pipe closes or the child is gone.
/// Calls `tick` before each wait.
fn copy_output(
    mut output: PipeReader,
    child: &duct::Handle,
    log: &mut dyn Write,
    progress: &dyn Progress,
    tick: impl Fn(),
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    // A process that escaped by killing its warden can hold the pipe open for ever.
    let mut reads_left_after_exit = 64;
    while reads_left_after_exit > 0 {
        let exited = child.try_wait()?.is_some();
        reads_left_after_exit -= u32::from(exited);
        tick();
        let pause = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        match poll(&mut [PollFd::new(&output, PollFlags::IN)], Some(&pause)) {
            Ok(0) if exited => break,
            Ok(0) | Err(rustix::io::Errno::INTR) => continue,
            other => other?,
        };
        let length = output.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        log.write_all(&buffer[..length])?;
        progress.output(&buffer[..length]);
    }
    Ok(())
}
