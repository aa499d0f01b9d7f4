//! Verdicts that travel: bundles, signatures, replay, and the clean room on another host.
//!
//! All of it ends in the one judge, [`crate::judge::Judge`].

pub mod archive;
pub mod attestation;
pub mod batch;
mod bundle;
mod compare;
mod hearing;
pub mod manifest;
pub mod remote;
mod replay;
mod replayed;
pub mod shipped;
pub mod slurm;
pub mod sshsig;
mod unpack;

pub use bundle::{Bundled, bundle};
use replay::DAMAGED_HINT;
pub use replay::{Options, replay};
pub use replayed::{Difference, Objection, Outcome, Reason, Replayed, Signers};
