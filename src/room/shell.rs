//! The one way to run in a tree: a room, a workspace or a scratch copy.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::environment::{Origins, proof_env};
use crate::envelope::Policy;
use crate::process::confine::Confinement;
use crate::process::{Door, Ended, Env, Job};
use crate::runners::setup::{self, Launch};
use crate::sandbox::Sandbox;
use crate::{Progress, Result, files};

/// Where commands are to run.
#[derive(Clone, Copy)]
pub struct ShellPlan<'a> {
    pub root: &'a Path,
    /// A folder outside the tree, for the commands' `tmp` and, if they are confined, their `home`.
    pub private: &'a Path,
    /// Where `tmp` is, if it is not in `private`.
    pub tmp: Option<&'a Path>,
    /// Further paths that a confined command may read.
    pub readable: &'a [&'a Path],
    pub origins: Origins<'a>,
    pub sandbox: Option<&'a Sandbox>,
}

/// A tree with the environment, the confinement and the time limit of the commands that run in it.
pub struct TreeShell {
    root: PathBuf,
    other_copies: Vec<PathBuf>,
    env: Env,
    confinement: Option<Confinement>,
    timeout: Option<Duration>,
    setup: Option<String>,
}

impl TreeShell {
    /// For the exam's own commands: the setup, the proof, the guard and a metric.
    pub fn for_exam(policy: &Policy, plan: ShellPlan<'_>) -> Result<Self> {
        let env = proof_env(&policy.proof, plan.origins, plan.root);
        let own: Vec<&Path> = [plan.root, plan.private].into_iter().chain(plan.tmp).collect();
        let confine = |sandbox: &Sandbox| sandbox.for_proof(&own, plan.readable);
        let shell = Self::new(plan, env, confine)?;
        Ok(Self { timeout: policy.clock.proof, setup: policy.setup.run.clone(), ..shell })
    }

    /// For an agent, which has an environment of its own and may also read `programs`.
    pub(crate) fn for_agent(
        env: Env,
        programs: &BTreeSet<PathBuf>,
        door: Option<&Arc<Door>>,
        plan: ShellPlan<'_>,
    ) -> Result<Self> {
        let (home, tmp) = (plan.private.join("home"), plan.private.join("tmp"));
        Self::new(plan, env, |sandbox| {
            sandbox.for_agent_with(&[plan.root, &home, &tmp], plan.readable, programs, door)
        })
    }

    fn new(
        plan: ShellPlan<'_>,
        mut env: Env,
        confine: impl FnOnce(&Sandbox) -> Result<Confinement>,
    ) -> Result<Self> {
        let tmp = plan.tmp.map_or_else(|| plan.private.join("tmp"), Path::to_owned);
        files::make_dir(plan.private)?;
        files::make_dir(&tmp)?;
        env.entry("TMPDIR".into()).or_insert(tmp.clone().into());
        env.insert("PWD".into(), plan.root.into());
        if let Some(sandbox) = plan.sandbox {
            let home = plan.private.join("home");
            sandbox.furnish(&home, &tmp, &mut env)?;
            // A candidate's link may stand in the way, and nothing behind one is ours to write.
            let is_inside =
                |lent: &PathBuf| files::resolve(lent).starts_with(files::resolve(plan.root));
            for lent in sandbox.lent.iter().map(|path| path.under(plan.root)).filter(is_inside) {
                setup::adapt_to_home(&lent, &home, &mut env)?;
            }
        }
        Ok(Self {
            root: plan.root.to_owned(),
            other_copies: plan.origins.iter().map(Path::to_owned).collect(),
            env,
            confinement: plan.sandbox.map(confine).transpose()?,
            timeout: None,
            setup: None,
        })
    }

    /// Lets what this unconfined shell builds serve a confined one with the same `private` folder.
    pub fn share_paths(&mut self, shell_text: &str, private: &Path) -> Result<()> {
        match self.confinement {
            Some(_) => Ok(()),
            None => setup::share_paths(shell_text, &private.join("home"), &mut self.env),
        }
    }

    pub fn limit_time(&mut self, limit: Duration) {
        self.timeout = Some(self.timeout.map_or(limit, |own| own.min(limit)));
    }

    pub fn confinement(&self) -> Option<&Confinement> {
        self.confinement.as_ref()
    }

    /// Runs the policy's setup, if it has one. Returns how it ended if it failed.
    pub fn set_up(&self, log: &mut dyn Write, progress: &dyn Progress) -> Result<Option<Ended>> {
        let Some(setup) = &self.setup else { return Ok(None) };
        progress.step(&format!("setup: {setup}"));
        let ended = self.command(setup).run(log, progress)?;
        Ok((!ended.succeeded()).then_some(ended))
    }

    /// An environment in which the project is loaded from this tree, even if it is installed from
    /// another. The scripts for that go in `helpers`, and `more` may add to both.
    pub fn redirected<T>(
        &self,
        helpers: &Path,
        more: impl FnOnce(&mut Launch<'_>) -> Result<T>,
    ) -> Result<(Env, T)> {
        let other_copies: Vec<&Path> = self.other_copies.iter().map(PathBuf::as_path).collect();
        let mut env = self.env.clone();
        let mut launch =
            Launch { root: &self.root, other_copies: &other_copies, helpers, env: &mut env };
        setup::redirect(&mut launch)?;
        more(&mut launch).map(|added| (env, added))
    }

    /// A job for a line of shell.
    pub fn command(&self, command: &str) -> Job<'_> {
        self.equip(Job::shell(command, &self.root))
    }

    /// A job for a program and its arguments.
    pub fn program(&self, argv: &[OsString]) -> Job<'_> {
        self.equip(Job::new(argv, &self.root))
    }

    fn equip<'a>(&'a self, job: Job<'a>) -> Job<'a> {
        job.env(self.env.clone()).timeout(self.timeout).confined(self.confinement())
    }
}
