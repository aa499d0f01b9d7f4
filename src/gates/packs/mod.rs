//! Every changed path must be owned by a pack of tests, and only those packs run.

mod admit;
mod attempt;
mod base;
mod broad_globs;
mod changed;
mod draft;
mod fnmatch;
mod hook;
mod index;
mod matrix;
mod objection;
mod project;
mod push;
mod quarantine;
mod record;
mod report;
mod run;
mod self_test;
mod steps;

pub use admit::admit;
pub use changed::{Changed, Source};
pub use draft::{Draft, draft};
pub use fnmatch::Glob;
pub use hook::{Installed, install_hook};
pub use matrix::{Matrix, Unmapped};
pub use objection::Objection;
pub use project::Project;
pub use push::check_push;
pub use record::{Attempt, PackResult, Record, Status};
pub use run::run;
pub use self_test::self_test;
