//! End-to-end tests that need heavy programs. `tests/heavy/run` installs those and runs this suite.

#[path = "../it/support/mod.rs"]
mod support;

mod agent;
mod agent_programs;
mod attestation;
mod environments;
mod gc;
mod hosts;
mod languages;
mod lfs_bundle;
mod locking;
mod model;
mod namespace;
mod network;
mod packs;
mod projects;
mod providers;
mod relay;
mod remote;
mod runners;
mod series;
mod server;
mod slurm;
mod slurm_cluster;
mod user;
mod wheel;
mod workflows;
