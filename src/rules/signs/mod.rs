//! Signs of a cheat: added lines that a reviewer should read first. An honest fix can show one too.
//!
//! They are a function of the changed files and the frozen tests alone, so a replay finds the same.

mod branch;
mod cells;
mod copies;
mod counter;
mod data;
mod disguise;
mod equality;
mod exact;
mod exam;
mod examples;
mod fitted;
mod found;
mod magic;
mod memory;
mod numbers;
mod patching;
mod pieces;
mod review;
mod rewrites;
mod sign;
mod source;
mod special_case;
mod stand_in;
mod table;
mod telltales;
#[cfg(test)]
mod tests;
mod wrapper;

pub use exam::TestFile;
use found::Found;
pub use review::{Review, Search, can_examine};
pub use sign::{Line, Sign, caveat};
pub use source::ChangedFile;

use crate::runners::syntax::SignKind;
