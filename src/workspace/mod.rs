//! Folders that an agent works in, and finding out what it did there.

pub mod blind;
pub mod borrow;
mod changes;
mod checkout;
mod ignore;
mod relocate;
mod scan;
mod snapshot;

pub use changes::{describe, follow_link};
pub(crate) use checkout::Checkout;
pub use ignore::IgnoreRule;
pub(crate) use ignore::excludes_for;
pub use scan::{Scan, Scanned, Unlisted};
pub use snapshot::{Difference, Snapshot};

pub use crate::runners::files::is_cache;
