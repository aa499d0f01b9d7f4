//! Whether a failed test may have kept the rest of a pack's command from running.

use crate::envelope::shell;

/// Commands that run no tests, by their first words. Any other could be the one that reported.
const SETUP_COMMANDS: &str = "cd,pushd,pwd,export,unset,set,.,source,echo,printf,true,test,[,mkdir,rm,\
    cp,mv,ln,touch,chmod,git,ruff,mypy,flake8,eslint,tsc,shellcheck,pip,pip3,python -m pip,\
    python3 -m pip,uv sync,uv pip,poetry install,npm ci,npm install,pnpm install,yarn install,\
    cargo build,cargo check,cargo clippy,cargo fmt,go build,go vet";

/// Whether the shell is started with `-e`, so that an early line's failure is not hidden.
pub fn is_script(command: &str) -> bool {
    command.trim().contains('\n')
}

/// Returns the first step that may run tests and whose failure would skip a later step.
pub fn runner_before_last_step(command: &str) -> Option<String> {
    let stops = is_script(command) || shell::commands(command).any(|words| stops_early(&words));
    let code = command.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut code = code.collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    if stops {
        code = code.replace([';', '\n'], "&&");
    }
    let mut steps: Vec<&str> =
        code.split("&&").map(str::trim).filter(|step| !step.is_empty()).collect();
    steps.pop();
    let may_test =
        |step: &&str| shell::commands(&step.replace(">&", ">")).any(|words| !is_setup(&words));
    steps.into_iter().find(may_test).map(str::to_owned)
}

/// Whether a command makes the shell stop at a failure: `set -e`, `sh -ec …` or `|| exit 1`.
fn stops_early(words: &[&str]) -> bool {
    let errexit = |word: &&str| *word == "errexit" || (word.starts_with('-') && word.contains('e'));
    match words {
        ["set" | "sh" | "bash" | "dash" | "zsh", rest @ ..] => rest.iter().any(errexit),
        _ => words.first() == Some(&"exit"),
    }
}

fn is_setup(words: &[&str]) -> bool {
    SETUP_COMMANDS.split(',').any(|setup| words.starts_with(&setup.split(' ').collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_that_can_skip_others_is_found() {
        for whole in [
            "pytest a 2>&1 | tee log",
            "cd a && pip install -e . && pytest",
            "pytest a; pytest b",
            "# a && b\nexport A=1\npytest \\\n  a\n",
        ] {
            assert_eq!(runner_before_last_step(whole), None, "{whole}");
        }
        for cut in [
            "pytest a && pytest b",
            "cd a && ./check && ruff .",
            "pytest a\npytest b",
            "set -eu; pytest a; pytest b",
            "bash -ec 'pytest a; pytest b'",
            "pytest a || exit 1; pytest b",
        ] {
            assert!(runner_before_last_step(cut).is_some(), "{cut}");
        }
    }
}
