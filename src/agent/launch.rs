//! What an agent is started with: its program, environment, task and rules.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::feedback::feedback;
use super::hook::{self, HookRules};
use super::preset::{Invocation, Preset};
use super::redact::names_this_tool;
use super::{RunOptions, card, editable, script};
use crate::envelope::Exam;
use crate::error::Context;
use crate::process::confine::Confinement;
use crate::process::{self, Env, Job};
use crate::room::{Origins, ShellPlan, TreeShell};
use crate::rules::Verdict;
use crate::sandbox::{CERTIFICATES, Relay, Sandbox};
use crate::store::{Layout, Project, Record, Sealed};
use crate::{Error, Progress, RepoPath, Result, files, runners};

/// An agent that is ready to start in its workspace.
pub struct Agent {
    argv: Vec<OsString>,
    shell: TreeShell,
    /// In place of the shell's own, where the project's imports must be redirected.
    env: Option<Env>,
    pub task: Vec<u8>,
    /// Where it may write its reason for giving up.
    pub give_up_file: PathBuf,
}

/// What one turn of an agent starts from.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// An empty folder that is the agent's for this turn.
    pub private: &'a Path,
    pub program: &'a Path,
    pub sandbox: Option<&'a Sandbox>,
    pub options: &'a RunOptions,
    pub preset: Option<&'a Preset>,
    pub(crate) relay: Option<&'a Relay>,
    /// All the files that the agent must not be able to read.
    pub sentinels: &'a [PathBuf],
    /// The spike's latest verdict, if it has one.
    pub last: Option<&'a Verdict>,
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

    /// Writes the agent's task and rules, and sets up its environment and sandbox.
    pub fn prepare(
        project: &Project,
        sealed: &Sealed,
        record: &Record,
        launch: Launch<'_>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let Launch { private, program, sandbox, options, relay, .. } = launch;
        let (contract, root) = (sealed.valid()?, &record.workspace);
        let given = private.join(hook::GIVEN_FOLDER);
        let (task_file, give_up_file) = (given.join("task.md"), private.join("tmp/give-up.txt"));
        let task = task(sealed, record, launch, &give_up_file)?;
        files::write(&task_file, &task)?;
        files::write_json(&given.join(hook::RULES_FILE), &HookRules::of(record, sealed)?)?;

        let invocation = launch.preset.map(|preset| {
            let (task, task_file, give_up_file) = (&task, &task_file, &give_up_file);
            Invocation { preset, sealed, record, options, relay, task, task_file, give_up_file }
        });

        let origins = Origins { checkout: Some(&project.repo.root), workspace: None };
        let mut env = environment(project, contract, record, origins, options)?;
        env.insert("TMPDIR".into(), private.join("tmp").into());
        env.insert("TASK_FILE".into(), task_file.clone().into());
        env.insert("GIVE_UP_FILE".into(), give_up_file.clone().into());
        relay.iter().for_each(|relay| relay.redirect(&mut env));
        invocation.iter().try_for_each(|invocation| invocation.adjust(&mut env))?;
        // The redirect names the checkout, so a blind agent has it only where its tests would
        // otherwise import the checkout's copy of the project, and never see its edits.
        let redirect = record.layout != Layout::Blind
            || editable::imports_from(&project.repo.root, &contract.policy.setup.borrow, &env);
        let arguments = match &invocation {
            Some(invocation) => invocation.arguments()?,
            None => options.command.iter().skip(1).cloned().collect(),
        };
        let mut argv: Vec<OsString> = std::iter::once(program.into()).chain(arguments).collect();
        let script = script::outside(&mut argv, root);
        let programs = sandbox.map(|sandbox| readable_programs(sandbox, program, script, options));
        let plan = ShellPlan { root, private, tmp: None, readable: &[&given], origins, sandbox };
        let door = relay.map(|relay| &relay.door);
        let shell = TreeShell::for_agent(env, &programs.unwrap_or_default(), door, plan)?;
        if let Some(invocation) = invocation.filter(|_| sandbox.is_some()) {
            invocation.furnish(&private.join("home"), launch.sentinels, progress)?;
        }
        let env =
            redirect.then(|| shell.redirected(&given.join("site"), |_| Ok(()))).transpose()?;
        Ok(Self { argv, shell, env: env.map(|(env, ())| env), task, give_up_file })
    }

    pub fn confinement(&self) -> Option<&Confinement> {
        self.shell.confinement()
    }

    pub fn job(&self) -> Job<'_> {
        self.env.iter().fold(self.shell.program(&self.argv), |job, env| job.env(env.clone()))
    }
}

