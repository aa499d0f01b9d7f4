//! Running a proof: the room, its environment and sandbox, and the test reports that come out.

pub mod editable;
pub mod environment;
mod pool;
pub mod red;
pub mod report;
mod room;
pub mod sandbox;
pub mod settings;
pub mod shims;
pub mod toolchains;
pub mod tools;
mod trial;
mod tripwire;

pub use pool::Pool;
pub use room::Room;
pub use trial::{Aftermath, Bench, Ran, Trial};
