//! A rough reading of shell text: enough to see which programs and scripts it names.

use crate::runners::setup::{is_configurable, runs_tests};

/// Words after which the next word is still a command.
const LEADERS: &[&str] =
    &["if", "then", "else", "elif", "do", "while", "until", "!", "exec", "env", "time", "command"];

/// Each simple command, as words without their quotes.
pub fn commands(script: &str) -> impl Iterator<Item = Vec<&str>> {
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(|line| line.split([';', '&', '|', '(', ')', '`'])).filter_map(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let words: Vec<&str> = words
            .skip_while(|word| LEADERS.contains(word) || word.contains('=') || *word == "{")
            .collect();
        (!words.is_empty()).then_some(words)
    })
}

/// The files that the text runs as shell scripts, or by their path.
pub fn scripts(script: &str) -> impl Iterator<Item = &str> {
    commands(script).filter_map(|words| match words[0] {
        "sh" | "bash" | "dash" | "zsh" | "source" | "." => {
            words[1..].iter().find(|word| !word.starts_with('-')).copied()
        }
        program => program.contains('/').then_some(program),
    })
}

/// The files that the text gives to another interpreter to run.
pub fn programs(script: &str) -> impl Iterator<Item = &str> {
    commands(script).filter_map(|words| {
        let name = words[0].rsplit('/').next()?;
        let interprets =
            ["python", "node", "ruby", "perl"].iter().any(|known| name.starts_with(known));
        let first = words[1..]
            .iter()
            .find(|word| !word.starts_with('-') || ["-m", "-c", "-e", "--test"].contains(word))?;
        (interprets && !first.starts_with('-')).then_some(*first)
    })
}

/// The files that the text names as a test runner's configuration.
pub fn configs(script: &str) -> impl Iterator<Item = &str> {
    const FLAGS: &[&str] = &["-c", "-f", "--config", "--config-file"];
    let runs = |words: &Vec<&str>| {
        words.iter().filter_map(|word| word.rsplit('/').next()).any(is_configurable)
    };
    commands(script).filter(runs).flat_map(|words| {
        let words: Vec<&str> = words.iter().flat_map(|word| word.split('=')).collect();
        words
            .windows(2)
            .filter(|pair| FLAGS.contains(&pair[0]))
            .map(|pair| pair[1])
            .collect::<Vec<_>>()
    })
}

/// A command that is not run once a test runner before it has failed.
pub(crate) fn step_behind_a_runner(script: &str) -> Option<String> {
    let stops = |words: Vec<&str>| {
        words[0] == "set" && words.get(1).is_some_and(|it| it.starts_with('-') && it.contains('e'))
    };
    let is_strict = commands(script).any(stops);
    let script = script.replace("\\\n", " ").replace("2>&1", "");
    let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let lists: Vec<&str> = code.flat_map(|line| line.split(';')).collect();
    let is_step =
        |words: &Vec<&str>| !["exit", "fi", "done", "}", "echo", "cd"].contains(&words[0]);
    lists.iter().enumerate().find_map(|(at, list)| {
        let mut parts = list.split("&&").skip_while(|it| !commands(it).any(|it| runs_tests(&it)));
        // What follows `||` has dealt with the failure.
        parts.next().filter(|runner| !runner.contains("||"))?;
        let later = lists[at + 1..].iter().copied().filter(|_| is_strict);
        Some(parts.chain(later).flat_map(commands).find(is_step)?.join(" "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn programs_and_scripts_are_found() {
        let script =
            "# make\nA=1 pytest -q && bash -e ci/test.sh\nif ./check; then x=$(go env); fi";
        let programs: Vec<&str> = commands(script).map(|words| words[0]).collect();
        assert_eq!(programs, ["pytest", "bash", "./check", "go", "fi"]);
        assert_eq!(scripts(script).collect::<Vec<_>>(), ["ci/test.sh", "./check"]);
        let script =
            "python -u run.py; python -m pytest -c ci/a.ini x.py; node --test a.js; grep -c b c";
        assert_eq!(
            super::programs(script).chain(configs(script)).collect::<Vec<_>>(),
            ["run.py", "ci/a.ini"]
        );
    }

    #[test]
    fn a_step_is_hidden_only_where_the_shell_stops() {
        for (script, expected) in [
            ("set -eu\ncd tests\npython -m pytest -q 2>&1 | tee log", None),
            ("set -eu\npytest a \\\n  -q\n# b\nexit 0", None),
            ("set -eu\npytest a\nruff check", Some("ruff check")),
            ("cargo build && cargo test && cargo clippy", Some("cargo clippy")),
            ("pytest a; pytest b", None),
            ("set -e; { node --test a || status=$?; } && node --test b && exit $status", None),
            ("set -e; pytest a || status=1; pytest b; ruff", Some("ruff")),
            ("set -e; (cd b && ctest)", None),
        ] {
            assert_eq!(step_behind_a_runner(script).as_deref(), expected, "{script}");
        }
    }
}
