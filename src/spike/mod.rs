//! The life of a spike: init, lock, open, run, verify, and ship or kill.

mod agent;
mod baseline;
mod card;
mod close;
pub mod hook;
mod host;
pub mod init;
pub mod judge;
mod leftovers;
pub mod lock;
pub mod open;
mod preflight;
mod project;
pub mod run;
mod script;
mod sealed;
pub mod ship;
pub mod status;
mod suggest;
pub mod verify;
mod vet;

pub use close::{Closed, kill, retire};
pub use project::{Project, Selector, Spike};
pub use sealed::Sealed;
