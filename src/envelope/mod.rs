//! The envelope's files, parsed and printed. Nothing here touches the disk.

mod baseline;
mod comment;
mod compact;
mod contract;
mod hypothesis;
mod kill_rule;
mod network;
mod patterns;
mod policy;
mod seal;
pub mod shell;

pub(crate) use baseline::{Addenda, FullBaseline};
pub use baseline::{Baseline, Expect, Observed};
pub(crate) use comment::{IsPath, without_comment};
pub use contract::{Contract, Exam, Mismatch, SealedTree};
pub use hypothesis::Hypothesis;
pub(crate) use network::{NetworkMode, NetworkPolicy};
pub use patterns::{Existing, PathSet, Pattern};
pub use policy::{Blind, Changes, Clock, Policy, Proof, Sandbox, Setup};
pub(crate) use policy::{PolicyAddenda, SignPolicy};
pub use seal::Seal;

pub use crate::compat::envelope::*;
pub use crate::compat::settings::*;
pub use crate::settings::Listed;

pub const DEFAULT_FOLDER: &str = "spike_seal";
pub const HYPOTHESIS: &str = "HYPOTHESIS.md";
pub const POLICY: &str = "policy.toml";
pub const SEAL: &str = "seal.sha256";
pub const BASELINE: &str = "baseline.json";
