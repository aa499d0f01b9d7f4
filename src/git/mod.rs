//! The only code that knows git.
//!
//! `git2` reads and writes objects. Whatever must behave exactly as git does calls the program.

mod alternates;
mod branch;
mod checkout;
mod command;
mod commit;
mod failure;
mod filters;
mod forward;
mod history;
mod hooks;
mod id;
mod index;
mod ingest;
mod inspect;
mod leftovers;
mod objects;
mod parcel;
mod patch;
mod repair;
mod repo;
mod smudged;
mod standalone;
mod transfer;
mod tree;
mod version;
mod worktree;

pub use command::{Git, version};
pub use filters::Filters;
pub(crate) use forward::Advance;
pub use id::{Entry, Id, Mode};
pub(crate) use index::ScratchIndex;
pub use ingest::Ingest;
pub(crate) use leftovers::Leftovers;
pub use objects::{LARGE_BLOB, Objects};
pub use parcel::{MAX_UNPACKED_BYTES, Parcel, survey_pack};
pub use repo::Repo;
pub use smudged::Smudged;
pub use standalone::Standalone;
pub use tree::{Delta, Edits};
pub(crate) use version::GitRequirement;
