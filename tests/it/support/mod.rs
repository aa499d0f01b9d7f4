//! Fixtures shared by both test suites, each of which uses only some of them.
#![allow(dead_code, unused_imports)]

mod audit;
pub mod mix;
mod rows;
mod scene;
#[cfg(target_os = "linux")]
pub mod seccomp;
pub mod steps;

pub use audit::documented;
pub use rows::{Rows, pytest_bin};
pub use scene::{BINARY, Ran, Scene};
