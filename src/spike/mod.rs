//! The life of a spike: init, lock, open, run, verify, and ship or kill.

mod choices;
mod draft;
pub mod init;
mod kill;
pub mod lock;
pub mod open;
mod resume;
pub mod run;
mod seal_commit;
pub mod ship;
pub mod status;
mod template;
mod turn;
pub mod verify;

pub use kill::{Closed, kill, retire};
pub(crate) use kill::{KilledAll, Remains, kill_all, project_to_purge};

pub use crate::compat::spike::*;
