//! Gathers the facts for one verdict or one baseline, and hands them to `rules`.

mod baseline;
mod case;
mod context;
mod host;
mod lint;
mod recheck;
mod seal;
pub mod versions;

pub use case::Judge;
pub use host::confirm_sandbox;
pub use recheck::confirm_red_before_work;
pub use seal::{SealOptions, SealedDraft, seal_tree};
