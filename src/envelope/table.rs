//! The reader of TOML settings, at the path where it was released.

pub use crate::settings::{Table, Value, with_plain_booleans};
