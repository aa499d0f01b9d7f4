use std::path::PathBuf;

use serde_json::json;

use super::args::{Global, Grants};
use super::ui::{BAD, Exit, GOOD, Page, STRONG, Ui};
use crate::agent::network;
use crate::git::GitRequirement;
use crate::process::confine::{self, OLDEST_ABI};
use crate::sandbox::toolchains::Toolchains;
use crate::sandbox::{Sandbox, SandboxSite};
use crate::store::Sealed;
use crate::{Result, Silent, git, process, store};

/// What a sandbox can refuse, and from which Landlock ABI.
const POWERS: &[(&str, u32)] = &[
    ("reading and writing files", OLDEST_ABI),
    ("TCP, with network = false", OLDEST_ABI),
    ("signals and abstract sockets", 6),
    ("Unix socket files, with the network open", 9),
    ("UDP, with network = false", OLDEST_ABI),
];

/// Programs that only some commands need.
const OPTIONAL: &[(&str, &str)] =
    &[("ssh", "verify --host"), ("ssh-keygen", "--sign, --trust"), ("sbatch", "replay --slurm")];

pub fn run(grants: Grants, global: &Global, ui: &Ui) -> Result<Exit> {
    let project = global.project().ok();
    let sealed = project
        .as_ref()
        .and_then(|project| Sealed::latest(project, &global.envelope(project).ok()?, &Silent).ok());
    let exam = sealed.as_ref().and_then(|sealed| sealed.contract.as_deref().ok());
    let home = store::home()?;
    let protected =
        project.as_ref().map_or(Ok(vec![home.clone()]), |project| project.protected())?;
    let site = SandboxSite {
        checkout: project.as_ref().map(|project| project.repo.root.as_path()),
        protected: protected.clone(),
        after_agent: true,
    };
    // Really enter the rules: a kernel may report an ABI and still refuse them.
    let sandbox = Sandbox::plan(exam, &grants.resolved(), site)
        .and_then(|sandbox| sandbox.for_proof(&[], &[])?.inside(|| ()).map(|()| sandbox));
    let network = network::on_this_host();
    let toolchains = sandbox.as_ref().map_or_else(
        |_| Toolchains::on_this_host(&protected).found(),
        |sandbox| sandbox.toolchains.clone(),
    );
    let (abi, git) = (confine::abi().ok(), git::version());
    let git_problem = git.as_ref().ok().and_then(|reported| {
        let needed = [GitRequirement::OLDEST, GitRequirement::ATTR_SOURCE];
        needed.into_iter().find_map(|requirement| requirement.check(reported).err())
    });
    let enforced = |needs: u32| abi.is_some_and(|abi| abi >= needs);
    let value = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "git": git.as_ref().ok(),
        "git_problem": git_problem.as_ref().map(ToString::to_string),
        "home": home,
        "can_confine": sandbox.is_ok(),
        "problem": sandbox.as_ref().err().map(ToString::to_string),
        "landlock_abi": abi,
        "enforces": POWERS.iter().filter(|power| enforced(power.1)).map(|power| power.0).collect::<Vec<_>>(),
        "network": {
            "enforced_by": network.as_ref().ok().map(|report| report.enforced_by),
            "still_open": network.as_ref().ok().map(|report| &report.still_open),
            "problem": network.as_ref().err().map(ToString::to_string),
        },
        "toolchains": toolchains,
        "sandbox": sandbox.as_ref().ok().map(|sandbox| json!({"system": sandbox.system, "borrowed": sandbox.borrowed, "given": sandbox.given})),
    });
    ui.result(Exit::Done, &value, |page| {
        page.put(STRONG, format_args!("spike-seal {}", env!("CARGO_PKG_VERSION"))).end();
        page.field("git", git.as_ref().map_or_else(ToString::to_string, Clone::clone));
        if let Some(problem) = &git_problem {
            page.field("too old", problem)
                .field("hint", problem.hint.as_deref().unwrap_or_default());
        }
        page.field("records", home.display());
        for (program, needed_by) in
            OPTIONAL.iter().filter(|(program, _)| process::on_path(program).is_none())
        {
            page.field("missing", format_args!("{program}, which only `{needed_by}` needs"));
        }
        match &sandbox {
            Ok(sandbox) => page
                .end()
                .put(GOOD, "Can confine")
                .line(format_args!(", with Landlock ABI {}", sandbox.given.landlock_abi)),
            Err(error) => page
                .end()
                .put(BAD, "No confinement: ")
                .line(error)
                .field("hint", error.hint.as_deref().unwrap_or_default()),
        };
        for (power, needs) in POWERS {
            page.field(
                if enforced(*needs) { "blocks" } else { "cannot" },
                format_args!("{power} (ABI {needs})"),
            );
        }
        page.end().put(STRONG, "With network = \"model\", a run gets").end();
        match &network {
            Ok(report) => report.lines().iter().for_each(|it| _ = page.field(it.0, &it.1)),
            Err(error) => _ = page.field("refused", error),
        }
        page.end()
            .put(STRONG, "A run may write its workspace, a private HOME and TMPDIR, and may read")
            .end();
        toolchains.iter().for_each(|toolchain| paths(page, toolchain.name, &toolchain.paths));
        if let Ok(sandbox) = &sandbox {
            paths(page, "system", &sandbox.system);
            paths(page, "borrowed", &sandbox.borrowed);
            [
                ("read", &sandbox.given.read),
                ("write", &sandbox.given.write),
                ("from home", &sandbox.given.home),
            ]
            .into_iter()
            .for_each(|(label, given)| paths(page, label, given));
        }
    })
}

fn paths<'a>(page: &mut Page, label: &str, paths: impl IntoIterator<Item = &'a PathBuf>) {
    let mut paths = paths.into_iter();
    match paths.next() {
        Some(first) => _ = page.field(label, first.display()),
        None if label.starts_with(char::is_uppercase) => {
            _ = page.field(label, "(part of the system)")
        }
        None => {}
    }
    paths.for_each(|path| _ = page.field("", path.display()));
}
