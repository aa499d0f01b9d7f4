//! The metric command. It may run the agent's code, so it is confined as a proof is.

use std::fs::File;
use std::path::Path;

use crate::error::Context;
use crate::git::Id;
use crate::process::Ended;
use crate::room::{Origins, ShellPlan, TreeShell};
use crate::sandbox::Sandbox;
use crate::store::{Project, Sealed};
use crate::workspace::borrow::Lender;
use crate::{Error, Result, Silent, files, text};

/// A metric command, and where it is to run.
pub struct Metric<'a> {
    pub command: &'a str,
    pub project: &'a Project,
    pub sealed: &'a Sealed,
    pub sandbox: &'a Sandbox,
    /// A folder to work in, which is removed before and after.
    pub scratch: &'a Path,
    pub log: &'a Path,
}

impl Metric<'_> {
    /// Runs the setup and then the command in a fresh copy of `tree`.
    pub fn of(&self, tree: Id) -> Result<f64> {
        files::remove(self.scratch)?;
        let measured = self.measure(tree);
        files::remove(self.scratch).and(measured)
    }

    fn measure(&self, tree: Id) -> Result<f64> {
        let (sealed, checkout) = (self.sealed, Some(self.project.repo.root.as_path()));
        let policy = &sealed.valid()?.policy;
        let [root, own, shown, index, output] =
            ["tree", "own", "site", "index", "output"].map(|name| self.scratch.join(name));
        sealed.objects.check_out(tree, &root, &index, &sealed.filters)?;
        Lender::new(checkout, &policy.setup.borrow)?.lend_all(&root)?;
        let origins = Origins { checkout, workspace: None };
        files::make_dir(&shown)?;
        let sandbox = Some(self.sandbox);
        let plan = ShellPlan {
            root: &root,
            private: &own,
            tmp: None,
            readable: &[&shown],
            origins,
            sandbox,
        };
        let shell = TreeShell::for_exam(policy, plan)?;
        let mut log = File::create(self.log).cannot("write", self.log)?;
        let failed = |what: &str, ended: Ended| match ended.timed_out {
            true => Err(Error::new(format!("{what} ran out of time"))),
            false => Err(Error::new(format!("{what} exited {}", ended.exit_code))),
        };
        if let Some(ended) = shell.set_up(&mut log, &Silent)? {
            return failed("the setup", ended);
        }
        let (env, ()) = shell.redirected(&shown, |_| Ok(()))?;
        let stdout = File::create(&output).cannot("write", &output)?;
        let ended = shell.command(self.command).env(env).stdout(stdout).run(&mut log, &Silent)?;
        if !ended.succeeded() {
            return failed("it", ended);
        }
        number(&String::from_utf8_lossy(&files::tail(&output, 4096)?))
    }
}

/// Parses the first word of the last line, as in `wc -l`'s "120 total" or a coverage tool's "93%".
fn number(output: &str) -> Result<f64> {
    let line = output.trim_end().lines().next_back().unwrap_or_default();
    let word = line.split_whitespace().next().unwrap_or_default();
    let number = word.trim_end_matches('%').parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| {
        Error::new(format!(
            "its last line does not start with a number: `{}`",
            text::shorten(line, 60)
        ))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_finite_number_at_the_start_of_the_last_line_counts() {
        for (output, expected) in [
            (" 3 a.py\n 12 total\n\n", Some(12.0)),
            ("-1.5e2\r\n", Some(-150.0)),
            ("93%", Some(93.0)),
            ("1,234", None),
            ("7\nerror", None),
            ("NaN", None),
            ("", None),
        ] {
            assert_eq!(super::number(output).ok(), expected, "{output:?}");
        }
    }
}