/// The card or the caller's own task, and then why the last attempt did not pass.
///
/// The caller's task is left as it is on a first turn. All others end with the way to give up.
fn task(sealed: &Sealed, record: &Record, launch: Launch<'_>, give_up: &Path) -> Result<Vec<u8>> {
    let Launch { options, last, .. } = launch;
    let told = last.map(|last| feedback(sealed, record, last)).transpose()?.unwrap_or_default();
    let task = match &options.task {
        Some(task) if told.is_empty() => return Ok(task.clone()),
        Some(task) => [task.trim_ascii_end(), b"\n"].concat(),
        None => card::card(sealed, record, options.brief.as_deref())?.into_bytes(),
    };
    let gap = if told.is_empty() { "" } else { "\n" };
    let way_out = card::way_out(&format!("the file $GIVE_UP_FILE ({})", give_up.display()));
    Ok([task, format!("{gap}{told}{way_out}").into_bytes()].concat())
}

/// The caller's variables and the policy's, less those that the agent must not have.
fn environment(
    project: &Project,
    exam: &Exam,
    record: &Record,
    origins: Origins<'_>,
    options: &RunOptions,
) -> Result<Env> {
    let (blind, root) = (record.layout == Layout::Blind, &record.workspace);
    let mut env: Env = std::env::vars_os().collect();
    origins.relocate(&mut env, runners::setup::variables(), root);
    let mut env = inherited(env, project, blind);
    env.retain(|name, _| !options.withheld.contains(name));
    for (name, value) in &exam.policy.proof.env {
        let reveals = || {
            reveals_origin(project, name.as_ref(), value.as_ref())
                || names_hidden(exam, record, value)
        };
        // The proof's stand-in for a key must not replace the caller's real one.
        if !(blind && reveals()) {
            env.entry(name.into()).or_insert_with(|| value.into());
        }
    }
    let path = origins.path_for(root);
    let path = if blind { without_checkout(&path, &project.repo.root, root)? } else { path };
    env.insert("PATH".into(), path);
    Ok(env)
}

/// What a confined agent needs in order to start: its install, its script, and us for `hook`.
fn readable_programs(
    sandbox: &Sandbox,
    program: &Path,
    script: Option<PathBuf>,
    options: &RunOptions,
) -> BTreeSet<PathBuf> {
    let mut programs = sandbox.install_of(program);
    // A script that lies beside the caller's sentinels is given without its folder.
    let secrets: Vec<PathBuf> = options.sentinels.iter().map(|path| files::resolve(path)).collect();
    programs.retain(|folder| !secrets.iter().any(|secret| secret.starts_with(folder)));
    programs.insert(files::resolve(program));
    programs.extend(script);
    programs.extend(std::env::current_exe().ok().filter(|own| own.exists()));
    programs
}

/// The caller's environment, which has the agent's API key, less what would lead it elsewhere.
fn inherited(callers: Env, project: &Project, blind: bool) -> Env {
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
        !ours && (!blind || needed(name) || !reveals_origin(project, name, value))
    };
    callers.into_iter().filter(wanted).collect()
}

/// Whether a variable names this tool, the checkout or the records.
fn reveals_origin(project: &Project, name: &OsStr, value: &OsStr) -> bool {
    let places = [&project.repo.root, &project.repo.common_dir, project.store.home()]
        .map(|path| path.as_os_str().as_encoded_bytes());
    names_this_tool(name)
        || names_this_tool(value)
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
