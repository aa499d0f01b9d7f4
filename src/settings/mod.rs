//! Reads the settings that people type, with every error at its line.
//!
//! A front end for each syntax builds the same tree, and [`Table`] and [`Value`] read it.

mod builder;
pub(crate) mod json;
pub(crate) mod pairs;
mod toml;
mod tree;
mod value;
pub(crate) mod yaml;

pub use toml::with_plain_booleans;
pub use value::{Listed, Table, Value};
