//! End-to-end tests that need heavy programs. `tests/heavy/run` installs those and runs this suite.

#[path = "../it/support/mod.rs"]
mod support;

mod agent;
mod languages;
mod model;
mod namespace;
mod packs;
mod projects;
mod user;
mod workflows;
