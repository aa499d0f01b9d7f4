//! Gathers the facts for one verdict or one baseline, and hands them to `rules`.

mod baseline;
mod case;
mod context;
mod earlier;
mod host;
mod ignored;
mod lint;
mod recheck;
mod repeat;
mod review;
mod seal;
mod sealed_form;
mod sealed_run;
mod solution;
mod trial;
pub mod versions;

pub use case::Judge;
pub use host::confirm_sandbox;
pub use recheck::confirm_red_before_work;
pub use review::search;
pub use seal::{SealOptions, SealedDraft, seal_tree};
pub use solution::Solution;
