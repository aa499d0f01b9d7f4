//! The life of a spike: init, lock, open, run, verify, and ship or kill.

mod choices;
mod commit_hooks;
mod draft;
pub(crate) mod end_of_turn;
mod here;
pub mod init;
pub(crate) mod install_hooks;
mod kill;
pub mod lock;
pub mod open;
mod resume;
pub mod run;
mod seal_commit;
pub mod ship;
pub mod status;
mod subject;
mod template;
mod turn;
pub mod verify;

pub(crate) use here::open_here;
pub use kill::{Closed, kill, retire};
pub(crate) use kill::{KilledAll, Remains, kill_all, project_to_purge};
pub(crate) use subject::Subject;

pub use crate::compat::spike::*;
