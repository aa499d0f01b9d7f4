//! `verify --host`: the same judge on the same two inputs, on a machine that never saw the agent.

mod far;
mod ssh;
pub mod wire;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

pub use far::serve;
use ssh::Connection;
use wire::{Bytes, Frame, Request};

use super::archive::MAX_LOG_BYTES;
use super::bundle::pack;
use super::compare;
use super::hearing::{Facts, Scratch};
use super::manifest::Manifest;
use crate::error::Context;
use crate::rules::Verdict;
use crate::spike::verify::Submission;
use crate::{Error, Progress, Result, text, workspace};

/// A destination as `ssh` takes it, which cannot be mistaken for an option.
#[derive(Debug, Clone)]
pub struct Destination(String);

impl std::str::FromStr for Destination {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        // A ProxyCommand may hand the name to a shell.
        let plain = |c: char| c.is_alphanumeric() || "@.-_:/[]%+".contains(c);
        if typed.is_empty() || typed.starts_with('-') || !typed.chars().all(plain) {
            return Err(Error::new(
                "write HOST, USER@HOST or ssh://USER@HOST:PORT, and put options in your ssh config",
            ));
        }
        Ok(Self(typed.to_owned()))
    }
}

/// Has `host` judge the submission, and files its verdict and log here.
pub fn verify(
    submission: &Submission,
    Destination(host): &Destination,
    progress: &dyn Progress,
) -> Result<Verdict> {
    let Submission { project, sealed, candidate, .. } = submission;
    progress.step(&format!("connecting to {host}"));
    let mut connection = Connection::open(host, progress)?;
    let scratch = Scratch::new()?;
    let file = scratch.dir().join("bundle");
    let writing = project.store.writing_objects()?;
    let manifest = Manifest::of(sealed, candidate.tree, &submission.global_excludes)?;
    pack(
        sealed,
        &manifest,
        Vec::new(),
        BufWriter::new(File::create(&file).cannot("write", &file)?),
    )?;
    drop(writing);
    let confinement = submission.record().and_then(|record| record.confinement.clone());
    let request = Request {
        facts: Facts {
            commit: submission.candidate_commit,
            clock: submission.clock,
            oddities: candidate.oddities.clone(),
        },
        confine: confinement.is_some(),
        extra: confinement.unwrap_or_default(),
        bytes: file.metadata().cannot("read", &file)?.len(),
    };
    progress.step(&format!("sending {} KiB", request.bytes.div_ceil(1024)));
    connection.send(wire::encode(&request)?, &file)?;
    let draft = project.store.draft()?;
    let mut verdict = listen(&mut connection, host, &draft.proof_log(), progress)?;
    connection.wait(progress);
    require_about(submission, &verdict).map_err(|error| error.during(host))?;
    verdict.ignored = candidate.ignored.iter().take(100).cloned().collect();
    (verdict.spike, verdict.agent, verdict.host.remote) = (None, None, Some(host.clone()));
    submission.file(draft, verdict)
}

/// Passes on progress and keeps the log, until the verdict comes.
fn listen(
    connection: &mut Connection<'_>,
    host: &str,
    log: &Path,
    progress: &dyn Progress,
) -> Result<Verdict> {
    let (mut file, mut logged) = (File::create(log).cannot("write", log)?, 0);
    loop {
        match connection.next(progress)? {
            Frame::Hello(_) | Frame::Beat => {}
            Frame::Step(what) => progress.step(&format!("{host}: {what}")),
            Frame::Warn(what) => progress.warn(&format!("{host}: {what}")),
            Frame::Output(Bytes(bytes)) => progress.output(&bytes),
            Frame::Log(Bytes(bytes)) => {
                logged += bytes.len() as u64;
                if logged > MAX_LOG_BYTES {
                    let limit = MAX_LOG_BYTES >> 30;
                    return Err(Error::new(format!(
                        "the log is larger than the limit of {limit} GiB"
                    )));
                }
                file.write_all(&bytes).cannot("write", log)?;
            }
            Frame::Verdict(verdict) => return Ok(*verdict),
            Frame::Error { message, hint } => {
                return Err(Error { message, hint }.during(format_args!("on {host}")));
            }
        }
    }
}

/// A verdict is filed only if it is about what was sent.
fn require_about(submission: &Submission, verdict: &Verdict) -> Result<()> {
    let Submission { sealed, candidate, .. } = submission;
    let held = compare::Held {
        seal: &sealed.info,
        claim: &sealed.claim(),
        trees: [candidate.tree; 2],
        changes: &workspace::describe(sealed.tree(), candidate)?,
    };
    match compare::subject(verdict, &held) {
        wrong if wrong.is_empty() => Ok(()),
        wrong => Err(Error::new(text::some_of(wrong, 3)).hint("install spike-seal there afresh")),
    }
}
