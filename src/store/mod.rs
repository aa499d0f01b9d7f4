//! What is kept about each repository, outside it: records, evidence, rooms and a private git folder.

mod candidates;
mod closing;
mod detached;
mod evidence;
mod folder;
mod gc;
mod in_place;
mod mend;
mod moved;
mod place;
mod project;
mod record;
mod rescue;
mod sealed;
mod tag;
mod whereabouts;

pub(crate) use candidates::candidates_of;
pub(crate) use detached::{DETACHED_TRAILER, DetachedRef};
pub use evidence::{AGENT_LOG, ATTESTATION, Draft, PROOF_LOG, VERDICT};
pub use folder::{Store, fresh_id, home};
pub(crate) use gc::{GcItem, GcKind, GcOptions, collect_garbage};
pub(crate) use place::mark_git_folder;
pub use project::{Project, Selector, Spike};
pub use record::{Ending, Layout, Record, State};
pub(crate) use rescue::{SAVED, UNVERIFIED};
pub use sealed::Sealed;
pub(crate) use sealed::hash_files;

pub use crate::compat::store::*;
