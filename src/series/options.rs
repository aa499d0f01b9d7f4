//! The command line of a series.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::RepoPath;
use crate::sandbox::ExtraPaths;

/// The agent, and how the series is to be run.
#[derive(Debug, Clone, Default)]
pub struct SeriesOptions {
    pub command: Vec<OsString>,
    /// What the sandbox is given beyond the policy.
    pub given: ExtraPaths,
    pub envelope: RepoPath,
    pub branch: Option<String>,
    /// The revision to start from, in place of HEAD.
    pub from: Option<String>,
    /// The folder for the reports, in place of the journal's own.
    pub out: Option<PathBuf>,
    pub keep_going: bool,
    /// Give the agent another turn at the checkpoint that failed last.
    pub retry: bool,
    pub restart: bool,
}
