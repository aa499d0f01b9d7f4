//! What a confined command may reach: the system, the toolchains, and the paths that the user gives.

mod given;
mod plan;
mod programs;
mod relay;
pub mod settings;
pub mod toolchains;

pub use given::{ExtraPaths, borrowed_source, expand};
pub use plan::{CERTIFICATES, Sandbox, SandboxSite, explain_denial};
pub use programs::named_programs;
pub(crate) use relay::Relay;
