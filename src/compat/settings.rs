//! The reader of TOML, which was part of `envelope`.

pub mod table {
    pub use crate::settings::{Table, Value, with_plain_booleans};
}
