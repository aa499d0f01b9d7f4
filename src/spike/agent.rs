//! What an agent is started with: its program, environment, task and rules.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::hook::{self, Rulebook};
use super::run::Request;
use super::{Project, Sealed, card};
use crate::process::confine::Confinement;
use crate::process::{self, Env, Job};
use crate::proof::environment::{CERTIFICATES, Origins};
use crate::proof::sandbox::Sandbox;
use crate::proof::shims;
use crate::store::{Layout, Record};
use crate::{Error, Result, files};

pub(super) struct Agent {
    argv: Vec<OsString>,
    env: Env,
    pub task: Vec<u8>,
    pub confinement: Option<Confinement>,
}

impl Agent {
    /// The agent's program, as the caller's shell would find it.
    pub fn locate(command: &[OsString]) -> Result<PathBuf> {
        let name = command
            .first()
            .ok_or_else(|| Error::new("no agent was named").hint("put its command after `--`"))?;
        let found = match name.as_encoded_bytes().contains(&b'/') {
            true => std::path::absolute(name).ok().filter(|path| process::is_executable(path)),
            false => process::on_path(name),
        };
        found.ok_or_else(|| {
            Error::new(format!("the agent `{}` is not an executable program here", name.display()))
                .hint("install it, or give its path")
        })
    }

    /// `private` is an empty folder that is the agent's for this run.
    pub fn prepare(
        project: &Project,
        sealed: &Sealed,
        record: &Record,
        private: &Path,
        program: &Path,
        sandbox: Option<&Sandbox>,
        request: &Request,
    ) -> Result<Self> {
        let (contract, root) = (sealed.valid()?, &record.workspace);
        let (home, tmp, given) =
            (private.join("home"), private.join("tmp"), private.join(hook::GIVEN_FOLDER));
        let rulebook = Rulebook::of(record, sealed)?;
        let task = request.task.clone().map_or_else(
            || card::card(sealed, record, request.brief.as_deref()).map(String::into_bytes),
            Ok,
        )?;
        files::write(&given.join("task.md"), &task)?;
        files::write_json(&given.join(hook::RULES_FILE), &rulebook)?;
        files::make_dir(&tmp)?;

        let origins = Origins { checkout: Some(&project.repo.root), workspace: None };
        let mut env = inherited(project, record.layout == Layout::Blind);
        env.retain(|name, _| !request.withheld.contains(name));
        env.extend(
            contract.policy.proof.env.iter().map(|(name, value)| (name.into(), value.into())),
        );
        let own = [
            ("PATH", origins.path_for(root)),
            ("PWD", root.into()),
            ("TMPDIR", tmp.clone().into()),
            ("TASK_FILE", given.join("task.md").into()),
        ];
        env.extend(own.map(|(name, value)| (name.into(), value)));
        // Otherwise its tests would import the checkout's copy of the project, and never see its edits.
        shims::redirect_python(&given.join("site"), origins, root, &mut env)?;
        let confine = |sandbox: &Sandbox| {
            sandbox.furnish(&home, &tmp, &mut env)?;
            let mut programs = sandbox.install_of(program);
            // A script that lies beside the caller's sentinels is given without its folder.
            let secrets: Vec<PathBuf> =
                request.sentinels.iter().map(|path| files::resolve(path)).collect();
            programs.retain(|folder| !secrets.iter().any(|secret| secret.starts_with(folder)));
            programs.insert(files::resolve(program));
            // Ours too, for `spike-seal hook`.
            programs.extend(std::env::current_exe().ok().filter(|own| own.exists()));
            sandbox.for_agent(&[root, &home, &tmp], &[&given], &programs)
        };
        let confinement = sandbox.map(confine).transpose()?;
        let argv = std::iter::once(program.into())
            .chain(request.command.iter().skip(1).cloned())
            .collect();
        Ok(Self { argv, env, task, confinement })
    }

    pub fn job(&self, workspace: &Path) -> Job<'_> {
        Job::new(&self.argv, workspace).env(self.env.clone()).confined(self.confinement.as_ref())
    }
}

/// The caller's environment, which has the agent's API key, less what would lead it elsewhere.
fn inherited(project: &Project, blind: bool) -> Env {
    let places = [&project.repo.root, &project.repo.common_dir, project.store.home()]
        .map(|path| path.as_os_str().as_encoded_bytes());
    let needed = |name: &OsStr| {
        ["HOME", "PYTHONPATH", "LD_LIBRARY_PATH"]
            .iter()
            .chain(CERTIFICATES)
            .any(|known| name == *known)
    };
    let tells = |name: &OsStr, value: &OsStr| {
        is_telling(name)
            || is_telling(value)
            || places
                .iter()
                .any(|place| memchr::memmem::find(value.as_encoded_bytes(), place).is_some())
    };
    let wanted = |(name, value): &(OsString, OsString)| {
        let ours = ["GIT_", "SPIKE_SEAL_"]
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
            || name == "OLDPWD"
            || name == "_";
        !ours && (!blind || needed(name) || !tells(name, value))
    };
    std::env::vars_os().filter(wanted).collect()
}

/// Whether a text names this tool.
pub(super) fn is_telling(text: &OsStr) -> bool {
    text.to_string_lossy().to_lowercase().replace('_', "-").contains("spike-seal")
}
