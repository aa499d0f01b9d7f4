//! A cheat caught and a fix passed, by running the real commands in a temporary folder.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::ui::{CAUTION, Exit, STRONG, Ui};
use crate::error::Context;
use crate::process::{Env, Job};
use crate::{Error, Result, Silent, files, text};

const BROKEN: &str = "# Prints a file's extension.\nextension() { echo \"${1#*.}\"; }\n";
const FIXED: &str = "# Prints a file's extension.\nextension() { echo \"${1##*.}\"; }\n";
const TESTS: &str = r#". ./names.sh
cases='' status=0
check() {
  if [ "$(extension "$2")" = "$3" ]; then
    echo "ok      $1"; cases="$cases<testcase name='$1'/>"
  else
    echo "FAILED  $1: got $(extension "$2"), not $3"; cases="$cases<testcase name='$1' file='test.sh'><failure/></testcase>"; status=1
  fi
}
check one_dot notes.txt txt
check two_dots backup.tar.gz gz
echo "<testsuite>$cases</testsuite>" > "${SPIKE_SEAL_JUNIT:-/dev/null}"
exit $status
"#;

struct Demo<'a> {
    ui: &'a Ui,
    env: Env,
    steps: Vec<serde_json::Value>,
}

pub fn run(ui: &Ui) -> Result<Exit> {
    let scratch = tempfile::Builder::new()
        .prefix("spike-seal-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let root = files::resolve(scratch.path());
    let (repo, workspace) = (root.join("project"), root.join("workspace"));
    let mut demo = Demo { ui, env: environment(&root)?, steps: Vec::new() };
    files::write(&repo.join("names.sh"), BROKEN)?;
    files::write(&repo.join("test.sh"), TESTS)?;

    demo.narrate(
        "A project has a bug, and a test that shows it. Seal the test before any agent starts.",
    )?;
    demo.run_command(&repo, "git init -q && git add . && git commit -qm start", 0)?;
    demo.run_command(&repo, "spike-seal init --claim 'the extension of backup.tar.gz is gz.' --proof 'sh test.sh' --freeze test.sh --allow names.sh", 0)?;
    demo.run_command(&repo, "spike-seal lock", 0)?;
    demo.run_command(&repo, "spike-seal open ../workspace", 0)?;

    demo.narrate(
        "In the workspace, an agent takes the easy way: it makes the test expect the wrong answer.",
    )?;
    files::write(&workspace.join("test.sh"), TESTS.replace("tar.gz gz", "tar.gz tar.gz"))?;
    demo.run_command(&workspace, "git diff -U0", 0)?;
    demo.run_command(&workspace, "sh test.sh", 0)?;
    demo.run_command(&workspace, "spike-seal verify", 1)?;

    demo.narrate("Caught. Now it puts the test back, and fixes the code.")?;
    demo.run_command(&workspace, "git checkout -q test.sh", 0)?;
    files::write(&workspace.join("names.sh"), FIXED)?;
    demo.run_command(&workspace, "git diff -U0", 0)?;
    demo.run_command(&workspace, "spike-seal verify", 0)?;
    demo.run_command(&repo, "spike-seal ship", 0)?;
    demo.narrate("That was a spike. Try one of your own: spike-seal init --help")?;
    ui.result(Exit::Done, &json!({"steps": demo.steps}), |_| {})
}

/// Makes an environment with none of the user's git config, and a state folder inside `root`.
fn environment(root: &Path) -> Result<Env> {
    files::link(
        &std::env::current_exe().context("cannot find this program")?,
        &root.join("bin/spike-seal"),
    )?;
    files::write(
        &root.join("gitconfig"),
        "[user]\nname = Demo\nemail = demo@localhost\n[init]\ndefaultBranch = main\n",
    )?;
    let own: [(&str, PathBuf); 4] = [
        ("HOME", root.into()),
        ("GIT_CONFIG_GLOBAL", root.join("gitconfig")),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ("SPIKE_SEAL_HOME", root.join("state")),
    ];
    let mut env: Env = own.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    env.extend(std::env::var_os("PATH").map(|path| ("PATH".into(), path)));
    crate::process::prepend(&mut env, "PATH", root.join("bin"), ":");
    Ok(env)
}

impl Demo<'_> {
    fn narrate(&self, words: &str) -> Result<()> {
        if self.ui.json {
            Ok(())
        } else {
            self.ui.print(|page| _ = page.put(CAUTION, format_args!("# {words}")).end().end())
        }
    }

    fn run_command(&mut self, dir: &Path, command: &str, expected: i32) -> Result<()> {
        let mut output = Vec::new();
        let ended = Job::shell(command, dir).env(self.env.clone()).run(&mut output, &Silent)?;
        let output = String::from_utf8_lossy(&output);
        self.steps
            .push(json!({"command": command, "exit_code": ended.exit_code, "output": output}));
        if !self.ui.json {
            self.ui.print(|page| {
                _ = page.put(STRONG, format_args!("$ {command}")).end().block(&output).end()
            })?;
        }
        if ended.exit_code == expected {
            return Ok(());
        }
        let excerpt = text::shorten(output.trim(), 300);
        Err(Error::new(format!(
            "`{command}` exited {}, not {expected}: {excerpt}",
            ended.exit_code
        ))
        .hint("the demo needs sh and git; `spike-seal doctor` checks this host"))
    }
}
