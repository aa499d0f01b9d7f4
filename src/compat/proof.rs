//! `proof`, which is now `room`, `sandbox` and `runners`.

pub use super::trial::{Bench, Ran};
pub use crate::room::{Pool, Room, Trial};
pub use crate::rules::RoomWrites as Aftermath;

pub mod editable {
    pub use crate::agent::editable::installed_from;
}

pub mod environment {
    pub use crate::process::env::prepend;
    pub use crate::room::{Origins, proof_env as for_proof};
    pub use crate::sandbox::CERTIFICATES;
}

pub mod red {
    use crate::Error;
    use crate::compat::trial::Ran;
    use crate::runners::report::CommandRun;

    /// Why this run says nothing about the code, if that is so. `what` names the command.
    pub fn fault(what: &str, ran: &Ran) -> Option<Error> {
        crate::rules::fault::of_run(
            what,
            &CommandRun { ended: ran.ended, report: ran.report.to_current() },
        )
    }
}

pub mod report {
    pub use crate::compat::report::{Collector, Report, junit, read_log};
    pub use crate::runners::report::junit::MAX_REPORT_BYTES;
    pub use crate::runners::report::{Locator, Traces};
}

pub mod sandbox {
    pub use crate::sandbox::{Sandbox, SandboxSite as Site, expand, explain_denial as led_astray};
}

pub mod settings {
    pub use crate::sandbox::settings::{CargoConfig, credentials, relied_on};
}

pub mod shims {
    use std::path::Path;

    use crate::Result;
    use crate::format::Edition;
    use crate::process::Env;
    use crate::room::Origins;
    use crate::runners::setup::{self, Launch};

    /// Makes a borrowed virtual environment load our hooks, even where `PYTHONPATH` is replaced.
    pub fn wrap_virtual_environment(lent: &Path) -> Result<()> {
        setup::adapt_borrowed(lent).map(drop)
    }

    /// Makes Python import the project from `root`, even where it is installed from another copy.
    pub fn redirect_python(
        dir: &Path,
        origins: Origins<'_>,
        root: &Path,
        env: &mut Env,
    ) -> Result<()> {
        let other_copies: Vec<&Path> = origins.iter().collect();
        setup::redirect(&mut Launch { root, other_copies: &other_copies, helpers: dir, env })
    }

    /// Adds the pytest plugin and the wrappers, and asks for no report.
    pub fn wrap_runners(dir: &Path, env: &mut Env) -> Result<()> {
        let mut all = env.clone();
        let launch = &mut Launch { root: dir, other_copies: &[], helpers: dir, env: &mut all };
        setup::instrument(launch, dir, Edition::FIRST)?;
        env.extend(all.into_iter().filter(|(name, _)| name == "PATH" || name == "SPIKE_SEAL_SITE"));
        Ok(())
    }
}

pub mod toolchains {
    pub use crate::sandbox::toolchains::{Toolchain, Toolchains, existing};
}

pub mod tools {
    pub use crate::judge::versions::host;
    pub use crate::sandbox::named_programs as named_by;
}
