//! A sealed-envelope proof runner: register the exam first, let an agent work in a disposable
//! worktree, and judge the result by that exam alone.
//!
//! [`api`] is the supported library. The hidden modules are the program's own. What they made public
//! in an earlier release keeps working, but they gain nothing new.

mod agent;
pub mod api;
#[doc(hidden)]
pub mod audit;
#[doc(hidden)]
pub mod cli;
mod compat;
#[doc(hidden)]
pub mod digest;
mod disk;
#[doc(hidden)]
pub mod envelope;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod format;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[doc(hidden)]
pub mod gates;
#[doc(hidden)]
pub mod git;
mod judge;
#[doc(hidden)]
pub mod path;
#[doc(hidden)]
pub mod process;
#[doc(hidden)]
pub mod progress;
mod room;
#[doc(hidden)]
pub mod rules;
mod runners;
mod sandbox;
#[doc(hidden)]
pub mod series;
mod settings;
#[doc(hidden)]
pub mod spike;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod workspace;

#[doc(hidden)]
pub use compat::proof;
#[doc(hidden)]
pub use digest::Digest;
#[doc(inline)]
pub use error::{Error, Result};
#[doc(hidden)]
pub use path::RepoPath;
#[doc(inline)]
pub use progress::{Progress, Silent};
