//! `gc`: frees caches, and the stores of repositories that are gone.

mod home;
mod ledger;
mod report;
mod store;

pub(crate) use home::{GcOptions, collect_garbage};
pub(crate) use report::{GcItem, GcKind, GcReport};
