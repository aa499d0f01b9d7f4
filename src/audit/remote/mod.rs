//! `verify --host`: the same judge on the same two inputs, on a machine that never saw the agent.

mod server;
mod ssh;
pub mod wire;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

pub use server::serve;
use ssh::Connection;
use wire::{Bytes, JudgeRequest, Reply};

use super::archive::MAX_LOG_BYTES;
use super::bundle::pack;
use super::manifest::Manifest;
use super::scratch::Scratch;
use super::session::{HandInFacts, ReplaySession};
pub use crate::compat::audit::remote::*;
use crate::error::Context;
use crate::rules::replay::disagreement;
use crate::rules::{FullVerdict, MAX_IGNORED};
use crate::spike::verify::Submission;
use crate::{Error, Progress, Result, text};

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
pub(crate) fn verify_on(
    submission: &Submission,
    Destination(host): &Destination,
    progress: &dyn Progress,
) -> Result<FullVerdict> {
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
    let request = JudgeRequest {
        facts: HandInFacts {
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
    let mut full = listen(&mut connection, host, &draft.proof_log(), progress)?;
    connection.wait(progress);
    let (excludes, _writing) = (&submission.global_excludes, project.store.writing_objects()?);
    let session =
        ReplaySession::new(sealed, candidate.tree, excludes, request.facts, &scratch, None)?;
    require_plausible(&session, &full).map_err(|error| error.during(host))?;
    let verdict = &mut full.base;
    verdict.ignored = candidate.ignored.iter().take(MAX_IGNORED).cloned().collect();
    (verdict.spike, verdict.agent, verdict.host.remote) = (None, None, Some(host.clone()));
    submission.file_verdict(draft, full)
}

/// Passes on progress and keeps the log, until the verdict comes.
fn listen(
    connection: &mut Connection<'_>,
    host: &str,
    log: &Path,
    progress: &dyn Progress,
) -> Result<FullVerdict> {
    let (mut file, mut logged) = (File::create(log).cannot("write", log)?, 0);
    loop {
        match connection.next(progress)? {
            Reply::Hello(_) | Reply::Beat => {}
            Reply::Step(what) => progress.step(&format!("{host}: {what}")),
            Reply::Warn(what) => progress.warn(&format!("{host}: {what}")),
            Reply::Output(Bytes(bytes)) => progress.output(&bytes),
            Reply::Log(Bytes(bytes)) => {
                logged += bytes.len() as u64;
                if logged > MAX_LOG_BYTES {
                    let limit = MAX_LOG_BYTES >> 30;
                    return Err(Error::new(format!(
                        "the log is larger than the limit of {limit} GiB"
                    )));
                }
                file.write_all(&bytes).cannot("write", log)?;
            }
            Reply::Verdict(verdict) => return Ok(*verdict),
            Reply::Error { message, hint } => {
                return Err(Error { message, hint }.during(format_args!("on {host}")));
            }
        }
    }
}

/// Refuses a verdict that is about something else, or that the rules could not have given.
///
/// Only the proof's result is taken on the remote host's word.
fn require_plausible(session: &ReplaySession<'_>, verdict: &FullVerdict) -> Result<()> {
    let contents = session.contents()?;
    let mut wrong = contents.mismatches(verdict);
    let here = session.verdict_without_running()?;
    wrong.extend(disagreement(verdict, here.as_ref(), contents.contract));
    match wrong.is_empty() {
        true => Ok(()),
        false => Err(Error::new(text::some_of(wrong, 3)).hint("install spike-seal there afresh")),
    }
}
