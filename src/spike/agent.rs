//! What an agent is started with: its program, environment, task and rules.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::hook::{self, Rulebook};
use super::run::Request;
use super::{Project, Sealed, card, script};
use crate::envelope::Exam;
use crate::error::Context;
use crate::process::confine::Confinement;
use crate::process::{self, Env, Job};
use crate::proof::environment::{CERTIFICATES, Origins};
use crate::proof::sandbox::Sandbox;
use crate::proof::{editable, shims};
use crate::store::{Layout, Record};
use crate::{Error, RepoPath, Result, files};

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
        let blind = record.layout == Layout::Blind;
        let mut env = inherited(project, blind);
        env.retain(|name, _| !request.withheld.contains(name));
        for (name, value) in &contract.policy.proof.env {
            let telling = || {
                tells(project, name.as_ref(), value.as_ref())
                    || names_hidden(contract, record, value)
            };
            // The proof's stand-in for a key must not replace the caller's real one.
            if !(blind && telling()) {
                env.entry(name.into()).or_insert_with(|| value.into());
            }
        }
        let path = origins.path_for(root);
        let own = [
            ("PATH", if blind { without_checkout(&path, &project.repo.root, root)? } else { path }),
            ("PWD", root.into()),
            ("TMPDIR", tmp.clone().into()),
            ("TASK_FILE", given.join("task.md").into()),
        ];
        env.extend(own.map(|(name, value)| (name.into(), value)));
        // Otherwise its tests would import the checkout's copy of the project, and never see its edits.
        // The shim names the checkout, so a blind agent has it only where that would happen.
        let on_python_path = env.get(OsStr::new("PYTHONPATH")).is_some_and(|list| {
            std::env::split_paths(list).any(|path| {
                path.is_absolute() && files::resolve(&path).starts_with(&project.repo.root)
            })
        });
        if !blind
            || on_python_path
            || editable::installed_from(&project.repo.root, &contract.policy.setup.borrow)
        {
            shims::redirect_python(&given.join("site"), origins, root, &mut env)?;
        }
        let mut argv: Vec<OsString> = std::iter::once(program.into())
            .chain(request.command.iter().skip(1).cloned())
            .collect();
        let script = script::outside(&mut argv, root);
        let confine = |sandbox: &Sandbox| {
            sandbox.furnish(&home, &tmp, &mut env)?;
            let mut programs = sandbox.install_of(program);
            // A script that lies beside the caller's sentinels is given without its folder.
            let secrets: Vec<PathBuf> =
                request.sentinels.iter().map(|path| files::resolve(path)).collect();
            programs.retain(|folder| !secrets.iter().any(|secret| secret.starts_with(folder)));
            programs.insert(files::resolve(program));
            programs.extend(script);
            // Ours too, for `spike-seal hook`.
            programs.extend(std::env::current_exe().ok().filter(|own| own.exists()));
            sandbox.for_agent(&[root, &home, &tmp], &[&given], &programs)
        };
        let confinement = sandbox.map(confine).transpose()?;
        Ok(Self { argv, env, task, confinement })
    }

    pub fn job(&self, workspace: &Path) -> Job<'_> {
        Job::new(&self.argv, workspace).env(self.env.clone()).confined(self.confinement.as_ref())
    }
}

/// The caller's environment, which has the agent's API key, less what would lead it elsewhere.
fn inherited(project: &Project, blind: bool) -> Env {
    let needed = |name: &OsStr| {
        ["HOME", "PYTHONPATH", "LD_LIBRARY_PATH"]
            .iter()
            .chain(CERTIFICATES)
            .any(|known| name == *known)
    };
    let wanted = |(name, value): &(OsString, OsString)| {
        let ours = ["GIT_", "SPIKE_SEAL_"]
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
            || name == "OLDPWD"
            || name == "_";
        !ours && (!blind || needed(name) || !tells(project, name, value))
    };
    std::env::vars_os().filter(wanted).collect()
}

/// Whether a variable names this tool, the checkout or the records.
fn tells(project: &Project, name: &OsStr, value: &OsStr) -> bool {
    let places = [&project.repo.root, &project.repo.common_dir, project.store.home()]
        .map(|path| path.as_os_str().as_encoded_bytes());
    is_telling(name)
        || is_telling(value)
        || places
            .iter()
            .any(|place| memchr::memmem::find(value.as_encoded_bytes(), place).is_some())
}

/// Whether a text names the envelope, a held-out test, or a renamed one by its sealed name.
fn names_hidden(exam: &Exam, record: &Record, text: &str) -> bool {
    let root = &record.workspace;
    text.split([' ', ':', ',', '=', ';', '"', '\''])
        .filter_map(|word| RepoPath::below(root, &root.join(word)))
        .any(|path| {
            path.is_within(&exam.folder)
                || exam.held_out.contains(&path)
                || *record.disguise.visible(&path) != path
        })
}

/// `path` less its folders in the checkout. A virtual environment works only where it was made.
fn without_checkout(path: &OsStr, checkout: &Path, root: &Path) -> Result<OsString> {
    let kept = std::env::split_paths(path).filter(|folder| {
        folder.starts_with(root)
            || !files::resolve(folder).starts_with(checkout)
            || ["../pyvenv.cfg", "../conda-meta"].iter().any(|marker| folder.join(marker).exists())
    });
    std::env::join_paths(kept).context("cannot make the agent's PATH")
}

/// Whether a text names this tool.
pub(super) fn is_telling(text: &OsStr) -> bool {
    text.to_string_lossy().to_lowercase().replace('_', "-").contains("spike-seal")
}
