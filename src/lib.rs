//! A sealed-envelope proof runner: register the exam first, let an agent work in a disposable
//! worktree, and judge the result by that exam alone.
//!
//! Modules import only from those listed after them in `docs/architecture.md`.

pub mod audit;
pub mod cli;
pub mod digest;
pub mod envelope;
pub mod error;
pub mod files;
pub mod format;
pub mod gates;
pub mod git;
pub mod path;
pub mod process;
pub mod progress;
pub mod proof;
pub mod rules;
pub mod series;
mod settings;
pub mod spike;
pub mod store;
pub mod text;
pub mod workspace;

pub use digest::Digest;
pub use error::{Error, Result};
pub use path::RepoPath;
pub use progress::{Progress, Silent};
