//! Verdicts that travel: bundles, signatures, replay, and the clean room on another host.
//!
//! All of them are judged by [`crate::judge::Judge`].

pub mod archive;
pub mod attestation;
pub mod batch;
mod bundle;
mod grants;
pub mod manifest;
pub mod remote;
pub(crate) mod replay;
mod replayed;
mod scratch;
mod session;
pub mod shipped;
pub mod slurm;
pub mod sshsig;
mod target;
mod unpack;

pub use bundle::{Bundled, bundle};
pub(crate) use replayed::FullReplayed;
pub use replayed::{Difference, Replayed};

pub use crate::compat::audit::top::*;
