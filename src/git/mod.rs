//! The only code that knows git.
//!
//! `git2` reads and writes objects. Whatever must behave exactly as git does calls the program.

mod command;
mod history;
mod id;
mod repo;

pub use command::Git;
pub use id::{Entry, Id, Mode};
pub use repo::Repo;
